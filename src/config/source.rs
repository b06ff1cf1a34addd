//! The text of a configuration, and the places in it.

use std::{collections::HashMap, fmt, ops::Range, sync::OnceLock};

use toml::de::{DeTable, DeValue};

use super::{Problem, Secrets, problem::Place, secrets::blot_credentials};

type Spans = HashMap<Vec<String>, Range<usize>>;

/// Positions are worked out only once there is a problem to show.
pub(super) struct Source {
    name: String,
    pub text: String,
    /// The path of each misspelt key, and the key that it was read as.
    pub misspelt: Vec<(Vec<String>, String)>,
    spans: OnceLock<Spans>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    pub fn new(name: String, text: &str) -> Self {
        Self {
            name,
            text: plain_lines(text),
            misspelt: vec![],
            spans: OnceLock::new(),
            line_starts: OnceLock::new(),
        }
    }

    /// Where `at` is written, or else the nearest table around it.
    pub fn span_of(&self, at: &[String]) -> Option<Range<usize>> {
        let spans = self.spans.get_or_init(|| {
            let mut spans = Spans::new();
            let root = DeTable::parse_recoverable(&self.text).0.into_inner();
            collect_spans(&DeValue::Table(root), &mut vec![], &mut spans);
            spans
        });
        let mut at = at.to_vec();
        for (written, meant) in self.misspelt.iter().rev() {
            let depth = written.len() - 1;
            if at.starts_with(&written[..depth])
                && at.get(depth) == Some(meant)
                && !spans.contains_key(&at[..=depth])
            {
                at[depth].clone_from(&written[depth]);
            }
        }
        (1..=at.len()).rev().find_map(|length| spans.get(&at[..length]).cloned())
    }

    pub fn problem(
        &self,
        span: Option<Range<usize>>,
        message: &str,
        hint: &str,
        secrets: &Secrets,
    ) -> Problem {
        Problem {
            message: blot_credentials(&secrets.redact(message)),
            hint: secrets.redact(hint).into(),
            keys: vec![],
            place: span.map(|span| self.place(span, secrets)),
        }
    }

    /// Where the line that holds `offset` starts, its text, and its number.
    pub fn line_at(&self, offset: usize) -> (usize, &str, usize) {
        let starts = self.line_starts.get_or_init(|| {
            let breaks = memchr::memchr_iter(b'\n', self.text.as_bytes());
            [0].into_iter().chain(breaks.map(|index| index + 1)).collect()
        });
        let line = starts.partition_point(|&start| start <= offset);
        let start = starts[line - 1];
        (start, self.text[start..].lines().next().unwrap_or_default(), line)
    }

    fn place(&self, span: Range<usize>, secrets: &Secrets) -> Place {
        let (start, text, line) = self.line_at(span.start);
        let text = blot_credentials(&secrets.blot(text));
        let within = |offset: usize| text.floor_char_boundary(offset - start);
        let span = within(span.start)..within(span.end.max(span.start));
        Place { file: self.name.clone(), line, text, span }
    }
}

/// The text may hold a password, so it is left out.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

fn collect_spans(value: &DeValue, path: &mut Vec<String>, spans: &mut Spans) {
    let mut visit = |key: String, span: Range<usize>, child: &DeValue| {
        path.push(key);
        spans.insert(path.clone(), span);
        collect_spans(child, path, spans);
        path.pop();
    };
    match value {
        DeValue::Table(table) => {
            for (key, child) in table {
                let is_table = child.get_ref().is_table();
                let end = if is_table { key.span().end } else { child.span().end };
                visit(key.get_ref().to_string(), key.span().start..end, child.get_ref());
            }
        }
        DeValue::Array(items) => {
            for (index, child) in items.iter().enumerate() {
                visit(index.to_string(), child.span(), child.get_ref());
            }
        }
        _ => {}
    }
}

/// Without a byte-order mark or Windows line ends.
pub(super) fn plain_lines(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
