//! A recorded node's figures. Totals come from the samples, and regions from each process's figures.

use super::figures::Figures;
use super::merge::{Life, NodeMerge};
use super::totals::Totals;
use crate::process::Role;
use crate::recording::node_summary::{
    MAX_REGION_FIGURES, MAX_UNITS, TOO_MANY_REGIONS, TOO_MANY_UNITS,
};
use crate::recording::record::FIGURES;
use crate::recording::replay::Item;
use crate::recording::{NodeRecording, RecordedProcess, RecordingError};
use crate::report::NodeFigures;
use crate::timeline::Span;
use crate::wire::Wire;

impl NodeRecording {
    /// Merges the figures that the processes stored. `also` is given each item that is read.
    pub(in crate::recording) fn stored_figures(
        &self,
        mut also: impl FnMut(&Item),
    ) -> Result<NodeFigures, RecordingError> {
        let instrumented = self.processes.iter().filter(|it| it.header.role == Role::Instrumented);
        let lives = instrumented.map(|process| Life {
            span: Span::new(process.life.start, process.figures.map_or(0, |(_, until)| until)),
            streams: process.streams.clone(),
        });
        let mut merge = NodeMerge::new(self.streams.clone(), lives.collect());
        self.processes.iter().for_each(|process| merge.facts.add_header(&process.header));
        let (mut totals, most_regions) = (Totals::new(self), self.most_regions());
        let mut within_limits = Ok(());
        self.for_each_item(|item| {
            also(&item);
            match item {
                Item::Sample { chain, sample, .. } => totals.add(chain, sample),
                Item::EndOfChain(chain) => totals.close(chain),
                Item::Other { process, number, frame }
                    if frame.kind == FIGURES && within_limits.is_ok() =>
                {
                    let process = &self.processes[process];
                    if process.figures.is_some_and(|(last, _)| last == number) {
                        within_limits =
                            add_figures(&mut merge, process, frame.payload, most_regions);
                    }
                }
                _ => {}
            }
        })?;
        within_limits.map_err(|limit| self.too_large(limit))?;
        let [whole, uninstrumented] = totals.finish();
        Ok(merge.finish(whole, uninstrumented))
    }
}

/// The error is the limit that these figures pass.
fn add_figures(
    merge: &mut NodeMerge,
    process: &RecordedProcess,
    payload: &[u8],
    most_regions: usize,
) -> Result<(), &'static str> {
    // Check the number of regions before decoding them takes the memory.
    let opening = <((Span, bool), (Vec<f64>, usize))>::from_bytes(payload);
    let regions = opening.map_or(0, |(_, (_, regions))| regions);
    if regions.saturating_add(merge.region_count()) > most_regions {
        return Err(TOO_MANY_REGIONS);
    }
    if let Ok(mut figures) = Figures::from_bytes(payload) {
        figures.forget_the_implausible();
        merge.add_figures(process.header.role, &process.streams, &figures);
    }
    if merge.most_units > MAX_UNITS {
        Err(TOO_MANY_UNITS)
    } else if merge.work_figures > MAX_REGION_FIGURES {
        Err(TOO_MANY_REGIONS)
    } else {
        Ok(())
    }
}
