//! Makes devices that were logged together start and end together.

use super::ReadingKind;
use super::readings::Reading;
use super::series::Series;
use crate::table::line_list;

/// The first and the last time of any of the series.
pub fn span<'a>(all: impl IntoIterator<Item = &'a Series>) -> (f64, f64) {
    let widen = |(start, end): (f64, f64), it: &Series| {
        (start.min(it.first().seconds), end.max(it.last().seconds))
    };
    all.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}

/// Shifts each series that starts within the first poll to the common start, and evens out the
/// ends.
pub fn bring_together(mut all: Vec<&mut Series>, kind: ReadingKind, notes: &mut Vec<String>) {
    // Rows that are written on a change have no regular spacing, but the first ones come at once.
    let share = if kind == ReadingKind::HeldPower { 0.01 } else { 0.95 };
    let (start, _) = span(all.iter().map(|it| &**it));
    for series in &mut all {
        let late = series.first().seconds - start;
        if late < share * series.spacing {
            series.readings.iter_mut().for_each(|reading| reading.seconds -= late);
            series.readings[0].seconds = start;
        }
    }
    if kind == ReadingKind::HeldPower {
        hold_to_the_end(&mut all);
    } else {
        drop_unfinished_poll(&mut all, notes);
    }
}

/// Holds each series' last power to the end of the log, or to its next row without a value.
fn hold_to_the_end(all: &mut [&mut Series]) {
    let (_, end) = span(all.iter().map(|it| &**it));
    for series in all {
        let last = series.last();
        let until =
            if last.is_before_blank() { last.seconds + f64::from(last.until_blank) } else { end };
        if until > last.seconds {
            if let Some(reading) = series.readings.last_mut() {
                reading.until_blank = f32::INFINITY;
            }
            series.readings.push(Reading { seconds: until, ..last });
        }
    }
}

/// A logger that is stopped may have read only some of the devices in its last poll.
fn drop_unfinished_poll(all: &mut [&mut Series], notes: &mut Vec<String>) {
    let (_, end) = span(all.iter().map(|it| &**it));
    let earliest = all.iter().map(|it| it.last().seconds).fold(end, f64::min);
    let lines = || all.iter().map(|it| it.last().line as usize);
    let are_neighbours =
        lines().max().zip(lines().min()).is_some_and(|(last, first)| last - first <= all.len() + 1);
    let is_one_poll = all.iter().all(|it| end - it.last().seconds < 1.5 * it.spacing);
    if !are_neighbours || !is_one_poll {
        return;
    }
    let is_ahead =
        |it: &Series| it.readings.len() > 2 && it.last().seconds - earliest > it.spacing / 2.0;
    let ahead = all.iter_mut().filter(|it| is_ahead(it));
    let mut lines: Vec<_> =
        ahead.filter_map(|it| it.readings.pop()).map(|it| it.line as usize).collect();
    lines.sort_unstable();
    lines.dedup();
    if !lines.is_empty() {
        notes.push(format!(
            "Left out the last poll, which lacks some devices: {}.",
            line_list(&lines)
        ));
    }
}
