//! A child and its descendants, kept in a session of their own so that they have no terminal,
//! can be terminated together, and can be recognised after a crash.

use std::{
    collections::HashSet,
    ffi::OsString,
    fs::File,
    io::{self, Write},
    process::Stdio,
};

use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use rustix::{
    io::{FdFlags, fcntl_setfd},
    process::{Pid, Signal, getpid, kill_process, kill_process_group},
};
use tokio::process::{Child, Command};

#[cfg(target_os = "linux")]
use super::procfs as process_table;
#[cfg(not(target_os = "linux"))]
use super::ps as process_table;

#[derive(Debug)]
pub struct ProcessTree {
    leader: Box<dyn ChildWrapper>,
    session: Pid,
    /// Sessions that descendants started, recorded while their parents can still be traced.
    descendant_sessions: HashSet<Pid>,
    /// The name and value of an environment variable that only this tree has.
    unique_variable: Option<(OsString, OsString)>,
    watchdog: Option<Child>,
}

impl ProcessTree {
    /// With a `lock_file`, the tree inherits that file and its lock, is recorded in it before the
    /// program starts, and survives this process. Without one, it is killed when this process ends.
    ///
    /// If `command` sets `unique_variable`, its value identifies daemons that leave the tree.
    pub fn spawn_command(
        mut command: Command,
        lock_file: Option<&File>,
        unique_variable: &str,
    ) -> io::Result<Self> {
        if let Some(mut lock_file) = lock_file {
            writeln!(lock_file, "{}", process_table::get_boot_id()?)?;
            inherit_lock_file(&mut command, lock_file.try_clone()?);
        }
        let unique_variable = (command.as_std().get_envs())
            .find(|(name, _)| *name == unique_variable)
            .and_then(|(name, value)| Some((name.into(), value?.into())));
        let leader = CommandWrap::from(command).wrap(ProcessSession).spawn()?;
        let session = leader.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let session = session.expect("a child has an id until it is waited for");
        // The program is running, so nothing from here on may be reported as a failure to start.
        let watchdog = if let Some(mut lock_file) = lock_file {
            let start_time = process_table::get_start_time(session).unwrap_or_default();
            let _ = writeln!(lock_file, "{start_time}");
            None
        } else {
            spawn_watchdog(session).ok()
        };
        Ok(Self { leader, session, descendant_sessions: HashSet::new(), unique_variable, watchdog })
    }

    pub fn get_leader(&mut self) -> &mut dyn ChildWrapper {
        self.leader.as_mut()
    }

    /// The record of a running tree, for `is_recorded_tree_alive`.
    pub fn format_record(&self) -> String {
        let boot_id = process_table::get_boot_id().unwrap_or_default();
        let start_time = process_table::get_start_time(self.session).unwrap_or_default();
        format!("{boot_id}\n{}\n{start_time}\n", self.session.as_raw_nonzero())
    }

    pub fn is_alive(&mut self) -> bool {
        self.find_daemons();
        self.list_sessions().any(|session| !process_table::list_session_members(session).is_empty())
    }

    /// Sends SIGTERM to the tree.
    pub fn terminate_processes(&mut self) {
        self.send_signal(Signal::TERM);
    }

    pub fn kill_processes(&mut self) {
        self.send_signal(Signal::KILL);
        // Programs such as `timeout` move to a group of their own within the session.
        for member in self.list_sessions().flat_map(process_table::list_session_members) {
            let _ = kill_process(member, Signal::KILL);
        }
    }

    /// Stops the watchdog once the tree has exited, because the session id can then be reused.
    pub fn finalize_tree(&mut self) {
        // A member that forked and exited while the process table was being read is missed there.
        let _ = kill_process_group(self.session, Signal::KILL);
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.start_kill();
        }
    }

    fn send_signal(&mut self, signal: Signal) {
        self.descendant_sessions.extend(process_table::find_descendant_sessions(self.session));
        self.find_daemons();
        for session in self.list_sessions() {
            let _ = kill_process_group(session, signal);
        }
    }

    fn find_daemons(&mut self) {
        if let Some((name, value)) = &self.unique_variable {
            let sessions = process_table::find_daemons(self.session, name, value).into_iter();
            self.descendant_sessions.extend(sessions.filter(|session| *session != self.session));
        }
    }

    fn list_sessions(&self) -> impl Iterator<Item = Pid> {
        self.descendant_sessions.iter().copied().chain([self.session])
    }
}

/// Whether the tree that `record` describes has a live member. This finds descendants that closed
/// the inherited file, as those started by Python's `subprocess` do.
pub fn is_recorded_tree_alive(record: &str) -> io::Result<bool> {
    let mut lines = record.lines();
    let boot_id = lines.next();
    let Some(session) = lines.next().and_then(|id| Pid::from_raw(id.parse().ok()?)) else {
        return Ok(false);
    };
    let start_time = lines.next().filter(|time| !time.is_empty());
    // An id is reused only once its session is empty.
    let is_reused = (start_time.zip(process_table::get_start_time(session)))
        .is_some_and(|(recorded, current)| recorded != current);
    Ok(boot_id == Some(&process_table::get_boot_id()?)
        && !is_reused
        && !process_table::list_session_members(session).is_empty())
}

/// Makes the child keep `lock_file` open and write its id there, between `fork` and `exec`.
#[expect(unsafe_code, reason = "nothing safe runs in the child before its program does")]
fn inherit_lock_file(command: &mut Command, lock_file: File) {
    let run_in_child = move || {
        fcntl_setfd(&lock_file, FdFlags::empty())?;
        let mut line = io::Cursor::new([0; 16]);
        writeln!(line, "{}", getpid().as_raw_nonzero())?;
        let mut written = line.get_ref().split(|byte| *byte == 0);
        (&lock_file).write_all(written.next().unwrap_or_default())
    };
    // SAFETY: the closure formats on the stack and makes system calls; it neither allocates nor locks.
    unsafe { command.pre_exec(run_in_child) };
}

/// A shell that kills the group when its input closes, which happens however this process ends.
fn spawn_watchdog(session: Pid) -> io::Result<Child> {
    Command::new("/bin/sh")
        .args(["-c", r#"read -r _; kill -s KILL -- "-$0""#])
        .arg(session.as_raw_nonzero().to_string())
        .env_clear()
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}
