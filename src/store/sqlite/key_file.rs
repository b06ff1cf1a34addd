//! `history.key`: the keys that encrypt secrets in `history.db`, one per line in hexadecimal.
//! The first encrypts and all decrypt, so a key that was lost and found again can be appended.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use crate::{
    os,
    store::{
        encryption::Key,
        error::{Error, Result},
    },
};

pub const KEY_FILE_NAME: &str = "history.key";

/// Empty if there is no key file.
pub fn read_keys(data_directory: &Path) -> Result<Vec<Key>> {
    let path = data_directory.join(KEY_FILE_NAME);
    let parse_key = |line: &str| {
        let mut key = Key::default();
        hex::decode_to_slice(line, &mut key).ok().map(|()| key)
    };
    match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        result => {
            let bytes = result.map_err(Error::from_io(&path))?;
            Ok(encoding_rs::UTF_8
                .decode(&bytes)
                .0
                .split_whitespace()
                .filter_map(parse_key)
                .collect())
        }
    }
}

/// Appends a new key. The caller holds the database's write lock, so no other process does too.
pub fn create_key(data_directory: &Path) -> Result<Key> {
    let path = data_directory.join(KEY_FILE_NAME);
    let append_key = || -> io::Result<Key> {
        let mut key = Key::default();
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        let mut file = os::private_file().append(true).create(true).open(&path)?;
        let separator = if file.metadata()?.len() > 0 { "\n" } else { "" };
        file.write_all(format!("{separator}{}\n", hex::encode(key)).as_bytes())?;
        // The key must be on disk before any value that needs it.
        file.sync_all()?;
        Ok(key)
    };
    append_key().map_err(Error::from_io(&path))
}
