//! Compressed, binary and paginated responses.

use std::io::Read;

use countersign::tools::{Outcome, RunContext};
use flate2::{
    Compression,
    read::{DeflateEncoder, GzEncoder, ZlibEncoder},
};
use serde_json::json;

use super::{
    http_requests::tool,
    kit::Kit,
    web::{Reply, Web},
};
use crate::support::outcome::Expect;

const MORE_PAGES: &str = "more pages exist";

async fn fetch_reply(http: &str, reply: Reply) -> Outcome {
    let web = Web::replying([reply]);
    let kit = Kit::new(&tool(&web.url, "risk = 'low'", &format!("url = 'URL/'\n{http}")));
    let outcome = kit.call("t", json!({})).await;
    assert_eq!(web.last().header("accept-encoding"), Some("gzip, deflate"));
    outcome
}

fn build_encoded_reply(coding: &str, mut encoder: impl Read) -> Reply {
    let mut body = Vec::new();
    encoder.read_to_end(&mut body).unwrap();
    Reply::new(200, &[&format!("content-encoding: {coding}")], body)
}

#[tokio::test]
async fn compressed_body_is_decoded_up_to_the_limit() {
    let (body, level) = (&br#"{"ok":false}"#[..], Compression::fast());
    for reply in [
        build_encoded_reply("GZIP", GzEncoder::new(body, level)),
        build_encoded_reply("deflate", ZlibEncoder::new(body, level)),
        build_encoded_reply(
            "deflate, gzip",
            GzEncoder::new(DeflateEncoder::new(body, level), level),
        ),
    ] {
        assert_eq!(fetch_reply("pick = 'ok'", reply.clone()).await.text(), "false");
        let web = Web::replying([reply]);
        let kit = Kit::new(&tool(&web.url, "", "method = 'POST'\nurl = 'URL/'"));
        kit.call("t", json!({})).await.unknown("`ok` reports an error");
    }
    let large = GzEncoder::new(std::io::repeat(b' ').take(17 << 20), level);
    fetch_reply("", build_encoded_reply("gzip", large)).await.failed("larger than 16 MiB");
    for coding in ["gzip", "br"] {
        fetch_reply("", build_encoded_reply(coding, body)).await.failed("could not be decoded");
    }
}

#[tokio::test]
async fn binary_body_is_recognised_by_its_content() {
    for (content_type, body, expected) in [
        (
            "text/plain",
            &b"%PDF-1.7\n1 0 obj"[..],
            "16 bytes of application/pdf content were left out",
        ),
        ("application/x-ledger", b"\xff\x01", "application/x-ledger content were left out"),
        ("image/jpeg", b"\x89PNG\r\n\x1a\n\0", "<image/png>"),
        ("image/png", b"no such image", "no such image"),
        ("application/octet-stream", b"id,total", "id,total"),
        ("text/csv", b"\xff\xfei\0d\0", "id"),
    ] {
        let reply = Reply::new(200, &[&format!("content-type: {content_type}")], body);
        let text = fetch_reply("", reply).await.text();
        assert!(text.contains(expected) && !text.contains('\u{fffd}'), "{text}");
    }
}

#[tokio::test]
async fn partial_list_is_reported_with_its_cursor() {
    for (header, body, expected) in [
        (r#"link: </a?p=1>; rel="prev", </a?p=3>; rel="next last""#, r#"{"a":[1]}"#, "/a?p=3"),
        ("x-next-page: 2", r#"{"a":[1]}"#, "x-next-page: 2"),
        ("content-range: 0-0/7", r#"{"a":[1]}"#, "0-0/7"),
        ("x-total-count: 7", r#"{"a":[1]}"#, "1 of 7"),
        ("", r#"{"a":[1],"response_metadata":{"next_cursor":"c2"}}"#, r#"next_cursor = "c2""#),
        ("", r#"{"a":[1],"@odata.nextLink":"/n"}"#, "/n"),
        ("", r#"{"a":[1],"links":{"next":{"href":"/n"}}}"#, "/n"),
        ("", r#"{"a":{"o":{"nodes":[1],"pageInfo":{"hasNextPage":true,"endCursor":"c2"}}}}"#, "c2"),
        ("", r#"{"a":[{"refunds":{"data":[1],"has_more":true}}]}"#, "a[0].refunds.has_more"),
        ("", r#"{"a":[1],"startAt":5,"maxResults":1,"total":7}"#, "total = 7"),
        ("", r#"{"a":[1],"meta":{"page":1,"total_pages":2}}"#, "total_pages"),
        ("", r#"{"a":[1],"meta":{"totalCount":2}}"#, "totalCount"),
        ("", r#"{"a":[1],"isLast":false}"#, "isLast"),
    ] {
        let headers = Vec::from_iter(Some(header).filter(|header| !header.is_empty()));
        let text = fetch_reply("pick = 'a'", Reply::new(200, &headers, body)).await.text();
        let note = text.lines().last().unwrap();
        assert!(note.contains(MORE_PAGES) && note.contains(expected), "{header} {body}: {text}");
    }
    let xml = "<List><Key>a</Key><IsTruncated>true</IsTruncated></List>";
    assert!(fetch_reply("", Reply::new(200, &[], xml)).await.text().contains(MORE_PAGES));
}

#[tokio::test]
async fn complete_list_has_no_note() {
    for body in [
        r#"{"a":[1],"has_more":false,"next_cursor":"c2"}"#,
        r#"{"a":[1],"meta":{"has_more":false},"links":{"next":"/n"}}"#,
        r#"{"a":[1],"next":null,"nextPageToken":"","total_count":1}"#,
        r#"{"a":[1],"offset":6,"total":7}"#,
        r#"{"items":[1],"total":5990,"done":false}"#,
        r#"{"edges":[{"cursor":"c1","next":"b"}],"pageInfo":{"hasNextPage":false,"endCursor":"c1"}}"#,
        r#"{"step":"pay","next":"ship"}"#,
    ] {
        let reply = Reply::new(200, &[r#"link: </next>; rel="prev""#], body);
        assert_eq!(fetch_reply("", reply).await.text(), body);
    }
}

#[tokio::test]
async fn whole_result_is_uncapped_and_never_one_page() {
    let list = json!(vec![1; 100]).to_string();
    let web = Web::replying([Reply::json(200, &list), Reply::new(200, &["x-next-page: 2"], &list)]);
    let kit = Kit::new(&tool(&web.url, "risk = 'low'\nmax_output_bytes = 80", "url = 'URL/'"));
    let context = RunContext { whole_result: true, ..kit.context() };
    assert_eq!(kit.call_with("t", json!({}), context.clone()).await.text(), list);
    kit.call_with("t", json!({}), context).await.failed(MORE_PAGES);
}

#[tokio::test]
async fn image_limit_is_the_providers() {
    let image = [b"\x89PNG\r\n\x1a\n".to_vec(), vec![0; 4 << 20]].concat();
    let web = Web::replying([Reply::new(200, &[], image)]);
    for (provider, expected) in [("anthropic", "<image/png>"), ("bedrock", "limit of 5 MB")] {
        let tool = tool(&web.url, "risk = 'low'", "url = 'URL/'");
        let kit = Kit::new(&format!("provider = '{provider}'\n{tool}"));
        assert!(kit.call("t", json!({})).await.text().contains(expected), "{provider}");
    }
}
