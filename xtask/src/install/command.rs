//! The `pmlib` command, with the manual pages and completions that it writes itself.

use std::fs;
use std::process::Command;

use crate::tool::{self, Result};
use crate::tree::Tree;

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/pmlib"),
    ("fish", "share/fish/vendor_completions.d/pmlib.fish"),
    ("zsh", "share/zsh/site-functions/_pmlib"),
];

/// The command that was just built. If that was for another processor, `EMULATOR` runs it.
fn pmlib(tree: &Tree) -> Command {
    let mut command = tool::named_by("EMULATOR", "env");
    command.arg(tree.built("pmlib"));
    command
}

pub fn install(tree: &Tree) -> Result {
    tree.copy(&tree.built("pmlib"), "bin/pmlib")?;
    for (shell, path) in COMPLETIONS {
        tree.write(path, &tool::run(pmlib(tree).args(["completions", shell]))?)?;
    }
    let pages = tree.scratch.join("man");
    tool::run(pmlib(tree).args(["man", "-o"]).arg(&pages))?;
    for page in fs::read_dir(&pages).map_err(|error| error.to_string())?.flatten() {
        tree.copy(&page.path(), &format!("share/man/man1/{}", page.file_name().display()))?;
    }
    Ok(())
}
