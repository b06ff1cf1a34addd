//! Detecting that a path has been replaced.

use std::{
    fs::{File, Metadata},
    path::Path,
};

/// Distinguishes a file from another that has replaced it at the same path.
#[cfg(unix)]
pub type FileId = (u64, u64);
#[cfg(windows)]
pub type FileId = Option<std::time::SystemTime>;

#[cfg(unix)]
pub fn file_id(metadata: &Metadata) -> FileId {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino())
}

#[cfg(windows)]
pub fn file_id(metadata: &Metadata) -> FileId {
    metadata.created().ok()
}

/// Whether `path` still names the open `file`.
pub fn is_same_file(file: &File, path: &Path) -> bool {
    match (file.metadata(), path.metadata()) {
        (Ok(open), Ok(named)) => file_id(&open) == file_id(&named),
        _ => false,
    }
}
