//! A node as plain files, for values that stand still until the test changes them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

/// A temporary folder to use as `PMLIB_SYSROOT`.
pub struct Tree(TempDir);

impl Tree {
    /// From the lines of a node file: plain contents and `-> TARGET` links. Errors, times and
    /// moving values need a [`FakeNode`](super::FakeNode).
    pub fn new(node: &str) -> Self {
        let tree = Self(TempDir::new().unwrap());
        tree.add(node);
        tree
    }

    pub fn from_file(node_file: impl AsRef<Path>) -> Self {
        Self::new(&fs::read_to_string(node_file).unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    /// Where the node's absolute `path` lies.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root().join(path.trim_start_matches('/'))
    }

    /// Adds or overwrites the files of these lines.
    pub fn add(&self, node: &str) {
        let lines = node.lines().map(str::trim_start).filter(|line| line.starts_with('/'));
        for (path, content) in lines.filter_map(|line| line.split_once('\t')) {
            let moves = content.starts_with(['!', '@']) || content.contains('{');
            assert!(!moves, "{path}: {content:?} needs a FakeNode");
            self.set(path, content);
        }
    }

    /// Rewrites one file in place, so that open descriptors see it. It is empty for a moment.
    pub fn set(&self, path: &str, content: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match content.strip_prefix("-> ") {
            Some(target) => {
                let _ = fs::remove_file(&path);
                symlink(target, path)
            }
            None if content.is_empty() => fs::write(path, ""),
            None => fs::write(path, format!("{content}\n")),
        }
        .unwrap();
    }
}
