//! Runs the fenced blocks of the README and of `docs/`, as a reader would, on the simulated node.
//!
//! | A block that opens with | Is |
//! |---|---|
//! | `sh` | Run by bash. A page's blocks share one shell and one folder, and must all succeed |
//! | `c`, `cpp`, `fortran`, `cmake`, `rust`, `python` | Built and run by `stage/bin/sample` |
//! | `text`, `json` | Only shown: output, or the shape of a file |
//! | `LANGUAGE needs-THING` | Not run, for want of that tool or hardware, as in `sh needs-gpu` |
//!
//! Any other block is a failure. `stage/` has stand-ins for the reader's own programs and files.

#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{build_lock, clear_settings, has_tool, installed, profile, repository, stdout_of};
use tempfile::TempDir;

/// The shell script that follows a page, or what is wrong with the page.
fn script_of(page: &str) -> Result<String, String> {
    let is_fence = |line: &str| ["```", "~~~"].iter().any(|it| line.trim_start().starts_with(it));
    let (mut script, mut lines) = (String::new(), page.lines().zip(1..));
    while let Some((fence, number)) = lines.find(|(line, _)| is_fence(line)) {
        let indent = fence.len() - fence.trim_start().len();
        let mut body = String::new();
        loop {
            match lines.next() {
                None => return Err(format!("the block at line {number} never ends")),
                Some((line, _)) if is_fence(line) => break,
                Some((line, _)) => body += &format!("{}\n", line.get(indent..).unwrap_or("")),
            }
        }
        let step = match fence[indent + 3..].split_whitespace().collect::<Vec<_>>()[..] {
            ["sh"] => body,
            [language @ ("c" | "cpp" | "fortran" | "cmake" | "rust" | "python")] => {
                format!("sample {language} <<'END_OF_SAMPLE'\n{body}END_OF_SAMPLE\n")
            }
            ["text" | "json"] => continue,
            [_, mark] if mark.starts_with("needs-") => continue,
            _ => return Err(format!("the block at line {number} is neither run nor marked")),
        };
        script += &format!("echo 'The block at line {number}' >&2\n{step}");
    }
    Ok(script)
}

/// Follows a page in a folder of its own, and returns that and the standard output.
fn follow(page: &Path) -> Option<(TempDir, String)> {
    let script = script_of(&fs::read_to_string(page).unwrap())
        .unwrap_or_else(|fault| panic!("{}: {fault}; see {}", page.display(), file!()));
    let mut tools = vec!["gfortran", "pkg-config"];
    let uses = [("sample cpp", "g++"), ("sample cmake", "cmake"), ("mpi", "mpicc")];
    tools.extend(uses.iter().filter(|(sign, _)| script.contains(sign)).map(|(_, tool)| tool));
    if script.is_empty() || !tools.into_iter().all(has_tool) {
        return None;
    }
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let script =
        format!("# {}\n. \"$REPOSITORY/tests/manual/stage/set-up\"\n{script}", page.display());
    let mut bash = Command::new("bash");
    clear_settings(&mut bash).current_dir(&folder).env_remove("LD_LIBRARY_PATH");
    bash.env("REPOSITORY", repository()).env("INSTALLED", installed());
    bash.env("BUILD_LOCK", build_lock()).env("BUILD_PROFILE", profile());
    let output = stdout_of(bash.args(["-e", "-o", "pipefail", "-c", &script]));
    Some((folder, output))
}

fn studies() -> PathBuf {
    repository().join("docs/studies.md")
}

#[test]
fn every_page_runs_as_written() {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    std::thread::scope(|scope| {
        for page in pages.chain([repository().join("README.md")]).filter(|it| *it != studies()) {
            let name = page.file_name().unwrap().display().to_string();
            let thread = std::thread::Builder::new().name(name);
            thread.spawn_scoped(scope, move || drop(follow(&page))).unwrap();
        }
    });
}

#[test]
fn the_worked_study_ends_in_a_recommendation() {
    let Some((folder, text)) = follow(&studies()) else { return };
    for words in ["simulated", "Least energy", "dynamic", "Recommendation: allow"] {
        assert!(text.contains(words), "no {words:?} in {text}");
    }
    // A busy machine may leave the values too close to tell apart, and the sweep then says that.
    let verdict = text.lines().find(|line| line.contains("ecommendation: ")).unwrap();
    assert!(verdict.starts_with("Recommendation: use") || verdict.contains("told apart"));
    let page = fs::read_to_string(folder.path().join("workers.html")).unwrap();
    for words in [verdict, "Energy against time", "class=\"warning\""] {
        assert!(page.contains(words), "no {words:?} in the page");
    }
}

#[test]
fn a_block_that_is_neither_run_nor_marked_is_a_failure() {
    for page in ["```\nls\n```", "```bash\nls\n```", "  ~~~sh skip\n  ls\n  ~~~", "```sh\nls"] {
        assert!(script_of(page).is_err(), "{page}");
    }
    let script = script_of("```sh needs-gpu\na\n```\n```text\nb\n```\n  ```sh\n  c\n  ```");
    assert_eq!(script.unwrap(), "echo 'The block at line 7' >&2\nc\n");
}
