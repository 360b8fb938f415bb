//! Logs in the shapes that real tools write, each with its known energy.

mod devices;
mod tools;
mod untidy;

use serde_json::Value;

use crate::calls::*;

const UNIX: u64 = 1_773_480_360;

/// `header`, and then the text that `poll` gives for each of the seconds 0 to 10.
fn log(header: &str, poll: impl Fn(u64) -> String) -> String {
    header.to_owned() + &(0..=10).map(poll).collect::<String>()
}

/// A line for each of `items`.
fn lines<T>(items: impl IntoIterator<Item = T>, line: impl Fn(T) -> String) -> String {
    items.into_iter().map(|item| line(item) + "\n").collect()
}

/// The report, or else the message. Neither may name an option that was given.
fn attempt(text: &str, options: &str) -> Result<Value, String> {
    let mut call = pmlib(&format!("import table.csv -o out --json - {options}"));
    let output = call.current_dir(folder_with(text).path()).env("TZ", "UTC").output().unwrap();
    let [json, message] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    for option in options.split(' ').filter(|word| word.starts_with("--")) {
        assert!(!json.contains(option) && !message.contains(option), "{option}: {json}{message}");
    }
    assert!(matches!(output.status.code(), Some(0 | 1)), "{text}{message}");
    serde_json::from_str(&json).map_err(|_| message)
}

#[track_caller]
fn report_of(text: &str, options: &str, joules: f64, flag: &str) -> Value {
    let start: String = text.chars().take(700).collect();
    let report = attempt(text, options).unwrap_or_else(|message| panic!("{start}\n{message}"));
    let flags = report["energy"]["flags"].to_string();
    let has_flags = ["incomplete", "partial"].iter().all(|it| flags.contains(it) == (*it == flag));
    let is_near =
        report["energy"]["joules"].as_f64().is_some_and(|it| (it / joules - 1.0).abs() < 1e-5);
    assert!(
        is_near && has_flags,
        "{start}\nnot {joules} J {flag}: {} {}",
        report["energy"],
        report["notes"]
    );
    report
}

/// The log has this energy and no gap. Returns the notes.
#[track_caller]
fn assert_whole(text: &str, options: &str, joules: f64) -> String {
    report_of(text, options, joules, "")["notes"].to_string()
}

#[track_caller]
fn assert_incomplete(text: &str, options: &str, joules: f64) -> String {
    report_of(text, options, joules, "incomplete")["notes"].to_string()
}

#[track_caller]
fn assert_refused(text: &str, options: &str, parts: &[&str]) {
    match attempt(text, options) {
        Ok(report) => panic!("{text}\naccepted: {} {}", report["energy"], report["notes"]),
        Err(message) => assert_has(&message, parts),
    }
}

/// Each domain as `name` or `name<container`, with `*` in front if it is in the total.
fn domains(report: &Value) -> Vec<String> {
    let describe = |domain: &Value| {
        let star = if domain["in_total"] == true { "*" } else { "" };
        let inside = domain["inside"].as_str().map(|it| format!("<{it}")).unwrap_or_default();
        format!("{star}{}{inside}", domain["name"].as_str().unwrap())
    };
    report["nodes"][0]["domains"].as_array().unwrap().iter().map(describe).collect()
}
