//! `tests/install-packages` on a new machine, whose package tools are stand-ins.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::support::repository;

/// Asks for one package that exists and one that doesn't. Also says whether the first is installed.
fn install_as(user: &str, ci: &str) -> (Output, bool) {
    let machine = TempDir::new().unwrap();
    for tool in ["apt-get", "dpkg-query", "id", "sudo"] {
        let stand_in = repository().join("tests/installed/programs/new-machine");
        symlink(stand_in, machine.path().join(tool)).unwrap();
    }
    fs::write(machine.path().join("list"), "# A comment\napt known\napt unknown\n").unwrap();
    let mut script = Command::new(repository().join("tests/install-packages"));
    script.current_dir(&machine).args(["venv", "list"]).env("USER", user).env("CI", ci);
    script.env("PATH", format!("{}:{}", machine.path().display(), std::env::var("PATH").unwrap()));
    (script.output().unwrap(), machine.path().join("installed-known").exists())
}

#[test]
fn whoever_may_install_gets_every_package_that_exists_and_is_told_first() {
    for user in ["root", "sudoer"] {
        let (output, is_installed) = install_as(user, "");
        assert!(is_installed && output.status.success(), "{output:?}");
        assert!(output.stdout.ends_with(b"for the tests: known unknown\n"), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("): unknown\n"), "{output:?}");
    }
}

#[test]
fn a_user_without_rights_is_told_the_packages_and_only_ci_fails() {
    for (ci, code) in [("", 0), ("true", 1)] {
        let (output, is_installed) = install_as("reader", ci);
        assert_eq!((output.status.code(), is_installed), (Some(code), false), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("): known unknown\n"));
    }
}
