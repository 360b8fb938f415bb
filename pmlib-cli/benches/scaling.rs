//! Whether ten times the input takes about ten times as long, for each way in which input grows.

#[path = "../tests/jobs/synthetic.rs"]
mod synthetic;

use std::path::Path;
use std::time::Instant;

use pmlib_cli::study::comparison::{self, Costs};
use pmlib_cli::study::{meter_log, model};
use pmlib_core::internal::recording::{Figures, Header, Record, Writer, runs_in, summarise};
use pmlib_core::internal::time::{Nanos, SECOND, Span};
use synthetic::Synthetic;

/// `prepare` makes input of some size, and returns the work to time.
fn scale<Work: Fn()>(name: &str, size: usize, prepare: impl Fn(usize) -> Work) {
    let [small, large] = [size / 10, size].map(|size| {
        let work = prepare(size);
        let timed = |_| {
            let start = Instant::now();
            work();
            start.elapsed().as_secs_f64()
        };
        (0..3).map(timed).fold(f64::INFINITY, f64::min)
    });
    println!("  {name:<46} {size:>8} {small:>9.4} {large:>9.4} {:>6.1}", large / small);
}

fn recording(name: &str, size: usize, write: impl Fn(usize, &Path)) {
    scale(name, size, |size| {
        let folder = tempfile::tempdir().unwrap();
        write(size, folder.path());
        move || {
            let report = summarise(&runs_in(folder.path()).unwrap()[0]).unwrap().report();
            std::hint::black_box((report.to_json(), report.to_table()));
        }
    });
}

/// A node of `count` processes, each with a header and figures that `change` may alter.
fn write_processes(
    node: &Synthetic,
    count: usize,
    folder: &Path,
    change: impl Fn(usize, &mut Header, &mut Figures),
) {
    let mut frames = Vec::new();
    for process in 0..count {
        let (mut header, mut figures) = (node.header.clone(), node.figures(node.seconds));
        change(process, &mut header, &mut figures);
        for record in [Record::Header(&header), Record::Figures(&figures)] {
            record.put(process as u64, &mut frames).unwrap();
        }
    }
    let path = Writer::path(folder, &node.header.run, &node.header.host);
    Writer::open(&path).unwrap().append(&frames).unwrap();
}

fn recordings() {
    let node = |regions| Synthetic { regions, ..Synthetic::new(1, SECOND, &[&["node"]]) };
    recording("recording: seconds", 20_000, |seconds, folder| {
        Synthetic::cray(seconds as u64).write(folder);
    });
    recording("recording: processes alive together", 50_000, |count, folder| {
        write_processes(&node(0), count, folder, |process, header, figures| {
            header.start += process as Nanos;
            figures.life = Span::new(header.start, header.start + SECOND);
        });
    });
    recording("recording: regions, each with its own units", 16_000, |count, folder| {
        write_processes(&node(count), 1, folder, |_, _, figures| {
            for region in &mut figures.regions[2..] {
                region.work = (0..4).map(|unit| (format!("{}{unit}", region.path), 1.0)).collect();
            }
        });
    });
    recording("recording: nodes, each with its own regions", 4000, |count, folder| {
        for number in 0..count as u64 {
            write_processes(&node(5).on_node(number), 1, folder, |_, header, figures| {
                header.streams[0].domains[0].name += &header.host;
                figures.regions.iter_mut().for_each(|region| region.path += &header.host);
            });
        }
    });
    recording("recording: sensors of 64 domains", 250, |count, folder| {
        let names: Vec<_> = (0..64 * count).map(|number| number.to_string()).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        Synthetic::new(1, SECOND, &names.chunks(64).collect::<Vec<_>>()).write(folder);
    });
    recording("recording: damaged bytes", 20_000_000, |bytes, folder| {
        let path = node(0).write(folder);
        Writer::open(&path).unwrap().append(&b"PMLB".repeat(bytes / 4)).unwrap();
    });
}

fn text(name: &str, rows: usize, head: &str, row: impl Fn(usize) -> String, read: fn(&[u8])) {
    scale(name, rows, |rows| {
        let text = head.to_owned() + &(1..=rows).map(&row).collect::<String>();
        move || read(text.as_bytes())
    });
}

fn texts() {
    let compare = |bytes: &[u8]| {
        let costs = Costs { cost_ratio: 0.05, lifetime: 5.0 };
        comparison::read(bytes, &Default::default(), &Default::default(), costs).unwrap().to_text();
    };
    let run = |setting, row| format!("{setting},{},{}\n", 100 + row, 500_000 - row);
    text("table: runs of 4 settings", 90_000, "n,time,energy\n", |row| run(row % 4, row), compare);
    text("table: settings", 90_000, "n,time,energy\n", |row| run(row, row), compare);
    text(
        "table: rows of a meter's log",
        500_000,
        "time (s),power (W)\n",
        |row| format!("{row},{}\n", 100 + row % 7),
        |bytes| drop(meter_log::read(bytes, &Default::default(), &Default::default()).unwrap()),
    );
    text(
        "table: kernels",
        50_000,
        "kernel,ghz,gips,gbs,cpi,tpi,watts\n",
        |row| {
            let [a, b, c] = [7, 11, 13].map(|period| 1 + row % period);
            format!("k{},{},{a},{b},{c},0.{a},{}\n", (row - 1) / 2, 1 + row % 2, 100 + a + b)
        },
        |bytes| drop(model::read_kernels(bytes, 2.0, &Default::default()).unwrap()),
    );
    text(
        "Paraver: records",
        1_000_000,
        "#Paraver ():9000000_ns:1(1):1:1(1:1)\n",
        |row| format!("2:1:1:1:1:{row}:40000050:{row}\n"),
        |bytes| drop(pmlib_cli::export::paraver::parse::survey(bytes).unwrap()),
    );
}

fn main() {
    println!(
        "{:<48} {:>8} {:>9} {:>9} {:>6}",
        "Ten times the input", "size", "tenth s", "s", "ratio"
    );
    recordings();
    texts();
}
