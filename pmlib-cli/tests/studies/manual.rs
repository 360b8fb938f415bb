use std::path::Path;
use std::process::Command;

use crate::calls::*;
use crate::support;

#[test]
fn the_worked_study_runs_as_written_and_ends_in_a_recommendation() {
    let manual = std::fs::read_to_string(support::repository().join("docs/studies.md")).unwrap();
    let section = manual.split("\n## ").find(|it| it.starts_with("A worked study")).unwrap();
    let blocks = section.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let programs = Path::new(env!("CARGO_BIN_EXE_pmlib")).parent().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let text = support::clear_settings(&mut Command::new("sh"))
        .args(["-ec", &blocks.collect::<String>()])
        .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))
        .current_dir(&folder)
        .text();
    assert_mentions(&text, &["simulated", "Least energy", "dynamic", "Recommendation: allow"]);
    // A busy machine may leave the values too close to tell apart, and the sweep then says that.
    let verdict = text.lines().find(|line| line.contains("ecommendation: ")).unwrap();
    assert!(verdict.starts_with("Recommendation: use") || verdict.contains("told apart"));
    let page = std::fs::read_to_string(folder.path().join("workers.html")).unwrap();
    assert_mentions(&page, &[verdict, "Energy against time", "class=\"warning\""]);
}
