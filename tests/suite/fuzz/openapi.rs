use std::{path::Path, sync::Arc};

use countersign::{
    config::Config,
    net::Net,
    openapi::{Document, import_operations, list_operations},
    tools::ToolRegistry,
};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{Fuzzer, samples};

const SAMPLES: &[&str] = &[
    r"
openapi: 3.0.3
info: { title: Shop, version: '1' }
servers: [{ url: 'https://{host}/v1', variables: { host: { default: shop.example } } }]
components:
  securitySchemes:
    key: { type: apiKey, in: header, name: X-Key }
    oauth: { type: oauth2, flows: { authorizationCode: { tokenUrl: /t, authorizationUrl: /a } } }
  schemas:
    Line:
      required: [sku]
      properties:
        sku: { type: string, pattern: '^[A-Z]+$', enum: [A, B], nullable: true }
        parts: { type: array, maxItems: 3, items: { $ref: '#/components/schemas/Line' } }
paths:
  /orders/{id}:
    parameters: [{ name: id, in: path, style: matrix, schema: { type: integer, minimum: 1 } }]
    get:
      operationId: getOrder
      security: [{ key: [] }]
      parameters:
        - { name: 'a[b]', in: query, explode: false, schema: { type: array, items: {} } }
        - { name: X-Mode, in: header, required: true, schema: { enum: [fast] } }
    post:
      security: [{ oauth: [write] }]
      requestBody:
        content:
          application/json:
            schema: { allOf: [{ $ref: '#/components/schemas/Line' }], oneOf: [{}, { type: object }] }
",
    r#"{"swagger": "2.0", "host": "shop.example", "basePath": "/v2", "security": [{"basic": []}],
    "securityDefinitions": {"basic": {"type": "basic"}}, "paths": {"/a/{b}": {"put": {
    "summary": "Update", "parameters": [{"name": "c", "in": "formData", "type": "array",
    "collectionFormat": "tsv", "items": {"type": "number", "multipleOf": 0.5, "default": 1}}]}}}}"#,
];
const TOKENS: &[&str] = &[
    "${PRIVATE}",
    "{{",
    "}}",
    "{%",
    "{#",
    "{",
    "}",
    "$",
    "\"",
    "'",
    "\\",
    "\n",
    "#",
    "/",
    "?",
    "@",
    "__",
    "-",
    "null",
    "true",
    "0",
    "-1",
    "1e999",
    "[]",
    "é",
    "\u{7f}",
    "\u{202e}",
    "in",
    "range",
    "approver",
    "Host",
    "object",
    "array",
    " ",
];

/// Replaces random nodes and keys. Mutating bytes alone seldom leaves a file that parses.
fn mutate_tree(value: &mut Value, random: &mut Rng) {
    let mut pick_token = || random.choice(TOKENS).unwrap().to_string();
    let (first, second) = (pick_token(), pick_token());
    match (random.u8(..60), value) {
        (0, value) => *value = serde_json::from_str(&first).unwrap_or(json!(first)),
        (1..4, Value::String(text)) => text.extend([first, second]),
        (1..3, Value::Object(fields)) if !fields.is_empty() => {
            let key = fields.keys().nth(random.usize(..fields.len())).unwrap().clone();
            fields.insert(first + &second, fields[&key].clone());
        }
        (_, Value::Object(fields)) => fields.values_mut().for_each(|it| mutate_tree(it, random)),
        (_, Value::Array(items)) => items.iter_mut().for_each(|it| mutate_tree(it, random)),
        _ => {}
    }
}

fn check_output(bytes: &[u8]) {
    let Ok(document) = Document::parse_document(bytes) else { return };
    let (operations, _) = list_operations(&document).unwrap();
    let import = import_operations(&document, &operations, None);
    // Only a variable that the output declares is set.
    let get_variable =
        |name: &str| import.toml.contains(&format!("\n#   {name}: ")).then(|| "value".into());
    let config =
        Config::parse_with(&import.toml, Path::new("/fuzz/countersign.toml"), &get_variable);
    let registry = config
        .and_then(|config| {
            ToolRegistry::new(Arc::new(config), None, Net::default(), "/fuzz".into())
        })
        .unwrap_or_else(|problems| panic!("{problems}\n{}", import.toml));
    assert_eq!(registry.get_catalogue().tools().len(), operations.len() - import.failures.len());
}

fn check_import(bytes: &[u8], random: &mut Rng) {
    check_output(bytes);
    let mut tree: Value = serde_saphyr::from_str(random.choice(SAMPLES).unwrap()).unwrap();
    mutate_tree(&mut tree, random);
    check_output(tree.to_string().as_bytes());
}

#[test]
fn every_import_is_a_valid_configuration() {
    let samples = samples(SAMPLES);
    Fuzzer { cases: 400, samples, tokens: TOKENS, changes: 4, run_bytes: 300, check: check_import }
        .run();
}
