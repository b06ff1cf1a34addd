//! Waiting for writes to the files of a directory.

use std::{path::Path, time::Duration};

/// Where the system reports no writes, one is assumed after this time.
const POLL_INTERVAL: Duration = Duration::from_millis(400);

pub struct DirectoryWatcher {
    #[cfg(target_os = "linux")]
    /// The descriptor is non-blocking, so it reads like a pipe.
    inotify: Option<tokio::net::unix::pipe::Receiver>,
}

#[cfg(target_os = "linux")]
impl DirectoryWatcher {
    pub fn new(directory: &Path) -> Self {
        use rustix::fs::inotify::{CreateFlags, WatchFlags, add_watch, init};
        let open = || -> std::io::Result<_> {
            let descriptor = init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            add_watch(&descriptor, directory, WatchFlags::MODIFY)?;
            tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked(descriptor)
        };
        // A user can run out of inotify instances.
        Self { inotify: open().ok() }
    }

    /// Resolves once a file may have been written since the last call. Cancel-safe.
    pub async fn wait_for_write(&self) {
        while let Some(inotify) = &self.inotify
            && inotify.readable().await.is_ok()
        {
            let reads = std::iter::from_fn(|| {
                inotify.try_read(&mut [0; 4096]).ok().filter(|length| *length > 0)
            });
            if reads.count() > 0 {
                return;
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

#[cfg(not(target_os = "linux"))]
impl DirectoryWatcher {
    pub fn new(_directory: &Path) -> Self {
        Self {}
    }

    /// Resolves once a file may have been written since the last call. Cancel-safe.
    pub async fn wait_for_write(&self) {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
