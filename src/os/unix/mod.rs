//! Linux, macOS and the BSDs.

mod process_tree;
#[cfg(target_os = "linux")]
mod procfs;
#[cfg(not(target_os = "linux"))]
mod ps;
mod system;

pub use process_tree::{ProcessTree, is_recorded_tree_alive};
pub use system::*;
