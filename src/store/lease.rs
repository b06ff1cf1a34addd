//! Leases as file locks, which the system releases when their process dies.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
};

use crate::{
    os,
    store::{
        backend::Lease,
        error::{Error, Result},
    },
};

pub(super) const LOCK_DIRECTORY: &str = "locks";

struct FileLease {
    file: File,
    path: PathBuf,
}

impl Lease for FileLease {}

pub(super) fn open_lock_file(path: &Path) -> Result<File> {
    os::private_file()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
        .map_err(Error::from_io(path))
}

pub(super) fn try_acquire(data_directory: &Path, name: &str) -> Result<Option<Box<dyn Lease>>> {
    let path = data_directory.join(LOCK_DIRECTORY).join(name);
    loop {
        let file = open_lock_file(&path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(Error::from_io(&path)(error)),
            Ok(()) if os::is_same_file(&file, &path) => {
                return Ok(Some(Box::new(FileLease { file, path })));
            }
            // The last holder removed the file after it was opened here.
            Ok(()) => {}
        }
    }
}

/// The file that shows whether a process of the call `id` is alive.
pub fn get_marker_path(data_directory: &Path, id: &str) -> PathBuf {
    data_directory.join(LOCK_DIRECTORY).join(format!("call-{id}"))
}

impl Drop for FileLease {
    fn drop(&mut self) {
        // Removed while still held, so that a batch does not leave a file for each row.
        let _ = std::fs::remove_file(&self.path);
        // Closing is not enough: a child between fork and exec shares the lock.
        let _ = self.file.unlock();
    }
}
