//! Sorts any number of records in a fixed amount of memory, with one nameless scratch file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MEMORY_BYTES: usize = 8 << 20;

/// An external merge sort of records of `WORDS` numbers.
pub struct Sorter<const WORDS: usize> {
    folder: PathBuf,
    capacity: usize,
    records: Vec<[u64; WORDS]>,
    /// Sorted runs of `capacity` records, and perhaps a shorter last one.
    spill: Option<File>,
    spilled: usize,
}

impl<const WORDS: usize> Sorter<WORDS> {
    const RECORD_BYTES: usize = 8 * WORDS;

    pub fn new(folder: &Path) -> Self {
        let capacity = MEMORY_BYTES / Self::RECORD_BYTES;
        Self { folder: folder.to_owned(), capacity, records: Vec::new(), spill: None, spilled: 0 }
    }

    pub fn push(&mut self, record: [u64; WORDS]) -> io::Result<()> {
        self.records.push(record);
        if self.records.len() < self.capacity { Ok(()) } else { self.spill() }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = self.spill.take().map_or_else(|| tempfile::tempfile_in(&self.folder), Ok)?;
        let mut out = BufWriter::with_capacity(1 << 16, self.spill.insert(file));
        self.records.sort_unstable();
        self.spilled += self.records.len();
        self.records.drain(..).flatten().try_for_each(|word| out.write_all(&word.to_ne_bytes()))?;
        out.flush()
    }

    pub fn finish(mut self) -> io::Result<Sorted<WORDS>> {
        if self.spill.is_some() {
            self.spill()?;
            self.records = Vec::new();
        }
        self.records.sort_unstable_by(|one, other| other.cmp(one));
        let on_disk = (0..self.spilled).step_by(self.capacity).map(|first| SortedRun {
            buffer: Vec::new(),
            unread: first..self.spilled.min(first + self.capacity),
        });
        let runs: Vec<_> =
            on_disk.chain([SortedRun { buffer: self.records, unread: 0..0 }]).collect();
        let batch = self.capacity.div_ceil(runs.len());
        let mut sorted = Sorted { spill: self.spill, runs, batch, heads: BinaryHeap::new() };
        (0..sorted.runs.len()).try_for_each(|run| sorted.advance(run))?;
        Ok(sorted)
    }
}

/// A sorted run, of which a part is in memory.
struct SortedRun<const WORDS: usize> {
    /// With the next record last.
    buffer: Vec<[u64; WORDS]>,
    unread: Range<usize>,
}

/// Merges the sorted runs, and gives the least record first.
pub struct Sorted<const WORDS: usize> {
    spill: Option<File>,
    runs: Vec<SortedRun<WORDS>>,
    /// How many records of a run are read at once.
    batch: usize,
    heads: BinaryHeap<Reverse<([u64; WORDS], usize)>>,
}

impl<const WORDS: usize> Sorted<WORDS> {
    pub fn peek(&self) -> Option<[u64; WORDS]> {
        self.heads.peek().map(|head| head.0.0)
    }

    /// Takes the least record, if it is `wanted`.
    pub fn next_if(
        &mut self,
        wanted: impl FnOnce(&[u64; WORDS]) -> bool,
    ) -> io::Result<Option<[u64; WORDS]>> {
        let Some(record) = self.peek().filter(wanted) else { return Ok(None) };
        if let Some(Reverse((_, run))) = self.heads.pop() {
            self.advance(run)?;
        }
        Ok(Some(record))
    }

    fn advance(&mut self, index: usize) -> io::Result<()> {
        let run = &mut self.runs[index];
        if run.buffer.is_empty()
            && let Some(file) = &self.spill
        {
            let count = run.unread.len().min(self.batch);
            let mut bytes = vec![0; count * 8 * WORDS];
            file.read_exact_at(&mut bytes, (run.unread.start * 8 * WORDS) as u64)?;
            run.unread.start += count;
            let records = bytes.as_chunks::<8>().0.as_chunks::<WORDS>().0;
            run.buffer.extend(records.iter().rev().map(|words| words.map(u64::from_ne_bytes)));
        }
        self.heads.extend(run.buffer.pop().map(|record| Reverse((record, index))));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(64))]
        #[test]
        fn any_records_come_back_sorted_however_little_memory_there_is(
            mut records in prop::collection::vec([0..9, 0..u64::MAX], 0..200),
            capacity in 1..80_usize,
        ) {
            let mut sorter = Sorter { capacity, ..Sorter::new(&std::env::temp_dir()) };
            records.iter().for_each(|&record| sorter.push(record).unwrap());
            let mut sorted = sorter.finish().unwrap();
            let found: Vec<_> = std::iter::from_fn(|| sorted.next_if(|_| true).unwrap()).collect();
            records.sort_unstable();
            prop_assert_eq!(found, records);
        }
    }
}
