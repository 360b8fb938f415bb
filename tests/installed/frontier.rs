//! A real Cray EX node's readings, played back.

use std::collections::HashMap;
use std::fs;

use crate::program;
use crate::support::{FakeNode, lines, repository, stdout_of};

const TABLE: &str = "frontier-hpl-pm_counters.csv";

#[test]
fn two_reads_from_fortran_bracket_the_files_own_joules() {
    let path = repository().join("tests/data/real-sensors").join(TABLE);
    let table = fs::read_to_string(&path).unwrap();
    let mut rows = table.lines().map(|line| line.split(','));
    let names: Vec<_> = rows.next().unwrap().collect();
    let rows: Vec<HashMap<_, _>> =
        rows.map(|cells| names.iter().copied().zip(cells).collect()).collect();

    // After two columns of times, each is named after its file.
    let files = (1..).zip(&names).skip(2).map(|(column, name)| {
        let unit = match name.rsplit('_').next() {
            Some("energy") => " J",
            Some("power") => " W",
            _ => "",
        };
        format!("; {name}={{replay file={TABLE} column={column}}}{unit}")
    });
    let node = lines::cray(&format!("startup=17; raw_scan_hz=10{}", files.collect::<String>()));
    let Some(node) = FakeNode::new(&node) else { return };
    let Some(program) = program("bracket.f90", &[]) else { return };
    let printed = stdout_of(&mut node.with_table(&path).command(program.path()));

    let values: Vec<u64> = printed.split_whitespace().map(|it| it.parse().unwrap()).collect();
    let (before, after) = values.split_at(4);
    for read in [before, after] {
        let row = rows.iter().find(|row| row["freshness"] == read[0].to_string()).expect(&printed);
        let cell = |name: &str| row[name].parse::<u64>().unwrap();
        let cards = (0..4).map(|card| cell(&format!("accel{card}_energy"))).sum();
        assert_eq!(read, [cell("freshness"), cell("energy"), cell("power"), cards]);
    }
    assert!(before[0] < after[0] && before[1] < after[1], "the recording stood still: {printed}");
}
