//! The engine, through its own interface and through the binary.

mod chaos;
mod context;
mod decisions;
mod kills;
mod money;
mod operations;
mod reporting;
pub mod rig;
mod staleness;
mod turns;
