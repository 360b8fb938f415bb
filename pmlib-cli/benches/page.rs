//! The page of a one-hour run on 64 nodes: its size, and the time to write it and to open it.
//!
//! With `PICTURE=$PWD/docs/timeline.png` it takes the manual's picture instead.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/page/browser.rs"]
mod browser;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/page/job.rs"]
mod job;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use browser::Browser;
use job::Job;

fn least_seconds(turns: usize, mut work: impl FnMut()) -> f64 {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    (0..turns).map(time).fold(f64::MAX, f64::min)
}

fn report(folder: &Path, options: &[&str]) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pmlib"));
    command.current_dir(folder).args(["report", "."]).args(options).stdout(Stdio::null());
    assert!(command.status().unwrap().success());
}

fn take_picture(folder: &Path, file: &Path) {
    Job { nodes: 8, ranks_per_node: 1, noise: 0.06, ..Job::default() }.write(folder);
    report(folder, &["--html", "page.html"]);
    let mut browser = Browser::start();
    browser.resize(1100, 1578);
    browser.open(&folder.join("page.html"));
    browser.screenshot(file);
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    if let Some(file) = std::env::var_os("PICTURE") {
        return take_picture(folder, file.as_ref());
    }
    Job { nodes: 64, ranks_per_node: 4, seconds: 3600, noise: 0.1, ..Job::default() }.write(folder);
    let text = least_seconds(1, || report(folder, &[]));
    let both = least_seconds(1, || report(folder, &["--html", "page.html"]));
    let page = folder.join("page.html");
    println!("The page of an hour on 64 nodes, each with 7 domains at 10 Hz and 4 traced ranks");
    println!("  size   {:6.2} MB (goal: under 10)", page.metadata().unwrap().len() as f64 / 1e6);
    println!("  write  {both:6.2} s, {:.1} times the text report's {text:.2} s", both / text);

    if Command::new("chromium").arg("--version").output().is_err() {
        return println!("  open   skipped: chromium is not on the PATH");
    }
    let blank = folder.join("blank.html");
    pmlib_cli::page::Page::new("blank").write(&blank).unwrap();
    let mut browser = Browser::start();
    let [blank, full] = [blank, page].map(|file| least_seconds(3, || browser.open(&file)));
    assert!(browser.faults().is_empty(), "{:?}", browser.faults());
    println!(
        "  open   {full:6.2} s (goal: under 3), {:.1} times a blank page's {blank:.2} s",
        full / blank
    );
}
