//! Reporting problems in a tool's configuration.

/// Takes the key that is at fault, such as `http.url`, a message and a hint.
pub type Report<'a> = dyn FnMut(&str, String, &str) + 'a;
