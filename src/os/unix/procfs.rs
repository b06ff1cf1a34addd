//! The process table on Linux.

use std::{ffi::OsStr, fs, io};

use nix::unistd::{self, getsid};
use procfs::{Current, LoadAverage, ProcError, process::Process};
use rustix::process::Pid;

struct ProcessEntry {
    id: Pid,
    parent: Option<Pid>,
    session: Pid,
}

/// Differs after each reboot. Empty if the kernel does not provide one.
pub fn get_boot_id() -> io::Result<String> {
    match procfs::sys::kernel::random::boot_id() {
        Err(ProcError::Io(error, _)) => Err(error),
        result => Ok(result.unwrap_or_default()),
    }
}

/// Differs between two processes that had the same id.
pub fn get_start_time(process: Pid) -> Option<String> {
    Some(Process::new(process.as_raw_pid()).ok()?.stat().ok()?.starttime.to_string())
}

/// The live processes of a session.
pub fn list_session_members(session: Pid) -> Vec<Pid> {
    // `getsid` costs a tenth of reading `stat`. The one in rustix panics on kernel threads.
    let may_be_member = |id: &Pid| {
        let found = getsid(Some(unistd::Pid::from_raw(id.as_raw_pid())));
        found.ok().is_none_or(|found| found.as_raw() == session.as_raw_pid())
    };
    let candidates = list_process_ids().filter(may_be_member).filter_map(read_live_process);
    candidates.filter(|process| process.session == session).map(|process| process.id).collect()
}

/// The other sessions that descendants of this session's members have started.
pub fn find_descendant_sessions(session: Pid) -> Vec<Pid> {
    if list_session_members(session).is_empty() {
        return vec![];
    }
    let processes = list_process_ids().filter_map(read_live_process);
    let (mut parents, mut others): (Vec<_>, Vec<_>) =
        processes.partition(|process| process.session == session);
    let mut sessions = vec![];
    while let Some(ProcessEntry { id, .. }) = parents.pop() {
        for child in others.extract_if(.., |process| process.parent == Some(id)) {
            sessions.push(child.session);
            parents.push(child);
        }
    }
    sessions
}

/// The sessions of the processes that started after `leader` and have the environment variable
/// `name` set to `value`. This finds a daemon that has left both its session and its parent.
pub fn find_daemons(leader: Pid, name: &OsStr, value: &OsStr) -> Vec<Pid> {
    let Ok(LoadAverage { latest_pid, .. }) = LoadAverage::current() else { return vec![] };
    // Ids are allocated in order, and wrap around.
    let get_distance = |id: u32| id.wrapping_sub(leader.as_raw_pid().cast_unsigned());
    let has_variable = |id: &Pid| {
        let environment = Process::new(id.as_raw_pid()).and_then(|process| process.environ());
        environment.is_ok_and(|variables| variables.get(name).is_some_and(|found| found == value))
    };
    list_process_ids()
        .filter(|id| get_distance(id.as_raw_pid().cast_unsigned()) <= get_distance(latest_pid))
        .filter(has_variable)
        .filter_map(read_live_process)
        .map(|process| process.session)
        .collect()
}

/// Unlike `procfs::process::all_processes`, this opens no directory per process.
fn list_process_ids() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| parse_pid(entry.file_name().to_str()?.parse().ok()?))
}

/// Zombies are excluded: they are dead, and in a container nothing may ever reap them.
fn read_live_process(id: Pid) -> Option<ProcessEntry> {
    let stat = Process::new(id.as_raw_pid()).ok()?.stat().ok()?;
    let entry =
        ProcessEntry { id, parent: parse_pid(stat.ppid), session: parse_pid(stat.session)? };
    (!matches!(stat.state, 'Z' | 'X')).then_some(entry)
}

fn parse_pid(id: i32) -> Option<Pid> {
    Pid::from_raw(id.max(0))
}
