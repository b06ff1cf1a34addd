//! The layout of the generated configuration.

use serde_json::json;

use super::{
    document::Document,
    operation::Operation,
    prose::shorten_text,
    security::Credentials,
    toml_writer::{TomlWriter, format_key},
    tool::ToolParts,
};

pub fn write_preamble(output: &mut TomlWriter, document: &Document, credentials: &Credentials) {
    let [title, version] =
        ["title", "version"].map(|key| shorten_text(&document.root["info"][key], 100));
    output
        .write_comment(format!("Imported from the specification of {title} {version}").trim_end());
    output.write_comment(
        "GET and HEAD are marked low-risk, so they run unasked. Check that they only read.",
    );
    output.write_comment(
        "Delete the arguments that you do not need, and add `pick` to shorten a response.",
    );
    output.write_comment(if credentials.variables.is_empty() {
        "These operations declare no authentication. Add `headers` or `auth` if they need it."
    } else {
        "Set these environment variables:"
    });
    for (name, meaning) in &credentials.variables {
        output.write_comment(&format!("  {name}: {meaning}"));
    }
    for client in credentials.clients.values() {
        output.write_blank_line();
        if client.authorization_url.is_some() {
            output.write_comment(&format!("Log in once with `countersign login {}`.", client.name));
        }
        output.write_header(&["auth", &client.name]);
        output.write_value("token_url", &json!(client.token_url));
        if let Some(url) = &client.authorization_url {
            output.write_value("authorization_url", &json!(url));
        }
        output.write_value("client_id", &json!(client.client_id));
        output.write_value("client_secret", &json!(client.client_secret));
        output.write_value("scopes", &json!(client.scopes));
    }
}

pub fn write_tool(output: &mut TomlWriter, operation: &Operation, parts: ToolParts, url: String) {
    let name = operation.tool_name.as_str();
    let request_line = format!("{} {}", operation.method, operation.path);
    output.write_blank_line();
    output.write_comment(&request_line);
    if operation.definition["deprecated"] == true {
        output.write_comment("The specification marks this operation as deprecated.");
    }
    parts.notes.iter().for_each(|note| output.write_comment(note));
    output.write_header(&["tools", name]);
    output.write_value("description", &build_description(operation).unwrap_or(request_line).into());
    output.write_value("risk", &json!(if operation.is_low_risk() { "low" } else { "high" }));
    if !parts.arguments.required.is_empty() {
        output.write_value("input_schema.required", &parts.arguments.required.into());
    }
    // An argument that no template names would be approved and then not sent.
    output.write_value("input_schema.additionalProperties", &false.into());
    if !parts.arguments.properties.is_empty() {
        output.write_blank_line();
        output.write_header(&["tools", name, "input_schema", "properties"]);
        for (argument, schema) in &parts.arguments.properties {
            output.write_value(&format_key(argument), schema);
        }
    }
    output.write_blank_line();
    output.write_header(&["tools", name, "http"]);
    output.write_value("method", &json!(operation.method));
    output.write_value("url", &url.into());
    if let Some(auth) = parts.auth {
        output.write_value("auth", &auth.into());
    }
    for (key, fields) in [("headers", parts.headers), ("query", parts.query)] {
        if !fields.is_empty() {
            output.write_fields(key, &fields.into());
        }
    }
    if let Some((key, body)) = parts.body {
        output.write_fields(key, &body);
    }
}

fn build_description(operation: &Operation) -> Option<String> {
    let summary = shorten_text(&operation.definition["summary"], 300);
    let summary = summary.trim_end_matches('.');
    match shorten_text(&operation.definition["description"], 800) {
        details if details.is_empty() => (!summary.is_empty()).then(|| format!("{summary}.")),
        details if details.starts_with(summary) => Some(details),
        details => Some(format!("{summary}. {details}")),
    }
}
