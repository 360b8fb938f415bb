//! What the flags mean, in the words of both the table and the JSON.

use super::resolved::Report;
use super::summary::RunState;
use crate::estimator::{Energy, Flags, Why};

const FOOTNOTES: [(Flags, &str); 8] = [
    (
        Flags::FITTED,
        "fitted: the calls are short beside the sensor's updates, or workers were in different regions at once, so the energy (~) is fitted over many calls.",
    ),
    (Flags::INTEGRATED, "integrated: summed from power samples, so there are no hard bounds."),
    (
        Flags::INCOMPLETE,
        "incomplete: part of the time is missing (a reset, a stall, a lost device or a killed process). The true energy is higher. `pmlib report --html` marks each gap with its time and cause.",
    ),
    (Flags::PARTIAL, "partial: a sensor or node that belongs in the total could not be read."),
    (
        Flags::SHARED,
        "shared: other processes or threads were in other regions for much of the time. The energy is what this region's workers drew, with an equal part of the base power each; where that is not fitted, the split is equal. W/node is the whole node's power.",
    ),
    (
        Flags::UNFINISHED,
        "unfinished: a call got no end. It counts until a region around it ended, it began again, or its thread or process ended.",
    ),
    (
        Flags::OVERLAPPING,
        "overlapping: it overlaps other regions without nesting in them. They have that energy too, so no sum includes it.",
    ),
    (
        Flags::CROWDED,
        "crowded: work that wasn't this job's took over 5% of a node's CPU capacity, and its energy is in these figures. Ask for whole nodes to measure the job alone.",
    ),
];
const INCOMPLETE_SO_FAR: &str =
    "incomplete: the job is still running, and these are its figures up to its last record.";

/// Why a figure is unresolved. Format 1 kept no cause, and gets a general one.
pub fn cause_of(why: Option<Why>) -> String {
    let unknown = "too short for the sensor's updates, and too few or too regular to fit. Time the enclosing loop, make more calls or longer ones, or vary their lengths.";
    why.map_or(unknown.to_owned(), |why| why.to_string())
}

/// One numbered remark under the tables: a flag's meaning, or one cause of `unresolved`.
#[derive(Clone, Copy)]
pub enum Footnote {
    Flag(Flags, &'static str),
    Unresolved(Option<Why>),
}

impl Footnote {
    pub fn applies_to(self, energy: &Energy) -> bool {
        match self {
            Self::Flag(flag, _) => energy.flags.has(flag),
            Self::Unresolved(why) => {
                energy.flags.has(Flags::UNRESOLVED) && one_cause(why, energy.why).is_some()
            }
        }
    }

    pub fn text(self) -> String {
        match self {
            Self::Flag(_, text) => text.to_owned(),
            Self::Unresolved(why) => format!("unresolved: {}", cause_of(why)),
        }
    }
}

/// The cause that stands for both, if one footnote can serve them.
fn one_cause(one: Option<Why>, other: Option<Why>) -> Option<Option<Why>> {
    match one.zip(other) {
        Some((one, other)) => one.together_with(other).map(Some),
        None => (one == other).then_some(None),
    }
}

impl Report {
    /// What each flag that occurs means, and what to do about it.
    pub(super) fn footnotes(&self) -> Vec<Footnote> {
        // The time in no region is shown only beside regions.
        let regions = self.regions.iter().chain(self.regions.first().map(|_| &self.outside));
        let energies = regions.map(|it| &it.energy).chain(self.nodes.iter().map(|it| &it.energy));
        let (mut flags, mut causes) = (Flags::default(), Vec::new());
        for energy in energies.chain([&self.energy]) {
            flags |= energy.flags;
            if energy.flags.has(Flags::UNRESOLVED) {
                let known =
                    causes.iter_mut().find_map(|it| Some((one_cause(*it, energy.why)?, it)));
                match known {
                    Some((both, known)) => *known = both,
                    None => causes.push(energy.why),
                }
            }
        }
        let of_flags = FOOTNOTES.into_iter().filter(|&(flag, _)| flags.has(flag));
        let footnote = |(flag, text)| match (flag, self.state) {
            (Flags::INCOMPLETE, RunState::Running) => Footnote::Flag(flag, INCOMPLETE_SO_FAR),
            _ => Footnote::Flag(flag, text),
        };
        let mut footnotes: Vec<_> = of_flags.map(footnote).collect();
        let after_fitted = usize::from(flags.has(Flags::FITTED));
        footnotes.splice(after_fitted..after_fitted, causes.into_iter().map(Footnote::Unresolved));
        footnotes
    }
}
