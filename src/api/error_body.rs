//! Parsing an error in the format of Anthropic, AWS, Google, OpenAI or FastAPI, or in none.

use serde_json::Value;

use super::error::excerpt;

pub struct ErrorBody {
    /// Every machine-readable identifier in the body, such as `error.type`.
    pub codes: Vec<String>,
    /// An HTTP status that the body itself states.
    pub status: Option<u16>,
    /// The message, on one line and of limited length.
    pub message: String,
    /// The whole message, with the field that it concerns and a gateway's upstream error.
    pub full_text: String,
    pub request_id: Option<String>,
}

impl ErrorBody {
    pub fn parse_body(body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Google wraps the error of a streaming method in an array.
        let root = json.get(0).unwrap_or(&json);
        let error = root.get("error").or(root.get("detail")).unwrap_or(root);
        let identifiers = [
            &error["details"]["error_code"],
            &error["code"],
            &error["type"],
            &error["status"],
            &error["__type"],
        ];
        let messages = [
            &error["message"],
            &error["Message"],
            &root["error_description"],
            &root["message"],
            &error["detail"],
            &error["error"],
            error,
        ];
        let message = (messages.into_iter().find_map(Value::as_str).map(String::from))
            .or_else(|| describe_validation_errors(error))
            .or_else(|| describe_web_page(body))
            .unwrap_or_else(|| body.into());
        let details = [&error["param"], &error["metadata"]["raw"]].map(Value::as_str);
        let parse_status = |code: &&Value| {
            let status = code.to_string().trim_matches('"').parse().ok()?;
            (400..600).contains(&status).then_some(status)
        };
        Self {
            codes: identifiers.into_iter().filter_map(Value::as_str).map(String::from).collect(),
            status: identifiers.iter().find_map(parse_status),
            full_text: format!("{message}\n{}", details.map(Option::unwrap_or_default).join("\n")),
            message: excerpt(&message),
            request_id: root["request_id"].as_str().map(excerpt),
        }
    }
}

/// FastAPI's list of `{loc, msg, input}`. `input` repeats the request, so it is omitted.
fn describe_validation_errors(errors: &Value) -> Option<String> {
    let describe = |error: &Value| {
        let path = error["loc"].as_array()?.iter().map(|part| part.to_string().replace('"', ""));
        Some(format!("{}: {}", path.collect::<Vec<_>>().join("."), error["msg"].as_str()?))
    };
    let descriptions: Option<Vec<_>> = errors.as_array()?.iter().map(describe).collect();
    Some(descriptions?.join("; "))
}

/// A proxy's error page is named by its title rather than quoted.
fn describe_web_page(body: &str) -> Option<String> {
    body.trim_start_matches('\u{feff}').trim_start().strip_prefix('<')?;
    let title = body.to_ascii_lowercase().find("<title").and_then(|start| {
        let (_, rest) = body[start..].split_once('>')?;
        Some(format!(" titled \"{}\"", excerpt(rest.split('<').next()?)))
    });
    Some(format!("it sent a web page{}", title.unwrap_or_default()))
}
