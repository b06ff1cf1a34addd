//! `.pgpass`, whose lines are `host:port:database:user:password`.

use std::{fs, path::Path};

use crate::os;

/// The password of the first line that matches `keys`: the host, port, database and user.
/// The error says why an existing file was not read.
pub fn read_password(path: &Path, keys: [&str; 4]) -> Result<Option<String>, String> {
    let Ok(metadata) = fs::metadata(path) else { return Ok(None) };
    if cfg!(unix) && os::get_permission_bits(&metadata) & 0o077 != 0 {
        return Err(format!("{} was ignored: others can access it (chmod 600)", path.display()));
    }
    let bytes =
        fs::read(path).map_err(|error| format!("{} was ignored: {error}", path.display()))?;
    Ok(find_password(&String::from_utf8_lossy(&bytes), keys))
}

fn find_password(text: &str, keys: [&str; 4]) -> Option<String> {
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
    lines.map(split_fields).find_map(|fields| {
        let is_match = fields.iter().zip(keys).all(|(field, key)| field == "*" || field == key);
        fields.into_iter().nth(keys.len()).filter(|_| is_match)
    })
}

/// A backslash escapes a colon or another backslash.
fn split_fields(line: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match c {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(chars.next().unwrap_or(c)),
            _ => field.push(c),
        }
    }
    fields.push(field);
    fields
}

#[cfg(test)]
mod tests {
    use super::find_password;

    #[test]
    fn first_matching_line_supplies_the_password() {
        let text = "# db:*:*:*:comment\r\ndb:5432\r\n\\:\\:1:*:*:ann:a\\:b\\\\\r\ndb:6432:*:*:pooled\r\n*:*:shop:*:any";
        for (keys, expected) in [
            (["::1", "5432", "shop", "ann"], Some("a:b\\")),
            (["db", "6432", "shop", "ann"], Some("pooled")),
            (["db", "5432", "shop", "ann"], Some("any")),
            (["db", "5432", "billing", "ann"], None),
        ] {
            assert_eq!(find_password(text, keys).as_deref(), expected, "{keys:?}");
        }
    }
}
