//! The variables and files that hold credentials.

use std::{io, path::Path};

use serde_json::Value;

use crate::{api::error::Error, config::read_text, os};

pub const MAX_FILE_BYTES: usize = 1 << 20;

/// An empty variable counts as unset.
pub fn get_variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// `None` if there is no such file. It is refused if it has a bit of `forbidden_permissions`.
pub fn read_json_file(path: &Path, forbidden_permissions: u32) -> Result<Option<Value>, Error> {
    let create_error =
        |reason: String| Error::setup(format!("{} cannot be used: {reason}.", path.display()));
    let text = match read_text(path, MAX_FILE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result.map_err(|error| create_error(error.to_string()))?,
    };
    let permissions = path.metadata().map_or(0, |metadata| os::get_permission_bits(&metadata));
    if permissions & forbidden_permissions != 0 {
        return Err(create_error("other users have access to it. Run chmod 600 on it".into()));
    }
    match serde_json::from_str(&text) {
        Ok(object @ Value::Object(_)) => Ok(Some(object)),
        Ok(_) => Err(create_error("it is not a JSON object".into())),
        // The parser's own message could quote a secret.
        Err(error) => Err(create_error(format!("line {} is not valid JSON", error.line()))),
    }
}
