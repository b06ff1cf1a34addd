//! Converts each selected operation to a tool, and writes the result.

use serde_json::{Value, json};

use super::{
    body::{add_body_parameters, add_request_body},
    document::Document,
    operation::Operation,
    output::{write_preamble, write_tool},
    parameter::{Input, Style, add_parameter, convert_parameter, list_parameters},
    schema::{ConversionCache, ConversionError, SchemaConverter},
    security::Credentials,
    server::{get_declared_server, parse_http_url, resolve_server},
    toml_writer::TomlWriter,
    tool::{ToolParts, is_http_token},
};

/// The levels of nested properties to describe. Each is tried until the schemas are small enough.
const DEPTHS: [usize; 4] = [5, 3, 2, 1];
const MAX_OUTPUT_BYTES: usize = 100_000_000;

pub struct Import {
    /// Empty if no operation was imported.
    pub toml: String,
    pub tool_count: usize,
    /// The id of each operation that was not imported, and the cause.
    pub failures: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

/// `base_url` replaces the document's servers, and has passed `validate_base_url`.
pub fn import_operations(
    document: &Document,
    operations: &[Operation],
    base_url: Option<&str>,
) -> Import {
    let mut credentials = Credentials::new(document);
    let mut cache = ConversionCache::default();
    let (mut tools, mut failures) = (TomlWriter::default(), vec![]);
    for operation in operations {
        // A failed operation must add no variable and no scope.
        let mut updated = credentials.clone();
        let result = if tools.text.len() > MAX_OUTPUT_BYTES {
            Err("the output is already over 100 MB".into())
        } else {
            build_tool(document, operation, base_url, &mut updated, &mut cache)
        };
        match result {
            Ok((parts, url)) => {
                write_tool(&mut tools, operation, parts, url);
                credentials = updated;
            }
            Err(cause) => failures.push((operation.id.clone(), cause)),
        }
    }
    let tool_count = operations.len() - failures.len();
    let mut output = TomlWriter::default();
    if tool_count > 0 {
        write_preamble(&mut output, document, &credentials);
    }
    let warning = operations.first().zip(base_url).and_then(|(operation, base_url)| {
        describe_dropped_path(&get_declared_server(document, operation), base_url)
    });
    let toml = output.text + &tools.text;
    Import { toml, tool_count, failures, warnings: warning.into_iter().collect() }
}

fn describe_dropped_path(declared_server: &str, base_url: &str) -> Option<String> {
    let base_url = parse_http_url(base_url).filter(|url| url.path() == "/")?;
    let path = base_url.join(declared_server).ok()?.path().to_owned();
    (path != "/").then(|| {
        format!("the file's server has the path {path}, and --base-url has none; add it if the API needs it")
    })
}

/// Returns the tool's parts and its URL template.
fn build_tool(
    document: &Document,
    operation: &Operation,
    base_url: Option<&str>,
    credentials: &mut Credentials,
    cache: &mut ConversionCache,
) -> Result<(ToolParts, String), String> {
    if !operation.definition.is_object() || !is_http_token(&operation.method) {
        return Err("it is not an operation object with a valid method".into());
    }
    let mut base_url = match base_url {
        Some(base_url) => base_url.to_owned(),
        None => resolve_server(&get_declared_server(document, operation))?,
    };
    let parameters = list_parameters(document, operation)?;
    let mut secured = ToolParts::default();
    credentials.add_security(&mut secured, document, operation, &mut base_url)?;
    // Some documents declare their credential only as a header parameter.
    let is_authorization = |it: &&Value| {
        it["in"] == "header"
            && it["name"].as_str().is_some_and(|it| it.eq_ignore_ascii_case("authorization"))
    };
    if parameters.iter().any(is_authorization)
        && !(secured.has_header("authorization")
            || secured.auth.is_some()
            || base_url.contains('@'))
    {
        let value =
            credentials.declare_variable("authorization", "The whole Authorization header.");
        secured.headers.insert("Authorization".into(), value.into());
    }
    for max_depth in DEPTHS {
        let mut parts = secured.clone();
        let mut converter = SchemaConverter::new(document, cache, max_depth);
        match add_inputs(&mut parts, document, operation, &parameters, &mut converter) {
            Ok(path) => {
                if converter.is_truncated {
                    let note = "Recursive or deeply nested objects are described only in part.";
                    parts.notes.push(note.into());
                }
                parts.remove_unsent_arguments(&path);
                return Ok((parts, base_url + &path));
            }
            Err(ConversionError::TooLarge) => {}
            Err(ConversionError::Unsupported(cause)) => return Err(cause),
        }
    }
    Err("its top-level arguments alone have over 1,500 schemas".into())
}

/// Returns the path's template.
fn add_inputs<'a>(
    parts: &mut ToolParts,
    document: &'a Document,
    operation: &Operation<'a>,
    parameters: &[&'a Value],
    converter: &mut SchemaConverter<'a>,
) -> Result<String, ConversionError> {
    let (body_parameters, others): (Vec<&Value>, Vec<_>) =
        parameters.iter().partition(|it| it["in"] == "body" || it["in"] == "formData");
    for parameter in others {
        let input = convert_parameter(document, parameter, converter)?;
        add_parameter(parts, input, parameter)?;
    }
    let path = build_path(parts, operation.path)?;
    add_body_parameters(parts, document, operation, &body_parameters, converter)?;
    add_request_body(parts, document, operation, converter)?;
    Ok(path)
}

/// Replaces each `{name}` with its template, and declares an argument for one that has none.
fn build_path(parts: &mut ToolParts, path: &str) -> Result<String, String> {
    // Some documents use a fragment to declare one path twice.
    let mut rest = path.split('#').next().unwrap_or_default().trim_start_matches('/');
    let mut template = String::from("/");
    let escape_literal = |text: &str| text.replace('}', "%7D").replace(char::is_control, "");
    while let Some((literal, tail)) = rest.split_once('{') {
        let placeholder = tail.split_once('}').filter(|(name, _)| !name.contains('{'));
        let (name, after) = placeholder.ok_or("its path has an unclosed `{`")?;
        if !parts.path_templates.contains_key(name) {
            let style = Style::Delimited(',');
            let input =
                Input { name, location: "path", schema: json!({}), style, is_required: true };
            add_parameter(parts, input, &Value::Null)?;
        }
        template += &escape_literal(literal);
        // `$` before a placeholder would form `${`, which starts a variable reference.
        if template.ends_with('$') {
            template.replace_range(template.len() - 1.., "%24");
        }
        template += parts.path_templates[name].as_str().unwrap_or_default();
        rest = after;
    }
    Ok(template + &escape_literal(rest))
}
