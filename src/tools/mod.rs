//! The catalogue of tools, schema checks, and one executor for each kind.
//!
//! An executor returns a whole `Outcome` and stops when its context is cancelled. The registry adds
//! the timeout, redacts secrets and caps the size, once for every kind.

mod binary;
mod catalogue;
pub mod child;
mod command;
mod configured;
mod context;
mod cut;
mod document;
mod evidence;
mod executor;
mod http;
mod input;
mod lookup_result;
mod lookups;
pub mod marker;
mod mcp;
mod outcome;
mod output;
mod published;
mod registry;
mod report;
mod schema;
mod server_status;
pub mod sql;
mod target;
mod tool;
mod worker;

pub use catalogue::Catalogue;
pub use context::RunContext;
pub use executor::Source;
pub use input::{InputAnswer, InputChannel};
pub use lookup_result::parse_lookup_result;
pub use lookups::LookupRequest;
pub use marker::may_be_alive;
pub use outcome::{Outcome, Part};
pub use published::PublishedTools;
pub use registry::ToolRegistry;
pub use server_status::{ServerState, ServerStatus};
pub use tool::Tool;
