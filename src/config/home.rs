//! Where the files are, and which configuration is meant.

use std::{
    env, io,
    path::{Path, PathBuf},
};

use super::Problems;
use crate::model::Origin;

pub const FILE_NAME: &str = "countersign.toml";

/// Where the program keeps its files.
#[derive(Clone, Debug)]
pub struct Home {
    pub config_dir: PathBuf,
    pub data_dir: PathBuf,
}

impl Home {
    /// `COUNTERSIGN_HOME`, or the system's usual folders. Creates nothing.
    pub fn find() -> Result<Self, Problems> {
        let hint = "set COUNTERSIGN_HOME to a folder for the configuration and the history";
        if let Some(folder) = path_in("COUNTERSIGN_HOME") {
            return match std::path::absolute(folder) {
                Ok(folder) => Ok(Self::at(&folder)),
                Err(error) => {
                    Err(Problems::plain(format!("cannot use COUNTERSIGN_HOME: {error}"), hint))
                }
            };
        }
        let folders = directories::ProjectDirs::from("", "", "countersign")
            .ok_or_else(|| Problems::plain("this user has no home folder", hint))?;
        Ok(Self {
            config_dir: folders.config_dir().into(),
            data_dir: folders.data_local_dir().into(),
        })
    }

    pub fn at(folder: &Path) -> Self {
        Self { config_dir: folder.into(), data_dir: folder.into() }
    }

    /// `--config`, else `COUNTERSIGN_CONFIG`, else the file in the configuration folder, else the sample.
    pub fn choose(&self, explicit: Option<&Path>) -> Result<Origin, Problems> {
        let path = match explicit.map(PathBuf::from).or_else(|| path_in("COUNTERSIGN_CONFIG")) {
            Some(folder) if folder.is_dir() => folder.join(FILE_NAME),
            Some(file) => file,
            None => {
                let usual = self.config_dir.join(FILE_NAME);
                // A broken link or a locked folder is an error: the sample must not stand in for it.
                let absent = [io::ErrorKind::NotFound, io::ErrorKind::NotADirectory];
                if usual.symlink_metadata().is_err_and(|error| absent.contains(&error.kind())) {
                    return Ok(Origin::Sample);
                }
                usual
            }
        };
        let unreadable = |error| Problems::unreadable(&path, &error);
        let (canonical, absolute) = (
            path.canonicalize().map_err(unreadable)?,
            std::path::absolute(&path).map_err(unreadable)?,
        );
        // A link stays unresolved, so that a conversation follows it to the current rules.
        let path = if absolute.ancestors().any(Path::is_symlink) { absolute } else { canonical };
        if path.to_str().is_none() {
            return Err(Problems::plain(
                format!("the path {} is not valid Unicode", path.display()),
                "rename the file or its folder, so that conversations can record where it is",
            ));
        }
        Ok(Origin::File(path))
    }
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}
