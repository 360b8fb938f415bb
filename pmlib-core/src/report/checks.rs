//! Checks a node's domains against each other, and says what polling found wrong with them.

use std::collections::{BTreeSet, HashMap};

use super::source::duration;
use crate::clock::{MILLISECOND, Nanos, SECOND};
use crate::estimator::{Amount, Flags};
use crate::fault::{Fault, FaultKind, Faults};
use crate::sensor::Part;
use crate::timeline::{Stream, StreamDomain};

/// A shorter run says too little of a counter that stood still, or of one that ran ahead.
const SHORTEST_RUN: Nanos = SECOND / 2;
/// Two sound sensors of the same hardware differ by less than this factor.
const CALIBRATION: f64 = 1.25;

/// A node's domains after the checks: which are in the total, and which get no figure.
pub struct CheckedDomains {
    /// With the parts of a GPU in the total, where its own meter has no figure.
    pub domains: Vec<StreamDomain>,
    /// The indices of those that get no figure.
    pub refused: BTreeSet<usize>,
    /// The total has other members than the samples' total, from which the peak comes.
    pub is_total_changed: bool,
    pub notes: Vec<String>,
}

impl CheckedDomains {
    /// `faults` are by stream, and `totals` by domain over all streams, for a run of this `time`.
    pub fn new(streams: &[Stream], faults: &[Faults], totals: &[Amount], time: Nanos) -> Self {
        let domains = streams.iter().flat_map(|stream| stream.domains.clone()).collect();
        let (refused, notes) = Default::default();
        let mut checked = Self { domains, refused, is_total_changed: false, notes };
        let mut first = 0;
        for (stream, faults) in streams.iter().zip(faults) {
            for fault in faults.iter().filter(|it| it.domain < stream.domains.len()) {
                let is_given_up = |it: Fault| it.domain == fault.domain && it.kind.uses_power();
                checked.notes.push(describe(fault, stream, faults.iter().any(is_given_up)));
                if fault.kind == FaultKind::Impossible {
                    checked.refused.insert(first + fault.domain);
                }
            }
            first += stream.domains.len();
        }
        if time >= SHORTEST_RUN && totals.len() == checked.domains.len() {
            let nestings = checked.nestings();
            checked.refuse_dead_memory(totals);
            checked.refuse_parts_above_their_containers(&nestings, totals);
            checked.let_parts_stand_in(&nestings, totals);
        }
        let mut members = checked.domains.iter().filter(|it| it.in_total).peekable();
        let is_gpu = |it: &StreamDomain| {
            it.part == Some(Part::Accelerator) || checked.is_total_changed && it.inside.is_some()
        };
        if members.peek().is_some() && members.all(|it| is_gpu(it) || it.part == Some(Part::Memory))
        {
            checked
                .notes
                .push("the total lacks the processor: no sensor of the CPU was read".into());
        }
        checked
    }

    /// Memory always draws power, so a counter of it that stood still while others moved is dead.
    /// To take it for a stall would cost all of that board's totals their upper bound.
    fn refuse_dead_memory(&mut self, totals: &[Amount]) {
        let members = || self.domains.iter().zip(totals).enumerate().filter(|it| it.1.0.in_total);
        let have_others_moved = members().any(|(_, (_, it))| it.joules > 0.0);
        for (index, (domain, amount)) in members() {
            let is_memory = domain.part == Some(Part::Memory) && !domain.integrated;
            if have_others_moved && is_memory && amount.is_measured() && amount.joules == 0.0 {
                self.refused.insert(index);
                let name = &domain.name;
                self.notes
                    .push(format!("the counter of {name} never moved, so the total lacks it"));
            }
        }
    }

    /// A part that reads more than its container gets no figure. If the container is a GPU, it gets
    /// none either, since one firmware gives both.
    fn refuse_parts_above_their_containers(
        &mut self,
        nestings: &[(usize, usize)],
        totals: &[Amount],
    ) {
        let is_whole = |it: &Amount| it.is_measured() && !it.flags.has(Flags::INCOMPLETE);
        for &(index, outer) in nestings {
            let [part, container] = [index, outer].map(|it| &self.domains[it]);
            let [ours, theirs] = [index, outer].map(|it| totals[it]);
            let is_above =
                ours.likely_low > CALIBRATION * theirs.likely_high + part.quantum_joules();
            if !is_above || !is_whole(&ours) || !is_whole(&theirs) || self.refused.contains(&index)
            {
                continue;
            }
            let (name, outer_name) = (&part.name, &container.name);
            self.refused.insert(index);
            let outcome = if container.part == Some(Part::Accelerator) {
                self.refused.insert(outer);
                self.is_total_changed |= container.in_total;
                "neither has a figure".to_owned()
            } else {
                format!("it has no figure, and that of {outer_name} may be too low")
            };
            self.notes.push(format!(
                "{name} reads more than {outer_name}, which contains it, so {outcome}"
            ));
        }
    }

    /// Puts a GPU's parts in the total if the GPU has no figure. Only a GPU's parts are sure not to
    /// overlap: several kinds of sensor may show a node's.
    fn let_parts_stand_in(&mut self, nestings: &[(usize, usize)], totals: &[Amount]) {
        let has_figure =
            |index: usize| totals[index].is_measured() && !self.refused.contains(&index);
        let stands_in = |&(index, outer): &(usize, usize)| {
            let container = &self.domains[outer];
            let is_gpu = container.in_total && container.part == Some(Part::Accelerator);
            is_gpu && has_figure(index) && !has_figure(outer)
        };
        let pairs: Vec<_> = nestings.iter().copied().filter(stands_in).collect();
        for (index, outer) in pairs {
            (self.domains[index].in_total, self.domains[outer].in_total) = (true, false);
            let (name, outer) = (&self.domains[index].name, &self.domains[outer].name);
            self.notes
                .push(format!("{outer} measures nothing, so the total has only its part {name}"));
            self.is_total_changed = true;
        }
    }

    /// The index of each domain that is inside another, and that of the other.
    fn nestings(&self) -> Vec<(usize, usize)> {
        let indices: HashMap<_, _> = self.domains.iter().map(|it| &it.name).zip(0..).collect();
        let nesting =
            |(index, it): (usize, &StreamDomain)| Some((index, *indices.get(it.inside.as_ref()?)?));
        self.domains.iter().enumerate().filter_map(nesting).collect()
    }
}

fn describe(fault: Fault, stream: &Stream, is_given_up: bool) -> String {
    let name = &stream.domains[fault.domain].name;
    // Rounded, so that nodes with the same fault share one note.
    let percent = fault.size.saturating_add(2) / 5 * 5;
    let summed = "so its energy is summed from its power reading";
    match fault.kind {
        FaultKind::Frozen => {
            format!("the energy counter of {name} stood still or failed, {summed}")
        }
        FaultKind::Wrong => format!("the energy counter of {name} is far from its power, {summed}"),
        FaultKind::Lossy => format!(
            "the energy counter of {name} disagrees with its power, and had about {percent}% of \
             it. Some GPUs lose energy whenever the counter is read, {summed}"
        ),
        FaultKind::Disputed if is_given_up => format!(
            "until the counter of {name} was given up, the figures are its own, with about {percent}% of the power"
        ),
        FaultKind::Disputed => format!(
            "the energy counter of {name} disagrees with its power reading, and had about \
             {percent}% of it. The figures are the counter's, but either may be right"
        ),
        FaultKind::Impossible => format!(
            "{name} reads several times its power limit, or next to nothing, so it has no figure"
        ),
        FaultKind::Slowed => format!(
            "calls to the driver of {} were slow, so to spare the job it was read as seldom as every {}",
            stream.description,
            duration((fault.size.saturating_add(50) / 100).saturating_mul(100 * MILLISECOND))
        ),
    }
}
