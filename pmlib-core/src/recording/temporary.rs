//! Temporary folders for recordings, which are known by their name.
//!
//! Only a temporary folder's creator makes it, and the creator also removes it. Its path is
//! inherited by processes on other nodes, and by those that outlive the creator. They write
//! nothing: nobody would read or remove a folder that they made.

use std::path::Path;

const PREFIX: &str = "pmlib-run-temporary-";

/// A name for a folder that no [`Writer`](super::Writer) will create. It ends in `suffix`.
pub fn temporary_folder_name(suffix: &str) -> String {
    format!("{PREFIX}{suffix}")
}

/// Whether `folder` is a temporary one that is on another node, or has been removed.
pub fn is_missing_temporary_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(PREFIX) && !folder.exists()
}
