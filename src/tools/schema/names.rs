//! The API's rule for the names of a tool's arguments.

/// One other name makes the API reject the whole request.
pub fn is_property_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}
