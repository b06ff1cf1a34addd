//! Detecting that a configuration file has changed, for the cost of one `stat`.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use crate::{
    model::Origin,
    os,
    store::{PublicationStamp, Snapshot},
};

/// The coarsest resolution of a modification time in common use (FAT's).
const MTIME_RESOLUTION: Duration = Duration::from_secs(2);

/// The state of a file at one time. Take it before the file is parsed.
#[derive(Clone, Debug, Default)]
pub(super) struct ConfigStamp {
    /// For a team's configuration.
    pub publication: Option<PublicationStamp>,
    /// `None` for the sample, which never changes, and for a team's configuration.
    path: Option<PathBuf>,
    status: Option<FileStatus>,
    content_hash: Option<u64>,
    /// The file was so new that a further write may have left `status` equal.
    is_racy: bool,
}

type FileStatus = (os::FileId, u64, SystemTime);

impl ConfigStamp {
    pub fn read_stamp(origin: &Origin) -> Self {
        let Origin::File(path) = origin else { return Self::default() };
        let stamp = Self { path: Some(path.clone()), ..Self::default() };
        let status = stamp.read_status();
        let is_racy = status.is_some_and(|(.., modified)| {
            modified.elapsed().is_ok_and(|age| age < MTIME_RESOLUTION)
        });
        Self { status, content_hash: stamp.hash_content(), is_racy, ..stamp }
    }

    /// Whether the file is certain to be unchanged, without reading it.
    pub fn is_fresh(&self) -> bool {
        !self.is_racy && self.read_status() == self.status
    }

    pub fn has_same_content(&self, other: &Self) -> bool {
        self.content_hash == other.content_hash
    }

    pub fn from_publication(stamp: PublicationStamp) -> Self {
        Self { publication: Some(stamp), ..Self::default() }
    }

    /// Whether the file has changed, or the team has published a later version.
    pub fn is_outdated(&self, snapshot: &Snapshot) -> bool {
        snapshot.find_locked_config_version() != self.publication.map(|stamp| stamp.version)
            || (!self.is_fresh() && self.hash_content() != self.content_hash)
    }

    /// An editor that saves in place truncates the file first.
    pub fn is_file_empty(&self) -> bool {
        self.status.is_some_and(|(_, length, _)| length == 0)
    }

    fn read_status(&self) -> Option<FileStatus> {
        let metadata = self.path.as_ref()?.metadata().ok()?;
        Some((os::file_id(&metadata), metadata.len(), metadata.modified().ok()?))
    }

    /// `None` unless it is a regular file of a size that could be loaded.
    fn hash_content(&self) -> Option<u64> {
        let path = self.path.as_ref().filter(|path| path.is_file())?;
        let mut hasher = DefaultHasher::new();
        crate::config::read_text(path, 2 << 20).ok()?.hash(&mut hasher);
        Some(hasher.finish())
    }
}
