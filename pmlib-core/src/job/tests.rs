//! The protocol between threads that stand for ranks.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::clock::SECOND;
use crate::estimator::{Amount, Flags};
use crate::fault::{Fault, FaultKind};
use crate::host::identity::unique_number;
use crate::power::{self, Profile};
use crate::process::Header;
use crate::report::{NodeFigures, NodeRegion, RegionSum};
use crate::session::Outcome;
use crate::timeline::{Span, Stream, StreamDomain};

const LIFE: Span = Span { start: SECOND, end: 11 * SECOND };

type Pipe = (SyncSender<Vec<u8>>, Mutex<Receiver<Vec<u8>>>);

/// A link between threads. A send waits for its receive, as MPI's may.
struct Pipes {
    rank: usize,
    /// By sender, then receiver.
    pipes: Arc<Vec<Vec<Pipe>>>,
    bytes: AtomicUsize,
}

fn links(size: usize) -> Vec<Pipes> {
    let pipe = |_| {
        let (to, from) = sync_channel(0);
        (to, Mutex::new(from))
    };
    let pipes = Arc::new((0..size).map(|_| (0..size).map(pipe).collect()).collect::<Vec<_>>());
    (0..size).map(|rank| Pipes { rank, pipes: pipes.clone(), bytes: 0.into() }).collect()
}

impl Link for Pipes {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.pipes.len()
    }

    fn send(&self, to: usize, part: &[u8]) {
        self.bytes.fetch_add(part.len(), Relaxed);
        self.pipes[self.rank][to].0.send(part.to_vec()).unwrap();
    }

    fn receive(&self, from: usize, room: &mut [u8]) -> Option<usize> {
        let pipe = self.pipes[from][self.rank].1.lock().unwrap();
        let part = pipe.recv_timeout(Duration::from_secs(60)).expect("a rank waits for ever");
        self.bytes.fetch_add(part.len(), Relaxed);
        room[..part.len()].copy_from_slice(&part);
        Some(part.len())
    }
}

/// Calls `work` on each rank with its node. Gives each one's result and traffic.
fn launch<T: Send>(layout: &[usize], work: impl Fn(&Ranks, usize) -> T + Sync) -> Vec<(T, usize)> {
    let (leaders, work) = (&links(layout.len()), &work);
    let ranks = layout
        .iter()
        .enumerate()
        .flat_map(|(index, &size)| links(size).into_iter().map(move |node| (index, node)));
    std::thread::scope(|scope| {
        let start = |(rank, (index, node)): (usize, (usize, Pipes))| {
            scope.spawn(move || {
                let leaders = (node.rank == 0).then_some(&leaders[index]);
                let ranks = Ranks { rank, node: &node, leaders: leaders.map(|it| it as &dyn Link) };
                let result = work(&ranks, index);
                (result, node.bytes.load(Relaxed) + leaders.map_or(0, |it| it.bytes.load(Relaxed)))
            })
        };
        let threads: Vec<_> = ranks.enumerate().map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// A rank that was in `region` all its life, and kept an account of its own, with the whole of each `(id, watts)`.
fn outcome(region: &str, sensors: &[(String, f64)]) -> Outcome {
    let domain = StreamDomain {
        name: "part".to_owned(),
        inside: None,
        in_total: true,
        part: None,
        ceiling_watts: 10_000,
        quantum_microjoules: 1,
        integrated: false,
    };
    let stream = |(id, _): &(String, f64)| Stream {
        id: id.clone(),
        description: id.clone(),
        spacing: SECOND / 10,
        domains: vec![domain.clone()],
        ..Stream::default()
    };
    let energy = |&(_, watts): &(String, f64)| {
        let [joules, low, high, likely_low, likely_high] = [10.0 * watts; 5];
        let mut amount = Amount { joules, low, high, likely_low, likely_high, ..Amount::default() };
        amount.cover(10.0, 10.0);
        vec![amount]
    };
    let (header, mut profile) = (Header::default(), Profile::default());
    let watts: f64 = sensors.iter().map(|it| it.1).sum();
    profile.add(power::Step::measured(Span::new(0, LIFE.length()), 10.0 * watts));
    let total: Vec<_> = sensors.iter().map(energy).collect();
    let sum = RegionSum {
        path: region.to_owned(),
        calls: 1,
        seconds: 10.0,
        processes: 1,
        ..RegionSum::default()
    };
    let mut figures = NodeFigures {
        streams: sensors.iter().map(stream).collect(),
        time: LIFE.length(),
        regions: vec![NodeRegion { sum, whole: total.clone(), ..NodeRegion::default() }],
        total,
        profile,
        ..NodeFigures::default()
    };
    figures.facts.add_header(&header);
    Outcome {
        header,
        life: LIFE,
        account: unique_number(),
        figures: LazyLock::new(Box::new(|| figures)),
        recording_fault: None,
        bytes_recorded: 0,
        was_last: false,
    }
}

/// One of the ranks that keep a node's account together.
fn on_a_node_of(watts: f64) -> Outcome {
    Outcome { account: 1, ..outcome("step", &[("node".to_owned(), watts)]) }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_layout_of_ranks_that_cannot_share_an_account_changes_the_total(
        gpus in prop::collection::vec(prop::collection::vec(0..4u8, 1..8), 1..8),
    ) {
        let layout: Vec<_> = gpus.iter().map(Vec::len).collect();
        let gpu_watts = |gpu: u8| 100.0 * f64::from(gpu + 1);
        let results = launch(&layout, |ranks, node| {
            let gpu = gpus[node][ranks.node.rank()];
            let sensors = [("cpu".to_owned(), 50.0), (format!("gpu:{gpu}"), gpu_watts(gpu))];
            merge_job(ranks, Ok(&outcome(&format!("kernel{}", gpu % 2), &sensors)))
        });
        let seen = |node: &Vec<u8>| (0..4).filter(|gpu| node.contains(gpu)).map(gpu_watts).sum::<f64>();
        let watts: f64 = gpus.iter().map(|node| 50.0 + seen(node)).sum();

        prop_assert!(results[1..].iter().all(|(summary, _)| summary.is_none()));
        let report = results[0].0.clone().unwrap().unwrap().report();
        let in_regions: f64 = report.regions.iter().map(|it| it.energy.joules.unwrap()).sum();
        for found in [report.energy.joules.unwrap(), in_regions].into_iter().chain(report.peak.map(|it| 10.0 * it.watts)) {
            prop_assert!((found / (10.0 * watts) - 1.0).abs() < 1e-9, "{found} J at {watts} W");
        }
        prop_assert_eq!((report.nodes.len(), report.processes as usize), (layout.len(), results.len()));
    }
}

#[test]
fn a_sensors_faults_are_told_where_ranks_cannot_share_an_account() {
    let results = launch(&[2], |ranks, _| {
        let mut outcome = outcome("step", &[(format!("gpu:{}", ranks.rank), 100.0)]);
        let mut figures = outcome.figures.clone();
        let kind = [FaultKind::Disputed, FaultKind::Impossible][ranks.rank];
        figures.faults = vec![[Fault { domain: 0, kind, size: 80 }].into_iter().collect()];
        outcome.figures = LazyLock::new(Box::new(|| figures));
        merge_job(ranks, Ok(&outcome))
    });
    let report = results[0].0.clone().unwrap().unwrap().report();
    assert!(report.notes.iter().any(|note| note.contains("about 80%")), "{:?}", report.notes);
    assert_eq!(report.energy.joules, Some(1000.0));
    assert!(report.energy.flags.has(Flags::PARTIAL));
}

#[test]
fn a_panic_on_any_rank_reaches_all_as_an_error() {
    for faulty in 0..12 {
        let results = launch(&[4; 3], |ranks, _| {
            let failing =
                catch_panic(|| if ranks.rank == faulty { panic!("rank {faulty}") } else { Ok(()) });
            ranks.agree(failing)
        });
        let said = |result: &JobResult<()>| result.clone().unwrap_err().to_string();
        assert!(results.iter().all(|(it, _)| said(it).ends_with(&format!("rank {faulty}"))));
    }
}

/// A link on which all that one rank sends arrives garbled.
struct Garbling<'a>(&'a dyn Link, bool);

impl Link for Garbling<'_> {
    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn size(&self) -> usize {
        self.0.size()
    }

    fn send(&self, to: usize, part: &[u8]) {
        self.0.send(to, &if self.1 { vec![0xff; part.len()] } else { part.to_vec() });
    }

    fn receive(&self, from: usize, room: &mut [u8]) -> Option<usize> {
        self.0.receive(from, room)
    }
}

#[test]
fn garbled_messages_from_any_rank_lose_only_its_node() {
    for faulty in 0..12 {
        let results = launch(&[4; 3], |ranks, _| {
            let node = &Garbling(ranks.node, ranks.rank == faulty);
            merge_job(&Ranks { node, ..*ranks }, Ok(&on_a_node_of(100.0)))
        });
        let report = results[0].0.clone().unwrap().unwrap().report();
        assert_eq!((report.measured_nodes().count(), report.node_count), (2, 3));
        assert_eq!(report.energy.joules, Some(2000.0));
        assert!(report.energy.flags.has(Flags::PARTIAL));
    }
}

#[test]
fn messages_of_any_length_arrive_whole() {
    for length in (16_378..16_386).chain([0, 32_764, 100_000]) {
        let text = |rank| if rank == 0 { "x".repeat(length) } else { String::new() };
        let results = launch(&[2, 2], |ranks, _| ranks.broadcast(Ok(text(ranks.rank))));
        assert!(results.iter().all(|(got, _)| *got == Ok(text(0))));
    }
}

#[test]
fn no_rank_but_the_first_has_more_traffic_in_a_larger_job() {
    let most = |layout: &[usize]| {
        let results = launch(layout, |ranks, _| merge_job(ranks, Ok(&on_a_node_of(100.0))));
        results[1..].iter().map(|&(_, bytes)| bytes as f64).fold(0.0, f64::max)
    };
    assert!(most(&[1; 128]) < 1.05 * most(&[1; 8]));
    assert!(most(&[64]) < 1.05 * most(&[8]));
}
