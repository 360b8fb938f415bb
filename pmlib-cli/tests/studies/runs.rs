//! Tables of runs in the shapes that real tools write.

use serde_json::Value;

use crate::calls::*;
use crate::compare::compare;

/// Each value with its joules, rounded.
fn energies(figures: &Value) -> String {
    let row = |row: &Value| {
        format!("{}={:.0}", row["value"].as_str().unwrap(), row["joules"].as_f64().unwrap())
    };
    figures["rows"].as_array().unwrap().iter().map(row).collect::<Vec<_>>().join(" ")
}

fn refusal(table: &str, options: &str) -> String {
    pmlib(&format!("compare table.csv {options}")).current_dir(folder_with(table).path()).refusal()
}

const JOBS: &str = "\
JobID|JobName|State|NNodes|Elapsed|ConsumedEnergy
101|f1500|COMPLETED|1|1-01:10:00|39.00M
101.batch|batch|COMPLETED|1|1-01:10:00|975K
101.extern|extern|COMPLETED|1|1-01:10:00|39.00M
101.0|app|COMPLETED|1|1-01:10:00|38.90M
102_1|f2000|COMPLETED|2|00:55:00|950.50K
102_1.batch|batch|COMPLETED|1|00:55:00|900
103|f1000|FAILED|1|00:00:12|9000
103.batch|batch|FAILED|1|00:00:12|9000
104|f1000|CANCELLED+|1|00:00:30|9000
105|f1000|PENDING|1|00:00:00|
106|f2000|COMPLETED|2|00:55:10|18446744073709551614
106.batch|batch|COMPLETED|1|00:55:10|0
108|f3000|COMPLETED|1|00:00:00|40
108.batch|batch|COMPLETED|1|00:00:00|40
107|f2250|COMPLETED|2|00:50:00|0
107.batch|batch|COMPLETED|1|00:50:00|0
";

#[test]
fn sacct_gives_its_completed_jobs_that_have_an_energy_in_each_of_its_layouts() {
    let relaid = |line: fn(Vec<&str>) -> String| -> Vec<String> {
        JOBS.lines().map(|it| line(it.split('|').collect()) + "\n").collect()
    };
    let mut fixed = relaid(|cells| cells.iter().map(|cell| format!("{cell:>20} ")).collect());
    fixed.insert(1, format!("{} ", "-".repeat(20)).repeat(6) + "\n");
    let tables = [
        JOBS.to_owned(),
        JOBS.replace("JobID|JobName", "Job ID|job_name").replace("ConsumedE", "Consumed E"),
        JOBS.replace("18446744073709551614", "18446.74P"),
        JOBS.replace("18446744073709551614", "1.84467E+19"),
        relaid(|cells| cells.join("|") + "|").concat(),
        relaid(|cells| cells.into_iter().rev().collect::<Vec<_>>().join(",")).concat(),
        relaid(|cells| cells[1..].join("|")).concat(),
        fixed.concat(),
    ];
    for table in tables {
        let figures = compare(&table, "");
        assert_eq!(energies(&figures), "f1500=39000000 f2000=950500", "{table}");
        assert_near(&figures["rows"][0]["seconds"], 90_600.0, 0.0);
        assert_has(
            &figures["notes"].to_string(),
            &["job steps", "did not complete", "2 rows with no energy"],
        );
    }
    let shortened = compare(JOBS.replace("f1500", "benchmark+"), "");
    assert_has(&shortened["notes"].to_string(), &["`benchmark+` were shortened"]);
    assert_eq!(energies(&compare(JOBS, "--value NNodes")), "1=39000000 2=950500");
}

#[test]
fn sacct_prefers_its_raw_figures_and_judges_by_the_exit_code_without_a_state() {
    let table = "JobID|ReqCPUFreq|ExitCode|ElapsedRaw|ConsumedEnergy|ConsumedEnergyRaw\n\
                 1|2G|0:0|100|4.58M|4581234\n2|1G|0:0|150|4.00M|4000001\n3|3G|1:0|12|9K|9000\n";
    assert_eq!(energies(&compare(table, "")), "2G=4581234 1G=4000001");
}

#[test]
fn steps_and_failures_are_known_without_a_header() {
    let (_, bare) = JOBS.split_once('\n').unwrap();
    assert_eq!(
        energies(&compare(bare, "--value 2 --time 5 --energy 6")),
        "f1500=39000000 f2000=950500"
    );
    let own = "cfg,status,time,energy\na,ok,100,5000\nb,Failed,2,10\nc,ok,90,6000\n";
    assert_eq!(energies(&compare(own, "")), "a=5000 c=6000");
}

#[test]
fn steps_are_the_runs_once_their_job_is_taken_out() {
    let table = "JobID|JobName|Elapsed|ConsumedEnergyRaw\n7.0|a|00:01:00|500\n7.1|b|00:02:00|900\n";
    assert_eq!(energies(&compare(table, "")), "a=500 b=900");
}

#[test]
fn a_table_of_only_failed_jobs_says_so() {
    let table = "JobName|State|Elapsed|ConsumedEnergyRaw\na|TIMEOUT|00:01:00|500\n";
    assert_has(&refusal(table, ""), &["did not complete", "line 2"]);
}

#[test]
fn codecarbon_is_read_in_kilowatt_hours() {
    let table = "timestamp,project_name,run_id,duration,emissions,cpu_power,gpu_power,cpu_energy,gpu_energy,energy_consumed\n\
                 2026-03-14T09:26:00,small,r0,120,0.0005,100.0,200.0,0.003333,0.006667,0.01\n\
                 2026-03-14T09:59:18,large,r2,180,0.00075,100.0,200.0,0.005,0.01,0.015\n";
    assert_eq!(energies(&compare(table, "")), "small=36000 large=54000");
    assert_eq!(energies(&compare(table, "--energy gpu_energy")), "small=24001 large=36000");
}

#[test]
fn energy_that_contradicts_power_and_time_is_refused_with_the_unit_that_would_fit() {
    for (header, energy, unit) in [
        ("n,time,power,energy", "0.01", "--unit 4=kWh"),
        ("n,time (s),gpu_power (W),energy", "10", "--unit 4=Wh"),
        ("n,time (s),AvgWatts,energy (J)", "36", "--unit 4=kJ"),
        ("n,time,power,energy", "36000000000", "--unit 4=uJ"),
    ] {
        let table = format!("{header}\na,120,300,{energy}\n");
        assert_has(&refusal(&table, ""), &["line 2", "contradicts", unit]);
        assert_eq!(energies(&compare(table, unit)), "a=36000");
    }
    let one_row = "n,s,W,J\na,10,100,1000\nb,20,100,2\nc,30,100,3000\n";
    assert_has(&refusal(one_row, ""), &["line 3", "contradicts"]);
    let of_a_part = "n,s,gpu_power,node_energy,power_cap\na,10,100,4000,1\n";
    assert_eq!(energies(&compare(of_a_part, "--value n")), "a=4000");
}

#[test]
fn a_unit_is_not_guessed_from_the_end_of_a_name() {
    let table = "Scheduler,RunSeconds,AvgWatts\nspread,120,210.5\npacked,140,160.2\n";
    assert_eq!(energies(&compare(table, "")), "spread=25260 packed=22428");
}

#[test]
fn lines_that_are_no_runs_are_left_out_with_a_note() {
    for last in [
        "Done.\n",
        "srun: job 7 queued, and waiting\n",
        "Average,15,1500\n",
        "c,30,n/a\n",
        "c,30,30",
        "c,3",
    ] {
        let figures = compare(format!("n,time,energy\na,10,1000\nb,20,2000\n{last}"), "");
        assert_eq!(energies(&figures), "a=1000 b=2000");
        assert_has(&figures["notes"].to_string(), &["Left out 1 row", "line 4"]);
    }
    let unusual = compare("n,time,energy\na,10,1000\nb,20,2000\nsum,1,90", "");
    assert_eq!(energies(&unusual), "a=1000 b=2000 sum=90");
}

#[test]
fn a_no_break_space_makes_no_other_setting() {
    let figures = compare("setting,s,J\nlow\u{a0}clock,140,2500\nlow clock,142,2520\n", "");
    assert_eq!(energies(&figures), "low clock=2510");
}
