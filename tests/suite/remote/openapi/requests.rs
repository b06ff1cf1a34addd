use serde_json::{Value, json};

use super::run_import;
use crate::{
    remote::{
        servers::{approved, call, last_call, result},
        web::{Reply, Web},
    },
    support::desk::Desk,
};

fn import_tools(specification: &str, web: &Web) -> Desk {
    let ran = run_import(specification, &["--base-url", &format!("{}/v1/", web.url)]).exits(0);
    Desk::with_config(&ran.stdout)
}

fn decode_text(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into()
}

#[test]
fn parameters_are_serialized_in_their_styles() {
    let specification = r"
openapi: 3.0.3
info: { title: Shop API }
security: [{ query_key: [] }, { bearer: [] }]
components:
  securitySchemes:
    query_key: { type: apiKey, in: query, name: key }
    bearer: { type: http, scheme: bearer }
  schemas:
    List: { type: array, items: { type: string } }
    Range: { properties: { min: { type: integer }, max: { type: integer } } }
paths:
  /orders/{order-id}/{format}:
    parameters:
      - { name: order-id, in: path, schema: { type: string } }
      - { name: format, in: path, style: label, schema: { type: string } }
    get:
      operationId: orders/get
      parameters:
        - { name: tag, in: query, schema: { $ref: '#/components/schemas/List' } }
        - { name: fields, in: query, explode: false, schema: { $ref: '#/components/schemas/List' } }
        - { name: any, in: query, style: pipeDelimited, schema: { type: array, items: { type: boolean } } }
        - { name: expand, in: query, style: deepObject, schema: { $ref: '#/components/schemas/List' } }
        - { name: total, in: query, style: deepObject, schema: { $ref: '#/components/schemas/Range' } }
        - { name: count, in: query, schema: { $ref: '#/components/schemas/Range' } }
        - { name: span, in: query, explode: false, schema: { $ref: '#/components/schemas/Range' } }
        - { name: where, in: query, content: { application/json: { schema: { type: object } } } }
        - { name: 'page[size]', in: query, schema: { type: integer } }
        - { name: range, in: query, schema: { type: string, enum: [NO, 007, 5] } }
        - { name: version, in: query, required: true, schema: { enum: [2027-01-01] } }
        - { name: X-Regions, in: header, schema: { $ref: '#/components/schemas/List' } }
      responses: { 200: { description: OK } }
";
    let web = Web::ok();
    let desk = import_tools(specification, &web).env("SHOP_TOKEN", "made-up-token");
    result(&desk, "orders_get", json!({"order_id": "a/b", "format": "json"}));
    assert_eq!(web.last().target, "/v1/orders/a%2Fb/.json?version=2027-01-01");
    assert_eq!(web.last().header("authorization"), Some("Bearer made-up-token"));
    assert_eq!(web.last().header("x-regions"), None);

    let list = json!(["a", "b"]);
    let arguments = json!({
        "order_id": "7", "format": "csv", "tag": list, "fields": list, "any": [true, false],
        "expand": list, "total": {"min": 1}, "max": 2, "span": {"min": 3}, "where": {"paid": true},
        "page_size": 0, "query_range": "007", "X_Regions": list,
    });
    result(&desk, "orders_get", arguments);
    let expected = "/v1/orders/7/.csv?tag=a&tag=b&fields=a,b&any=true|false&expand[]=a&expand[]=b\
        &total[min]=1&max=2&span=min,3&where={\"paid\":true}&page[size]=0&range=007&version=2027-01-01";
    assert_eq!(decode_text(&web.last().target).replace("\": ", "\":"), expected);
    assert_eq!(web.last().header("x-regions"), Some("a,b"));
}

#[test]
fn body_fields_are_top_level_arguments_with_their_constraints() {
    let specification = r"
openapi: 3.0.3
components:
  schemas:
    Base:
      required: [created]
      properties: { created: { readOnly: true }, id: { type: integer }, idempotency_key: { type: string } }
    Refund:
      allOf:
        - $ref: '#/components/schemas/Base'
        - required: [amount]
          properties:
            amount: { type: number, minimum: 0, exclusiveMinimum: true, example: 5 }
            note: { type: string, nullable: true, pattern: '(unclosed' }
            approver: { type: string }
            parent: { $ref: '#/components/schemas/Refund' }
      oneOf:
        - { required: [kind], properties: { kind: { enum: [card] }, card: { type: string } } }
        - { required: [kind], properties: { kind: { enum: [bank] } } }
paths:
  /orders/{id}:
    patch:
      operationId: refundOrder
      requestBody:
        content:
          application/xml: {}
          application/merge-patch+json: { schema: { $ref: '#/components/schemas/Refund' } }
    put:
      operationId: setTags
      requestBody: { content: { '*/*': { schema: { items: { type: string } } } } }
";
    let web = Web::ok();
    let desk = import_tools(specification, &web);
    for invalid in [
        json!({"id": "A1", "kind": "card", "amount": 0}),
        json!({"id": "A1", "amount": 5}),
        json!({"id": "A1", "kind": "cash", "amount": 5}),
        json!({"id": "A1", "kind": "card", "amount": 5, "created": 1}),
    ] {
        last_call(&call(&desk, "refundOrder", invalid), "invalid");
    }
    let arguments = json!({
        "id": "A1", "body_id": 7, "amount": 19.99, "kind": "bank", "note": null,
        "body_approver": "Ann", "parent": {"amount": 1},
    });
    last_call(&approved(&desk, "refundOrder", arguments), "done");
    let request = web.last();
    assert_eq!((&*request.method, &*request.target), ("PATCH", "/v1/orders/A1"));
    assert_eq!(request.header("content-type"), Some("application/merge-patch+json"));
    let expected = json!({
        "id": 7, "amount": 19.99, "kind": "bank", "note": null, "approver": "Ann",
        "parent": {"amount": 1}, "idempotency_key": request.header("idempotency-key").unwrap(),
    });
    assert_eq!(request.json(), expected);

    last_call(&approved(&desk, "setTags", json!({"id": 1, "body": ["a"]})), "done");
    assert_eq!(web.last().json(), json!(["a"]));
}

#[test]
fn form_fields_follow_their_encoding() {
    let specification = r"
openapi: 3.1.0
paths:
  /refunds:
    post:
      requestBody:
        content:
          application/x-www-form-urlencoded:
            encoding: { metadata: { style: deepObject, explode: true } }
            schema:
              properties:
                amount: { type: [integer, 'null'] }
                reason: { type: string }
                metadata: { type: object }
                options: { type: object }
";
    let web = Web::ok();
    let arguments = json!({"amount": 5, "metadata": {"ids": [1, 2]}, "options": {"a": 1}});
    last_call(&approved(&import_tools(specification, &web), "post_refunds", arguments), "done");
    let expected = r#"amount=5&metadata[ids][]=1&metadata[ids][]=2&options={"a":1}"#;
    assert_eq!(decode_text(&web.last().body).replace('+', ""), expected);
}

#[test]
fn swagger_supplies_the_server_collection_formats_form_data_and_basic_authentication() {
    let web = Web::ok();
    let strings = json!({"type": "string"});
    let specification = json!({
        "swagger": "2.0", "info": {"title": "The Mail API"},
        "schemes": ["http"], "host": web.url.trim_start_matches("http://"), "basePath": "/v2",
        "securityDefinitions": {"basic": {"type": "basic"}}, "security": [{"basic": []}],
        "parameters": {"cc": {"name": "cc", "in": "query", "type": "array", "items": strings}},
        "paths": {"/messages": {"post": {"operationId": "send", "parameters": [
            {"$ref": "#/parameters/cc"},
            {"name": "to", "in": "formData", "type": "array", "collectionFormat": "multi", "items": strings},
            {"name": "attachment", "in": "formData", "type": "file"},
        ]}}},
    });
    let ran = run_import(&specification.to_string(), &[]).exits(0).says("`attachment` is omitted");
    let desk =
        Desk::with_config(&ran.stdout).env("MAIL_USER", "ann").env("MAIL_PASSWORD", "p@ss/1");
    last_call(&approved(&desk, "send", json!({"cc": ["a", "b"], "to": ["c", "d"]})), "done");
    let request = web.last();
    assert_eq!((&*request.target, &*request.body), ("/v2/messages?cc=a%2Cb", "to=c&to=d"));
    assert_eq!(request.header("authorization"), Some("Basic YW5uOnBAc3MvMQ=="));
}

#[test]
fn an_oauth_scheme_becomes_one_client_with_the_scopes_of_the_imported_operations() {
    let specification = r"
openapi: 3.0.0
info: { title: Helpdesk }
components:
  securitySchemes:
    oauth: { type: oauth2, flows: { clientCredentials: { tokenUrl: /oauth/token } } }
paths:
  /tickets:
    get: { operationId: list, security: [{ oauth: [read] }] }
    delete: { operationId: purge, security: [{ oauth: [read, write] }] }
";
    let token = r#"{"access_token":"made-up-token","token_type":"Bearer"}"#;
    let web = Web::replying([Reply::json(200, token), Reply::json(200, "[]")]);
    let desk = import_tools(specification, &web)
        .env("HELPDESK_CLIENT_ID", "countersign")
        .env("HELPDESK_CLIENT_SECRET", "made-up-secret");
    result(&desk, "list", json!({}));
    let requests = web.seen();
    assert_eq!(requests[0].target, "/oauth/token");
    assert!(requests[0].body.contains("scope=read+write"), "{requests:?}");
    assert_eq!(requests[1].header("authorization"), Some("Bearer made-up-token"));
    let risks = desk.run(&["tools", "list", "--json"]).lines();
    assert_eq!(
        risks.iter().map(|tool| tool["risk"].clone()).collect::<Value>(),
        json!(["low", "high"])
    );
}

#[test]
fn text_in_a_specification_cannot_read_a_variable_or_add_a_key() {
    let injection = "${PRIVATE} {{ _env }}\n[tools.injected]\r\u{1b}";
    let specification = json!({
        "openapi": "3.0.0", "info": {"title": injection},
        "paths": {"/a/${PRIVATE}": {"get": {"operationId": "get", "summary": injection, "parameters": [
            {"name": "mode", "in": "query", "required": true, "schema": {"enum": ["${PRIVATE}"]}},
            {"name": injection, "in": "cookie"},
        ]}}},
    });
    let web = Web::ok();
    let desk = import_tools(&specification.to_string(), &web).env("PRIVATE", "made-up-secret");
    assert_eq!(desk.run(&["tools", "list", "--json"]).lines().len(), 1);
    result(&desk, "get", json!({"PRIVATE": "x", "mode": "${PRIVATE}"}));
    assert_eq!(decode_text(&web.last().target), "/v1/a/$x?mode=${PRIVATE}");
}
