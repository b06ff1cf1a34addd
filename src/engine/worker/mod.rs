//! A team's worker: the process that holds the tools' credentials, and evaluates and runs every call.

mod conversations;
mod dispatch;
mod log;
mod notify;
mod presence;
mod queries;
mod response;
mod service;
mod state;

pub use self::state::WorkerSettings;
