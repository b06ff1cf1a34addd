//! A malformed or unknown part of a response never discards the rest, on any transport.

use serde_json::{Value, json};

use super::{
    fake::{Answer, Fake, NEW, OLD, config, offer},
    kit::Kit,
    mcp_calls::PIXEL,
};
use crate::support::outcome::Expect;

/// One registry for each transport. A call's response is its `message` argument, with `$BYTE`
/// replaced by a byte that is not UTF-8.
async fn connect_echo_servers() -> Vec<Kit> {
    let fake = Fake::answering(OLD, |params| {
        let message = params["arguments"]["message"].as_str().unwrap();
        Answer::Raw(message.split("$BYTE").map(str::as_bytes).collect::<Vec<_>>().join(&0xE9))
    });
    let mut kits = Vec::new();
    for transport in [fake.command(""), fake.url(), fake.event_stream_url()] {
        kits.push(Kit::ready(&config(&transport, "refusal_codes = [-32602]")).await);
    }
    kits
}

fn wrap_result(result: &str) -> Value {
    json!({ "message": format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{result}}}"#) })
}

#[tokio::test]
async fn the_readable_parts_of_a_result_are_delivered() {
    let deep = format!("{}{}", "[".repeat(300), "]".repeat(300));
    let image = format!(r#"{{"type":"image","data":"data:image/gif;base64,{PIXEL}"}}"#);
    for kit in connect_echo_servers().await {
        for (result, expected) in [
            (r#"{"content":[{"type":"text","text":"\udc00 paid"}]}"#, "\u{fffd} paid"),
            (r#"{"content":[{"type":"text","text":"caf$BYTE"}]}"#, "caf\u{fffd}"),
            (r#"{"content":[{"type":"text","text":"a","annotations":{"priority":"top"}}]}"#, "a"),
            (
                r#"{"content":[null,{"text":"a"},{"type":"chart","n":1}]}"#,
                "a\n{\"type\":\"chart\",\"n\":1}",
            ),
            (
                r#"{"content":[{"type":"text","text":{"n":1}}],"isError":null,"_meta":3}"#,
                "{\"n\":1}",
            ),
            (r#"{"content":[{"type":"resource","resource":{"text":"no uri"}}]}"#, "no uri"),
            (r#"{"content":"a string","tools":[],"action":"accept"}"#, "a string"),
            (r#"{"content":null,"structuredContent":{"ratio":NaN}}"#, r#"{"ratio":"NaN"}"#),
            (r#"{"structuredContent":[123456789012345678901234]}"#, "[123456789012345678901234]"),
            (r#"{"ticket":7}"#, r#"{"ticket":7}"#),
            (r#"{"content":[{"text":"a"}]},"error":null,"other":{}"#, "a"),
            (&format!(r#"{{"_meta":{deep},"content":[{{"text":"a"}}]}}"#), "a"),
            (&format!(r#"{{"content":[{image}]}}"#), "<image/png>"),
            (
                r#"{"content":[{"type":"image","mimeType":"image/png","data":"?"},{"text":"a"}]}"#,
                "[image/png content was left out: it is not base64]\na",
            ),
        ] {
            assert_eq!(kit.call("s__pay", wrap_result(result)).await.text(), expected, "{result}");
        }
    }
}

#[tokio::test]
async fn a_malformed_error_is_reported_at_once_and_never_as_done() {
    for kit in connect_echo_servers().await {
        for (fields, expected) in [
            (r#""error":"No funds""#, "No funds"),
            (r#""error":{"code":"E42","detail":"No funds"},"result":null"#, "No funds"),
            (r#""result":{"content":[]},"error":{"code":1,"message":"Half paid"}"#, "Half paid"),
            (r#""result":{"isError":"true","content":[{"text":"No funds"}]}"#, "No funds"),
            (r#""result":{"resultType":"task","taskId":"t"}"#, "unsupported type"),
            (r#""result":{"content":[{"text":"a" "b"}]}"#, "not valid JSON"),
        ] {
            let message = format!(r#"{{"jsonrpc":"2.0","id":"$ID",{fields}}}"#);
            kit.call("s__pay", json!({ "message": message })).await.unknown(expected);
            kit.registry.wait_until_ready().await;
        }
        let message = r#"{"jsonrpc":"2.0","id":$ID,"error":{"code":"-32602"}}"#;
        kit.call("s__pay", json!({ "message": message })).await.failed("-32602");
    }
}

#[tokio::test]
async fn a_handshake_needs_only_a_revision() {
    for (revision, method, result) in [
        (
            OLD,
            "initialize",
            json!({ "protocolVersion": OLD, "capabilities": null, "instructions": 1 }),
        ),
        (
            NEW,
            "server/discover",
            json!({ "supportedVersions": [NEW], "capabilities": { "tools": [] } }),
        ),
    ] {
        let fake = Fake::scripted(revision, [offer("read")], move |request| {
            (request["method"] == method).then(|| Answer::Result(result.clone()))
        });
        assert_eq!(Kit::ready(&config(&fake.command(""), "")).await.names(), ["s__read"]);
    }
}

#[tokio::test]
async fn a_result_that_breaks_the_output_schema_is_done_with_a_note() {
    let mut tool = offer("pay");
    tool["outputSchema"] = json!({ "properties": { "total": { "type": "number" } } });
    let fake = Fake::scripted(NEW, [tool], |request| {
        let result = request["params"]["arguments"].clone();
        (request["method"] == "tools/call").then_some(Answer::Result(result))
    });
    let kit = Kit::ready(&format!("[mcp.s]\n{}", fake.url())).await;
    let note = "\n[The result does not match the tool's outputSchema: ";
    for (result, expected) in [
        (json!({ "structuredContent": { "total": 5 } }), r#"{"total":5}"#.into()),
        (
            json!({ "structuredContent": { "total": "5" } }),
            format!(r#"{{"total":"5"}}{note}at `/total`, the value is not of type "number".]"#),
        ),
        (
            json!({ "content": [{ "text": "Paid" }] }),
            format!("Paid{note}it has no structured content.]"),
        ),
    ] {
        assert_eq!(kit.call("s__pay", result).await.text(), expected);
    }
}
