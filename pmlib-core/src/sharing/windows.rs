//! The windows of time that a team's processes measure, each with an account of its own.

use std::collections::BTreeMap;

use crate::account::LiveAccount;
use crate::clock::Nanos;
use crate::estimator::Flags;
use crate::report::NodeFigures;
use crate::wire::{wire_enum, wire_struct};

/// The leader fits the regions of each, so any more that are open at once get only a total.
const MOST_WITH_REGIONS: usize = 16;
const MOST_WINDOWS: usize = 4096;

/// What a process does with a window. One that is closed is kept until it is forgotten.
#[derive(Clone, Copy)]
pub enum WindowEvent {
    Open,
    Close,
    Forget,
}
wire_enum!(WindowEvent { Open = 0, Close = 1, Forget = 2 });

/// The account of one window.
#[derive(Clone)]
pub struct LiveWindow {
    live: LiveAccount,
    is_open: bool,
    omits_regions: bool,
    /// Some process's marks were lost since it opened.
    lacks_marks: bool,
}
wire_struct!(LiveWindow { live, is_open, omits_regions, lacks_marks });

/// A team's windows, by their process and its own number for each.
#[derive(Default)]
pub struct LiveWindows {
    all: BTreeMap<(u64, u64), LiveWindow>,
}
wire_struct!(LiveWindows { all });

impl LiveWindows {
    /// `team` is the account of all of the team's life, with `running` processes at the time `at`.
    pub fn apply(
        &mut self,
        key: (u64, u64),
        (event, at): (WindowEvent, Nanos),
        (team, running): (&LiveAccount, u64),
    ) {
        match event {
            WindowEvent::Open if self.all.len() < MOST_WINDOWS => {
                let costly = self.all.values().filter(|it| it.is_open && !it.omits_regions);
                let omits_regions = costly.count() >= MOST_WITH_REGIONS;
                let mut live = team.continued_from(at, omits_regions);
                live.account.facts.summary.processes = running;
                let window = LiveWindow { live, is_open: true, omits_regions, lacks_marks: false };
                self.all.insert(key, window);
            }
            WindowEvent::Open => {}
            WindowEvent::Close => {
                if let Some(window) = self.all.get_mut(&key) {
                    window.is_open = false;
                    window.live.close_window(at);
                }
            }
            WindowEvent::Forget => _ = self.all.remove(&key),
        }
    }

    pub fn get(&self, key: (u64, u64)) -> Option<&LiveWindow> {
        self.all.get(&key)
    }

    pub fn accounts(&mut self) -> impl Iterator<Item = &mut LiveAccount> {
        self.all.values_mut().map(|window| &mut window.live)
    }

    pub fn lose_marks(&mut self) {
        self.all.values_mut().for_each(|window| window.lacks_marks = true);
    }

    pub fn forget_those_of(&mut self, process: u64) {
        self.all.retain(|&(owner, _), _| owner != process);
    }
}

pub fn note_lost_marks(figures: &mut NodeFigures) {
    figures.outside.sum.flags |= Flags::INCOMPLETE;
    figures.facts.add_note("a process was killed, and its last moments are missing");
}

impl LiveWindow {
    pub fn figures(mut self) -> NodeFigures {
        let mut figures = self.live.figures(false);
        if self.lacks_marks {
            note_lost_marks(&mut figures);
        }
        if self.omits_regions {
            figures.facts.add_note(format!(
                "regions are left out, because {MOST_WITH_REGIONS} other measurements were open on the node; let one process measure for all"
            ));
        }
        figures
    }
}
