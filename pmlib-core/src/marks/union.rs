//! The time in which any of several threads had a region open.

use std::collections::BTreeMap;

use crate::attribution::Piece;
use crate::clock::{MILLISECOND, Nanos};
use crate::timeline::Span;

/// Calls that threads told only in total are united in cells of this length.
const CELL: Nanos = MILLISECOND;

struct Cell {
    united: Piece,
    lane: usize,
    /// The sums of the lane being added.
    open: Nanos,
    least: Nanos,
}

/// Unites pieces that come lane by lane, each lane's in order, into sorted disjoint ones.
///
/// Within a cell the union lies between the busiest thread's time and the sum. The estimate is
/// the former, since threads mostly enter a region together.
pub fn unite(pieces: &[(usize, Piece)]) -> Vec<Piece> {
    if pieces.first().map(|(lane, _)| lane) == pieces.last().map(|(lane, _)| lane) {
        return pieces.iter().map(|&(_, piece)| piece).collect();
    }
    let full = Span::union(
        pieces.iter().filter(|(_, piece)| piece.is_full()).map(|(_, piece)| piece.span),
    );
    let mut cells = BTreeMap::new();
    for &(lane, piece) in pieces.iter().filter(|(_, piece)| !piece.is_full()) {
        for index in piece.span.start / CELL..piece.span.end.div_ceil(CELL) {
            let part = piece.within(Span::new(index * CELL, (index + 1) * CELL));
            let cell = cells.entry(index).or_insert(Cell {
                united: Piece::new(part.span, 0),
                lane,
                open: 0,
                least: 0,
            });
            if std::mem::replace(&mut cell.lane, lane) != lane {
                (cell.open, cell.least) = (0, 0);
            }
            (cell.open, cell.least) = (cell.open + part.open, cell.least + part.least);
            let united = &mut cell.united;
            united.span = Span::new(
                united.span.start.min(part.span.start),
                united.span.end.max(part.span.end),
            );
            (united.open, united.least) =
                (united.open.max(cell.open), united.least.max(cell.least));
            united.most += part.most;
        }
    }
    let beside_full = cells.into_values().flat_map(|Cell { mut united, .. }| {
        united.most = united.most.min(united.span.length());
        united.span.without(&full).into_iter().map(move |span| united.within(span))
    });
    let mut united: Vec<_> = beside_full.chain(full.iter().copied().map(Piece::full)).collect();
    united.sort_unstable_by_key(|piece| piece.span);
    united
}
