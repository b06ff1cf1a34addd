//! From TOML to the plain structs of `file`, going on past mistakes so that all are found.

use serde_json::{Number, Value};
use toml::de::{DeTable, DeValue};

use super::{
    Problems, Secrets,
    file::File,
    names::{did_you_mean, nearest},
    problem::{At, Fault, MAX_SHOWN},
    source::Source,
};

const NAMED_TABLES: [&str; 4] = ["tools", "databases", "mcp", "profiles"];

/// The file without the keys that could not be read, and what was wrong with those.
pub(super) fn read(source: &mut Source) -> Result<(File, Vec<Fault>), Problems> {
    let (root, errors) = DeTable::parse_recoverable(&source.text);
    if !errors.is_empty() {
        return Err(syntax_problems(source, &errors));
    }
    let mut faults = vec![];
    let mut tree = to_json(&DeValue::Table(root.into_inner()), &mut At::default(), &mut faults);
    // Serde stops at its first error, so mend that key and read again.
    while faults.len() < MAX_SHOWN {
        let error = match serde_path_to_error::deserialize(&tree) {
            Ok(file) => return Ok((file, faults)),
            Err(error) => error,
        };
        let segments = error.path().iter().map(|segment| match segment {
            serde_path_to_error::Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        });
        let (fault, meant) = explain(At(segments.collect()), &error.inner().to_string());
        source.misspelt.extend(meant.clone().map(|meant| (fault.at.0.clone(), meant)));
        let mended = mend(&mut tree, &fault.at.0, meant);
        faults.push(fault);
        if !mended {
            break;
        }
    }
    // What is left unread would only cause problems that are not there.
    Ok((File::default(), faults))
}

fn syntax_problems(source: &Source, errors: &[toml::de::Error]) -> Problems {
    let problems = errors.iter().take(MAX_SHOWN).map(|error| {
        let message = error.message();
        let at = error.span().map_or(0, |span| span.start);
        let line = source.line_at(at).1;
        let hint = if line.contains('\r') {
            "save the file with Unix or Windows line ends"
        } else if line.trim_start().starts_with("```") {
            "remove this line of backticks, which was copied from a Markdown page"
        } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) {
            "this line holds a no-break or full-width space; retype it as a plain one"
        } else if message.contains("escape") || message.contains("unicode") {
            "put text with backslashes, such as a Windows path, in single quotes"
        } else if message.contains("recurs") {
            "nest tables and lists at most 80 levels deep"
        } else if message.contains("duplicate") {
            "give each key and [table] once; rules and limits take double brackets, as in [[rules]]"
        } else {
            "text needs straight \"quotes\", and each line holds one key = value or one [table]"
        };
        source.problem(
            error.span(),
            &format!("this is not valid TOML: {message}"),
            hint,
            &Secrets::default(),
        )
    });
    let mut problems: Vec<_> = problems.collect();
    problems.sort_by_key(super::Problem::line);
    problems.dedup_by_key(|problem| problem.line());
    Problems(problems)
}

fn to_json(value: &DeValue, at: &mut At, faults: &mut Vec<Fault>) -> Value {
    let mut child = |key: String, value: &DeValue| {
        at.0.push(key);
        let json = to_json(value, at, faults);
        at.0.pop();
        json
    };
    let number = match value {
        DeValue::String(text) => return text.as_ref().into(),
        DeValue::Boolean(flag) => return (*flag).into(),
        DeValue::Datetime(time) => return time.to_string().into(),
        DeValue::Array(items) => {
            let items = items.iter().enumerate();
            return items.map(|(index, item)| child(index.to_string(), item.get_ref())).collect();
        }
        DeValue::Table(table) => {
            // The order of tools and of their arguments is the order in which they are shown.
            let mut entries: Vec<_> = table.iter().collect();
            entries.sort_by_key(|(key, _)| key.span().start);
            let entries =
                entries.into_iter().map(|(key, value)| (key.get_ref().to_string(), value));
            return entries
                .map(|(key, value)| (key.clone(), child(key, value.get_ref())))
                .collect();
        }
        DeValue::Integer(digits) => {
            i128::from_str_radix(digits.as_str(), digits.radix()).ok().and_then(Number::from_i128)
        }
        DeValue::Float(digits) => digits.as_str().parse().ok().and_then(Number::from_f64),
    };
    Value::Number(number.unwrap_or_else(|| {
        let message = format!("`{}` is not a usable number", at.name());
        faults.push(Fault {
            at: at.clone(),
            message,
            hint: "give a finite number of up to 18 digits".into(),
        });
        0.into()
    }))
}

/// Rewords serde's error without repeating a value, which may be a secret.
/// For a misspelt key, also gives the key that was probably meant.
fn explain(at: At, error: &str) -> (Fault, Option<String>) {
    let name = at.name();
    let expected = error.rsplit_once("expected ").map_or("", |(_, expected)| expected);
    let choices = || expected.split('`').skip(1).step_by(2);
    let mut meant = None;
    let (message, hint) = if error.starts_with("unknown field") {
        meant = nearest(name, choices()).filter(|_| name != "api_key").map(String::from);
        let hint = if name == "api_key" {
            "keep the key out of this file: set ANTHROPIC_API_KEY, or use `api_key_command`".into()
        } else if meant.is_none() && at.0.len() > 1 && is_top_level(name) {
            format!("`{name}` belongs at the top of the file, above the first [table]")
        } else {
            did_you_mean(name, choices())
        };
        (format!("unknown key `{name}`"), hint)
    } else if error.starts_with("unknown variant") {
        let given = error.split('`').nth(1).unwrap_or_default();
        (format!("`{name}` cannot have this value"), did_you_mean(given, choices()))
    } else if let [table, _, _] = &at.0[..]
        && NAMED_TABLES.contains(&table.as_str())
        && at.0[2] != name
    {
        (format!("`{name}` must be a table"), format!("write [{table}.{name}], in single brackets"))
    } else {
        let (kind, hint) = describe(name, expected);
        let subject =
            if at.0.last().is_some_and(|last| last != name) { "each item of " } else { "" };
        (format!("{subject}`{name}` must be {kind}"), hint)
    };
    (Fault { at, message, hint }, meant)
}

fn is_top_level(key: &str) -> bool {
    super::json_schema()["properties"].get(key).is_some()
}

fn describe<'a>(name: &str, expected: &'a str) -> (&'a str, String) {
    match expected {
        "a string" | "string or map" => ("text", "put it in \"quotes\"".into()),
        "a boolean" => ("true or false", "write it without quotes".into()),
        "u32" | "u64" | "usize" => {
            ("a whole number, neither negative nor huge", "write it without quotes".into())
        }
        "i32" | "i64" => ("a whole number", "write it without quotes".into()),
        "a sequence" if matches!(name, "rules" | "limits") => {
            ("a list", format!("start each with [[{name}]]"))
        }
        "a sequence" if name.ends_with("command") => (
            "a list",
            format!("there is no shell, so give each word: {name} = [\"program\", \"argument\"]"),
        ),
        "a sequence" => ("a list", format!("write {name} = [ … ]")),
        _ if expected == "f64" || expected.is_empty() || expected.contains("Decimal") => (
            "a number",
            "write plain digits, such as 20 or 0.5, with no quotes, unit or separator".into(),
        ),
        "a map" if NAMED_TABLES.contains(&name) => {
            ("a table", format!("start each with [{name}.NAME], in single brackets"))
        }
        _ if expected == "a map" || expected.starts_with("struct") => {
            ("a table", format!("write {name} = {{ key = value }}"))
        }
        _ => (expected, "docs/configuration.md has an example of each key".into()),
    }
}

/// Removes the innermost key on `path`, or renames it to the one that was `meant`.
fn mend(tree: &mut Value, path: &[String], meant: Option<String>) -> bool {
    let Some((step, rest)) = path.split_first() else { return false };
    match tree {
        Value::Array(items) => {
            let item = step.parse().ok().and_then(|index: usize| items.get_mut(index));
            item.is_some_and(|item| mend(item, rest, meant))
        }
        Value::Object(table) => {
            if table.get_mut(step).is_some_and(|child| mend(child, rest, meant.clone())) {
                return true;
            }
            let Some(value) = table.shift_remove(step) else { return false };
            if let Some(meant) = meant {
                table.entry(meant).or_insert(value);
            }
            true
        }
        _ => false,
    }
}
