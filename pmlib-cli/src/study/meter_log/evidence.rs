//! Whether a column tells devices apart. Its heading only suggests that, and the times decide:
//! each label's rows must be a log of their own, beside the others.

use super::labels::{Hint, Labels};
use super::rows::Rows;
use crate::study::statistics::median;

/// Whether a column splits the rows into devices.
pub enum Verdict {
    Splits,
    Keeps,
    Unclear,
}

/// What the times say of a column, summed over the devices that it would split further.
#[derive(Default)]
pub struct Evidence {
    rows: usize,
    /// The devices that there would be after the split.
    parts: usize,
    has_empty_labels: bool,
    /// The rows that don't have their device's most frequent label.
    other_rows: usize,
    /// The steps in time between rows of any label.
    steps: usize,
    /// Of those, the ones between two labels.
    changes: usize,
    /// And the ones far shorter than if the labels took even turns.
    short_steps: usize,
    /// The file goes back in time at the start of a label's rows.
    has_blocks: bool,
    /// Each label's distinct times after its first, and those that come at its usual spacing.
    times: usize,
    regular_times: usize,
    /// The time from first to last row: added over the devices, and added over their labels.
    span: f64,
    labels_span: f64,
    /// The same without the pauses.
    covered: f64,
    labels_covered: f64,
}

impl Evidence {
    pub fn new<'a>(rows: &Rows, devices: impl Iterator<Item = &'a [u32]>, labels: &Labels) -> Self {
        let mut evidence = Self::default();
        for device in devices {
            let is_filled = |&row: &u32| rows.has_reading(row) || !labels.of(row).is_empty();
            evidence.add(device.iter().copied().filter(is_filled).collect(), rows, labels);
        }
        evidence
    }

    /// Adds the evidence from one device's rows.
    fn add(&mut self, mut own: Vec<u32>, rows: &Rows, labels: &Labels) {
        let changes_label = |pair: &&[u32]| labels.of(pair[0]) != labels.of(pair[1]);
        let step = |pair: &[u32]| rows.time(pair[1]) - rows.time(pair[0]);
        let (blocks, count) = (own.windows(2).filter(changes_label).count() + 1, own.len());
        if blocks == 1 {
            return;
        }
        let goes_both_ways =
            own.windows(2).any(|it| step(it) < 0.0) && own.windows(2).any(|it| step(it) > 0.0);
        own.sort_by(|&a, &b| rows.time(a).total_cmp(&rows.time(b)));
        let parts = labels.group(&own);
        let spacings: Vec<_> =
            parts.values().filter_map(|part| self.add_part(part, rows)).collect();
        let slowest = spacings.iter().copied().fold(0.0, f64::max);
        let even = median(spacings.into_iter()).unwrap_or(0.0) / parts.len() as f64;
        self.rows += count;
        self.other_rows += count - parts.values().map(Vec::len).max().unwrap_or(0);
        self.parts += parts.len();
        self.has_empty_labels |= parts.values().any(|part| labels.of(part[0]).is_empty());
        self.has_blocks |= goes_both_ways && blocks == parts.len();
        self.steps += count - 1;
        self.changes += own.windows(2).filter(changes_label).count();
        self.short_steps += own.windows(2).filter(|it| step(it) < even / 2.0).count();
        self.span += rows.time(own[count - 1]) - rows.time(own[0]);
        self.covered += own.windows(2).map(step).filter(|&it| it <= 1.5 * slowest).sum::<f64>();
    }

    /// Adds the evidence from one label's rows, and returns the usual time between them.
    fn add_part(&mut self, part: &[u32], rows: &Rows) -> Option<f64> {
        let times = part.chunk_by(|&a, &b| rows.time(a) == rows.time(b));
        let times: Vec<_> = times.map(|same| (rows.time(same[0]), same.len() as f64)).collect();
        let steps = || times.windows(2).map(|pair| (pair[1].0 - pair[0].0, pair[1].1));
        let (spacing, repeats) = (median(steps().map(|it| it.0))?, median(steps().map(|it| it.1))?);
        for (step, count) in steps() {
            self.times += 1;
            self.labels_span += step;
            if (step / spacing - 1.0).abs() <= 0.5 {
                self.regular_times += usize::from(count == repeats);
                self.labels_covered += step;
            }
        }
        Some(spacing)
    }

    pub fn verdict(&self, labels: &Labels) -> Verdict {
        let are_logs = self.parts > 0 && 2 * self.times >= self.parts;
        let overlap = self.labels_span > 1.2 * self.span;
        let are_regular = 4 * self.regular_times >= 3 * self.times;
        let run_side_by_side = are_regular && self.labels_covered > 1.2 * self.covered;
        // One meter is never read twice at once.
        let collide =
            run_side_by_side && (self.has_blocks || 3 * self.short_steps >= self.other_rows);
        let take_turns = overlap && 2 * self.changes > self.steps && self.rows >= 3 * self.parts;
        let splits = match labels.hint {
            Hint::Given => return if self.parts > 0 { Verdict::Splits } else { Verdict::Keeps },
            _ if !are_logs => return Verdict::Keeps,
            Hint::Device => {
                labels.are_words() || labels.are_indices() || run_side_by_side || !take_turns
            }
            _ if self.has_empty_labels => return Verdict::Keeps,
            Hint::PerhapsDevice => run_side_by_side || (overlap && labels.are_indices()),
            Hint::Unknown => collide,
            // Where each phase has a row at its start and at its end, they come in pairs.
            Hint::State => collide && (self.has_blocks || 4 * self.changes >= 3 * self.steps),
        };
        let could_be = labels.hint == Hint::Device
            || (labels.hint != Hint::State && (labels.are_words() || labels.are_indices()));
        if splits {
            Verdict::Splits
        } else if take_turns && could_be && (are_regular || labels.hint != Hint::Unknown) {
            Verdict::Unclear
        } else {
            Verdict::Keeps
        }
    }
}
