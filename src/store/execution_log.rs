//! `executions.jsonl`: one line of digests and amounts for each high-risk execution.
//!
//! It is not part of the database, so it shows what a restored or replaced database lacks.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use crate::{
    os,
    store::error::{Error, Result},
};

const FILE_NAME: &str = "executions.jsonl";
const ROTATED_FILE_NAME: &str = "executions.1.jsonl";
/// About 25,000 executions. The rotated file holds as many again.
const MAX_FILE_BYTES: u64 = 16 << 20;

pub(super) fn append_lines(data_directory: &Path, lines: &[String]) -> Result<()> {
    let path = data_directory.join(FILE_NAME);
    let append = || -> io::Result<()> {
        if path.metadata().is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES) {
            // If this fails, another process has just rotated the file.
            let _ = fs::rename(&path, data_directory.join(ROTATED_FILE_NAME));
        }
        // A leading line break ends a line that an earlier write left incomplete.
        let text: String = lines.iter().flat_map(|line| ["\n", line]).collect();
        os::private_file().append(true).create(true).open(&path)?.write_all(text.as_bytes())
    };
    append().map_err(Error::from_io(&path))
}

/// At least the last `min_bytes` and the last line. `None` if there is no log.
pub(super) fn read_tail(data_directory: &Path, min_bytes: u64) -> Result<Option<String>> {
    let mut tail: Option<Vec<u8>> = None;
    for name in [FILE_NAME, ROTATED_FILE_NAME] {
        let path = data_directory.join(name);
        let later_bytes = tail.as_deref().unwrap_or_default();
        match read_file_tail(&path, min_bytes - later_bytes.len() as u64) {
            Ok(bytes) => tail = Some([&bytes, later_bytes].concat()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(Error::from_io(&path)(error)),
        }
        if tail.as_ref().is_some_and(|bytes| bytes.len() as u64 >= min_bytes) {
            break;
        }
    }
    Ok(tail.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

fn read_file_tail(path: &Path, mut byte_count: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let length = file.metadata()?.len();
    loop {
        let (start, mut bytes) = (length.saturating_sub(byte_count), vec![]);
        file.seek(SeekFrom::Start(start))?;
        file.read_to_end(&mut bytes)?;
        // The last line may be longer than `byte_count`.
        if start == 0 || byte_count == 0 || bytes.contains(&b'\n') {
            return Ok(bytes);
        }
        byte_count *= 2;
    }
}

/// The salt of the history that wrote the last line.
pub(super) fn find_last_salt(data_directory: &Path) -> Result<Option<String>> {
    let tail = read_tail(data_directory, 4096)?.unwrap_or_default();
    let mut lines = tail.lines().rev().filter_map(|line| serde_json::from_str(line).ok());
    Ok(lines.find_map(|line: serde_json::Value| line["salt"].as_str().map(String::from)))
}
