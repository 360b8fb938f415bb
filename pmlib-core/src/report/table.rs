//! The report for people: its paragraphs and tables.

use std::collections::HashSet;

use super::footnotes::Footnote;
use super::layout::{Block, lay_out};
use super::resolved::{DomainReport, NodeReport, RegionReport, Report, name_of, parent_of};
use super::summary::RunState;
use super::unit::{Unit, bounds_if_unresolved, with_prefix};
use super::words::{NO_REGION, printable, significant};
use crate::estimator::{Energy, Flags};
use crate::node::Coverage;

/// Deeper regions are indented no further, and get their depth as a number.
const MAX_INDENT: usize = 12;
/// Beside a longer name, the EDP column would push the figures to a second line.
const SHORT_NAME: usize = 28;
const MAX_MISMATCHED: usize = 4;
const MAX_NODE_ROWS: usize = 8;
const MAX_DOMAIN_COLUMNS: usize = 7;

/// A report's blocks so far, with the footnotes and the unit that they share.
struct Sheet {
    blocks: Vec<Block>,
    footnotes: Vec<Footnote>,
    unit: Unit,
}

impl Sheet {
    fn line(&mut self, line: &str) {
        self.blocks.push(Block::Line(line.to_owned()));
    }

    fn paragraph(&mut self, lead: &str, words: &str) {
        self.blocks
            .push(Block::Paragraph { lead: lead.to_owned(), words: printable(words).into_owned() });
    }

    fn footnote_numbers(&self, energy: &Energy) -> String {
        let numbers =
            (1..).zip(&self.footnotes).filter(|(_, footnote)| footnote.applies_to(energy));
        let numbers: Vec<_> = numbers.map(|(number, _): (u8, _)| number.to_string()).collect();
        if numbers.is_empty() { String::new() } else { format!("[{}]", numbers.join(",")) }
    }

    fn domain_table<'a>(
        &mut self,
        title: &str,
        domains: &[&DomainReport],
        regions: impl Iterator<Item = &'a RegionReport>,
    ) {
        let (unit, shown) = (self.unit, &domains[..domains.len().min(MAX_DOMAIN_COLUMNS)]);
        let row = |region: &RegionReport| {
            let cell = |shown: &&DomainReport| {
                let domain = region.domains.iter().find(|it| it.name == shown.name);
                let energy = domain.map(|it| &it.energy).filter(|it| it.joules.is_some());
                energy.map_or("?".to_owned(), |energy| unit.number(energy))
            };
            [label(region)].into_iter().chain(shown.iter().map(cell)).collect()
        };
        let names = shown.iter().map(|domain| printable(&domain.name).into_owned());
        let mut rows =
            vec![[format!("{title}, {}J", unit.prefix)].into_iter().chain(names).collect()];
        rows.extend(regions.map(row));
        if !shown.is_empty() && rows.len() > 1 {
            self.table(&rows);
        }
    }

    /// An empty column is left out.
    fn table(&mut self, rows: &[Vec<String>]) {
        let is_used =
            |&column: &usize| column == 0 || rows[1..].iter().any(|row| !row[column].is_empty());
        let columns: Vec<_> = (0..rows[0].len()).filter(is_used).collect();
        let kept = |row: &Vec<String>| columns.iter().map(|&column| row[column].clone()).collect();
        self.blocks.push(Block::Table(rows.iter().map(kept).collect()));
    }
}

fn or_blank(value: Option<f64>, digits: usize) -> String {
    value.map_or(String::new(), |value| significant(value, digits))
}

fn label(region: &RegionReport) -> String {
    if region.path.is_empty() {
        NO_REGION.to_owned()
    } else {
        let depth = (region.depth > MAX_INDENT).then(|| format!("({}) ", region.depth + 1));
        let indent = "  ".repeat(region.depth.min(MAX_INDENT)) + &depth.unwrap_or_default();
        indent + &printable(name_of(&region.path))
    }
}

impl Report {
    /// As text for a batch log.
    pub fn to_table(&self) -> String {
        lay_out(&self.blocks(MAX_NODE_ROWS))
    }

    /// With a row for each node if there are at most `max_node_rows`.
    pub fn blocks(&self, max_node_rows: usize) -> Vec<Block> {
        let mut sheet = Sheet {
            blocks: Vec::new(),
            footnotes: self.footnotes(),
            unit: Unit::for_total(&self.energy),
        };
        self.heading(&mut sheet);
        self.total(&mut sheet);
        self.domains_of_total(&mut sheet);
        if let Some(words) = self.crowding() {
            sheet.paragraph("Crowded: ", &words);
        }
        if !self.regions.is_empty() {
            self.mismatched_regions(&mut sheet);
            let mut shown = self.shown_regions();
            shown.push(&self.outside);
            self.region_table(&mut sheet, &shown);
            let resolved = shown.iter().copied().filter(|it| it.energy.joules.is_some());
            sheet.domain_table("by domain", &self.main_domains(), self.with_ancestors(resolved));
            let unresolved = shown.iter().copied().filter(|it| it.has_only_parts());
            sheet.domain_table(
                "parts only",
                &self.resolved_parts(),
                self.with_ancestors(unresolved),
            );
        }
        if self.nodes.len() > 1 {
            self.node_table(&mut sheet, max_node_rows);
        }
        sheet.line("");
        for (number, footnote) in (1..).zip(sheet.footnotes.clone()) {
            sheet.paragraph(&format!("[{number}] "), &footnote.text());
        }
        self.notes.iter().for_each(|note| sheet.paragraph("Note: ", note));
        if self.energy.likely_high.is_some() {
            sheet.line("+- is a 95% interval. It covers sampling and the fit, not the sensor's calibration.");
        }
        sheet.blocks
    }

    fn heading(&self, sheet: &mut Sheet) {
        let measured = self.measured_nodes().count();
        let in_part =
            self.nodes.iter().filter(|node| node.energy.covered_seconds > 0.0).count() - measured;
        let mut facts = match &self.nodes[..] {
            [node] if self.node_count == 1 => format!("Node {}", node.host),
            _ if in_part > 0 => format!(
                "{measured} of {} nodes measured, {in_part} more only in part",
                self.node_count
            ),
            _ => format!("{measured} of {} nodes measured", self.node_count),
        };
        if self.processes > 1 {
            facts += &format!(", {} processes", self.processes);
        }
        let title = if self.simulated {
            "Energy report (SIMULATED, not measured)"
        } else {
            "Energy report"
        };
        let so_far = if self.state == RunState::Running { " so far" } else { "" };
        sheet.paragraph(
            "",
            &format!(
                "{title}: {}, run {}. {facts}, {} s{so_far}",
                self.program,
                self.run,
                significant(self.seconds, 4)
            ),
        );
        if !self.sources.is_empty() {
            let is_whole = self.nodes.iter().all(|node| node.coverage != Some(Coverage::Parts));
            let coverage = if is_whole {
                "The total is the whole node's."
            } else {
                "The total is a sum of parts, not the whole node."
            };
            sheet.paragraph("Source: ", &format!("{}. {coverage}", self.sources.join("; ")));
        }
        if let Some(root) = &self.sysroot {
            sheet.paragraph("", &format!("Sensors were read under PMLIB_SYSROOT={root}"));
        }
        self.conditions.iter().take(4).for_each(|condition| sheet.paragraph("", condition));
    }

    fn total(&self, sheet: &mut Sheet) {
        let (energy, unit) = (&self.energy, sheet.unit);
        let range = bounds_if_unresolved(energy);
        let figures = [
            Some(
                unit.with_name(energy)
                    + &unit.error(energy).map_or(String::new(), |error| format!(" +-{error}")),
            ),
            range.map(|(low, high)| {
                format!("between {} and {}", with_prefix(low, "J"), with_prefix(high, "J"))
            }),
            self.kwh()
                .filter(|&kwh| kwh >= 0.01)
                .map(|kwh| format!("({} kWh)", significant(kwh, 3))),
            energy.watts().map(|watts| format!("mean {} W", significant(watts, 3))),
            self.peak.map(|peak| {
                let window = peak.longer_window().map(|window| format!(" over {window}"));
                format!("peak {} W{}", significant(peak.watts, 3), window.unwrap_or_default())
            }),
            energy.edp(self.seconds).map(|edp| format!("EDP {} J s", significant(edp, 3))),
            self.efficiency(energy, &self.work),
            Some(sheet.footnote_numbers(energy)),
        ];
        sheet.line("");
        let words = figures.into_iter().flatten().collect::<Vec<_>>().join("   ");
        let (lead, words) = ("Total  ".to_owned(), printable(&words).into_owned());
        sheet.blocks.push(Block::Total { lead, words });
    }

    /// The lines under the total: the domains that are in it, and those beside it.
    fn domains_of_total(&self, sheet: &mut Sheet) {
        let (energy, unit) = (&self.energy, sheet.unit);
        let has_one_part = self.domains.iter().filter(|it| it.in_total).count() == 1;
        let is_the_total = |domain: &&DomainReport| domain.in_total && has_one_part;
        let groups = [("of which", true), ("beside the total:", false)].map(|(lead, is_within)| {
            let members = self.domains.iter().filter(|it| {
                !is_the_total(it) && (it.in_total || it.inside.is_some()) == is_within
            });
            let describe = |domain: &DomainReport| {
                let container = domain.inside.as_ref().filter(|name| {
                    !self.domains.iter().filter(is_the_total).any(|it| it.name == **name)
                });
                let container = container.map_or(String::new(), |name| format!(" (in {name})"));
                let missing = if domain.energy.flags.has(Flags::INCOMPLETE)
                    && !energy.flags.has(Flags::INCOMPLETE)
                {
                    " (incomplete)"
                } else {
                    ""
                };
                format!("{} {}{container}{missing}", domain.name, unit.with_name(&domain.energy))
            };
            (lead, members.take(40).map(describe).collect::<Vec<_>>())
        });
        for (lead, members) in groups.into_iter().filter(|(_, members)| !members.is_empty()) {
            sheet.paragraph("       ", &format!("{lead} {}", members.join(", ")));
        }
    }

    /// Work per joule, in the first unit of work only. The JSON has them all.
    fn efficiency(&self, energy: &Energy, work: &[(String, f64)]) -> Option<String> {
        let (unit, amount) = work.first()?;
        let unit: String = unit.chars().take(12).collect();
        Some(with_prefix(energy.work_per_joule(*amount)?, &format!("{unit}/J")))
    }

    /// Names the regions whose ends were missing or out of order, which a long table could hide.
    fn mismatched_regions(&self, sheet: &mut Sheet) {
        for (flag, lead) in
            [(Flags::UNFINISHED, "Lacks an end: "), (Flags::OVERLAPPING, "Overlaps others: ")]
        {
            let mut flagged = self.regions.iter().filter(|region| region.energy.flags.has(flag));
            let mut paths: Vec<_> =
                flagged.by_ref().take(MAX_MISMATCHED).map(|it| it.path.clone()).collect();
            let more = flagged.count();
            if more > 0 {
                paths.push(format!("and {more} more"));
            }
            if !paths.is_empty() {
                sheet.paragraph(lead, &paths.join(", "));
            }
        }
    }

    fn region_table(&self, sheet: &mut Sheet, shown: &[&RegionReport]) {
        let unit = sheet.unit;
        let titles = [
            "region",
            "calls",
            "time s",
            &format!("energy {}J", unit.prefix),
            "+-",
            "own",
            "%",
            "W/node",
            "work/J",
            "EDP J s",
            "",
        ];
        let parents: HashSet<_> =
            self.regions.iter().filter_map(|it| parent_of(&it.path)).collect();
        let has_room = shown.iter().all(|region| label(region).len() <= SHORT_NAME);
        let row = |region: &RegionReport| {
            let energy = &region.energy;
            let own = Some(&region.own_energy).filter(|own| {
                parents.contains(&*region.path)
                    || (self.view.is_flat && own.joules != energy.joules)
            });
            let percent = energy.joules.zip(self.energy.joules.filter(|&total| total > 0.0));
            vec![
                label(region),
                if region.path.is_empty() { String::new() } else { region.calls.to_string() },
                significant(region.seconds, 3),
                unit.number(energy),
                unit.error_or_bounds(energy),
                own.filter(|own| own.joules.is_some())
                    .map_or(String::new(), |own| unit.number(own)),
                percent.map_or(String::new(), |(joules, total)| {
                    format!("{:.1}", 100.0 * joules / total)
                }),
                or_blank(region.node_watts, 3),
                self.efficiency(energy, &region.work_within).unwrap_or_default(),
                if has_room { or_blank(energy.edp(region.seconds), 3) } else { String::new() },
                sheet.footnote_numbers(energy),
            ]
        };
        let rows: Vec<_> = [titles.map(str::to_owned).to_vec()]
            .into_iter()
            .chain(shown.iter().copied().map(row))
            .collect();
        sheet.table(&rows);
        if let Some(more @ 1..) = (self.regions.len() + 1).checked_sub(shown.len()) {
            sheet.line(&format!("{more} regions with less energy are left out. The JSON has them, and so does `pmlib report --top`."));
        }
    }

    /// The parts of the total or, where one domain is the total, those directly inside it.
    fn main_domains(&self) -> Vec<&DomainReport> {
        let members: Vec<_> = self.domains.iter().filter(|domain| domain.in_total).collect();
        let [total] = members[..] else { return members };
        self.domains.iter().filter(|domain| domain.inside.as_ref() == Some(&total.name)).collect()
    }

    fn node_table(&self, sheet: &mut Sheet, max_rows: usize) {
        let unit = sheet.unit;
        if self.nodes.len() <= max_rows {
            let titles =
                ["node", "time s", &format!("energy {}J", unit.prefix), "+-", "mean W", ""];
            let row = |node: &NodeReport| {
                let (energy, error) = (&node.energy, unit.error_or_bounds(&node.energy));
                let time = significant(node.seconds, 3);
                vec![
                    printable(&node.host).into_owned(),
                    time,
                    unit.number(energy),
                    error,
                    or_blank(energy.watts(), 3),
                    sheet.footnote_numbers(energy),
                ]
            };
            let rows: Vec<_> = [titles.map(str::to_owned).to_vec()]
                .into_iter()
                .chain(self.nodes.iter().map(row))
                .collect();
            sheet.table(&rows);
        }
        if let (Some(ends), Some(imbalance)) = (self.lowest_and_highest(), self.imbalance()) {
            let [lowest, highest] =
                ends.map(|node| format!("{} {}", node.host, unit.with_name(&node.energy)));
            sheet.line("");
            sheet.paragraph(
                "Nodes: ",
                &format!(
                    "lowest {lowest}, highest {highest} (an imbalance of {:.0}% above the mean).",
                    100.0 * imbalance
                ),
            );
        }
    }
}
