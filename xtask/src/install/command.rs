//! The `pmlib` command.

use crate::Result;
use crate::tree::Tree;

pub fn install(tree: &Tree) -> Result {
    tree.copy(&tree.built("pmlib"), "bin/pmlib")
}
