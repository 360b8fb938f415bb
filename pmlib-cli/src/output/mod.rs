//! All that the command shows. Figures go to standard output, and the rest to standard error.

mod footprint;
mod json;
pub mod number;
mod progress;
mod run_list;
mod table;
pub mod watch;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
pub use footprint::Assumptions;
pub use json::{JsonOption, Supplement};
use pmlib_core::internal::recording::{Header, is_a_recording};
pub use pmlib_core::internal::report::printable as escaped;
use pmlib_core::internal::time::Nanos;
pub use progress::Progress;
pub use run_list::RunList;
pub use table::Table;

/// Writes to standard output. A reader that has gone, as `head` does, is no failure.
pub fn print(text: impl AsRef<[u8]>) -> Result<()> {
    print_if_read(text).map(drop)
}

/// The same, and whether there is still a reader.
fn print_if_read(text: impl AsRef<[u8]>) -> Result<bool> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        result => result.map(|()| true).context("can't write to standard output"),
    }
}

/// Writes to standard error in one call, so that ranks' lines don't mix.
pub fn print_stderr(text: impl AsRef<[u8]>) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(text.as_ref());
}

/// Creates a file, and names it in any failure.
pub fn write_file(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
) -> Result<()> {
    let attempt = || -> Result<()> {
        spare_recordings(path)?;
        let mut file = BufWriter::new(File::create(path)?);
        write(&mut file)?;
        Ok(file.flush()?)
    };
    attempt().with_context(|| format!("can't write {}", path.display()))
}

/// A slip such as `--json energy/*` must not cost a job's only recording.
pub fn spare_recordings(path: &Path) -> Result<()> {
    let path = path.canonicalize().unwrap_or(path.to_owned());
    ensure!(!is_a_recording(&path), "that is a recording's name; choose another");
    Ok(())
}

pub fn note(message: impl Display) {
    say("pmlib:", Style::Bold, message);
}

pub fn warning(message: impl Display) {
    say("pmlib: warning:", Style::Yellow, message);
}

/// Shows a failure with its chain of causes.
pub fn error(error: &anyhow::Error) {
    say("pmlib: error:", Style::Red, format_args!("{error:#}"));
}

fn say(label: &str, style: Style, message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(escaped).collect();
    print_stderr(format!("{} {}\n", style.on(&io::stderr(), label), lines.join("\n  ")));
}

/// A colour or weight on a terminal. The number is its ANSI code.
#[derive(Clone, Copy)]
pub enum Style {
    Bold = 1,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Style {
    /// `text` in this style if `stream` is a terminal and the user allows colour.
    pub fn on(self, stream: &impl IsTerminal, text: &str) -> String {
        let allowed = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        if allowed && obeys_escapes(stream) {
            format!("\x1b[{}m{text}\x1b[0m", self as u8)
        } else {
            text.to_owned()
        }
    }
}

fn obeys_escapes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// `a`, `a and b`, `a, b and c`.
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// The same for a list that may be long: `a, b, c, d and 5 more`.
pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    first_of(4, items)
}

/// The first `shown` items, and how many more there are.
pub fn first_of(shown: usize, items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let first: Vec<_> = items.by_ref().take(shown).map(|item| item.to_string()).collect();
    let more = Some(items.count()).filter(|&count| count > 0);
    listed(first.into_iter().chain(more.map(|count| format!("{count} more"))))
}

/// `rank 3`, or `pid 4711` for a process that has no rank.
pub fn process_name(header: &Header) -> String {
    match header.rank {
        Some(rank) => format!("rank {rank}"),
        None => format!("pid {}", header.pid),
    }
}

/// A time since 1970 on this machine's wall clock, in a `strftime` format.
pub fn local_time(unix: Nanos, format: &str) -> String {
    let time = jiff::Timestamp::from_nanosecond(unix.into()).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
}
