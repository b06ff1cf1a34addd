//! Files, users, signals and resource limits.

use std::{
    fs::{DirBuilder, File, Metadata, OpenOptions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::Path,
};

use rustix::{
    fs::{Access, access},
    process::{Signal, geteuid, kill_current_process_group},
};
use tokio::signal::unix::{SignalKind, signal};

/// The variables that any program needs, besides the `LC_` ones.
pub const BASIC_VARIABLES: &[&str] = &["PATH", "HOME", "LANG", "LANGUAGE"];

/// For someone who has named no editor.
pub const DEFAULT_EDITOR: &str = "vi";
/// Whether a backslash in a typed path is an escape rather than a separator.
pub const BACKSLASH_ESCAPES: bool = true;

/// Creates a folder, and its parents, that only its owner can enter.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options that make any file they create readable by its owner alone.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

/// The permission bits of the owner, the group and others.
pub fn get_permission_bits(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o777
}

/// A file with no path, which is freed when its last descriptor is closed.
pub fn create_anonymous_file() -> io::Result<File> {
    cfg_select! {
        // It stays in memory and needs no writable temporary directory.
        target_os = "linux" => {
            Ok(rustix::fs::memfd_create("countersign", rustix::fs::MemfdFlags::CLOEXEC)?.into())
        }
        _ => tempfile::tempfile(),
    }
}

/// Whether the file may be started as a program. An error means that there is no such file.
pub fn is_runnable(path: &Path) -> io::Result<bool> {
    Ok(path.metadata()?.is_file() && access(path, Access::EXEC_OK).is_ok())
}

/// The operating-system user, as recorded with decisions. Never taken from the environment.
pub fn user_name() -> String {
    // A container often runs under a user id that has no name.
    whoami::username().unwrap_or_else(|_| format!("uid {}", geteuid().as_raw()))
}

/// Resolves on the first signal that asks the process to end (interrupt, terminate, hang-up).
/// The handlers are in place once this returns.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// Stops this process as Ctrl+Z does, and returns when it is continued.
pub fn suspend() {
    // The whole job stops, or a wrapper such as `cargo run` would keep the shell waiting.
    let _ = kill_current_process_group(Signal::TSTP);
}

/// Raises the soft limit on open files toward `required`, and returns the limit.
pub fn raise_descriptor_limit(required: usize) -> usize {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let mut current = limit.current.unwrap_or(u64::MAX);
    let target = limit.maximum.unwrap_or(u64::MAX).min(required as u64);
    if target > current
        && setrlimit(Resource::Nofile, Rlimit { current: Some(target), ..limit }).is_ok()
    {
        current = target;
    }
    current.try_into().unwrap_or(usize::MAX)
}

/// Whether standard input is a pipe, a socket or a file with content. It reads nothing.
pub fn is_stdin_redirected() -> bool {
    use rustix::fs::FileType;

    rustix::fs::fstat(io::stdin()).is_ok_and(|status| {
        match FileType::from_raw_mode(status.st_mode) {
            FileType::Fifo | FileType::Socket => true,
            FileType::RegularFile => status.st_size > 0,
            _ => false,
        }
    })
}

/// Removes the permissions of the group and of others, if there are any.
pub fn restrict_to_owner(path: &std::path::Path) -> std::io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let mode = get_permission_bits(&path.metadata()?);
    if mode == mode & 0o700 {
        return Ok(());
    }
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode & 0o700))
}
