//! A node with moving counters and a known true energy. `tests/fakenode/README.md` has the format.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use tempfile::TempDir;

/// A node file. Its clock starts afresh for each command or mount.
pub struct FakeNode(TempDir);

impl FakeNode {
    /// Lines may be indented. `None`, after saying that the test is skipped, without FUSE.
    pub fn new(node: &str) -> Option<Self> {
        super::is_available("FUSE (packages fuse3 and libfuse3-dev, and /dev/fuse)", can_mount())
            .then(|| Self::write(node))
    }

    pub fn from_file(node_file: impl AsRef<Path>) -> Option<Self> {
        Self::new(&fs::read_to_string(node_file).unwrap())
    }

    /// Puts a copy of `table` beside the node file, whose lines can then give its bare name.
    pub fn with_table(self, table: &Path) -> Self {
        fs::copy(table, self.0.path().join(table.file_name().unwrap())).unwrap();
        self
    }

    fn write(node: &str) -> Self {
        let lines: Vec<_> = node.lines().map(str::trim_start).collect();
        let node = Self(TempDir::new().unwrap());
        fs::write(node.file(), lines.join("\n") + "\n").unwrap();
        node
    }

    fn file(&self) -> PathBuf {
        self.0.path().join("node")
    }

    /// Runs `program` on this node, with no `PMLIB_*` variable but the root and those added after.
    /// The node must outlive the command's start.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(super::repository().join("tests/fakenode/fakenode"));
        super::clear_settings(&mut command).arg(self.file()).arg(program);
        command
    }

    /// Mounts the node for this process's own use. The stand-in NVML needs [`Self::command`].
    pub fn mount(&self) -> Mount {
        let mut holder = self
            .command("sh")
            .args(["-c", "echo \"$PMLIB_SYSROOT\"; read -r _"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut root = String::new();
        BufReader::new(holder.stdout.take().unwrap()).read_line(&mut root).unwrap();
        assert!(root.starts_with('/'), "the node was not mounted");
        Mount { holder, root: root.trim_end().into() }
    }
}

/// A mounted node. It goes when this is dropped or the process dies.
pub struct Mount {
    holder: Child,
    root: PathBuf,
}

impl Mount {
    /// The folder to use as `PMLIB_SYSROOT`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// From now on each counter draws `idle + load * (busy - idle)`.
    pub fn set_load(&self, load: f64) {
        fs::write(self.root.join("load"), load.to_string()).unwrap();
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        // `wait` closes the holder's input, which ends it.
        let _ = self.holder.wait();
    }
}

fn can_mount() -> bool {
    static WORKS: OnceLock<bool> = OnceLock::new();
    *WORKS.get_or_init(|| {
        let node = FakeNode::write("/sys/kernel/uevent_seqnum\t1");
        node.command("true").status().is_ok_and(|status| status.success())
    })
}
