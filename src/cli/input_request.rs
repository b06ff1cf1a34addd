//! An MCP server's question, as a command prints it.

use crate::{
    model::{FieldKind, InputField, InputKind, InputRequest},
    text::spelt_out,
};

/// The question, and the commands that answer it.
pub fn format_request(call_id: &str, request: &InputRequest) -> String {
    let mut lines = vec![format!("The MCP server {} asks: {}", request.server, request.message)];
    let accept_options = match &request.kind {
        InputKind::Form { .. } => {
            lines.extend(request.list_fields().iter().map(format_field));
            " --values JSON"
        }
        InputKind::Url { url } => {
            lines.push(format!("If you trust it, open this URL in a browser first: {url}"));
            ""
        }
    };
    for options in [accept_options, " --decline", " --cancel"] {
        lines.push(format!("  countersign approvals answer {call_id}{options}"));
    }
    lines.iter().map(|line| spelt_out(line)).collect::<Vec<_>>().join("\n")
}

fn format_field(field: &InputField) -> String {
    let options: Vec<_> = field.get_options().iter().map(|(value, _)| value.to_string()).collect();
    let mut parts = vec![match field.kind {
        FieldKind::Text => "text".into(),
        FieldKind::Number => "a number".into(),
        FieldKind::Choice(_) => options.join(" or "),
        FieldKind::MultipleChoice(_) => format!("a list of {}", options.join(", ")),
        FieldKind::Json => "JSON".into(),
    }];
    parts.extend(field.is_required.then(|| "required".into()));
    parts.extend(field.default.as_ref().map(|value| format!("default {value}")));
    format!("  - {} ({}) {}", field.name, parts.join("; "), field.description).trim_end().into()
}
