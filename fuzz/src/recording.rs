//! A folder of recordings gives an error, or a report that is valid and counts no time twice.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use pmlib_core::internal::recording::{
    Event, Moment, NodeRecording, WindowEnds, runs_in, summarise_within,
};
use pmlib_core::internal::report::Report;
use pmlib_core::internal::time::Span;

const MAGIC: &[u8] = b"PMLB";
const HEAD: usize = 26;

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = std::env::temp_dir().join(format!("pmlib-fuzz-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    folder
});

/// Puts each frame's length and checksums right, so that mutations reach the decoders. The last
/// byte of its length says instead whether it goes in a second file, and whether it stays damaged.
fn repaired(input: &[u8]) -> [Vec<u8>; 2] {
    let starts = (1..input.len()).filter(|&at| input[at] == b'P' && input[at..].starts_with(MAGIC));
    let (mut files, mut start) = ([Vec::new(), Vec::new()], 0);
    for end in starts.chain([input.len()]) {
        let mut frame = input[std::mem::replace(&mut start, end)..end].to_vec();
        let choice = frame.get(9).copied().unwrap_or(0);
        if let Some((head, payload)) = frame.split_at_mut_checked(HEAD).filter(|_| choice & 2 == 0)
        {
            head[6..10].copy_from_slice(&(payload.len() as u32).to_le_bytes());
            head[18..22].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
            let checksum = crc32fast::hash(&head[..22]);
            head[22..].copy_from_slice(&checksum.to_le_bytes());
        }
        files[usize::from(choice & 1)].extend(frame);
    }
    files
}

pub fn check(input: &[u8]) {
    for (name, bytes) in ["a@1.pmrec", "a@2.pmrec"].into_iter().zip(repaired(input)) {
        let path = FOLDER.join(name);
        let _ = fs::remove_file(&path);
        if !bytes.is_empty() {
            fs::write(path, bytes).unwrap();
        }
    }
    for run in runs_in(&FOLDER).unwrap_or_default() {
        let call = Moment::Call { region: "step".into(), number: 2 };
        let ends = [Some(Moment::After(300_000_000)), Some(call)];
        let windows = ends.map(|from| WindowEnds { from, to: Some(Moment::After(2_500_000_000)) });
        for ends in windows.iter().chain([&WindowEnds::default()]) {
            if let Ok((summary, _)) = summarise_within(&run, ends) {
                check_report(&summary.report());
            }
        }
        run.nodes().flatten().for_each(|node| check_timeline(&node));
    }
}

fn check_report(report: &Report) {
    serde_json::from_str::<serde_json::Value>(&report.to_json()).unwrap();
    assert!(!report.to_table().contains(|c: char| c.is_control() && c != '\n'));
    let regions = report.regions.iter().chain([&report.outside]);
    for energy in regions.map(|region| &region.energy).chain([&report.energy]) {
        let figures: Vec<_> =
            [energy.low, energy.joules, energy.high].into_iter().flatten().collect();
        assert!(figures.iter().all(|joules| (0.0..f64::INFINITY).contains(joules)), "{energy:?}");
        assert!(figures.is_sorted_by(|low, high| *low <= high * (1.0 + 1e-9)), "{energy:?}");
    }
}

fn check_timeline(node: &NodeRecording) {
    let mut counted_times = HashMap::<_, Vec<Span>>::new();
    node.replay(|event| {
        if let Event::Sample { stream, counted, .. } = event {
            counted_times.entry((stream, None)).or_default().push(counted);
        }
    })
    .unwrap();
    node.replay_power(|stream, domain, step| {
        assert!(step.watts().is_none_or(|watts| (0.0..f64::INFINITY).contains(&watts)));
        counted_times.entry((stream, Some(domain))).or_default().push(step.span);
    })
    .unwrap();
    for spans in counted_times.values_mut() {
        spans.sort_unstable();
        assert!(spans.is_sorted_by(|one, next| one.end <= next.start), "time is counted twice");
    }
}
