use clap::Parser;
use pmlib_cli::study::meter_log::{self, Log};
use pmlib_cli::table::{self, DateOrder};

use crate::calls::*;

#[derive(Parser)]
struct Call {
    #[command(flatten)]
    columns: meter_log::LogOptions,
    #[command(flatten)]
    options: table::Options,
    #[arg(long)]
    date_order: Option<DateOrder>,
}

fn read(text: &str, options: &str) -> anyhow::Result<Log> {
    let mut call = Call::parse_from(["import"].into_iter().chain(options.split_whitespace()));
    call.options.date_order = call.date_order;
    call.options.time_zone = table::time_zone("+01:00").ok();
    meter_log::read(text.as_bytes(), &call.columns, &call.options)
}

#[track_caller]
fn assert_totals(text: &str, options: &str, seconds: f64, joules: f64, gaps: u32) -> Log {
    let log = read(text, options).unwrap_or_else(|error| panic!("{text}: {error}"));
    let last = *log.total().points().last().unwrap();
    let found = (last.seconds - log.start(), last.joules, last.gaps);
    let near = (found.0 - seconds).abs() < 1e-4 && (found.1 - joules).abs() < 0.01;
    assert!(near && found.2 == gaps, "{text}: {found:?}");
    log
}

#[test]
fn every_way_to_write_the_time_gives_the_same_instants() {
    for times in [
        ["1773529190", "1773529200", "1773529210"],
        ["1773529190000", "1773529200000", "1773529210000"],
        ["2026-03-14T22:59:50Z", "2026-03-15T04:30:00.000+05:30", "2026-03-14t18:00:10-0500"],
        ["2026-03-14 23:59:50", "2026-03-15 00:00:00", "2026/03/15 00:00:10"],
        ["14.03.2026 23:59:50", "15.03.2026 00:00", "15.03.26 00:00:10"],
        ["3/14/2026 11:59:50 PM", "3/15/2026 12:00:00 AM", "3/15/2026 12:00:10 AM"],
        ["20260314235950", "20260315000000", "20260315000010"],
        ["20260314T225950Z", "20260315 00:00:00", "2026-03-15_00:00:10"],
        ["14/03/2026 23:59:50,0", "15/03/2026 00:00:00:000", "Sun, 15 Mar 2026 00:00:10 +0100"],
        ["14-Mar-2026 23:59:50", "March 15, 2026 00:00:00", "Sat Mar 14 23:00:10 UTC 2026"],
    ] {
        let text =
            format!("Timestamp;Power (W)\n{};100\n{};200\n{};100\n", times[0], times[1], times[2]);
        let start = assert_totals(&text, "", 20.0, 3000.0, 0).start();
        assert!((start - 1_773_529_190.0).abs() < 1e-4, "{text}");
    }
}

#[test]
fn logs_as_meters_write_them_give_the_same_energy() {
    for (text, options) in [
        ("0 100\n10 200\n20 100\n", ""),
        ("s,W\n-10,100\n0,200\n10,100\n", ""),
        ("elapsed,timestamp,W\n0,1773529190,100\n10,1773529200,200\n20,1773529210,100\n", ""),
        (
            "Sat Mar 14 09:26:00 UTC 2026 100\nSat Mar 14 09:26:10 UTC 2026 200\nSat Mar 14 09:26:20 UTC 2026 100\n",
            "",
        ),
        ("0,0;100,0\n10,0;200,0\n20,0;100,0\n", ""),
        ("t [ms],p [mW]\n0,1e5\n10000,2e5\n20000,1e5\n", ""),
        ("time,power\n20,100\n10,200\n0,100\n", ""),
        (
            " time ,power (W)\n2026-03-14 09:26:00,100\n2026-03-14 09:26:10,200\n2026-03-14 09:26:20,100\n",
            "",
        ),
        ("time,power\n23:59:50,100\n00:00:00,200\n00:00:10,100\n", ""),
        (
            "Date Time Watts\n2026-03-14 23:59:50 100\n2026-03-15 00:00:00 200\n2026-03-15 00:00:10 100\n",
            "",
        ),
        (
            "when power\n2026-03-14 23:59:50 100 W\n2026-03-15 00:00:00 200 W\n2026-03-15 00:00:10 0.1 kW\n",
            "",
        ),
        ("time,volts,power factor,active power\n0,230,1,100\n10,230,1,200\n20,230,1,100\n", ""),
        ("time,a,b\n0,40,60\n10,100,100\n20,50,50\n", "--power a --power 3"),
        ("time,Energy (kJ)\n0,70\n10,71.5\n20,73\n", ""),
        ("time,energy\n0,900\n10,1600\n20,1400\n", "--per-row"),
        (
            "time,W\n01/02/2026 10:00:00,100\n01/02/2026 10:00:10,200\n01/02/2026 10:00:20,100\n",
            "--date-order dmy",
        ),
    ] {
        assert_totals(text, options, 20.0, 3000.0, 0);
    }
}

#[test]
fn rows_with_one_time_are_averaged_and_the_output_says_so() {
    let log = assert_totals("s,W\n0,100\n10,150\n10,250\n20,100\n", "", 20.0, 3000.0, 0);
    assert_has(&log.notes.join("\n"), &["line 4", "averaged"]);
}

#[test]
fn a_gap_is_left_out_and_named_unless_it_is_allowed() {
    let text = "s,W\n0,10\n1,10\n2,10\n60,10\n61,10\n62,n/a\n63,10\n64,10\n";
    let log = assert_totals(text, "", 64.0, 40.0, 2);
    assert_has(&log.notes.join("\n"), &["gap before lines 5 and 8", "no reading on line 7"]);
    assert_totals(text, "--max-gap 1min", 64.0, 640.0, 0);
}

#[test]
fn a_counter_keeps_its_energy_over_missing_rows_but_not_over_a_reset() {
    let log = assert_totals("s,J\n0,500\n1,510\n2,520\n60,1100\n61,4\n62,14\n", "", 62.0, 610.0, 1);
    assert_has(&log.notes.join("\n"), &["reset before line 6", "gap in the rows before line 5"]);
}

#[test]
fn a_log_that_could_be_misread_is_refused_with_its_line_and_a_cure() {
    for (text, parts) in [
        ("time,W\n01/02/2026 10:00:00,1\n01/02/2026 10:00:10,2\n", ["line 2", "--date-order"]),
        ("time,W\n46095.5,1\n46095.5001,2\n", ["line 2", "--unit 1=d"]),
        ("time,W\n10:00,1\n10:01,2\n", ["line 2", "h:mm:ss"]),
        ("time,energy\n0,900\n10,1600\n20,1400\n", ["line 4", "--per-row"]),
        ("time,energy\n0,900\n10,900\n", ["never rises", "--per-row"]),
        ("0 100\n1 200\n2 300\n", ["line 1", "--energy 2"]),
        ("time,W\n0,1\n5,1\n4,1\n6,1\n", ["line 4", "sort"]),
        ("time,W\n0,off\n1,-1\n", ["line 2", "no reading"]),
        ("time,W\n0,1\n1,2 V\n", ["line 3", "wrong unit"]),
        ("time,W\n0,1\n1,2,5\n2,1\n", ["line 3", "3 cells"]),
        ("time,W\n0,1\n,1\n1,1\n,1\n2,1\n,1\n", ["line 3", "not a date or a time"]),
        ("time,W\n0,1\n", ["line 1", "two or more"]),
    ] {
        assert_has(&read(text, "").err().expect(text).to_string(), &parts);
    }
}

#[test]
fn the_hour_that_comes_twice_is_counted_twice() {
    let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").ok();
    let options = table::Options { time_zone: zone, ..Default::default() };
    let rows =
        ["01:40", "02:20", "02:00", "02:40", "03:20"].map(|at| format!("2026-10-25 {at},1\n"));
    let text = format!("time,W\n{}", rows.concat());
    let log = meter_log::read(text.as_bytes(), &Default::default(), &options).unwrap();
    assert_eq!(log.total().end() - log.start(), 160.0 * 60.0);
}
