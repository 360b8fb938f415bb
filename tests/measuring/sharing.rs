//! Several processes on one node.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use super::*;

/// Starts an actor of one run, and returns once it is measuring.
fn start(stage: &Stage, script: &str) -> Child {
    let (first, rest) = script.split_once(' ').unwrap();
    let mut child =
        stage.actor(&format!("{first} files {rest}")).env("PMLIB_RUN", "test").spawn().unwrap();
    next_number(&mut child);
    child
}

fn finish(children: impl IntoIterator<Item = Child>) {
    children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
}

fn shared_file(child: &Child) -> PathBuf {
    let links = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap();
    links
        .filter_map(|link| fs::read_link(link.ok()?.path()).ok())
        .find(|path| path.starts_with("/dev/shm"))
        .unwrap()
}

fn is_polling(child: &Child) -> bool {
    let mut threads = fs::read_dir(format!("/proc/{}/task", child.id())).unwrap();
    threads.any(|thread| {
        fs::read_to_string(thread.unwrap().path().join("comm"))
            .is_ok_and(|name| name.starts_with("pmlib-sampler"))
    })
}

#[test]
fn processes_share_one_private_sampler_and_one_file_and_leave_nothing_behind() {
    let Some(stage) = Stage::new(CRAY) else { return };
    let children = [(); 6].map(|()| start(&stage, "+a 4 -a finish"));
    assert_eq!(children.iter().filter(|child| is_polling(child)).count(), 1);
    let file = shared_file(&children[5]);
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
    finish(children);

    assert!(!file.exists());
    assert_eq!(fs::read_dir(stage.path("recording")).unwrap().count(), 1);
    assert_draws(region(&stage.own_report(), "a"), 100.0, 0.06);
    let merged = stage.recorded_report();
    assert_draws(&merged, 100.0, 0.06);
    let a = region(&merged, "a");
    assert!(
        a["calls"] == 6
            && (number(&a["energy"]["joules"]) / number(&merged["energy"]["joules"]) - 1.0).abs()
                < 0.03,
        "{merged:#}"
    );
}

#[test]
fn another_takes_over_from_a_sampler_that_exits_is_killed_or_is_stopped() {
    let follow = |(node, ending): (&str, &str)| {
        let Some(stage) = Stage::new(node) else { return };
        let mut first = start(&stage, &format!("+first -first 1.5 {ending}"));
        finish([start(&stage, "+second 8 -second finish")]);
        first.kill().and_then(|()| first.wait()).unwrap();
        assert_draws(region(&stage.own_report(), "second"), 100.0, 0.06);
        // A process that nobody saw end may have gone on.
        let recorded = stage.recorded_report();
        assert!((number(&recorded["mean_watts"]) - 100.0).abs() < 6.0, "{recorded:#}");
        assert_eq!(has_flag(&recorded, "incomplete"), ending == "stop", "{recorded:#}");
    };
    std::thread::scope(|scope| {
        for case in
            [(CRAY, "finish"), (RAPL, "finish"), (CRAY, "kill"), (RAPL, "kill"), (CRAY, "stop")]
        {
            scope.spawn(move || follow(case));
        }
    });
}

/// For longer than a silent sensor is waited for, as when a scheduler suspends a job.
#[test]
fn a_job_that_is_stopped_and_continued_loses_no_energy() {
    let Some(stage) = Stage::new(CRAY) else { return };
    let children = [(); 2].map(|()| start(&stage, "+a 1 stop 2 -a finish"));
    std::thread::sleep(std::time::Duration::from_secs(23));
    for child in &children {
        // SAFETY: it only sends a signal, to a child that has not been waited for.
        unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGCONT) };
    }
    finish(children);
    assert_draws(region(&stage.own_report(), "a"), 100.0, 0.03);
    assert_draws(&stage.recorded_report(), 100.0, 0.03);
}

#[test]
fn each_moment_is_split_between_the_processes_alive_then() {
    let Some(stage) = Stage::new(RAPL) else { return };
    let mut first = start(&stage, "+alone 2 -alone +waiting files 6 -waiting finish");
    next_number(&mut first);
    finish([start(&stage, "+guest 3 -guest finish"), first]);
    let merged = stage.recorded_report();
    let (guest, waiting) = (region(&merged, "guest"), region(&merged, "waiting"));
    assert_draws(region(&merged, "alone"), 100.0, 0.06);
    assert_draws(guest, 50.0, 0.06);
    assert_draws(
        waiting,
        100.0 - 50.0 * number(&guest["seconds"]) / number(&waiting["seconds"]),
        0.06,
    );
    assert!(
        has_flag(guest, "shared")
            && has_flag(waiting, "shared")
            && !has_flag(region(&merged, "alone"), "shared")
    );
    assert!((number(&guest["node_watts"]) - 100.0).abs() < 6.0);
}

#[test]
fn the_next_run_clears_what_a_killed_one_left() {
    let (Some(stage), Some(other)) = (Stage::new(RAPL), Stage::new(RAPL)) else { return };
    let mut killed = start(&stage, "+a 60");
    let file = shared_file(&killed);
    killed.kill().and_then(|()| killed.wait()).unwrap();
    other.report_of("+a -a finish");
    assert!(!file.exists());
}

#[test]
fn a_file_that_others_could_reach_is_not_used_and_the_node_still_counts_once() {
    let Some(stage) = Stage::new(RAPL) else { return };
    let first = start(&stage, "+a 5 -a finish");
    fs::set_permissions(shared_file(&first), fs::Permissions::from_mode(0o666)).unwrap();
    let second = start(&stage, "+a 5 -a finish");
    assert!(is_polling(&first) && is_polling(&second));
    finish([first, second]);

    let merged = stage.recorded_report();
    assert_draws(&merged, 100.0, 0.06);
    let (a, total) = (&region(&merged, "a")["energy"], number(&merged["energy"]["joules"]));
    assert!(number(&a["low"]) <= total && total <= number(&a["high"]), "{merged:#}");
    assert!(
        a["joules"].as_f64().is_none_or(|joules| (joules / total - 1.0).abs() < 0.03),
        "{merged:#}"
    );
    assert!(merged["notes"].to_string().contains("not a private file"), "{merged:#}");
}

#[test]
fn plain_processes_that_one_command_starts_make_one_run() {
    let Some(stage) = Stage::new(RAPL) else { return };
    finish([(); 3].map(|()| stage.actor("+a 3 -a finish").spawn().unwrap()));
    assert_eq!(region(&stage.recorded_report(), "a")["calls"], 3);
}

#[test]
fn a_file_of_another_user_under_the_samplers_name_is_left_alone() {
    let Some(stage) = Stage::new(RAPL) else { return };
    let first = start(&stage, "+a 2 -a finish");
    let file = shared_file(&first);
    finish([first]);
    // Other tests' runs clear files of this user, so it gets its name only when it is another's.
    let draft = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    if chown(&draft, Some(65534), None).is_err() {
        return crate::support::say_skipped("only root can make a file for another user");
    }
    draft.persist(&file).unwrap();
    finish([start(&stage, "+a 1 -a finish")]);
    let length = file.metadata().unwrap().len();
    fs::remove_file(file).unwrap();
    assert_eq!(length, 0);
    assert_draws(region(&stage.own_report(), "a"), 100.0, 0.1);
}

#[test]
fn processes_that_chose_different_backends_still_count_the_node_once() {
    let Some(stage) = Stage::new(&format!("{CRAY}{RAPL}")) else { return };
    let with = |backend| {
        stage
            .actor("+a 3 -a finish")
            .env("PMLIB_RUN", "test")
            .env("PMLIB_BACKENDS", backend)
            .spawn()
            .unwrap()
    };
    finish(["cray", "rapl"].map(with));
    let watts = number(&stage.recorded_report()["mean_watts"]);
    assert!((watts - 100.0).abs() < 15.0, "{watts} W");
}

#[test]
fn short_lived_processes_leave_no_hole_in_the_nodes_recording() {
    for node in [CRAY, RAPL] {
        let Some(stage) = Stage::new(node) else { return };
        let first = start(&stage, "+long 5 -long finish");
        for _ in 0..4 {
            std::thread::sleep(std::time::Duration::from_millis(400));
            finish([start(&stage, "+short -short finish")]);
        }
        finish([first]);
        assert_draws(&stage.recorded_report(), 100.0, 0.06);
    }
}
