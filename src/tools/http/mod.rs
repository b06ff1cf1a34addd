//! Tools that are one HTTP request.

mod address;
mod body;
mod conditions;
mod endpoint;
mod html;
mod interpreter;
mod pagination;
mod parameters;
mod pick;
mod redirect;
mod request;
mod response;
mod transport;

pub use endpoint::Endpoint;
pub use transport::{create_client, is_refusal, never_sent};
