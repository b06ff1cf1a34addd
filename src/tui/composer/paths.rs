//! File paths as they are typed, mentioned with `@`, completed or dropped on the terminal.

use std::{fs, path::PathBuf};

use crate::os;

const MAX_PATH_BYTES: usize = 4096;
/// Bounds the time that one key spends reading a directory.
const MAX_DIRECTORY_ENTRIES: usize = 5000;

/// A path as it is typed, or as a terminal writes a file that is dropped on it.
pub fn parse_path(text: &str) -> PathBuf {
    let unquoted = shlex::split(text).filter(|words| words.len() == 1 && os::BACKSLASH_ESCAPES);
    let text = unquoted.map_or_else(|| text.trim_matches('"').into(), |words| words.concat());
    let url = url::Url::parse(&text).ok().filter(|url| url.scheme() == "file");
    match (text.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => url.and_then(|url| url.to_file_path().ok()).unwrap_or_else(|| text.into()),
    }
}

/// The files that `text` names, if it consists only of absolute paths of existing files.
pub fn parse_dropped_files(text: &str) -> Option<Vec<PathBuf>> {
    let text = Some(text).filter(|text| text.len() <= MAX_PATH_BYTES)?.trim();
    let interpretations = [vec![text.into()], shlex::split(text).unwrap_or_default()];
    let mut lists = interpretations
        .into_iter()
        .map(|words| words.iter().map(|word| parse_path(word)).collect::<Vec<_>>());
    lists.find(|paths| !paths.is_empty() && paths.iter().all(|it| it.is_absolute() && it.is_file()))
}

/// The existing files that `text` mentions as `@path` or `@"path"`.
pub fn find_mentioned_files(text: &str) -> Vec<PathBuf> {
    let paths = find_mention_starts(text).filter_map(|start| {
        let rest = &text[start..];
        let path = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next()?,
            None => {
                rest.split(char::is_whitespace).next()?.trim_end_matches([',', '.', '?', '!', ':'])
            }
        };
        Some(parse_path(path)).filter(|path| path.is_file())
    });
    paths.collect()
}

/// The offset at which the path being typed at the end of `text` starts.
pub fn find_path_start(text: &str) -> Option<usize> {
    if text.starts_with("/attach ") && text.len() <= MAX_PATH_BYTES {
        return Some("/attach ".len());
    }
    let offset = text.ceil_char_boundary(text.len().saturating_sub(MAX_PATH_BYTES));
    let start = offset + find_mention_starts(&text[offset..]).last()?;
    let is_finished = match text[start..].strip_prefix('"') {
        Some(quoted) => quoted.contains(['"', '\n']),
        None => text[start..].contains(char::is_whitespace),
    };
    (!is_finished).then_some(start)
}

/// The offset after each `@` that starts a word.
fn find_mention_starts(text: &str) -> impl Iterator<Item = usize> {
    let signs = text.match_indices('@').map(|(index, _)| index);
    signs.filter(|&index| !text[..index].ends_with(|c: char| c.is_ascii_graphic())).map(|it| it + 1)
}

/// The paths that start with `prefix`, sorted. A directory ends in `/`.
pub fn list_completions(prefix: &str) -> Vec<String> {
    let prefix = prefix.trim_start_matches(['"', '\'']);
    let (directory, name) =
        prefix.split_at(prefix.rfind(std::path::is_separator).map_or(0, |it| it + 1));
    let path = if directory.is_empty() { ".".into() } else { parse_path(directory) };
    let name = name.to_lowercase();
    let entries = fs::read_dir(path).into_iter().flatten().flatten().take(MAX_DIRECTORY_ENTRIES);
    let completions = entries.filter_map(|entry| {
        let file_name = entry.file_name().into_string().ok()?;
        let is_hidden = file_name.starts_with('.') && name.is_empty();
        (file_name.to_lowercase().starts_with(&name) && !is_hidden).then(|| {
            let is_directory =
                entry.file_type().is_ok_and(|it| !it.is_file() && entry.path().is_dir());
            format!("{directory}{file_name}{}", if is_directory { "/" } else { "" })
        })
    });
    let mut completions: Vec<_> = completions.collect();
    completions.sort();
    completions
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn dropped_files_are_recognised_in_each_terminal_format() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("my 票.txt");
        fs::write(&path, "text").unwrap();
        let plain = path.to_str().unwrap();
        let (escaped, url) = (plain.replace(' ', "\\ "), url::Url::from_file_path(&path).unwrap());
        for text in [plain, &escaped, &format!("'{plain}' "), url.as_str()] {
            assert_eq!(parse_dropped_files(text), Some(vec![path.clone()]), "{text}");
        }
        assert_eq!(parse_dropped_files(&format!("{escaped} {escaped}")).unwrap().len(), 2);
        for text in ["", "Cargo.toml", "/", &format!("see {escaped}")] {
            assert_eq!(parse_dropped_files(text), None, "{text}");
        }
    }

    #[test]
    fn only_an_at_sign_that_starts_a_word_begins_a_path() {
        let starts =
            ["see @no", "ann@shop", "@a b", "@\"a b", "看@票", "/attach a b"].map(find_path_start);
        assert_eq!(starts, [Some(5), None, None, Some(1), Some(4), Some(8)]);
    }
}
