//! Files that hold credentials: private to their owner, replaced atomically, and locked across
//! processes while a token rotates.

use std::{
    fs::{File, TryLockError},
    io::{self, Write},
    path::Path,
    time::Duration,
};

use serde::Serialize;
use tokio::time::{Instant, sleep};

use crate::os;

/// Longer than the token requests that a lock's holder can make.
const LOCK_TIMEOUT: Duration = Duration::from_mins(2);
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Replaces `path` with `content` as JSON. Synced, because a rotated token has no other copy.
pub fn write_secret_file(path: &Path, content: &impl Serialize) -> io::Result<()> {
    // A new file, so that the secret never inherits an old one's permissions.
    let create_file = |path: &Path| os::private_file().write(true).create_new(true).open(path);
    let mut file = tempfile::Builder::new().make_in(create_parent(path)?, create_file)?;
    file.write_all(&serde_json::to_vec_pretty(content)?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Exclusive across processes, until it is dropped.
pub struct SecretFileLock(File);

impl SecretFileLock {
    /// Locks a file beside `secret_path`, since that one is replaced.
    pub async fn acquire_lock(secret_path: &Path) -> io::Result<Self> {
        create_parent(secret_path)?;
        let path = secret_path.with_extension("lock");
        let file = os::private_file().write(true).create(true).truncate(false).open(path)?;
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => {
                    let message = format!("timed out after {LOCK_TIMEOUT:?} waiting for its lock");
                    return Err(io::Error::new(io::ErrorKind::TimedOut, message));
                }
                Err(TryLockError::WouldBlock) => sleep(LOCK_POLL_INTERVAL).await,
            }
        }
    }
}

impl Drop for SecretFileLock {
    fn drop(&mut self) {
        // Closing is not enough: a child between fork and exec shares the lock.
        let _ = self.0.unlock();
    }
}

fn create_parent(path: &Path) -> io::Result<&Path> {
    let directory = path.parent().unwrap_or(path);
    os::create_private_dir(directory).map(|()| directory)
}
