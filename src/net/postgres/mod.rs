//! Connecting to PostgreSQL as libpq does: its URLs, environment variables, files and TLS modes.

mod connect;
mod parameters;
mod password_file;
mod settings;
mod tls;

pub use connect::{ConnectError, Connection, open_connection};
pub use parameters::GetVariable;
pub use settings::Settings;
