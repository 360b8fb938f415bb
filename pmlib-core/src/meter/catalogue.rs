//! Works out which counters a board offers.

use super::board::{Board, Book};
use super::counter::{Counter, Latching, Term};
use super::reading::flag;
use super::reuse::Reusable;
use crate::clock::{Nanos, own_now as now};
use crate::{Backend, Quantity};

pub(super) struct Cataloguer<'a> {
    pub board: &'a Board,
    /// The line of the freshness, on a node with a latch.
    freshness: Option<usize>,
    /// How long each line took to read.
    costs: Vec<Nanos>,
}

impl<'a> Cataloguer<'a> {
    pub fn new(board: &'a Board, freshness: Option<usize>) -> Self {
        let cost = |line| {
            let start = now();
            let _ = board.read_line(line);
            now() - start
        };
        Self { board, freshness, costs: (0..board.lines.len()).map(cost).collect() }
    }

    /// The total, then each sensor's channels with what is derived from them.
    pub fn catalogue(&self, is_partial: bool) -> Vec<Counter> {
        let mut counters = Vec::new();
        for (name, quantity) in
            [("total_energy", Quantity::Energy), ("total_power", Quantity::Power)]
        {
            counters.extend(self.sum(name, quantity, |book| book.domain.in_total).map(
                |mut total| {
                    total.flags |= if is_partial { flag::PARTIAL } else { 0 };
                    total
                },
            ));
        }
        for (line, about) in self.board.lines.iter().enumerate() {
            let (channel, books) = (&about.channel, &self.board.books);
            let book = books.iter().find(|book| Some(&book.domain.name) == channel.domain.as_ref());
            let is_it = |other: &Book| other.line == line;
            let mut own = Vec::new();
            match book {
                Some(book) if book.line == line => {
                    let name = &book.domain.name;
                    own.extend(self.sum(&format!("{name}_energy"), Quantity::Energy, is_it));
                    if book.domain.power.is_none_or(|power| power == line) {
                        own.extend(self.sum(&format!("{name}_power"), Quantity::Power, is_it));
                    }
                }
                _ => {
                    own.push(self.counter(&channel.name, channel.quantity, vec![self.exact(line)]))
                }
            }
            counters.extend(own.into_iter().map(|counter| Counter {
                domain: channel.domain.clone(),
                inside: book.and_then(|book| book.domain.inside.clone()),
                in_total: book.is_some_and(|book| book.domain.in_total),
                ..counter
            }));
        }
        counters
    }

    /// The energy or power of the chosen domains. `None` unless there are some, and all have it.
    pub fn sum(
        &self,
        name: &str,
        quantity: Quantity,
        chosen: impl Fn(&Book) -> bool,
    ) -> Option<Counter> {
        let members = self.board.books.iter().enumerate().filter(|(_, book)| chosen(book));
        let term = |(index, book): (usize, &Book)| {
            // Deriving one from the other needs a keeper's regular reads.
            let is_kept = book.interval.is_some();
            if quantity == Quantity::Energy {
                (book.domain.energy.is_some() || is_kept).then_some(Term::Energy(index))
            } else {
                let own = book.domain.power.map(|line| self.exact(line));
                own.or(is_kept.then_some(Term::Power(index)))
            }
        };
        let terms: Vec<_> = members.map(term).collect::<Option<_>>()?;
        (!terms.is_empty()).then(|| self.counter(name, quantity, terms))
    }

    /// A channel, in the steps of an exact value.
    pub fn exact(&self, index: usize) -> Term {
        let channel = &self.board.lines[index].channel;
        let is_plain = channel.quantity == Quantity::Count;
        Term::Channel { index, factor: if is_plain { 1 } else { channel.micros_per_count } }
    }

    fn line_of(&self, term: Term) -> Option<usize> {
        match term {
            Term::Channel { index, .. } => Some(index),
            Term::Energy(book) | Term::Power(book) | Term::Updates(book) | Term::Breaks(book) => {
                Some(self.board.books[book].line)
            }
            Term::Constant(_) => None,
        }
    }

    /// A counter that belongs to no domain.
    pub fn counter(&self, name: &str, quantity: Quantity, terms: Vec<Term>) -> Counter {
        let (mut period, mut resolution, mut flags, mut cost) = (0, 1, 0, 0);
        let mut sources = Vec::new();
        for line in terms.iter().filter_map(|&term| self.line_of(term)) {
            let channel = &self.board.lines[line].channel;
            let sensor = &self.board.sensors[self.board.lines[line].sensor];
            period = sensor.period.max(period);
            cost += self.costs[line];
            if channel.quantity == quantity && quantity != Quantity::Count {
                resolution = channel.resolution_micros.max(resolution);
            }
            if channel.quantity == Quantity::Power && quantity == Quantity::Energy {
                flags |= flag::INTEGRATED;
            }
            if sensor.backend == Backend::Sim {
                flags |= flag::SIMULATED;
            }
            if !sources.contains(&sensor.description.as_str()) {
                sources.push(&sensor.description);
            }
        }
        Counter {
            name: name.to_owned(),
            quantity,
            domain: None,
            inside: None,
            in_total: false,
            source: sources.join(" + "),
            period,
            resolution,
            flags,
            latching: self.latching(name, quantity, &terms),
            terms,
            cost,
        }
    }

    fn latching(&self, name: &str, quantity: Quantity, terms: &[Term]) -> Latching {
        let Some(freshness) = self.freshness else { return Latching::None };
        let sensor = |line: usize| self.board.lines[line].sensor;
        let mut lines = terms.iter().filter_map(|&term| self.line_of(term));
        if terms == [self.exact(freshness)] {
            Latching::Freshness
        } else if lines.any(|line| sensor(line) != sensor(freshness)) {
            Latching::None
        } else if quantity == Quantity::PowerCap || name == "generation" {
            Latching::Beside
        } else {
            Latching::Follows(Reusable::default())
        }
    }
}
