//! Which batch a results file belongs to, and the right to replace it.
//!
//! A small record in the data folder holds digests, never values: of the batch, and of what was
//! last written. A file that matches neither is somebody's work, and is left alone.

use std::{
    fs::{self, File, TryLockError},
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{digest::compute_digest, error::Error};
use crate::{engine::EngineHandle, os, random::generate_id};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub input: String,
    pub prompt: String,
    pub configuration: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// Names the batch in the history.
    key: String,
    identity: Identity,
    /// The digest of the file before and after its last replacement: a kill may leave either.
    written: [Option<String>; 2],
    /// The highest row that the file shows.
    rows: u64,
    /// Once its file is gone, the same command asks afresh: yesterday's answers may be stale.
    is_repeatable: bool,
    /// How many rows the file shows as deleted from the history.
    #[serde(default)]
    erased: u64,
}

pub struct Claim {
    out: PathBuf,
    record_path: PathBuf,
    record: Record,
    _lock: File,
}

impl Claim {
    pub async fn acquire_claim(
        engine: &EngineHandle,
        out: &Path,
        identity: Identity,
    ) -> Result<Self, Error> {
        let shown = out.display();
        let unusable = |error| Error::Usage(format!("cannot use {shown}: {error}; check --out"));
        let folder = out.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new(".")).canonicalize().map_err(unusable)?;
        let out = folder.join(out.file_name().unwrap_or_default());

        let records = engine.get_home().data_dir.join("batches");
        let record_path =
            records.join(compute_digest(&[&out.to_string_lossy()])).with_extension("json");
        let lock = lock(&records, &record_path.with_extension("lock")).map_err(|error| {
            Error::Output(match error {
                TryLockError::WouldBlock => {
                    format!("another batch is writing {shown}; wait for it to end")
                }
                TryLockError::Error(error) => {
                    format!(
                        "cannot use {}: {error}; make the data folder writable",
                        records.display()
                    )
                }
            })
        })?;

        let now = digest_of(&out).map_err(unusable)?;
        let earlier = fs::read(&record_path).ok();
        let earlier = earlier.and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
        let earlier = earlier.filter(|record| now.is_some() || !record.is_repeatable);
        let refuse = |why: String| {
            Err(Error::Usage(format!(
                "{shown} {why}. It was left as it is: move it away, or choose another --out"
            )))
        };
        let mut record = match earlier {
            Some(record) if record.identity == identity && record.covers(now.as_ref()) => record,
            _ if now.is_none() => Record {
                key: generate_id(16),
                identity,
                written: [None, None],
                rows: 0,
                is_repeatable: false,
                erased: 0,
            },
            Some(record) if record.identity == identity => {
                return refuse("has been changed since this batch wrote it".into());
            }
            Some(Record { identity: old, written, .. }) if written.contains(&now) => {
                let part = if old.input != identity.input {
                    "input"
                } else if old.prompt != identity.prompt {
                    "prompt or tool choice"
                } else {
                    "configuration or profile"
                };
                return refuse(format!(
                    "holds the results of an earlier batch, and the {part} has changed since"
                ));
            }
            _ => return refuse("already exists, and is not from this batch".into()),
        };
        let erased = engine.count_erased_batch_rows(record.key.clone()).await? as u64;
        if now.is_some() && erased > record.erased {
            return refuse(
                "holds answers whose conversations have since been deleted, so they could not be \
                 written again"
                    .into(),
            );
        }
        record.erased = erased;
        Ok(Self { out, record_path, record, _lock: lock })
    }

    pub fn key(&self) -> String {
        self.record.key.clone()
    }

    pub fn rows(&self) -> u64 {
        self.record.rows
    }

    /// Replaces the file in one step with what `content` writes, which shows rows up to `rows`.
    pub fn replace(
        &mut self,
        rows: u64,
        is_repeatable: bool,
        content: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<(), Error> {
        let draft = beside(&self.out);
        let replaced = write_whole(&draft, content).and_then(|()| {
            let now = digest_of(&self.out)?;
            if !self.record.covers(now.as_ref()) {
                return Err(io::Error::other("something else has changed it; move it away"));
            }
            self.record.written = [now, digest_of(&draft)?];
            self.record.rows = self.record.rows.max(rows);
            self.record.is_repeatable = is_repeatable;
            let record = beside(&self.record_path);
            write_whole(&record, |file| file.write_all(&serde_json::to_vec(&self.record)?))?;
            fs::rename(record, &self.record_path)?;
            fs::rename(&draft, &self.out)
        });
        replaced.map_err(|error| {
            let _ = fs::remove_file(&draft);
            Error::Output(format!(
                "cannot write {}: {error}. Nothing is lost: the same command writes it again \
                 from the history",
                self.out.display()
            ))
        })
    }
}

impl Record {
    fn covers(&self, file: Option<&String>) -> bool {
        file.is_none() || self.written.iter().any(|written| written.as_ref() == file)
    }
}

fn lock(folder: &Path, path: &Path) -> Result<File, TryLockError> {
    let file = os::create_private_dir(folder)
        .and_then(|()| os::private_file().create(true).write(true).open(path))
        .map_err(TryLockError::Error)?;
    file.try_lock().map(|()| file)
}

/// Always the same name, so that what a kill leaves is cleared up by the next run.
fn beside(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!(".{name}.countersign-draft"))
}

fn write_whole(path: &Path, content: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let _ = fs::remove_file(path);
    let mut file = os::private_file().write(true).create_new(true).open(path)?;
    content(&mut file)?;
    file.sync_all()
}

/// `None` if there is nothing to lose: no file, or an empty one.
fn digest_of(path: &Path) -> io::Result<Option<String>> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error),
        Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a plain file")),
        Ok(found) if found.len() == 0 => return Ok(None),
        Ok(_) => {}
    }
    let (mut file, mut hasher) =
        (BufReader::with_capacity(1 << 16, File::open(path)?), Sha256::new());
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(Some(hex::encode(hasher.finalize())))
}
