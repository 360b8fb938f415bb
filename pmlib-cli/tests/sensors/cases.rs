//! Every node in `tests/cases`, through `pmlib run` and `report`. The README there explains the keys.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use serde_json::Value;

use crate::PMLIB;
use crate::support::{FakeNode, repository, stdout_of};

/// Whether `text` matches a pattern of words, `.*` and `|`.
fn says(text: &str, pattern: &str) -> bool {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    pattern.to_lowercase().split('|').any(|alternative| {
        let mut words = alternative.split(".*");
        words.try_fold(&*text, |rest, word| Some(rest.split_once(word)?.1)).is_some()
    })
}

/// The same, but for the arithmetic's noise.
fn is_alike(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => {
            let [one, other] = [one, other].map(|it| it.as_f64().unwrap());
            (one - other).abs() <= 1e-9 * one.abs()
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(a, b)| is_alike(a, b))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len() && one.iter().all(|(key, it)| is_alike(it, &other[key]))
        }
        _ => one == other,
    }
}

fn check(case: &Path) -> Result<(), String> {
    let text = fs::read_to_string(case).unwrap();
    let wanted: HashMap<_, _> =
        text.lines().filter_map(|line| line.strip_prefix("#: ")?.split_once('=')).collect();
    let want = |key, otherwise| wanted.get(key).copied().unwrap_or(otherwise);
    let Some(node) = FakeNode::new(&text) else { return Ok(()) };
    let folder = tempfile::tempdir().unwrap();
    let output = node
        .command(PMLIB)
        .env("PMLIB_OUTPUT", folder.path())
        .args(["run", "--json", "-", "--", "sleep", want("sleep", "2")])
        .envs(wanted.iter().filter(|(key, _)| key.starts_with(char::is_uppercase)))
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    let require = |is_so: bool, what: &str| is_so.then_some(()).ok_or(format!("{what}:\n{stderr}"));
    require(output.status.success(), "it failed")?;
    require(says(&stderr, want("says", "")), "it does not say what it should")?;

    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut again = Command::new(PMLIB);
    let again = stdout_of(again.args(["report", "--json", "-"]).arg(folder.path()));
    let agrees = is_alike(&report, &serde_json::from_str(&again).unwrap());
    require(agrees, &format!("`run` gave {report}, but `report` gives {again}"))?;
    let joules = report["energy"]["joules"].as_f64();
    let Ok(true_watts) = want("watts", "").parse::<f64>() else {
        return require(joules.is_none(), "nothing is measurable");
    };
    let watts = joules.unwrap_or(f64::NAN) / report["seconds"].as_f64().unwrap();
    let is_near = (watts / true_watts - 1.0).abs() * 100.0 <= want("within", "6").parse().unwrap();
    require(is_near, &format!("{watts} W, not {true_watts}"))?;
    let has = |flag: &str| report["energy"]["flags"].as_array().unwrap().contains(&flag.into());
    require(wanted.get("flag").is_none_or(|flag| has(flag)), "a flag is missing")?;
    let is_false_alarm = |flag| has(flag) && want("flag", "") != flag && want("clean", "") != "no";
    require(!["incomplete", "partial"].into_iter().any(is_false_alarm), "a flag is false")
}

/// A line with `@` comes at a fixed time after mounting, so a busy machine that starts the job late
/// changes the true answer. Such a case gets one more try, which is said past the tests' capture.
fn check_again(case: &Path, fault: String) -> Result<(), String> {
    if !fs::read_to_string(case).unwrap().contains("\t@") {
        return Err(fault);
    }
    let _ = writeln!(std::io::stderr(), "{} is tried again, after: {fault}", case.display());
    check(case)
}

#[test]
fn every_case_gives_its_true_watts_and_flags() {
    let files =
        fs::read_dir(repository().join("tests/cases")).unwrap().map(|it| it.unwrap().path());
    let cases: Vec<_> = files.filter(|file| file.extension() == Some("node".as_ref())).collect();
    assert!(cases.len() >= 50);
    let (cases, faults) = (Mutex::new(cases), Mutex::new(Vec::new()));
    let next = || cases.lock().unwrap().pop();
    // The jobs only sleep, so several run at once.
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let Some(case) = next() {
                    if let Err(fault) = check(&case).or_else(|fault| check_again(&case, fault)) {
                        faults.lock().unwrap().push(format!("{}: {fault}", case.display()));
                    }
                }
            });
        }
    });
    let faults = faults.into_inner().unwrap();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
