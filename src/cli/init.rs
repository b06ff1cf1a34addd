//! `init`: a starter configuration.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use super::{
    exit::{Error, Exit, Result},
    output,
};
use crate::{
    config::{FILE_NAME, Home, STARTER},
    os,
};

pub fn run(home: &Home, folder: Option<PathBuf>, json: bool) -> Result {
    let folder = folder.unwrap_or_else(|| home.config_dir.clone());
    let path = folder.join(FILE_NAME);
    let cannot = |error: io::Error| {
        Error::failed(format!(
            "cannot write in {}: {error}; choose another folder",
            folder.display()
        ))
    };
    let mut paths = STARTER.iter().map(|(name, _)| folder.join(name));
    if let Some(taken) = paths.find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::failed(format!(
            "{} already exists, so nothing was written; name another folder",
            taken.display()
        )));
    }
    os::create_private_dir(&folder).map_err(cannot)?;
    // Every file is whole before any is moved into place, so a full disk leaves nothing.
    let draft = |content: &str| {
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(content.as_bytes()).map(|()| file)
    };
    let drafts: io::Result<Vec<_>> = STARTER.iter().map(|(_, content)| draft(content)).collect();
    for (draft, (name, _)) in drafts.map_err(cannot)?.into_iter().zip(STARTER) {
        draft.persist_noclobber(folder.join(name)).map_err(|refused| cannot(refused.error))?;
    }

    let shown = path.to_string_lossy();
    if json {
        output::json(&serde_json::json!({"type": "init", "path": shown}))?;
        return Ok(Exit::Done);
    }
    let is_default = folder.canonicalize().ok() == home.config_dir.canonicalize().ok();
    let quoted = shlex::try_quote(&shown).unwrap_or_default();
    let option = if is_default { String::new() } else { format!(" --config {quoted}") };
    output::line(format_args!(
        "Wrote {shown}. Add your tools to it, then:\n  \
         countersign check{option}\n  countersign tools list{option}\n  countersign{option}"
    ))?;
    Ok(Exit::Done)
}
