//! Windows.

use std::{
    fs::{File, Metadata, OpenOptions},
    io,
    path::Path,
};

use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use tokio::{process::Command, signal::windows};

/// The variables that any program needs, besides the `LC_` ones.
pub const BASIC_VARIABLES: &[&str] = &[
    "PATH",
    "PATHEXT",
    "HOME",
    "LANG",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "COMSPEC",
    "TEMP",
    "TMP",
];

/// For someone who has named no editor.
pub const DEFAULT_EDITOR: &str = "notepad";
/// Whether a backslash in a typed path is an escape rather than a separator.
pub const BACKSLASH_ESCAPES: bool = false;

/// Creates a folder, and its parents. Within the user's profile it inherits owner-only access.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

/// Options for a file that inherits the access rules of its private folder.
pub fn private_file() -> OpenOptions {
    File::options()
}

/// A file already has the access rules of its private directory.
#[expect(clippy::unnecessary_wraps, reason = "the Unix version can fail")]
pub fn restrict_to_owner(_path: &Path) -> io::Result<()> {
    Ok(())
}

/// Windows has no permission bits, so none is reported.
pub fn get_permission_bits(_metadata: &Metadata) -> u32 {
    0
}

/// Whether the file may be started as a program. An error means that there is no such file.
pub fn is_runnable(path: &Path) -> io::Result<bool> {
    Ok(path.metadata().or_else(|_| path.with_extension("exe").metadata())?.is_file())
}

/// A file with no path, which is freed when its last handle is closed.
pub fn create_anonymous_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// The operating-system user, as recorded with decisions. Never taken from the environment.
pub fn user_name() -> String {
    whoami::username().unwrap_or_else(|_| "unknown user".into())
}

/// Resolves on the first event that asks the process to end (Ctrl+C, Ctrl+Break, a closed console).
/// The handlers are in place once this returns.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = windows::ctrl_c()?;
    let mut terminate = windows::ctrl_break()?;
    let mut close = windows::ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = close.recv() => {}
        }
    })
}

/// Windows has no job control, so this returns at once.
pub fn suspend() {}

/// A child and its descendants, in a job that the system ends when this process does.
#[derive(Debug)]
pub struct ProcessTree {
    leader: Box<dyn ChildWrapper>,
    killed: bool,
}

impl ProcessTree {
    /// No tree outlives this process, so the lock that this process holds on `lock_file` suffices.
    pub fn spawn_command(
        command: Command,
        _lock_file: Option<&File>,
        _unique_variable: &str,
    ) -> io::Result<Self> {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        let flags = CreationFlags(CREATE_NO_WINDOW);
        let leader =
            CommandWrap::from(command).wrap(flags).wrap(KillOnDrop).wrap(JobObject).spawn()?;
        Ok(Self { leader, killed: false })
    }

    pub fn get_leader(&mut self) -> &mut dyn ChildWrapper {
        self.leader.as_mut()
    }

    pub fn format_record(&self) -> String {
        String::new()
    }

    pub fn is_alive(&self) -> bool {
        !self.killed && self.leader.id().is_some()
    }

    /// A job cannot be asked to end, only made to.
    pub fn terminate_processes(&mut self) {
        self.kill_processes();
    }

    pub fn kill_processes(&mut self) {
        self.killed |= self.leader.start_kill().is_ok();
    }

    /// Descendants cannot be counted here, so the job is killed in any case.
    pub fn finalize_tree(&mut self) {
        self.kill_processes();
    }
}

/// Whether the tree that `record` describes has outlived the process that started it.
pub fn is_recorded_tree_alive(_record: &str) -> io::Result<bool> {
    Ok(false)
}

/// Windows has no such limit on handles.
pub fn raise_descriptor_limit(_required: usize) -> usize {
    usize::MAX
}

/// Whether standard input is anything but a console. It reads nothing.
pub fn is_stdin_redirected() -> bool {
    !io::IsTerminal::is_terminal(&io::stdin())
}
