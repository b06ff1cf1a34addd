//! Mistakes in a configuration, as a person reads them.

use std::{fmt, io, path::Path};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::text::inert;

/// Past this many, the rest are only counted.
pub(super) const MAX_SHOWN: usize = 50;

pub(super) const UNSET_VARIABLE_PREFIX: &str = "the environment variable";

/// One mistake. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub message: String,
    /// What to do about it.
    pub hint: String,
    /// The keys that lead to it, such as `tools`, `refund`, `command`.
    pub keys: Vec<String>,
    pub(super) place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub file: String,
    pub line: usize,
    pub text: String,
    /// Within `text`.
    pub span: std::ops::Range<usize>,
}

impl Problem {
    /// Counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.place.as_ref().map(|place| place.line)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        if let Some(place) = &self.place {
            let snippet = Snippet::source(&place.text).path(&place.file).line_start(place.line);
            group =
                group.element(snippet.annotation(AnnotationKind::Primary.span(place.span.clone())));
        }
        if !self.hint.is_empty() {
            group = group.element(Level::HELP.message(&self.hint));
        }
        f.write_str(&inert(&Renderer::plain().render(&[group])))
    }
}

/// Displays each problem with its file, line, source and hint.
#[derive(Clone, Debug)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    /// A problem that has no place in the file.
    pub fn plain(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self(vec![Problem {
            message: message.into(),
            hint: hint.into(),
            keys: vec![],
            place: None,
        }])
    }

    /// An error if there is any problem.
    pub fn unless_empty(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self::in_order(problems)) }
    }

    /// In the order of the file, and each once.
    pub fn in_order(mut problems: Vec<Problem>) -> Self {
        problems.sort_by_key(Problem::line);
        problems.dedup_by(|a, b| (&a.message, &a.place) == (&b.message, &b.place));
        Self(problems)
    }

    pub fn unreadable(path: &Path, error: &io::Error) -> Self {
        let hint = match error.kind() {
            io::ErrorKind::NotFound => "check the path, or write a starter with `countersign init`",
            io::ErrorKind::InvalidData => "save the file as UTF-8",
            io::ErrorKind::FileTooLarge => "check that this is the right file",
            _ => "check the path and its permissions",
        };
        Self::plain(format!("cannot read the configuration {}: {error}", path.display()), hint)
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<_> = self.0.iter().take(MAX_SHOWN).map(Problem::to_string).collect();
        f.write_str(&shown.join("\n\n"))?;
        match self.0.len() - shown.len() {
            0 => Ok(()),
            more => write!(f, "\n\nand {more} more"),
        }
    }
}

impl std::error::Error for Problems {}

/// A path of keys and list positions in the file.
#[derive(Clone, Debug, Default)]
pub(super) struct At(pub Vec<String>);

impl At {
    pub fn top(key: &str) -> Self {
        Self(vec![key.into()])
    }

    pub fn key(&self, key: impl fmt::Display) -> Self {
        Self(self.0.iter().cloned().chain([key.to_string()]).collect())
    }

    /// The innermost key that is not a list position.
    pub fn name(&self) -> &str {
        self.0.iter().rfind(|key| key.parse::<usize>().is_err()).map_or("", String::as_str)
    }
}

/// A mistake that has not yet been given its line or cleared of secrets.
#[derive(Debug)]
pub(super) struct Fault {
    pub at: At,
    pub message: String,
    pub hint: String,
}
