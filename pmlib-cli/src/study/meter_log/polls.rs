//! Rows that come a fixed number at a time, as where each poll has a row for every device.

use super::rows::Rows;
use crate::study::statistics::median;

/// Rows that are further apart than this suggest no poll of several devices.
const LONGEST_READ: f64 = 0.1;

/// Rows grouped by the logger's polls, which the pauses between them show.
pub struct Polls<'a> {
    polls: Vec<&'a [u32]>,
    /// The number of rows in most polls; 2 or more.
    pub size: usize,
}

impl<'a> Polls<'a> {
    /// Tries pauses of several lengths as the one between polls, since the longest may be a gap.
    pub fn find(own: &'a [u32], rows: &Rows, are_expected: bool) -> Option<Self> {
        let step = |a: u32, b: u32| (rows.time(b) - rows.time(a)).abs();
        let mut steps: Vec<_> = own.windows(2).take(10_000).map(|it| step(it[0], it[1])).collect();
        steps.sort_by(|a, b| b.total_cmp(a));
        (1..=7).find_map(|halvings| {
            let pause = *steps.get(steps.len() >> halvings)?;
            let longest = if are_expected { pause / 3.0 } else { LONGEST_READ.min(pause / 3.0) };
            let polls = || own.chunk_by(move |&a, &b| step(a, b) <= longest);
            let size = median(polls().take(10_000).map(|poll| poll.len() as f64))? as usize;
            if size < 2 {
                return None;
            }
            let polls: Vec<_> = polls().collect();
            let whole = polls.iter().filter(|poll| poll.len() == size).count();
            (whole > 1 && 4 * whole >= 3 * (polls.len() - 1)).then_some(Self { polls, size })
        })
    }

    /// Whether a poll's rows are of several devices. One meter on a coarse clock also gives several
    /// rows one time. But their times are then exactly equal, and their values differ no more
    /// within a poll than between polls.
    pub fn are_of_devices(&self, rows: &Rows) -> bool {
        let value = |row: u32| rows.values[0][row as usize];
        let change =
            |(&a, &b): (&u32, &u32)| Some((value(a) - value(b)).abs()).filter(|it| !it.is_nan());
        let within = self.whole().flat_map(|poll| poll.iter().zip(&poll[1..])).filter_map(change);
        let pairs = self.whole().zip(self.whole().skip(1));
        let between = pairs.flat_map(|(poll, next)| poll.iter().zip(next)).filter_map(change);
        let are_bunched =
            self.whole().filter(|poll| rows.time(poll[0]) != rows.time(poll[self.size - 1]));
        let [within, between] = [within.sum::<f64>(), between.sum::<f64>()];
        2 * are_bunched.count() > self.polls.len() || within > between
    }

    fn whole(&self) -> impl Iterator<Item = &'a [u32]> {
        self.polls.iter().copied().filter(|poll| poll.len() == self.size)
    }

    /// Each device's rows. A poll that lacks a row doesn't say whose it is, and is left out.
    pub fn turns(&self) -> Vec<Vec<u32>> {
        (0..self.size).map(|turn| self.whole().map(|poll| poll[turn]).collect()).collect()
    }
}
