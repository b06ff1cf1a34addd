//! The trace of a high-risk call's processes, which can be read after a crash.
//!
//! A marker is a locked file that describes a tree of processes. The lock is taken before the
//! program starts and is inherited by it; the description finds descendants that closed the file.
//! Neither survives a restart of the machine.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use super::outcome::StartError;
use crate::os;

/// While it is held, `may_be_alive` is true. After a drop, that depends on the processes.
#[derive(Debug)]
pub struct Marker {
    file: File,
    path: PathBuf,
}

impl Marker {
    /// Fails, with a sentence, if an earlier attempt may still be at work or nothing can be written.
    pub fn create_marker(path: &Path) -> Result<Self, StartError> {
        let convert_error = |error: io::Error| {
            StartError::new(unwritable(path, &error), os::is_resource_exhaustion(&error))
        };
        if inspect_marker(path).map_err(convert_error)? {
            let message = "An earlier attempt at this call may still be running.";
            return Err(StartError::Permanent(message.into()));
        }
        let create = || loop {
            let file = os::private_file().read(true).write(true).create_new(true).open(path)?;
            file.lock()?;
            // A reader that came before the lock has taken the empty file for a stale one.
            if os::is_same_file(&file, path) {
                return io::Result::Ok(Self { file, path: path.into() });
            }
        };
        create().map_err(convert_error)
    }

    /// Ties the marker to a program that is already running, given its `Child::format_record`.
    pub fn follow(&self, trace: &str) -> Result<(), String> {
        (&self.file).write_all(trace.as_bytes()).map_err(|error| unwritable(&self.path, &error))
    }

    /// The call is over, even if the program that served it lives on.
    pub fn clear(self) {
        let _ = fs::remove_file(&self.path);
    }

    /// Lets go, and removes the file unless a process is still at work.
    pub fn release(self) {
        drop(self.file);
        may_be_alive(&self.path);
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }
}

/// Whether a process of the call that ran with this marker may still be at work, even after a crash.
/// A marker whose processes are gone is removed.
pub fn may_be_alive(marker: &Path) -> bool {
    inspect_marker(marker).unwrap_or(true)
}

fn inspect_marker(marker: &Path) -> io::Result<bool> {
    let mut file = match File::options().read(true).write(true).open(marker) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        other => other?,
    };
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(true),
        other => other?,
    }
    let mut record = Vec::new();
    file.read_to_end(&mut record)?;
    if os::is_recorded_tree_alive(&String::from_utf8_lossy(&record))? {
        return Ok(true);
    }
    if !os::is_same_file(&file, marker) {
        return Ok(marker.exists());
    }
    let _ = fs::remove_file(marker);
    Ok(false)
}

fn unwritable(path: &Path, error: &io::Error) -> String {
    format!("Could not write {}: {error}. Check the data folder and its disk.", path.display())
}
