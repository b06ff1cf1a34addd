pub mod bench;
mod catalogue;
#[cfg(unix)]
mod command;
mod examples;
#[cfg(unix)]
mod exhaustion;
#[cfg(unix)]
mod output;
#[cfg(unix)]
mod postgres;
mod result_limits;
mod scan;
mod sqlite;
mod target;
