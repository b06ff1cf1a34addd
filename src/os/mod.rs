//! Everything that differs between operating systems.
//!
//! `unix` and `windows` export the same items; no other module tests which is in use.

pub mod terminal;
pub mod watch;

mod exhaustion;
mod file;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use exhaustion::*;
pub use file::*;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
