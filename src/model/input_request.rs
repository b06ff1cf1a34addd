//! A question that an MCP server asks a person during a call (elicitation), and the answer.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Holds real values, so it is stored and displayed like a call's arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputRequest {
    /// The name of the server in the configuration.
    pub server: String,
    pub message: String,
    pub kind: InputKind,
    /// What the executor needs to continue the call. Opaque to every other layer.
    pub continuation: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "mode", rename_all = "lowercase")]
pub enum InputKind {
    /// `schema` is a JSON Schema of an object.
    Form { schema: Value },
    /// A page that the person visits. It is never fetched or opened for them.
    Url { url: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", content = "content", rename_all = "lowercase")]
pub enum InputResponse {
    /// The form's values; empty for a URL.
    Accept(Map<String, Value>),
    Decline,
    Cancel,
}

/// A call's latest question, with its answer once there is one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputExchange {
    pub request: InputRequest,
    pub response: Option<InputResponse>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InputField {
    pub name: String,
    /// The schema's title, or else `name`.
    pub title: String,
    pub description: String,
    pub is_required: bool,
    pub default: Option<Value>,
    pub kind: FieldKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FieldKind {
    Text,
    Number,
    /// An enum or a boolean: each value with its label.
    Choice(Vec<(Value, String)>),
    MultipleChoice(Vec<(Value, String)>),
    /// A type that the protocol does not define for forms.
    Json,
}

impl InputRequest {
    pub fn list_fields(&self) -> Vec<InputField> {
        let InputKind::Form { schema } = &self.kind else { return Vec::new() };
        let required = schema["required"].as_array();
        let properties = schema["properties"].as_object().into_iter().flatten();
        properties
            .map(|(name, property)| InputField {
                name: name.clone(),
                title: property["title"].as_str().unwrap_or(name).into(),
                description: property["description"].as_str().unwrap_or_default().into(),
                is_required: required.is_some_and(|names| names.iter().any(|it| it == name)),
                default: property.get("default").filter(|value| !value.is_null()).cloned(),
                kind: classify_field(property),
            })
            .collect()
    }

    /// Adds the default of each omitted field, and validates the result against the form's schema.
    pub fn complete_content(
        &self,
        mut content: Map<String, Value>,
    ) -> Result<Map<String, Value>, String> {
        let fields = self.list_fields();
        if let Some(name) = content.keys().find(|name| fields.iter().all(|it| it.name != **name)) {
            return Err(format!("the request has no field `{name}`"));
        }
        for field in fields {
            if let Some(default) = field.default {
                content.entry(field.name).or_insert(default);
            }
        }
        let InputKind::Form { schema } = &self.kind else { return Ok(content) };
        let options = jsonschema::options().offline().should_validate_formats(true);
        let validator =
            options.build(schema).map_err(|error| format!("the form is not valid: {error}"))?;
        match validator.validate(&content.clone().into()) {
            Ok(()) => Ok(content),
            Err(error) => Err(match error.instance_path().as_str().strip_prefix('/') {
                Some(path) => format!("{path}: {error}"),
                None => error.to_string(),
            }),
        }
    }
}

impl InputField {
    /// Empty unless the field is a choice.
    pub fn get_options(&self) -> &[(Value, String)] {
        match &self.kind {
            FieldKind::Choice(options) | FieldKind::MultipleChoice(options) => options,
            _ => &[],
        }
    }

    /// An option is shown by its label.
    pub fn format_value(&self, value: &Value) -> String {
        let option = self.get_options().iter().find(|(option, _)| option == value);
        match (option, value, &self.kind) {
            (Some((_, label)), ..) => label.clone(),
            (_, Value::Array(items), FieldKind::MultipleChoice(_)) => {
                items.iter().map(|item| self.format_value(item)).collect::<Vec<_>>().join(", ")
            }
            (_, Value::String(text), _) => text.clone(),
            _ => value.to_string(),
        }
    }
}

fn classify_field(property: &Value) -> FieldKind {
    if let Some(options) = list_options(property) {
        return FieldKind::Choice(options);
    }
    match property["type"].as_str() {
        Some("string") | None => FieldKind::Text,
        Some("number" | "integer") => FieldKind::Number,
        Some("boolean") => {
            FieldKind::Choice(vec![(true.into(), "yes".into()), (false.into(), "no".into())])
        }
        Some(_) => {
            list_options(&property["items"]).map_or(FieldKind::Json, FieldKind::MultipleChoice)
        }
    }
}

/// Reads `enum` (with the legacy `enumNames`), or a `oneOf` or `anyOf` of titled constants.
fn list_options(property: &Value) -> Option<Vec<(Value, String)>> {
    let make_option = |value: &Value, title: &Value| {
        let label = title.as_str().or(value.as_str()).map_or_else(|| value.to_string(), Into::into);
        (value.clone(), label)
    };
    let options: Vec<_> = if let Some(values) = property["enum"].as_array() {
        let titles = &property["enumNames"];
        values.iter().enumerate().map(|(index, it)| make_option(it, &titles[index])).collect()
    } else {
        let branches = property["oneOf"].as_array().or(property["anyOf"].as_array())?;
        let options = branches.iter().map(|it| Some(make_option(it.get("const")?, &it["title"])));
        options.collect::<Option<_>>()?
    };
    (!options.is_empty()).then_some(options)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn make_form() -> InputRequest {
        let schema = json!({
            "type": "object",
            "properties": {
                "reason": { "oneOf": [{ "const": "late", "title": "Late delivery" }] },
                "tags": { "type": "array", "items": { "enum": ["a", "b"], "enumNames": ["A"] } },
                "count": { "type": "integer", "minimum": 1, "default": 2 },
                "email": { "type": "string", "format": "email", "default": null },
            },
            "required": ["reason"],
        });
        let kind = InputKind::Form { schema };
        InputRequest { server: "s".into(), message: String::new(), kind, continuation: json!({}) }
    }

    #[test]
    fn fields_have_their_kinds_and_labels() {
        let kinds: Vec<_> = make_form().list_fields().into_iter().map(|it| it.kind).collect();
        let expected = [
            FieldKind::Choice(vec![("late".into(), "Late delivery".into())]),
            FieldKind::MultipleChoice(vec![("a".into(), "A".into()), ("b".into(), "b".into())]),
            FieldKind::Number,
            FieldKind::Text,
        ];
        assert_eq!(kinds, expected);
    }

    #[test]
    fn content_gets_defaults_and_is_validated() {
        let complete = |content: Value| {
            make_form().complete_content(content.as_object().unwrap().clone()).map(Value::from)
        };
        assert_eq!(
            complete(json!({ "reason": "late" })),
            Ok(json!({ "reason": "late", "count": 2 }))
        );
        for (content, expected) in [
            (json!({}), "\"reason\" is a required"),
            (json!({ "reason": "late", "count": 0 }), "count: "),
            (json!({ "reason": "late", "email": "nobody" }), "email: "),
            (json!({ "reason": "late", "cuont": 3 }), "no field `cuont`"),
        ] {
            let error = complete(content).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
