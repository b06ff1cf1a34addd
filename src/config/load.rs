//! From a file or its text to a checked configuration.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use super::{
    Config, Home, Problem, Problems, bundled,
    check::{Checker, Surroundings},
    read,
    source::{Source, plain_lines},
};
use crate::model::Origin;

const MIB: usize = 1 << 20;
pub const MAX_CONFIG_BYTES: usize = 2 * MIB;
const MAX_SEED_BYTES: usize = 16 * MIB;

impl Config {
    pub fn load(origin: &Origin, home: &Home) -> Result<Self, Problems> {
        Draft::load(origin, home)?.finish(|_| vec![])
    }

    /// Reads `source` as if it were the file at `path`.
    pub fn parse(source: &str, path: &Path) -> Result<Self, Problems> {
        Self::parse_with(source, path, &environment)
    }

    /// As `parse`, with `variable` in place of the environment.
    pub fn parse_with(
        source: &str,
        path: &Path,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Problems> {
        Draft::parse(source, path, variable)?.finish(|_| vec![])
    }
}

/// A configuration that has been read to its end, with a stand-in for each value that is wrong.
pub struct Draft {
    pub(super) config: Config,
    pub(super) problems: Vec<Problem>,
}

impl Draft {
    /// Fails only if the file cannot be read as TOML.
    pub fn load(origin: &Origin, home: &Home) -> Result<Self, Problems> {
        match origin {
            Origin::File(path) => {
                let unreadable = |error| Problems::unreadable(path, &error);
                let path = path.canonicalize().map_err(unreadable)?;
                Self::parse(
                    &read_text(&path, MAX_CONFIG_BYTES).map_err(unreadable)?,
                    &path,
                    &environment,
                )
            }
            Origin::Team => Err(Problems::plain(
                "this needs the team's configuration",
                "set COUNTERSIGN_TEAM_URL",
            )),
            Origin::Sample => Self::read(
                Source::new("sample shop".into(), bundled::SAMPLE),
                Surroundings {
                    origin: Origin::Sample,
                    folder: home.data_dir.clone(),
                    variable: &|_| None,
                    read_seed: &|_| Ok(bundled::SAMPLE_SEED.into()),
                },
            ),
        }
    }

    /// The configuration, or else its problems together with those that `look_further` finds in
    /// the parts that other layers compile, so that one report holds them all.
    pub fn finish(
        self,
        look_further: impl FnOnce(Config) -> Vec<Problem>,
    ) -> Result<Config, Problems> {
        let Self { config, mut problems } = self;
        if problems.is_empty() {
            return Ok(config);
        }
        // A second problem on a line is most likely the stand-in's.
        let lines: HashSet<_> = problems.iter().map(Problem::line).collect();
        let further = look_further(config).into_iter();
        problems.extend(further.filter(|problem| !lines.contains(&problem.line())));
        Err(Problems::in_order(problems))
    }

    fn parse(
        source: &str,
        path: &Path,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, Problems> {
        let unreadable = |error| Problems::unreadable(path, &error);
        within(source.len(), MAX_CONFIG_BYTES).map_err(unreadable)?;
        let path = std::path::absolute(path).map_err(unreadable)?;
        Self::read(
            Source::new(path.display().to_string(), source),
            Surroundings {
                folder: path.parent().unwrap_or(&path).into(),
                origin: Origin::File(path),
                variable,
                read_seed: &read_seed,
            },
        )
    }

    pub(super) fn read(mut source: Source, surroundings: Surroundings) -> Result<Self, Problems> {
        let (file, faults) = read::read(&mut source)?;
        let (config, problems) =
            Checker::new(surroundings, faults).check_file(file, Arc::new(source));
        Ok(Self { config, problems })
    }
}

pub(super) fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

pub(super) fn read_seed(path: &Path) -> io::Result<String> {
    read_text(path, MAX_SEED_BYTES).map(|text| plain_lines(&text))
}

/// A text file as people save it, of up to `limit` bytes, a whole number of MiB.
pub fn read_text(path: &Path, limit: usize) -> io::Result<String> {
    let mut bytes = vec![];
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    within(bytes.len(), limit)?;
    // A byte-order mark is heeded, as Windows PowerShell writes UTF-16.
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed {
        let line = 1 + text.lines().take_while(|line| !line.contains('\u{fffd}')).count();
        let message = format!("line {line} is not UTF-8 text");
        return Err(io::Error::new(io::ErrorKind::InvalidData, message));
    }
    Ok(text.into_owned())
}

fn within(size: usize, limit: usize) -> io::Result<()> {
    if size > limit {
        let message = format!("it is larger than the limit of {} MiB", limit / MIB);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(())
}
