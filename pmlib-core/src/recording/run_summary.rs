//! Adds up a run's nodes, and says which are missing.

use std::collections::{BTreeMap, BTreeSet};

use super::error::RecordingError;
use super::folder::Run;
use super::index::NodeRecording;
use super::node_summary::{MAX_REGION_FIGURES, TOO_MANY_REGIONS};
use super::window::{PlacedWindows, WindowEnds};
use crate::launch::Extent;
use crate::report::Summary;
use crate::timeline::Span;

/// Pairwise summation: sums of ever fewer nodes, each with its count of nodes and of figures. It
/// avoids a pass over all regions for each node, which is slow where each has regions of its own.
#[derive(Default)]
struct PartialSums(Vec<(Summary, usize, usize)>);

impl PartialSums {
    /// Adds a node. Returns whether the sums are still within the limit on memory.
    fn add(&mut self, mut sum: Summary) -> bool {
        let mut nodes = 1;
        let is_full = self.figures() + sum.region_figures() > MAX_REGION_FIGURES;
        while let Some((mut earlier, count, _)) = self.0.pop_if(|it| is_full || it.1 <= nodes) {
            earlier.absorb(sum);
            (sum, nodes) = (earlier, nodes + count);
        }
        let figures = sum.region_figures();
        self.0.push((sum, nodes, figures));
        self.figures() <= MAX_REGION_FIGURES
    }

    fn figures(&self) -> usize {
        self.0.iter().map(|&(_, _, figures)| figures).sum()
    }

    fn take(self) -> Summary {
        self.0.into_iter().fold(Summary::default(), |mut all, (sum, ..)| {
            all.absorb(sum);
            all
        })
    }
}

/// How large the launch was, by what its processes say.
#[derive(Default)]
struct LaunchSize {
    most_nodes: u64,
    /// By the launch's size, which tells apart several launches in one named run.
    ranks_recorded: BTreeMap<u64, u64>,
}

impl LaunchSize {
    fn add(&mut self, node: &NodeRecording) {
        let mut ranks_here = BTreeMap::<u64, u64>::new();
        for process in &node.processes {
            match process.header.extent {
                Extent::Unknown => {}
                Extent::Nodes(all) => self.most_nodes = self.most_nodes.max(all),
                Extent::Ranks { here, all } => {
                    let most = ranks_here.entry(all).or_default();
                    *most = here.max(*most);
                }
            }
        }
        for (all, here) in ranks_here {
            let recorded = self.ranks_recorded.entry(all).or_default();
            *recorded = recorded.saturating_add(here);
        }
    }
}

/// Adds up a run, one node at a time.
pub fn summarise(run: &Run) -> Result<Summary, RecordingError> {
    Ok(summarise_within(run, &WindowEnds::default())?.0)
}

/// The same for a part of it. Also gives that part's time from the run's start, if an end is given.
pub fn summarise_within(
    run: &Run,
    ends: &WindowEnds,
) -> Result<(Summary, Option<Span>), RecordingError> {
    let mut windows = PlacedWindows::new(ends);
    let (mut sums, mut launch_size) = (PartialSums::default(), LaunchSize::default());
    // One profile passes from node to node, since one for each partial sum would be too large.
    let mut profile = run.new_profile();
    let mut doubtful_units = BTreeSet::new();
    for node in run.nodes() {
        let node = node?;
        launch_size.add(&node);
        let window = windows.place(&node)?;
        if window.is_some_and(|window| window.length() == 0) {
            continue;
        }
        let is_summed = profile.is_some();
        let mut summary = node.summarise_onto(profile, window, &mut doubtful_units)?;
        profile = if is_summed { Some(std::mem::take(&mut summary.profile)) } else { None };
        if !sums.add(summary) {
            return Err(node.too_large(TOO_MANY_REGIONS));
        }
    }
    let mut summary = sums.take();
    summary.profile = profile.unwrap_or_default();
    run.lost_files.iter().for_each(|why| summary.add_lost_node(why));
    summary.expect_nodes(launch_size.most_nodes.saturating_sub(windows.nodes_outside));
    launch_size
        .ranks_recorded
        .into_iter()
        .for_each(|(all, recorded)| summary.expect_ranks(recorded, all));
    for why in &run.lost_files_of_other_runs {
        summary.add_note(format!("{why}. It is of another run, which may be a later one."));
    }
    // On all nodes and in all regions, since a sum that lacked some of the work would be wrong.
    for unit in doubtful_units {
        summary.remove_work(&unit);
        summary.add_note(format!(
            "The work in {unit} is left out: too much of it is from calls near the window's ends. Choose a window with more calls."
        ));
    }
    let window = windows.describe(&mut summary)?;
    Ok((summary, window))
}
