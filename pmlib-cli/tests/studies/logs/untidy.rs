use super::*;

/// 100 W each second, with `row` in the place of the fifth second's.
fn with_fifth(separator: &str, row: &str) -> String {
    let text =
        log("time,power\n", |at| if at == 5 { format!("{row}\n") } else { format!("{at},100\n") });
    text.replace(',', separator)
}

#[test]
fn a_prefix_is_not_taken_from_the_end_of_a_name() {
    for (heading, joules) in [
        ("PkgWatt", 2500.0),
        ("GpuWatts", 2500.0),
        ("SystemW", 2500.0),
        ("GpuMilliWatts", 2.5),
        ("powermW", 2.5),
    ] {
        assert_whole(
            &log(&format!("RunSeconds,{heading}\n"), |at| format!("{at},250\n")),
            "",
            joules,
        );
    }
}

#[test]
fn energy_that_contradicts_the_power_beside_it_is_refused() {
    let log_of = |header: &str, watts: f64, each: f64| {
        log(header, |at| format!("{at},{watts},{}\n", 7.0 + each * at as f64))
    };
    let in_wh = log_of("time,power (W),energy\n", 360.0, 0.1);
    assert_refused(&in_wh, "--energy energy", &["contradicts", "--unit 3=Wh"]);
    assert_whole(&in_wh, "--energy energy --unit 3=Wh", 3600.0);
    assert_has(&assert_whole(&in_wh, "", 3600.0), &["Check the units"]);
    let in_mw = log_of("time,power,energy (J)\n", 5000.0, 5.0);
    assert_refused(&in_mw, "", &["contradicts", "--unit 2=mW"]);
    assert_refused(&in_mw, "--unit time=s", &["contradicts", "2=mW"]);
    assert_whole(&in_mw, "--unit 2=mW", 50.0);
    let coarse = log("time,power (W),energy (kWh)\n", |at| format!("{at},100,12.{}\n", 4 + at / 8));
    assert!(!assert_whole(&coarse, "", 1000.0).contains("Check"));
}

#[test]
fn a_reading_that_is_no_number_is_a_gap() {
    for cell in [
        "[N/A]",
        "[Unknown Error]",
        "unavailable",
        "-1",
        "-9999.0",
        "No Reading",
        "ERR!",
        "inf",
        "#DIV/0!",
        "4294967295",
        "65535",
        "1Terminated",
        "",
    ] {
        for separator in [",", " ", "\t"] {
            assert_incomplete(&with_fifth(separator, &format!("5,{cell}")), "", 800.0);
        }
    }
    assert_incomplete(&with_fifth(",", "Unable to determine the device handle"), "", 800.0);
    assert_whole(&with_fifth(",", "5,unavailable"), "--max-gap 5s", 1000.0);
}

#[test]
fn a_counters_failed_reading_is_no_reset() {
    for cell in ["0", "-1", "18446744073709551615", "error"] {
        let text = log("s,J\n", |at| {
            if at == 5 { format!("5,{cell}\n") } else { format!("{at},{}\n", 900_000 + 100 * at) }
        });
        assert_has(&assert_whole(&text, "", 1000.0), &["no reading on line 7"]);
    }
}

#[test]
fn lines_that_are_no_data_are_left_out_with_a_note() {
    for separator in [",", " ", ";"] {
        for marker in ["M,5.100,\"start\"", "--- phase 2 ---", "5.5,checkpoint", "5.5,end,of,phase"]
        {
            let text = with_fifth(separator, &format!("5,100\n{marker}"));
            assert_has(&assert_whole(&text, "", 1000.0), &["line 8"]);
        }
        for footer in [
            "Terminated",
            "^C",
            "Average,100",
            "11,samples",
            "Total time 10 s and energy 1000 J at a power of 100 W",
            "slurmstepd: error: *** JOB 77 ON n1 CANCELLED AT 2026-03-14T09:26:11 ***",
        ] {
            let text = with_fifth(separator, "5,100") + &footer.replace(',', separator) + "\n";
            assert_has(&assert_whole(&text, "", 1000.0), &["line 13"]);
            let (_, bare) = text.split_once('\n').unwrap();
            assert_has(&assert_whole(bare, "", 1000.0), &["line 12"]);
        }
    }
}

#[test]
fn rows_above_the_first_header_are_named_and_full_width_digits_are_read() {
    let text = format!("-2,100\n-1,100\n{}", with_fifth(",", "５,１００"));
    assert_has(&assert_whole(&text, "", 1000.0), &["2 rows above the header"]);
}

#[test]
fn a_last_line_that_was_cut_is_left_out_wherever_the_cut_falls() {
    for (header, row) in [
        ("timestamp, index, power.draw [W]\n", "2026/03/14 09:26:{S}.000, 0, 250.00 W"),
        ("time,power\n", "17734803{S},250"),
        ("time power\n", "17734803{S}.50 250.00"),
        ("power (W),time\n", "250,2026-03-14 09:26:{S}"),
        ("\"time\",\"power\"\n", "\"{S}\",\"250000 mW\""),
        ("", "03-14-2026 09:26:{S} RAM 1/2MB (lfb 1x4MB) VDD_IN 250000/1"),
    ] {
        let row = |at: u64| row.replace("{S}", &format!("{at:02}"));
        let (text, last) = (log(header, |at| row(at) + "\n"), row(11));
        let read = |text: String| {
            let log = pmlib_cli::study::meter_log::read(
                text.as_bytes(),
                &Default::default(),
                &Default::default(),
            );
            let log = log.unwrap_or_else(|error| panic!("{text}: {error}"));
            (log.total().points().last().unwrap().joules, log.notes.join(" "))
        };
        for length in 2..last.len() {
            let (joules, notes) = read(format!("{text}{}", &last[..length]));
            let is_named = notes.contains("line 12") || notes.contains("line 13");
            assert!(
                joules == 2750.0 || (joules == 2500.0 && is_named),
                "{joules}: {}",
                &last[..length]
            );
        }
        assert_eq!(read(text + &last).0, 2750.0);
    }
}

#[test]
fn a_cell_without_the_unit_of_the_others_was_cut_although_its_line_ends() {
    let text = log("time,power\n", |at| format!("{at},200.00 W\n")) + "11,2\n";
    assert_has(&assert_whole(&text, "", 2000.0), &["no reading on line 13"]);
    assert_incomplete(&text.replace("5,200.00 W", "5,20").replace("11,2\n", ""), "", 1600.0);
}

#[test]
fn values_that_are_logged_on_a_change_can_be_held_and_a_note_says_so() {
    let text = "time,power\n0,100\n300,500\n400,100\n900,500\n920,100\n";
    assert_has(&assert_incomplete(text, "", 126_000.0), &["--hold", "140"]);
    assert_whole(text, "--hold", 140_000.0);
    assert_incomplete(
        &text.replace("400,100\n", "400,100\n500,unavailable\n"),
        "--hold",
        100_000.0,
    );
    assert_incomplete(text, "--hold --max-gap 400s", 90_000.0);
    let two = "entity_id,power,time\na,100,0\nb,50,0\na,200,10\nb,150,70\na,0,100\n";
    assert_whole(two, "--hold", 19_000.0 + 8000.0);
    assert!(
        !assert_whole(&log("s,W\n", |at| format!("{at},{}\n", at * at)), "", 335.0)
            .contains("--hold")
    );
}

#[test]
fn no_message_advises_an_option_that_was_given() {
    for (text, options, cause) in [
        ("a,b\nc,d\n", "--header-line 0", "no rows of numbers"),
        ("a,b\nc,d\n", "--header-line 0 --separator comma", "no rows of numbers"),
        ("s,W\n0,1\n1,2,3\n", "--header-line 1 --separator comma", "3 cells"),
        ("s,W\n0,1\n1,2\n", "--power watt2", "no column `watt2`"),
        ("s,W\n0,1\n1,2\n", "--time 7", "no column `7`"),
        ("s,W\n0,1\n1,2\n", "--device host", "no column `host`"),
        ("s,W\n0,1\n1,2\n", "--device order", "no devices apart"),
        ("s;W\n0;1,5\n1;2,5\n", "--decimal point", "decimal mark"),
        ("s,power (hp)\n0,1\n1,2\n", "--unit 1=s", "unknown unit"),
        ("s,W\n0,1\n9,2\n", "--max-gap 1s", "gap before every"),
        ("t,W\n03/14/2026 10:00:00,1\n03/14/2026 10:00:05,1\n", "--date-order dmy", "day first"),
        ("s,W\n0,1\n5,1\n4,1\n6,1\n", "--device none", "sort the rows"),
    ] {
        assert_refused(text, options, &[cause]);
    }
}
