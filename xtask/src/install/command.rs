//! The `pmlib` command, with the manual pages and completions that it writes itself.

use std::fs;
use std::process::Command;

use crate::tree::Tree;
use crate::{Result, tool};

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/pmlib"),
    ("fish", "share/fish/vendor_completions.d/pmlib.fish"),
    ("zsh", "share/zsh/site-functions/_pmlib"),
];

pub fn install(tree: &Tree) -> Result {
    let pmlib = tree.built("pmlib");
    tree.copy(&pmlib, "bin/pmlib")?;
    for (shell, path) in COMPLETIONS {
        tree.write(path, &tool::run(Command::new(&pmlib).args(["completions", shell]))?)?;
    }
    let pages = tree.scratch.join("man");
    tool::run(Command::new(&pmlib).args(["man", "-o"]).arg(&pages))?;
    for page in fs::read_dir(&pages).map_err(|error| error.to_string())?.flatten() {
        tree.copy(&page.path(), &format!("share/man/man1/{}", page.file_name().display()))?;
    }
    Ok(())
}
