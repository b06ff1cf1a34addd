//! Finding an error that a nominally successful result reports.
//!
//! Such a report makes a high-risk call `unknown`, never `failed`: it does not prove that nothing
//! happened.

mod fields;
mod intent;
mod result;
mod wording;

pub use intent::Intent;
pub use result::{find_reported_error, verify_outcome};
pub use wording::{has_success_word, is_failure_message};
