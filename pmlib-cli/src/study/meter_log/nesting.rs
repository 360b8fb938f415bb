//! What contains what among a log's domains, by their names, so that nothing is counted twice.

use std::collections::HashSet;

use pmlib_core::Coverage;
use pmlib_core::internal::sensors::Part;

use super::choice::Choice;
use super::devices::Device;
use super::{LogDomain, LogOptions};
use crate::output::some_of;
use crate::table::{Heading, Tool, quoted};

/// The name of a log's only domain.
const METER: &str = "meter";
const TOTALS: [&str; 5] = ["total", "totals", "sum", "all", "overall"];
const WHOLES: [&str; 10] =
    ["node", "system", "sys", "platform", "machine", "server", "module", "inlet", "mains", "wall"];
const PACKAGES: [&str; 4] = ["pkg", "package", "processor", "cpu"];
/// Memory is not among them: a package's counter leaves it out.
const IN_PACKAGES: [&str; 9] = ["cor", "core", "cores", "uncore", "pp", "ia", "gt", "gfx", "igpu"];
const MEMORIES: [&str; 4] = ["ram", "dram", "mem", "memory"];
const GPUS: [&str; 4] = ["gpu", "accel", "card", "graphics"];

/// One part of a domain's name: a device's label in one column, or the heading of its readings.
#[derive(PartialEq)]
struct Term {
    /// In lower case, with numbers apart, and without `power` and the like.
    words: Vec<String>,
    /// All of its words, with spaces between them.
    text: String,
    is_total: bool,
    /// It has `/` or `:` between its words.
    is_path: bool,
    /// 2 for a plain total, 1 for a whole machine, and 0 for anything else.
    wholeness: u8,
    is_package: bool,
    is_in_package: bool,
    /// Its scope is unknown, as that of RAPL's `psys` is.
    is_beside: bool,
}

impl Term {
    fn new(text: &str, tool: &Tool) -> Self {
        let heading = Heading::parse(text);
        let mut words = Vec::new();
        for word in heading.subject().into_iter().filter(|word| !TOTALS.contains(word)) {
            let (letters, digits) =
                word.split_at(word.trim_end_matches(|c: char| c.is_ascii_digit()).len());
            words.extend(
                [letters, digits].into_iter().filter(|it| !it.is_empty()).map(str::to_owned),
            );
        }
        let plain = text.split(['(', '[']).next().unwrap_or_default().to_lowercase();
        let all: Vec<_> =
            plain.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
        // A lone `d`, `h` or `s` is a name here, and no unit.
        if words.is_empty() && heading.words.is_empty() {
            words.extend(all.iter().map(|&word| word.to_owned()));
        }
        let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
        let is_total = heading.words.iter().any(|word| TOTALS.contains(&word.as_str()));
        let is_path = text.contains(['/', ':']);
        let text = if all.len() > 1 { all.join(" ") } else { heading.words.join(" ") };
        Self {
            wholeness: match &words[..] {
                [] => 1 + u8::from(is_total),
                [_] => has(&WHOLES).into(),
                _ => 0,
            },
            is_package: has(&PACKAGES) && !has(&IN_PACKAGES) && !has(&MEMORIES),
            is_in_package: has(&IN_PACKAGES),
            is_beside: has(&["psys"]) || (tool.is_beside)(&text),
            is_total,
            is_path,
            text,
            words,
        }
    }

    fn has(&self, words: &[&str]) -> bool {
        self.words.iter().any(|word| words.contains(&word.as_str()))
    }

    fn numbers(&self) -> impl Iterator<Item = &String> {
        self.words.iter().filter(|word| word.starts_with(|c: char| c.is_ascii_digit()))
    }

    fn contains(&self, inner: &Self, tool: &Tool) -> bool {
        !self.is_beside
            && !inner.is_beside
            && (self.wholeness > inner.wholeness
                || (self.is_package && inner.is_in_package)
                || self.is_extended_to_a_part(inner)
                || (tool.contains)(&self.text, &inner.text))
    }

    /// `gpu total` contains `gpu 1`, and `gpu 1` contains `gpu 1 memory`.
    fn is_extended_to_a_part(&self, inner: &Self) -> bool {
        if inner.words.len() <= self.words.len() || !inner.words.starts_with(&self.words) {
            return false;
        }
        let adds = |known: &[&str]| inner.has(known) && !self.has(known);
        if adds(&MEMORIES) {
            !self.is_package
        } else {
            self.is_total || inner.is_path || adds(&PACKAGES) || adds(&GPUS)
        }
    }
}

/// A domain's name, parsed so that it can be told which others it contains.
pub struct Name {
    pub text: String,
    terms: Vec<Term>,
    /// The headings of the columns that name it, which may say what hardware it is.
    context: String,
}

impl Name {
    /// `column` is the heading of its readings, where the log has several such columns.
    pub fn new(device: &Device, column: Option<&String>, tool: &Tool) -> Self {
        let column = column.map(|label| label.split(['(', '[']).next().unwrap_or_default().trim());
        let column = column.map(|it| {
            if it.parse::<usize>().is_ok() { format!("column {it}") } else { it.to_owned() }
        });
        let names: Vec<_> =
            device.labels.iter().map(|label| &*label.name).chain(column.as_deref()).collect();
        Self {
            text: if names.is_empty() { METER.to_owned() } else { names.join(" ") },
            terms: names.iter().map(|name| Term::new(name, tool)).collect(),
            context: device
                .labels
                .iter()
                .map(|label| &*label.heading)
                .collect::<Vec<_>>()
                .join(" "),
        }
    }

    pub fn contains(&self, inner: &Self, tool: &Tool) -> bool {
        let pairs = || self.terms.iter().zip(&inner.terms);
        self.terms != inner.terms
            && pairs().all(|(outer, inner)| outer == inner || outer.contains(inner, tool))
    }

    fn numbers(&self) -> Vec<&String> {
        self.terms.iter().flat_map(Term::numbers).collect()
    }

    fn part(&self, heading: &str, tool: &Tool) -> Option<Part> {
        let around = [&self.context, heading, tool.hardware].map(|it| Term::new(it, tool));
        self.terms.iter().rev().chain(&around).find_map(|term| {
            let kinds =
                [(&MEMORIES, Part::Memory), (&GPUS, Part::Accelerator), (&PACKAGES, Part::Cpu)];
            kinds.into_iter().find(|(words, _)| term.has(*words)).map(|(_, part)| part)
        })
    }
}

/// The domain that directly contains `inner`. Of several containers it is one with the same
/// numbers, such as a core's own package, and then the one with least energy.
fn nearest_container(
    inner: usize,
    domains: &[LogDomain],
    names: &[Name],
    tool: &Tool,
) -> Option<usize> {
    let containers = (0..names.len()).filter(|&outer| {
        names[outer].contains(&names[inner], tool) && !names[inner].contains(&names[outer], tool)
    });
    let has_other_numbers = |outer: usize| names[outer].numbers() != names[inner].numbers();
    let joules = |outer: usize| domains[outer].trace.total_joules();
    containers.min_by(|&a, &b| {
        has_other_numbers(a).cmp(&has_other_numbers(b)).then(joules(a).total_cmp(&joules(b)))
    })
}

/// Names the domains, and takes those that another contains out of the total.
pub fn arrange(
    domains: &mut [LogDomain],
    names: &[Name],
    choice: &Choice,
    options: &LogOptions,
    tool: &Tool,
    notes: &mut Vec<String>,
) -> Coverage {
    let mut outers: Vec<_> =
        (0..names.len()).map(|at| nearest_container(at, domains, names, tool)).collect();
    let is_beside = |at: usize| names[at].terms.iter().any(|term| term.is_beside);
    let has_others = (0..names.len()).any(|at| !is_beside(at));
    let mut members: Vec<_> = (0..names.len())
        .filter(|&at| outers[at].is_none() && !(has_others && is_beside(at)))
        .collect();
    if let Some(sum) = sum_of_the_others(&members, domains, names) {
        for &at in members.iter().filter(|&&at| at != sum) {
            outers[at] = Some(sum);
        }
        members = vec![sum];
    }
    let left_out = (0..names.len()).filter(|at| members.binary_search(at).is_err());
    let left_out: Vec<_> = left_out.map(|at| quoted(&names[at].text)).collect();
    let are_asked_for = options.power.len() + options.energy.len() > 1 && names[0].terms.len() == 1;
    if !left_out.is_empty() {
        let left_out = some_of(left_out);
        if are_asked_for {
            notes.push(format!(
                "The columns are added as asked, but by its name {left_out} may count twice."
            ));
            (outers, members) = (vec![None; names.len()], (0..names.len()).collect());
        } else {
            notes.push(format!(
                "Not added to the total, since other domains overlap them: {left_out}."
            ));
        }
    }
    let heading = if let [only] = &choice.values[..] { &only.label[..] } else { "" };
    let texts = unique(names);
    for (at, domain) in domains.iter_mut().enumerate() {
        domain.name.clone_from(&texts[at]);
        domain.inside = outers[at].map(|outer| texts[outer].clone());
        domain.in_total = members.binary_search(&at).is_ok();
        domain.part = if domain.in_total { names[at].part(heading, tool) } else { None };
    }
    let is_of_parts = !tool.hardware.is_empty() || domains.iter().any(|it| it.part.is_some());
    if is_of_parts { Coverage::Parts } else { Coverage::Node }
}

/// The names, with repeats numbered. Two columns may have one heading, but a recording tells its
/// streams apart by name.
fn unique(names: &[Name]) -> Vec<String> {
    let mut seen = HashSet::new();
    let text = |(name, number): (&Name, usize)| {
        if seen.insert(name.text.clone()) {
            name.text.clone()
        } else {
            format!("{} #{number}", name.text)
        }
    };
    names.iter().zip(1..).map(text).collect()
}

/// A total under a name that isn't known: the one domain with no number, if it equals all the rest.
fn sum_of_the_others(members: &[usize], domains: &[LogDomain], names: &[Name]) -> Option<usize> {
    let unnumbered = members.iter().copied().filter(|&at| names[at].numbers().is_empty());
    let [sum] = unnumbered.collect::<Vec<_>>()[..] else { return None };
    let joules = |at: usize| domains[at].trace.total_joules();
    let others: f64 = members.iter().filter(|&&at| at != sum).map(|&at| joules(at)).sum();
    let is_hardware =
        names[sum].terms.iter().any(|term| term.has(&PACKAGES) || term.has(&MEMORIES));
    (members.len() > 2 && !is_hardware && (joules(sum) / others - 1.0).abs() < 0.02).then_some(sum)
}
