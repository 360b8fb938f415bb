//! A program's mistakes with regions, for the report to mention.

use std::mem::{Discriminant, discriminant};
use std::sync::Mutex;

use super::error::RegionError;
use super::name::escape_name;
use crate::host::lock;

/// Mistakes of one kind get one note in the report.
#[derive(Clone, Copy, PartialEq)]
enum MistakeKind {
    Refused(Discriminant<RegionError>),
    OutOfOrder,
    BegunAgain,
}

/// The mistakes so far. For each kind: the note on the first, and how many there were.
#[derive(Default)]
pub struct Mistakes(Mutex<Vec<(MistakeKind, String, u64)>>);

fn quoted(name: &[u8]) -> String {
    format!("\"{}\"", escape_name(&name[..name.len().min(40)]))
}

impl Mistakes {
    fn note(&self, kind: MistakeKind, describe: impl FnOnce() -> String) {
        let mut mistakes = lock(&self.0);
        match mistakes.iter_mut().find(|(known, ..)| *known == kind) {
            Some((.., count)) => *count += 1,
            None => mistakes.push((kind, describe(), 1)),
        }
    }

    /// Notes a call that was ignored, and returns its `error`.
    #[cold]
    pub fn refuse(&self, error: RegionError, name: &[u8]) -> RegionError {
        let describe = || format!("A call for {} was ignored: {error}.", quoted(name));
        self.note(MistakeKind::Refused(discriminant(&error)), describe);
        error
    }

    pub fn note_out_of_order(&self, inner: &[u8], outer: &[u8]) {
        self.note(MistakeKind::OutOfOrder, || {
            format!(
                "{} was still open when {} ended. It counts until its own end if one came, and \
                 otherwise until then.",
                quoted(inner),
                quoted(outer)
            )
        });
    }

    pub fn note_begun_again(&self, name: &[u8]) {
        self.note(MistakeKind::BegunAgain, || {
            format!("{} began again without an end. That call counts until then.", quoted(name))
        });
    }

    pub fn notes(&self) -> Vec<String> {
        let describe = |(_, first, count): &(MistakeKind, String, u64)| match count {
            1 => first.clone(),
            _ => format!("{first} There were {count} such calls."),
        };
        lock(&self.0).iter().map(describe).collect()
    }
}
