//! The merge at the end of an MPI job, on simulated nodes. It runs the real protocol, with
//! mailboxes in MPI's place, so the network's time is not in it.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use pmlib_core::internal::job::{Link, Ranks, merge_job};
use pmlib_core::internal::power::{Profile, Step};
use pmlib_core::internal::recording::Wire;
use pmlib_core::internal::report::Summary;
use pmlib_core::internal::session::{Outcome, finish};
use pmlib_core::internal::time::{MILLISECOND, Span};
use pmlib_core::region;

const REGIONS: usize = 20;

/// By sender and receiver.
type Mail = RefCell<HashMap<(usize, usize), VecDeque<Vec<u8>>>>;

struct Mailbox<'a> {
    rank: usize,
    size: usize,
    mail: &'a Mail,
    bytes: Cell<usize>,
}

impl Link for Mailbox<'_> {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn send(&self, to: usize, part: &[u8]) {
        self.bytes.set(self.bytes.get() + part.len());
        self.mail.borrow_mut().entry((self.rank, to)).or_default().push_back(part.to_vec());
    }

    fn receive(&self, from: usize, room: &mut [u8]) -> Option<usize> {
        let part = self.mail.borrow_mut().get_mut(&(from, self.rank))?.pop_front()?;
        self.bytes.set(self.bytes.get() + part.len());
        room[..part.len()].copy_from_slice(&part);
        Some(part.len())
    }
}

fn one_rank() -> Outcome {
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("PMLIB_BACKENDS", "sim") };
    for index in 0..REGIONS {
        let name = format!("phase {index}");
        let _phase = region::scope(&name);
        std::thread::sleep(Duration::from_millis(50));
    }
    finish().expect("the PMLIB_* variables are understood").0
}

/// An hour of power at 10 Hz. The profile is all that grows with a run's length.
fn profile_of_an_hour() -> Profile {
    let mut profile = Profile::default();
    for update in 0..36_000 {
        let span = Span::new(update * 100 * MILLISECOND, (update + 1) * 100 * MILLISECOND);
        profile.add(Step::measured(span, 30.0 + (update % 7) as f64));
    }
    profile
}

fn write_report(summary: &Summary, nodes: usize) {
    let report = summary.clone().report();
    assert_eq!((report.nodes.len(), report.regions[0].calls), (nodes, nodes as u64));
    std::hint::black_box(report.to_table());
}

/// Rank 0's time and bytes, and the most bytes of another rank.
fn along_the_tree(outcome: &mut Outcome, nodes: usize) -> (Duration, usize, usize) {
    let (mail, mut most_bytes) = (Mail::default(), 0);
    // Messages between nodes go only to lower ranks, so each finds its own waiting.
    for rank in (0..nodes).rev() {
        outcome.figures.facts.host = format!("nid{rank:06}");
        let [node, leaders] = [(0, 1), (rank, nodes)].map(|(rank, size)| Mailbox {
            rank,
            size,
            mail: &mail,
            bytes: Cell::new(0),
        });
        let start = Instant::now();
        let ranks = Ranks { rank, node: &node, leaders: Some(&leaders) };
        if let Some(summary) = merge_job(&ranks, Ok(outcome)) {
            write_report(&summary.expect("no message is lost"), nodes);
            return (start.elapsed(), leaders.bytes.get(), most_bytes);
        }
        most_bytes = most_bytes.max(leaders.bytes.get());
    }
    unreachable!("rank 0 gets the summary")
}

/// The baseline: rank 0's time and bytes if every node sent it a whole summary.
fn all_to_rank_0(outcome: &Outcome, nodes: usize) -> (Duration, usize) {
    let message = outcome.summary().to_bytes();
    let (start, mut sum) = (Instant::now(), Summary::default());
    (0..nodes).for_each(|_| sum.absorb(Summary::from_bytes(&message).expect("it is whole")));
    write_report(&sum, nodes);
    (start.elapsed(), nodes * message.len())
}

fn main() {
    let mut outcome = one_rank();
    compare(&mut outcome, "a second");
    outcome.figures.profile = profile_of_an_hour();
    compare(&mut outcome, "an hour");
}

fn compare(outcome: &mut Outcome, length: &str) {
    println!("Merging runs of {length} with {REGIONS} regions; the baseline sends all to rank 0");
    println!("   nodes  rank 0 ms  baselines  rank 0 kB  baselines  busiest other rank kB");
    for nodes in [100, 1_000, 10_000] {
        let rounds =
            [(); 3].map(|()| (along_the_tree(outcome, nodes), all_to_rank_0(outcome, nodes)));
        let (time, bytes, others) = rounds.iter().map(|it| it.0).min().unwrap_or_default();
        let (base_time, base_bytes) = rounds.iter().map(|it| it.1).min().unwrap_or_default();
        println!(
            "{nodes:8} {:10.1} {:10.2} {:10.0} {:10.2} {:22.1}",
            1e3 * time.as_secs_f64(),
            time.div_duration_f64(base_time),
            bytes as f64 / 1e3,
            bytes as f64 / base_bytes as f64,
            others as f64 / 1e3,
        );
    }
}
