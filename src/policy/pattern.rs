//! Translating RE2, the pattern syntax of CEL, to the syntax of the `regex` crate.

/// `\d`, `\w`, `\s` and `\b` become ASCII-only, while `.` and `\p{…}` stay Unicode. What RE2 reads
/// as a literal and `regex` as an operator (`\<`, and `[`, `&&` or `~~` in a class) stays a literal.
pub(super) fn translate_re2(pattern: &str) -> String {
    let mut translated = String::with_capacity(pattern.len());
    let mut rest = pattern;
    let mut in_class = false;
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            '[' if in_class && rest.starts_with("[:") => rest.find(":]").map_or(1, |end| end + 2),
            // A `]` that comes first in a class is a literal.
            '[' if !in_class => ["[^]", "[]"]
                .iter()
                .find(|start| rest.starts_with(**start))
                .map_or(1, |it| it.len()),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        translated.push_str(match token {
            r"\d" => "[0-9]",
            r"\D" => "[^0-9]",
            r"\w" => "[0-9A-Za-z_]",
            r"\W" => "[^0-9A-Za-z_]",
            r"\s" => r"[\t\n\f\r ]",
            r"\S" => r"[^\t\n\f\r ]",
            r"\b" if !in_class => r"(?-u:\b)",
            r"\B" if !in_class => r"(?-u:\B)",
            r"\<" => "<",
            r"\>" => ">",
            "&" => r"\&",
            "~" => r"\~",
            "[" if in_class => r"\[",
            _ => token,
        });
        in_class = first == '[' || (in_class && token != "]");
    }
    translated
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::translate_re2;

    #[test]
    fn translated_patterns_match_as_in_re2() {
        for (pattern, text, expected) in [
            (r"^\d+$", "42", true),
            (r"^\d+$", "４２", false),
            (r"^\D$", "४", true),
            (r"^[\w.-]+$", "a_1.b-c", true),
            (r"^[\w-.]+$", "a-b.c", true),
            (r"^[\w.-]+$", "раypal", false),
            (r"^[^\d]$", "٣", true),
            (r"^\W$", "é", true),
            (r"^\s$", "\u{a0}", false),
            (r"^\S$", "\u{2003}", true),
            (r"\bfee\b", "éfee", true),
            (r"a\Bb", "ab", true),
            (r"^\\d$", r"\d", true),
            (r"^.\p{Greek}$", "éλ", true),
            (r"^\<a\>$", "<a>", true),
            (r"^[a&&b~~]+$", "a&~", true),
            (r"^[[a]+\d$", "[a1", true),
            (r"^[]\d]+\b", "]1", true),
            (r"^[[:upper:]\d]+\b$", "A1", true),
        ] {
            let regex = Regex::new(&translate_re2(pattern)).expect(pattern);
            assert_eq!(regex.is_match(text), expected, "{pattern} on {text}");
        }
    }
}
