//! Each signal reaches the job once, however it was sent.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::ptr::null_mut;
use std::sync::mpsc::{Receiver, channel};

use libc::{
    SIGALRM, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1,
    SIGUSR2, SIGWINCH,
};

use super::support::Program;
use super::{Desk, PMLIB, TIMEOUT, assert_has, eventually};

fn send(process: i32, signal: i32) {
    // SAFETY: `kill` touches no memory.
    assert_eq!(unsafe { libc::kill(process, signal) }, 0);
}

/// Its letter in `ps`, or `Z` once it is gone.
fn state(process: i32) -> char {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or(") Z".into());
    status.rsplit(") ").next().unwrap().chars().next().unwrap()
}

/// `listener.c` under the wrapper.
struct Listener {
    started: Child,
    lines: Receiver<String>,
    job: i32,
    wrapper: i32,
    desk: Desk,
    _program: Program,
}

impl Listener {
    fn program() -> Option<Program> {
        Program::compile("gcc", "pmlib-cli/tests/jobs/listener.c", &[])
    }

    /// The wrapper leads a process group.
    fn start(arguments: &[&str]) -> Option<Self> {
        let (desk, program) = (Desk::new(), Self::program()?);
        let mut command = desk.command(PMLIB);
        command.arg("run").arg(program.path()).args(arguments).process_group(0);
        let mut started = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let output = started.stdout.take().unwrap();
        Some(Self::follow(started, output, desk, program))
    }

    /// Typed at an interactive shell. Also returns the keyboard.
    fn at_a_terminal() -> Option<(Self, File)> {
        let (desk, program) = (Desk::new(), Self::program()?);
        let (mut near, mut far) = (0, 0);
        // SAFETY: the call fills in two new descriptors, which are then ours alone.
        let (mut keyboard, terminal) = unsafe {
            assert_eq!(libc::openpty(&mut near, &mut far, null_mut(), null_mut(), null_mut()), 0);
            // The copies, unlike these, are closed in other tests' processes.
            let copy = |descriptor| File::from_raw_fd(descriptor).try_clone().unwrap();
            (copy(near), copy(far))
        };
        let mut shell = desk.command("setsid");
        shell.args(["--ctty", "env", "--default-signal", "bash", "--norc", "--noediting", "-i"]);
        shell.env("HISTFILE", "/dev/null").stdin(terminal.try_clone().unwrap());
        let started = shell.stdout(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap();
        writeln!(keyboard, "pmlib run -- {}", program.path().display()).unwrap();
        Some((Self::follow(started, keyboard.try_clone().unwrap(), desk, program), keyboard))
    }

    fn follow(
        started: Child,
        output: impl Read + Send + 'static,
        desk: Desk,
        program: Program,
    ) -> Self {
        let (sender, lines) = channel();
        let mut output = BufReader::new(output).lines().map_while(Result::ok);
        std::thread::spawn(move || output.try_for_each(|line| sender.send(line)));
        let mut it = Self { started, lines, job: 0, wrapper: 0, desk, _program: program };
        let ids: Vec<_> = it.next("pid ").split(' ').map(|id| id.parse().unwrap()).collect();
        (it.job, it.wrapper) = (ids[0], ids[1]);
        it
    }

    /// What follows `label` in the next line that has it.
    #[track_caller]
    fn next(&self, label: &str) -> String {
        loop {
            let line = self.lines.recv_timeout(TIMEOUT).expect(label);
            if let Some((_, rest)) = line.split_once(label) {
                return rest.trim().to_owned();
            }
        }
    }

    /// The wrapper takes low numbers first, so a copy that it passed on would come before the last.
    #[track_caller]
    fn got_only(&self, signal: i32) {
        assert_eq!(self.next("got "), signal.to_string());
        send(self.wrapper, libc::SIGRTMAX());
        assert_eq!(self.next("got "), libc::SIGRTMAX().to_string(), "after {signal}");
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = self.started.kill();
        let _ = self.started.wait();
    }
}

#[test]
fn a_signal_to_the_wrapper_or_to_its_group_reaches_the_job_once() {
    for arguments in [&[][..], &["in a group of its own"]] {
        let Some(it) = Listener::start(arguments) else { return };
        for signal in
            [SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, libc::SIGRTMIN()]
        {
            for target in [-it.wrapper, it.wrapper] {
                send(target, signal);
                it.got_only(signal);
            }
        }
    }
}

#[test]
fn after_sigterm_the_job_ends_in_its_own_way_and_the_report_appears() {
    let Some(mut it) = Listener::start(&[]) else { return };
    send(it.wrapper, SIGTERM);
    assert_has(&std::io::read_to_string(it.started.stderr.take().unwrap()).unwrap(), "Total");
    assert_eq!(it.started.wait().unwrap().code(), Some(5));
}

#[test]
fn a_time_limit_gives_143_and_a_whole_report() {
    let desk = Desk::new();
    let job = "sh -c 'sleep 0.3; kill -TERM 0; sleep 60'";
    let script = format!("set -m; pmlib run --json job.json -- {job}; echo $?");
    assert_eq!(desk.shell(&script).0, "143\n");
    assert!(desk.json("job.json")["energy"]["high"].is_f64());
}

#[test]
fn a_terminals_keys_reach_the_job_once_and_the_shell_sees_it_stop() {
    let Some((it, mut keyboard)) = Listener::at_a_terminal() else { return };
    for _ in 0..2 {
        keyboard.write_all(b"\x03").unwrap();
        it.got_only(SIGINT);
        keyboard.write_all(b"\x1a").unwrap();
        assert_eq!(it.next("got "), SIGTSTP.to_string());
        it.next("Stopped");
        assert_eq!([state(it.job), state(it.wrapper)], ['T', 'T']);
        keyboard.write_all(b"fg\n").unwrap();
        it.got_only(SIGCONT);
    }
    send(it.wrapper, SIGTERM);
    it.next("Total");
    keyboard.write_all(b"echo status' '$?\n").unwrap();
    assert_eq!(it.next("status "), "5");
}

#[test]
fn stopping_and_continuing_the_wrapper_does_the_same_to_the_job() {
    let Some(it) = Listener::start(&[]) else { return };
    send(it.wrapper, SIGTSTP);
    assert_eq!(it.next("got "), SIGTSTP.to_string());
    eventually("both stop", || [state(it.job), state(it.wrapper)] == ['T', 'T']);
    send(it.wrapper, SIGCONT);
    it.got_only(SIGCONT);
}

#[test]
fn a_job_that_alone_is_stopped_and_continued_leaves_the_wrapper_awake() {
    let Some(it) = Listener::start(&[]) else { return };
    send(it.job, SIGSTOP);
    eventually("the job stops", || state(it.job) == 'T');
    std::thread::sleep(std::time::Duration::from_millis(200));
    send(it.job, SIGCONT);
    it.got_only(SIGCONT);
}

#[test]
fn a_killed_wrapper_leaves_no_process_and_the_next_clears_its_folder() {
    let Some(mut it) = Listener::start(&[]) else { return };
    send(it.wrapper, SIGKILL);
    it.started.wait().unwrap();
    let group = format!(" {} ", it.wrapper);
    let is_left = |entry: fs::DirEntry| {
        let status = fs::read_to_string(entry.path().join("stat")).unwrap_or_default();
        status
            .split_once(") S ")
            .is_some_and(|(_, rest)| rest[rest.find(' ').unwrap()..].starts_with(&group))
    };
    eventually("the job ends", || state(it.job) == 'Z');
    eventually("the group is empty", || !fs::read_dir("/proc").unwrap().flatten().any(is_left));
    assert_eq!(it.desk.files_in("tmp"), 1);
    it.desk.shell("pmlib run -- true");
    assert_eq!(it.desk.files_in("tmp"), 0);
}
