//! Adding power to a trace in the shape that Extrae writes.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use crate::failures::contents;
use crate::recording::{folder_of, two_nodes};
use crate::support::succeed;
use crate::{Found, assert_near, export_to, export_within, is_refused};

/// 3 s on two nodes, with task 1 on the second. `origins` are the nodes' clocks at time 0, in
/// milliseconds, and `rate` is how fast they run.
fn write_trace(folder: &Path, hosts: [&str; 2], origins: [u64; 2], rate: u64) -> String {
    let mut trace =
        "#Paraver (25/12/2026 at 11:00):3000000000_ns:2(2,1):1:3(1:2,1:1,1:1),1\nc:1:1:3:1:2:3\n"
            .to_owned();
    for time in (0..=3_000_000_000_u64).step_by(250_000_000) {
        for (cpu, task, node) in [(3, 1, 1), (1, 2, 0), (2, 3, 0)] {
            let (place, clock) =
                (format!("{cpu}:1:{task}:1"), origins[node] * 1_000_000 + rate * time);
            trace += &match time {
                0 | 3_000_000_000 => format!("2:{place}:{time}:40000001:1:40000050:{clock}\n"),
                _ => format!("1:{place}:{time}:{}:1\n", time + 250_000_000),
            };
        }
    }
    let labels = "EVENT_TYPE\n6    40000001    Application\n\nEVENT_TYPE\n6    40000050    Clock";
    let [first, second] = hosts;
    let names = format!("LEVEL NODE SIZE 2\n{first}\n{second}\n\nLEVEL THREAD SIZE 3\na\nb\nc\n");
    for (file, text) in [("app.prv", &*trace), ("app.pcf", labels), ("app.row", &names)] {
        fs::write(folder.join(file), text).unwrap();
    }
    trace
}

/// The trace starts 0.75 s into the recording of `n1`, and 0.25 s into that of `n2`.
const ORIGINS: [u64; 2] = [1_000_750, 77_250];

fn add_power(folder: &Path, to: &str) -> Command {
    let mut command = export_to(folder, "paraver", to);
    command.args(["--extrae", "app.prv"]);
    command
}

#[test]
fn power_lands_on_the_right_host_at_the_right_time_and_the_trace_is_kept() {
    let folder = folder_of(two_nodes());
    let original = write_trace(folder.path(), ["N1.cluster", "n2"], ORIGINS, 1);
    succeed(&mut add_power(folder.path(), "out"));

    let read = |file| fs::read_to_string(folder.path().join(file)).unwrap();
    assert_eq!(read("app.prv"), original);
    let is_ours = |line: &&str| line.split(':').nth(6).is_some_and(|it| it.starts_with("9500"));
    assert!(read("out.prv").lines().filter(|line| !is_ours(line)).eq(original.lines()));
    assert!(read("out.pcf").contains(&read("app.pcf")) && read("out.row") == read("app.row"));

    let Some(found) = Found::read(folder.path(), "paraver") else { return };
    let (first, second) = (found.track("N1.cluster", "total"), found.track("n2", "gpu"));
    let watts = [0.249, 0.251, 1.249, 1.251].map(|time| first.watts_at(time));
    assert_eq!(watts, [Some(100.0), None, Some(100.0), Some(300.0)]);
    assert_eq!([2.719, 2.721].map(|time| second.watts_at(time)), [Some(200.0), None]);
    assert_near(first.joules, 0.75 * 100.0 + 1.75 * 300.0);
    assert_near(second.joules, 2.72 * 200.0);
}

#[test]
fn a_node_without_a_recording_is_named() {
    let folder = folder_of(two_nodes());
    write_trace(folder.path(), ["n1", "n9"], ORIGINS, 1);
    let said = String::from_utf8(succeed(&mut add_power(folder.path(), "out")).stderr).unwrap();
    assert!(said.contains("no power for n9"), "{said}");
}

#[test]
fn a_trace_of_other_hosts_or_another_time_is_refused() {
    let folder = folder_of(two_nodes());
    for (hosts, origins, rate, cause) in [
        (["m1", "m2"], ORIGINS, 1, "the trace is of m1 and m2, and the recording of n1 and n2"),
        (["n2", "n1"], ORIGINS, 1, "the clocks don't match"),
        (["n1", "n2"], [1_003_900, 77_250], 1, "runs from 1003.900 to 1006.900 s"),
        (["n1", "n2"], ORIGINS, 2, "clock events disagree by 3.000 s"),
    ] {
        write_trace(folder.path(), hosts, origins, rate);
        is_refused(&mut add_power(folder.path(), "out"), cause);
    }
    let trace = write_trace(folder.path(), ["n1", "n2"], ORIGINS, 1);
    for (damaged, cause) in [
        (trace.replace("40000050", "40000051"), "no clock event"),
        (trace.clone() + "2:1:1:", "line 42"),
        (trace.clone() + "2:1:1:9:1:5:40000050:5", "no task 1.9"),
        (trace.clone() + "2:1:1:1:1:5:95000000:5", "already"),
        (String::new(), "#Paraver"),
    ] {
        fs::write(folder.path().join("app.prv"), damaged).unwrap();
        is_refused(&mut add_power(folder.path(), "out"), cause);
    }
    assert!(!folder.path().join("out.prv").exists());
}

#[test]
fn the_original_is_not_replaced_under_any_name() {
    let folder = folder_of(two_nodes());
    write_trace(folder.path(), ["n1", "n2"], ORIGINS, 1);
    std::os::unix::fs::symlink("app.row", folder.path().join("link.row")).unwrap();
    let before = contents(folder.path());
    for to in ["app", "app.prv", "energy/../app", "link"] {
        is_refused(&mut add_power(folder.path(), to), "the original trace");
    }
    assert!(contents(folder.path()) == before);
}

#[test]
fn a_line_of_four_gigabytes_is_refused_within_one() {
    let folder = folder_of(two_nodes());
    write_trace(folder.path(), ["n1", "n2"], ORIGINS, 1);
    let trace = File::options().write(true).open(folder.path().join("app.prv")).unwrap();
    trace.set_len(4 << 30).unwrap();
    let mut capped = export_within("ulimit -v 1000000", folder.path(), "paraver");
    is_refused(capped.args(["--extrae", "app.prv"]), "line 42 is past the limit of 16 MiB");
}
