//! Comparing previews without the parts that change with every response.

use serde_json::Value;

/// In lower case, without separators or a leading `x`.
const VOLATILE_NAMES: &[&str] = &[
    "amznrequestid",
    "asof",
    "cfray",
    "correlationid",
    "durationms",
    "elapsed",
    "elapsedms",
    "executiontime",
    "fetchedat",
    "generatedat",
    "latency",
    "latencyms",
    "now",
    "processingtime",
    "processingtimems",
    "queriedat",
    "querytime",
    "reqid",
    "requestedat",
    "requestid",
    "requesttime",
    "respondedat",
    "responseid",
    "responsetime",
    "responsetimems",
    "retrievedat",
    "servertime",
    "spanid",
    "took",
    "tookms",
    "traceid",
    "traceparent",
];
/// These describe the response only outside the record: at the top level or in its metadata.
const ENVELOPE_NAMES: &[&str] = &["timestamp", "ts"];

/// A text that is equal for two results that differ only in request ids, response times, the
/// order of members, and the dotted `ignored_paths`, in which `*` is any name and indices are optional.
pub fn canonicalize_preview(result: &Value, ignored_paths: &[String]) -> String {
    let paths: Vec<Vec<_>> = ignored_paths.iter().map(|path| path.split('.').collect()).collect();
    let mut result =
        remove_volatile_parts(result, &paths.iter().map(Vec::as_slice).collect::<Vec<_>>(), true);
    result.sort_all_objects();
    result.to_string()
}

fn normalize_name(name: &str) -> String {
    let name = name.trim().to_ascii_lowercase();
    name.strip_prefix("x-").unwrap_or(&name).replace(['-', '_', ' '], "")
}

fn is_volatile_name(name: &str, is_envelope: bool) -> bool {
    let name = normalize_name(name);
    VOLATILE_NAMES.contains(&name.as_str())
        || (is_envelope && ENVELOPE_NAMES.contains(&name.as_str()))
}

/// What remains of each path whose first segment matches `segment`.
fn descend_paths<'a>(paths: &[&'a [&'a str]], segment: &str) -> Vec<&'a [&'a str]> {
    let matching = paths.iter().filter_map(|path| path.split_first());
    matching.filter(|(first, _)| ["*", segment].contains(first)).map(|(_, rest)| rest).collect()
}

fn remove_volatile_parts<'a>(value: &Value, paths: &[&'a [&'a str]], is_envelope: bool) -> Value {
    if paths.iter().any(|path| path.is_empty()) {
        return Value::Null;
    }
    match value {
        Value::Object(members) => (members.iter())
            .filter(|(name, _)| !is_volatile_name(name, is_envelope))
            .map(|(name, member)| {
                let is_metadata = matches!(
                    normalize_name(name).as_str(),
                    "meta" | "metadata" | "responsemetadata"
                );
                (name, remove_volatile_parts(member, &descend_paths(paths, name), is_metadata))
            })
            .filter(|(_, member)| !member.is_null())
            .collect(),
        Value::Array(items) => (items.iter().enumerate())
            .map(|(index, item)| {
                let mut item_paths = descend_paths(paths, &index.to_string());
                item_paths.extend(paths.iter().filter(|path| path[0] != "*"));
                remove_volatile_parts(item, &item_paths, false)
            })
            .collect(),
        Value::String(text) => {
            if let Ok(json @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text) {
                remove_volatile_parts(&json, paths, is_envelope)
            } else {
                let is_ignored = |(name, _): (&str, &str)| {
                    is_volatile_name(name, is_envelope)
                        || paths.iter().any(|path| *path == [name.trim()])
                };
                let lines = text
                    .lines()
                    .filter(|line| !line.split_once([':', '=']).is_some_and(is_ignored));
                lines.collect::<Vec<_>>().join("\n").into()
            }
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn is_equal(create: impl Fn(u32) -> Value, ignored_path: &str) -> bool {
        let paths: Vec<_> = ignored_path.split_whitespace().map(String::from).collect();
        super::canonicalize_preview(&create(1), &paths)
            == super::canonicalize_preview(&create(2), &paths)
    }

    #[test]
    fn only_volatile_and_ignored_parts_may_differ() {
        assert!(is_equal(
            |n| json!({"paid": 5, "requestId": n, "meta": {"took_ms": n, "timestamp": n}}),
            ""
        ));
        assert!(is_equal(|n| format!("paid: 5\nX-Request-Id: r{n}").into(), ""));
        assert!(is_equal(|n| json!({"paid": 5, "views": n}).to_string().into(), "views"));
        for path in ["lines.stock", "lines.*.stock", "lines.0.stock", "lines"] {
            assert!(is_equal(|n| json!([{"lines": [{"stock": n}]}]), path), "{path}");
        }
        assert!(!is_equal(|n| json!({"lines": [{"stock": 1, "price": n}]}), "lines.*.stock"));
        assert!(!is_equal(|n| json!({"refunds": [{"timestamp": n}]}), ""));
        assert!(!is_equal(|n| json!({"id": n, "request_id": 1}), "views"));
    }
}
