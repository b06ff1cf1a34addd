//! What the `history` and `audit` commands share: where an export goes, and how much it shows.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::Args;

use super::{
    exit::{Error, Result},
    output,
};

#[derive(Clone, Copy, Debug, Args)]
pub struct Reveal {
    /// Show real values in place of placeholders
    #[arg(long)]
    pub reveal: bool,
}

/// Says so when it leaves something out.
pub fn cut_list<T>(list: &mut Vec<T>, limit: usize) {
    if list.len() > limit {
        list.truncate(limit);
        output::note(format_args!("Only the latest {limit} are shown; --limit shows more."));
    }
}

#[derive(Debug, Args)]
pub struct Destination {
    /// Write to this new file, which only you can read, rather than to standard output
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Destination {
    pub fn has_extension(&self, extension: &str) -> bool {
        self.out
            .as_deref()
            .and_then(Path::extension)
            .is_some_and(|own| own.eq_ignore_ascii_case(extension))
    }

    /// A file appears whole or not at all, and never takes the place of another.
    pub fn write(&self, produce: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let Some(path) = &self.out else {
            let mut stdout = io::BufWriter::new(io::stdout().lock());
            produce(&mut stdout)?;
            return Ok(stdout.flush()?);
        };
        let cannot = |cause: io::Error| {
            Error::failed(format!(
                "cannot create {}: {}. Give another name with --out",
                path.display(),
                cause.kind()
            ))
        };
        let file =
            tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(cannot)?;
        let mut sink = io::BufWriter::new(file);
        produce(&mut sink)?;
        let file = sink.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.persist_noclobber(path).map_err(|failure| cannot(failure.error))?;
        Ok(())
    }
}
