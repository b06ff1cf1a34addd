//! The process table where there is no `/proc`.

use std::{ffi::OsStr, io, process::Command};

use rustix::process::{Pid, test_kill_process_group};

/// Differs after each reboot.
pub fn get_boot_id() -> io::Result<String> {
    query_start_time(Pid::INIT)
}

/// Differs between two processes that had the same id.
pub fn get_start_time(process: Pid) -> Option<String> {
    query_start_time(process).ok().filter(|time| !time.is_empty())
}

/// The session's id, which stands for its first process group for as long as that has a member.
pub fn list_session_members(session: Pid) -> Vec<Pid> {
    test_kill_process_group(session).map_or_else(|_| vec![], |()| vec![session])
}

/// Always empty: `ps` does not show sessions on every system.
pub fn find_descendant_sessions(_session: Pid) -> Vec<Pid> {
    vec![]
}

/// Always empty: `ps` does not show environments on every system.
pub fn find_daemons(_leader: Pid, _name: &OsStr, _value: &OsStr) -> Vec<Pid> {
    vec![]
}

/// Empty if there is no such process.
fn query_start_time(process: Pid) -> io::Result<String> {
    let mut ps = Command::new("/bin/ps");
    ps.args(["-o", "lstart=", "-p"]).arg(process.as_raw_nonzero().to_string());
    let output = ps.env_clear().env("TZ", "UTC").output()?;
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
