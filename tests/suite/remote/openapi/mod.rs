//! `tools import`: its output is loaded as it is, and the requests are checked on the wire.

mod command;
#[cfg(unix)]
mod gitea;
mod requests;

use crate::support::desk::{Desk, Ran};

/// Imports every operation of `specification`.
fn run_import(specification: &str, options: &[&str]) -> Ran {
    let arguments = [&["tools", "import", "api.yaml", "--operation", "*"], options].concat();
    Desk::new().file("api.yaml", specification).run(&arguments)
}
