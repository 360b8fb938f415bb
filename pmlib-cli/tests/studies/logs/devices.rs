use proptest::prelude::*;

use super::*;

/// The devices draw 100 W, 200 W and so on, and are read `apart` seconds after one another.
fn long_form(heading: &str, labels: &[&str], apart: f64) -> String {
    log(&format!("time,{heading},power (W)\n"), |at| {
        lines(labels.iter().zip(1..), |(label, nth)| {
            format!("{:.3},{label},{}", at as f64 + apart * f64::from(nth), 100 * nth)
        })
    })
}

#[test]
fn a_column_of_any_name_splits_rows_that_come_together() {
    for (heading, labels) in [
        ("gpu", ["0", "1"]),
        ("gpu", ["2", "5"]),
        ("Hostname", ["nid001", "nid002"]),
        ("Steckdose", ["3", "7"]),
        ("Rechner", ["links", "rechts"]),
        ("phase", ["L1", "L2"]),
        ("name", ["RTX 3080", "RTX 3080 Ti"]),
        ("node", ["login", "login2"]),
        ("feed", ["A", "D"]),
        ("outlet", ["1.1", "1.2"]),
    ] {
        for apart in [0.0, 0.003, 0.2] {
            assert_whole(&long_form(heading, &labels, apart), "", 3000.0);
        }
    }
}

#[test]
fn devices_that_take_even_turns_are_split_by_a_known_name_or_by_the_option() {
    assert_whole(&long_form("outlet", &["3", "7"], 0.5), "", 3000.0);
    assert_whole(&long_form("host", &["a", "b"], 0.5), "", 3000.0);
    let unclear = long_form("Rechner", &["links", "rechts"], 0.5);
    assert_refused(&unclear, "", &["`Rechner`", "--device 2", "--device none"]);
    assert_refused(&long_form("Kanal", &["1", "2"], 0.4), "", &["`Kanal`", "--device 2"]);
    assert_whole(&unclear, "--device Rechner", 3000.0);
    assert_whole(&unclear, "--device none", 150.0 * 10.5);
}

#[test]
fn a_column_that_describes_one_meter_splits_nothing() {
    type Cell = fn(u64) -> String;
    let columns: [(&str, Cell); 8] = [
        ("phase", |at| ["compute", "io"][at as usize % 2].into()),
        ("event", |at| if at % 5 == 0 { "mark" } else { "" }.into()),
        ("gpu", |at| (90 + at * at % 3).to_string()),
        ("index", |at| at.to_string()),
        ("fan", |at| (40 + at % 2).to_string()),
        ("name", |at| ["setup", "solve", "write"][at as usize / 4].into()),
        ("host", |_| "n1".into()),
        ("pstate", |at| ["P0", "P8"][usize::from(at % 5 > 2)].into()),
    ];
    for (heading, cell) in columns {
        let text = log(&format!("time,{heading},W\n"), |at| format!("{at},{},100\n", cell(at)));
        assert_eq!(domains(&report_of(&text, "", 1000.0, "")), ["*meter"], "{heading}");
    }
}

#[test]
fn phases_that_meet_are_one_meter_and_meters_of_two_paces_are_two() {
    let phases =
        log("time,phase,W\n", |at| lines(at..at + 2, |time| format!("{time},p{},100", at % 2)));
    assert_whole(&phases, "", 1100.0);
    let rows = lines(0..=100, |at| {
        format!(
            "{at},fast,100{}",
            if at % 10 == 0 { format!("\n{at},slow,50") } else { String::new() }
        )
    });
    assert_whole(&format!("time,Quelle,W\n{rows}"), "", 15_000.0);
}

#[test]
fn ranks_that_read_one_node_are_not_added_but_their_hosts_are() {
    let text = log("time,rank,host,power\n", |at| {
        lines(0..4, |rank| format!("{at},{rank},n{},{}", rank / 2, 300 + 100 * (rank / 2)))
    });
    assert_eq!(domains(&report_of(&text, "", 7000.0, "")), ["*n0", "*n1"]);
}

#[test]
fn two_columns_split_together_and_one_device_can_be_picked() {
    let text = log("gpu,power_mW,host,timestamp\n", |at| {
        lines(0..4, |nth| format!("{},{}00000,n{},{}", nth % 2, nth + 1, nth / 2, UNIX + at))
    });
    let report = report_of(&text, "", 10_000.0, "");
    assert_eq!(domains(&report), ["*gpu 0 n0", "*gpu 1 n0", "*gpu 0 n1", "*gpu 1 n1"]);
    assert_eq!(report["nodes"][0]["coverage"], "parts");
    assert_near(&report["peak_watts"], 1000.0, 1e-3);
    assert_whole(&text, "--only n1", 7000.0);
    assert_whole(&text, "--only 0", 4000.0);
    assert_whole(&text, "--only gpu0", 4000.0);
    assert_refused(&text, "--only n7", &["no device `n7`", "`gpu 0 n0`"]);
}

#[test]
fn a_domain_that_another_contains_is_not_added() {
    for (labels, joules, expected) in [
        (&["cpu", "gpu0", "node"][..], 3000.0, &["cpu<node", "gpu0<node", "*node"][..]),
        (&["a", "b", "Total"], 3000.0, &["a<Total", "b<Total", "*Total"]),
        (&["Dose 1", "Dose 2", "Gesamt"], 3000.0, &["Dose 1<Gesamt", "Dose 2<Gesamt", "*Gesamt"]),
        (&["gpu0", "gpu1", "gpu2"], 6000.0, &["*gpu0", "*gpu1", "*gpu2"]),
        (&["gpu0", "gpu1", "cpu"], 6000.0, &["*gpu0", "*gpu1", "*cpu"]),
        (
            &["core", "dram", "package-0", "psys"],
            5000.0,
            &["core<package-0", "*dram", "*package-0", "psys"],
        ),
        (&["gpu0_memory", "gpu0", "gpu1"], 5000.0, &["gpu0_memory<gpu0", "*gpu0", "*gpu1"]),
        (&["package-0/dram", "package-0"], 3000.0, &["*package-0/dram", "*package-0"]),
    ] {
        let mut found = domains(&report_of(&long_form("domain", labels, 0.0), "", joules, ""));
        found.sort_by_key(|it| expected.iter().position(|known| known == it));
        assert_eq!(found, expected);
    }
    let total_first =
        log("sensor,time,W\n", |at| format!("total,{at},350\nx,{at},100\ny,{at},200\n"));
    assert_whole(&total_first, "", 3500.0);
}

#[test]
fn rows_of_other_quantities_are_not_added_to_the_power() {
    let with_units = log("time,sensor,value,unit\n", |at| {
        format!("{at},inlet,25,C\n{at},psu1,0.1,kW\n{at},psu2,200,W\n{at},psu1,230,V\n")
    });
    assert_has(&assert_whole(&with_units, "", 3000.0), &["22 rows", "another quantity"]);
    let by_name = log("time,metric,value\n", |at| format!("{at},temp,25\n{at},power,100\n"));
    assert_has(&assert_whole(&by_name, "", 1000.0), &["other quantities: `temp`"]);
}

#[test]
fn columns_that_differ_only_in_a_devices_number_are_added() {
    let text = log("s,gpu0_w,gpu1_w\n", |at| format!("{at},100,200\n"));
    assert_eq!(domains(&report_of(&text, "", 3000.0, "")), ["*gpu0_w", "*gpu1_w"]);
    assert_whole(&text.replace("gpu1_w", "gpu0_w"), "--power 2 --power 3", 3000.0);
    report_of(&text.replace(",200", ",N/A"), "", 1000.0, "partial");
    for headings in ["Outlet 1 (W),Outlet 2 (W)", "gpu0_socket_w,gpu1_socket_w"] {
        assert_whole(&text.replace("gpu0_w,gpu1_w", headings), "", 3000.0);
    }
    let unclear = log("s,run1_w,run2_w\n", |at| format!("{at},100,200\n"));
    assert_refused(&unclear, "", &["`run1_w` and `run2_w`", "--power"]);
}

#[test]
fn unnamed_rows_that_come_a_few_at_a_time_are_not_averaged_unasked() {
    for apart in [0.0, 0.003] {
        let text = long_form("kind", &["A100"; 3], apart);
        assert_refused(&text, "", &["3 at a time", "--device order"]);
        assert_whole(&text, "--device order", 6000.0);
    }
    let coarse = log("s,W\n", |at| format!("{at},{}\n{at},{}\n", 100 + 10 * at, 102 + 10 * at));
    assert_has(&assert_whole(&coarse, "", 1510.0), &["averaged"]);
}

#[test]
fn one_devices_trouble_costs_only_its_own_energy() {
    let with = |second: fn(u64) -> &'static str| {
        log("time,gpu,power\n", |at| match second(at) {
            "gone" => format!("{at},0,100\n"),
            cell => format!("{at},0,100\n{at},1,{cell}\n"),
        })
    };
    assert_incomplete(&with(|at| if at == 5 { "ERR!" } else { "200" }), "", 2600.0);
    assert_incomplete(&with(|at| if at > 5 { "gone" } else { "200" }), "", 2000.0);
    assert_incomplete(&with(|at| if at < 5 { "N/A" } else { "200" }), "", 2000.0);
    report_of(&with(|_| "[Not Supported]"), "", 1000.0, "partial");
    let notes = assert_whole(&with(|at| if at == 10 { "gone" } else { "200" }), "", 2700.0);
    assert_has(&notes, &["last poll", "line 22"]);
}

#[test]
fn counters_of_hosts_that_ran_one_after_another_are_not_joined() {
    let text = log("time,node,energy_J\n", |at| match at {
        ..5 => format!("{at},n1,{}\n", 500 + 100 * at),
        _ => format!("{at},n2,{}\n", 900_000 + 100 * at),
    });
    assert_incomplete(&text, "", 900.0);
}

#[test]
fn joined_logs_of_two_hosts_are_not_taken_for_one() {
    let host = |watts| {
        log("time,index,power\n", |at| lines(0..2, |gpu| format!("{},{gpu},{watts}", UNIX + at)))
    };
    assert_refused(&(host(100) + &host(300)), "", &["line 25", "each stretch on its own"]);
    let merged = log("time,index,power\n", |at| {
        lines(0..4, |nth| format!("{at},{},{}", nth % 2, 100 + nth / 2 * 200))
    });
    assert_refused(&merged, "", &["2 at a time"]);
    assert_refused(&merged, "--device index", &["2 at a time"]);
    assert_whole(&merged, "--device index --device order", 8000.0);
}

#[test]
fn steps_that_overlap_on_one_node_count_once() {
    let step = |step, node| log("", |at| format!("{step},{node},{},300\n", UNIX + at));
    let text = [
        "Step,Node,EpochTime,Power\n".into(),
        step("batch", "n1"),
        step("0", "n1"),
        step("0", "n2"),
    ];
    assert_whole(&text.concat(), "", 6000.0);
}

#[test]
fn hundreds_of_hosts_in_blocks_are_all_counted() {
    let text = lines((0..300).flat_map(|host| (0..5).map(move |at| (host, at))), |(host, at)| {
        format!("0,nid{host},{},{},{}", 10 * at, UNIX + 10 * at + host % 7, 200 + host)
    });
    let report = report_of(
        &format!("Step,Node,ElapsedTime,EpochTime,Power\n{text}"),
        "",
        40.0 * 104_850.0,
        "",
    );
    assert_near(&report["peak_watts"], 104_850.0, 0.1);
}

#[test]
fn a_log_of_several_devices_aligns_by_its_total() {
    let watts = |at: f64| {
        if [4.0..7.0, 9.0..16.0, 20.0..21.5].iter().any(|it| it.contains(&at)) {
            300.0
        } else {
            100.0
        }
    };
    let folder = tempfile::tempdir().unwrap();
    import(folder.path(), "job", &power_log(0.0, 30.0, 0.1, watts)).text();
    let rows = lines(0..200, |row| {
        let at = f64::from(row / 2) / 2.0;
        format!("{},{},{}", at + 0.01 * f64::from(row % 2), row % 2, watts(at - 8.0) / 2.0)
    });
    let mut call = import(folder.path(), "pdu", &format!("time,outlet,W\n{rows}"));
    let report = call.args(["--align-to", "job", "--json", "-"]).json();
    assert_near(&report["offset_seconds"], -8.0, 0.5);
    assert_near(&report["alignment"]["gain"], 1.0, 0.03);
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_order_of_the_rows_never_changes_the_energy(
        watts in prop::collection::vec(prop::collection::vec(50..700u32, 8), 2..9),
        ranks in prop::collection::vec(any::<u16>(), 64),
        (order, apart, heading) in (0..4, 0..20u32, prop::sample::select(vec!["index", "host", "x"])),
    ) {
        let mut rows: Vec<_> = (0..watts.len()).flat_map(|it| (0..8).map(move |at| (it, at))).collect();
        rows.sort_by_key(|&(device, at)| match order {
            0 => 8 * device + at,
            1 => 8 * at + device,
            2 => 64 - 8 * at - device,
            _ => ranks[8 * device + at].into(),
        });
        let text = lines(rows, |(device, at)| {
            format!("{}.{:03},{device},{}", UNIX + at as u64, apart * device as u32, watts[device][at])
        });
        let text = format!("time,{heading},power\n{text}");
        let log = pmlib_cli::study::meter_log::read(text.as_bytes(), &Default::default(), &Default::default());
        let found: f64 = log.unwrap().domains.iter().map(|it| it.trace.points().last().unwrap().joules).sum();
        let ramps = watts.iter().flat_map(|it| it.windows(2)).map(|it| f64::from(it[0] + it[1]) / 2.0);
        prop_assert!((found / ramps.sum::<f64>() - 1.0).abs() < 1e-5, "{found} J of {text}");
    }
}
