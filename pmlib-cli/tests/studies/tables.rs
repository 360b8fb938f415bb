use std::io::Read;

use pmlib_cli::study::comparison::{self, Costs};
use pmlib_cli::study::{meter_log, model};
use proptest::prelude::*;

use crate::calls::*;
use crate::compare::compare;

const CLEAN: &str = "ghz,time,energy\n1.5,20.25,1800\n2.5,12.5,2160\n";

#[test]
fn tables_as_people_save_them_give_the_clean_result() {
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "\u{feff}GHZ;TIME;ENERGY;\r\n1,5;20,25;1800;\r\n;;;\r\n2,5;12,5;2160;\r\n",
        "ghz\ttime\tenergy\r1.5\t20.25\t1800\r\r2.5\t12.5\t2160",
        "# run of 3 May, \"cold\n#  ghz  time (s)  energy (J)\n 1.5  20.25  1800\n 2.5  12.5  2160 \n",
        "Clock study, part 2\nInterval,1\nEnergy,measured\n\nghz,time,energy\n1.5,20.25,1800\n2.5,12.5,2160\n",
        "sep=;\nghz;Run Time [ms];Energy [Wh]\n1,5;20 250;0,5\n2,5;12.500,0;0,6\n",
        "ghz, time, energy\n1.5, 20250 ms, 1.8kJ\n2.5, 12.5 s, \"0.0006 kWh\"\n",
        "ghz, time, energy\n1.5, 20.25, 1800\n2.5, 12.5, 2160\n",
        "ghz time energy\n1.5 20.25 s 1800 J\n2.5 12.5 s 2160 J\n",
        "ghz,time,energy\n,ms,kJ\n1.5,20250,1.8\n2.5,12500,2.16\nTotal,32750,3.96\n",
        "ghz,time_s,energy_j\n\"1,5\",\"20,25\",1800\nghz,time_s,energy_j\n\"2,5\",\"12,5\",2160\n",
        "ghz,time,energy,note\n1.5,20.25,\"1,800.0\",\"two\nlines\"\n2.5,12.5,\"2,160\"\n",
        "| ghz | time | energy |\n|---|---|---|\n| 1.5 | 20.25 | 1800 |\n| 2.5 | 12.5 | 2160 |\n",
        "ghz;Time[s];Energy[Wh];Energy[J];\n1.5;20.25;0.5;1800;\n2.5;12.5;0.6;2160;\n",
    ];
    for table in texts.map(Vec::from).into_iter().chain([utf16]) {
        let figures = compare(&table, "");
        assert_eq!(figures["rows"].as_array().unwrap().len(), 2);
        for (index, (value, seconds, joules)) in
            [("1.5", 20.25, 1800.0), ("2.5", 12.5, 2160.0)].into_iter().enumerate()
        {
            let row = &figures["rows"][index];
            assert_eq!(row["value"], value, "{}", String::from_utf8_lossy(&table));
            assert_near(&row["seconds"], seconds, 1e-9);
            assert_near(&row["joules"], joules, 1e-9);
        }
    }
}

fn refusal(table: &str) -> String {
    pmlib("compare table.csv").current_dir(folder_with(table).path()).refusal()
}

#[test]
fn a_column_without_a_unit_is_said_to_be_taken_in_the_base_unit() {
    let text = pmlib("compare table.csv").current_dir(folder_with(CLEAN).path()).text();
    assert_has(&text, &["`time` names no unit", "as seconds", "as joules"]);
}

#[test]
fn nonsense_gets_the_line_and_the_cause() {
    for (table, parts) in [
        ("n,time,energy\r\n\r\n1,2,3\r\n2,-2,3\r\n", ["line 4", "`time`", "negative"]),
        ("n,time,energy\n1,2,NaN\n", ["line 2", "`energy`", "no energy"]),
        ("n,time,energy\n1,2,3\n2,2,about 3\n", ["line 3", "`energy`", "not a number"]),
        ("n,time,energy\n1,2,1e999\n", ["line 2", "`energy`", "too large"]),
        ("n,time,energy\n#DIV/0!,2,3\n", ["line 2", "`n`", "no setting"]),
        ("n,time,energy\n1,0,3\n", ["line 2", "`time`", "above 0"]),
        ("n,time,energy\n\"a\nb\",2,3\n1,,3\n", ["line 4", "`time`", "empty"]),
        ("n,time,energy\n1,2,3 W\n", ["line 2", "`energy`", "wrong unit"]),
        ("n,time,energy\n1,2,3\n2,2,5,3\n", ["line 3", "4 cells", "--separator"]),
        ("n,time,energy,note\n1,2,3,\"oh\n2,2,3,\n", ["line 2", "quotation mark", "never closed"]),
        ("title\nn,time\n1,2\n", ["line 2", "no column `energy`", "--energy"]),
        ("n,time,energy\n", ["line 1", "empty", "no rows"]),
        ("\n\n", ["table.csv", "empty", "header"]),
    ] {
        assert_has(&refusal(table), &parts);
    }
}

#[test]
fn what_is_ambiguous_is_refused_with_the_option_that_settles_it() {
    for (table, line, option, joules) in [
        ("n;time;energy\n1;2;1,234\n", "line 2", "--decimal comma", 1.234),
        ("n;time;energy\n1;2;1.234\n", "line 2", "--decimal comma", 1234.0),
        ("N,TIME,ENERGY (MJ)\n1,2,3\n", "line 1", "--unit 3=mJ", 0.003),
        ("n,time,energy (kcal)\n1,2,3\n", "line 1", "--unit energy=kJ", 3000.0),
        ("n,time,cpu energy,gpu energy\n1,2,3,4\n", "line 1", "--energy gpu_energy", 4.0),
        ("n,time,energy [J],energy [Wh]\n1,2,3,4\n", "line 1", "--energy energy[wh]", 14_400.0),
        ("n,m,time,energy\n1,1,2,3\n2,2,2,3\n", "line 1", "--value m", 3.0),
        ("1,2,3\n4,5,6\n", "line 1", "--time 2 --energy 3", 3.0),
    ] {
        assert_has(&refusal(table), &[line, option.split(' ').next().unwrap()]);
        assert_near(&compare(table, option)["rows"][0]["joules"], joules, 1e-9);
    }
}

#[test]
fn a_micro_sign_that_was_lost_in_another_encoding_is_not_read_as_no_prefix() {
    for heading in [&b"energy_\xb5J"[..], b"energy ?J", b"energy (\xb5J)"] {
        let table = [b"n,time,", heading, b"\n1,2,3\n"].concat();
        let refusal = pmlib("compare table.csv").current_dir(folder_with(&table).path()).refusal();
        assert_has(&refusal, &["line 1", "unknown unit", "--unit 3="]);
        assert_near(&compare(table, "--unit 3=uJ")["rows"][0]["joules"], 3e-6, 1e-15);
    }
}

fn read_runs(bytes: impl Read) -> anyhow::Result<comparison::Comparison> {
    let costs = Costs { cost_ratio: 0.05, lifetime: 5.0 };
    comparison::read(bytes, &Default::default(), &Default::default(), costs)
}

#[test]
fn endless_input_is_refused_at_a_stated_limit() {
    for (start, filler, limit) in [("", b'x', "64 KiB"), (CLEAN, b'\n', "100000 lines")] {
        let error = read_runs(start.as_bytes().chain(std::io::repeat(filler))).err().unwrap();
        assert_has(&error.to_string(), &[limit]);
    }
    assert_has(&refusal(&format!("{CLEAN}{}", "1,".repeat(1001))), &["line 4", "1000 columns"]);
}

#[test]
fn hundreds_of_columns_with_one_name_are_refused_as_ambiguous() {
    let header = format!("{}s,n\n", "energy [J],".repeat(998));
    let rows = format!("{}\n", "1,".repeat(1000)).repeat(100);
    assert_has(&refusal(&(header + &rows)), &["line 1", "--energy"]);
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn no_text_makes_a_reader_panic_or_give_a_figure_that_is_not_finite(
        header in prop::sample::select(vec![
            "", "n,time,energy\n", "time;power\n", "#time(s) power(W)\n", "date\ttime\tkWh\n",
            "kernel,ghz,gips,gbs,cpi,tpi,watts\n",
        ]),
        body in "([0-9]{1,4}|[,;\t \n]{1,2}|[-.:/\"#eTµ(]|2026-03-29 |1e308|kW|\u{feff}){0,40}",
    ) {
        let table = format!("{header}{body}");
        if let Ok(comparison) = read_runs(table.as_bytes()) {
            prop_assert!(comparison.rows.iter().all(|row| row.edp.mean.is_normal()));
            prop_assert!(comparison.to_text().contains("ecommendation"));
        }
        if let Ok(log) = meter_log::read(table.as_bytes(), &Default::default(), &Default::default()) {
            prop_assert!(log.total().points().iter().all(|point| point.joules.is_finite()));
        }
        drop(model::read_kernels(table.as_bytes(), 2.0, &Default::default()));
    }
}
