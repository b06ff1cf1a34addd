//! What an HTTP tool makes of each kind of answer.

use serde_json::json;

use super::{
    http_requests::tool,
    kit::{Kit, TOKEN},
    web::{Reply, Web, closed_port},
};
use crate::support::{desk::eventually, outcome::Expect};

const POST: &str = "method = 'POST'\nurl = 'URL/pay'";

fn high(url: &str) -> Kit {
    Kit::new(&tool(url, "", POST))
}

fn low(url: &str, http: &str) -> Kit {
    Kit::new(&tool(url, "risk = 'low'", http))
}

#[tokio::test]
async fn a_refusal_has_failed() {
    for status in [400, 401, 404, 422, 429] {
        let web = Web::replying([Reply::json(status, r#"{"error":"too much"}"#)]);
        high(&web.url).call("t", json!({})).await.failed("too much");
        assert_eq!(web.seen().len(), 1);
    }
}

#[tokio::test]
async fn a_request_that_never_left_has_failed() {
    let (_socket, url) = closed_port();
    high(&url).call("t", json!({})).await.failed("nothing was sent");

    let not_tls = super::web::listen(|mut stream| Reply::json(200, "{}").write(&mut stream));
    let kit = high(&format!("https://127.0.0.1:{not_tls}"));
    kit.call("t", json!({})).await.failed("nothing was sent");
}

#[tokio::test]
async fn anything_else_is_unknown_and_is_not_sent_again() {
    let cut = b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{\"ok\"";
    for (reply, text) in [
        (Reply::json(500, "oops"), "HTTP 500"),
        (Reply::new(503, &["retry-after: 0"], ""), "HTTP 503"),
        (Reply::json(408, ""), "HTTP 408"),
        (Reply::json(409, "key in use"), "key in use"),
        (Reply::json(424, ""), "HTTP 424"),
        (Reply::redirect(303, "/receipt"), "follows no redirect"),
        (Reply::redirect(307, "/pay"), "follows no redirect"),
        (Reply::hang_up(), "lost"),
        (Reply::Raw(cut.into()), "lost"),
        (Reply::Raw(b"not HTTP\r\n\r\n".into()), "lost"),
    ] {
        let web = Web::replying([reply]);
        high(&web.url).call("t", json!({})).await.unknown(text);
        assert_eq!(web.seen().len(), 1, "{text}");
    }
}

#[tokio::test]
async fn an_error_page_is_told_in_words() {
    let page =
        "<!DOCTYPE html><style>\np { margin: 0 }</style>\n<h1>Back soon</h1><p>Ask <b>ops</b>";
    let web = Web::replying([Reply::new(502, &["content-type: text/html; charset=utf-8"], page)]);
    high(&web.url).call("t", json!({})).await.unknown("HTTP 502 Bad Gateway: Back soon Ask ops");

    let page = format!("<h1>A &amp; B</h1>{}", "<style <script src=a />".repeat(100_000));
    let web = Web::replying([Reply::new(502, &["content-type: text/html"], page)]);
    assert_eq!(
        high(&web.url).call("t", json!({})).await.unknown(""),
        "HTTP 502 Bad Gateway: A & B"
    );
}

#[tokio::test]
async fn a_time_out_or_a_cancel_is_unknown() {
    let web = Web::replying([Reply::Silence]);
    let kit = high(&web.url);
    let context = kit.context();
    let cancel = context.cancel.clone();
    let (outcome, ()) = tokio::join!(kit.call_with("t", json!({}), context), async {
        eventually("the request", || web.seen().len() == 1).await;
        cancel.cancel();
    });
    outcome.unknown("had not answered");

    let kit = Kit::new(&tool(&web.url, "timeout_seconds = 1", POST));
    kit.call("t", json!({})).await.unknown("Timed out");
    assert_eq!(web.seen().len(), 2);
}

#[tokio::test]
async fn a_low_risk_call_is_tried_again_while_the_server_is_busy() {
    let busy = |status| Reply::new(status, &["retry-after: 0"], "busy");
    let web = Web::replying([busy(429), Reply::hang_up(), busy(503), Reply::json(200, "[1]")]);
    assert_eq!(low(&web.url, POST).call("t", json!({})).await.text(), "[1]");

    for (reply, requests) in [
        (busy(500), 4),
        (Reply::json(404, "busy"), 1),
        (Reply::new(429, &["retry-after: 3600"], "busy"), 1),
        (Reply::new(429, &["retry-after: Fri, 01 Jan 2100 00:00:00 GMT"], "busy"), 1),
    ] {
        let web = Web::replying([reply]);
        low(&web.url, POST).call("t", json!({})).await.failed("busy");
        assert_eq!(web.seen().len(), requests);
    }
}

#[tokio::test]
async fn a_redirect_takes_secrets_only_to_the_same_site() {
    let http = "url = 'URL/old?key=${TOKEN}'\nheaders = { X-Api-Key = '${TOKEN}' }";
    let other = Web::ok();
    let web = Web::replying([
        Reply::redirect(301, "/new"),
        Reply::redirect(302, &format!("{}/file", other.url)),
    ]);
    low(&web.url, http).call("t", json!({})).await.text();
    assert_eq!((&*web.last().target, web.last().header("x-api-key")), ("/new", Some(TOKEN)));
    assert_eq!(other.last().target, "/file");
    assert!(!format!("{:?}", other.last()).contains("s3cr3t"));

    let elsewhere = other.url.clone();
    let web = Web::start(move |seen| Reply::redirect(307, &format!("{elsewhere}{}", seen.target)));
    low(&web.url, http).call("t", json!({})).await.failed("another host");
    let with_body = "url = 'URL/'\njson = { key = '${TOKEN}' }";
    low(&web.url, with_body).call("t", json!({})).await.failed("another host");
    assert_eq!(other.seen().len(), 1);

    let web = Web::replying([Reply::redirect(302, "/again")]);
    low(&web.url, http).call("t", json!({})).await.failed("more than 5");
}

#[tokio::test]
async fn an_echoed_secret_is_in_no_result_or_error() {
    for status in [200, 403, 500] {
        let web = Web::start(move |seen| Reply::new(status, &[], format!("{seen:?}")));
        let http = "url = 'URL/${TOKEN}?key=${TOKEN}'\nheaders = { X-Key = '${TOKEN}' }";
        let outcome = Kit::new(&tool(&web.url, "", http)).call("t", json!({})).await;
        let text = format!("{outcome:?}");
        assert!(text.contains("${TOKEN}") && !text.contains("s3cr3t"), "{text}");
    }
}

#[tokio::test]
async fn picking_keeps_every_digit() {
    let body = r#"{"data":{"a.b":1,"items":[{"id":123456789012345678901234567890,"net":59.90,"x":0},{"net":0.10000000000000000001}]}}"#;
    let web = Web::replying([Reply::json(200, body)]);
    assert_eq!(low(&web.url, POST).call("t", json!({})).await.text(), body);
    for (pick, expected) in [
        ("data.items[0].id", "123456789012345678901234567890"),
        ("$.data.items.0.net", "59.90"),
        ("data.items[*].net", "[59.90,0.10000000000000000001]"),
        ("data.items[].x", "[0,null]"),
        ("data.items[0].{net, x}", r#"{"net":59.90,"x":0}"#),
        ("/data/a.b", "1"),
    ] {
        let kit = low(&web.url, &format!("{POST}\npick = '{pick}'"));
        assert_eq!(kit.call("t", json!({})).await.text(), expected, "{pick}");
    }
}

#[tokio::test]
async fn a_payment_is_done_even_if_its_answer_is_of_no_use() {
    let http = format!("{POST}\npick = 'refund'");
    let huge = "x".repeat(17 << 20);
    for (body, text) in
        [(r#"{"other":"private"}"#, "its keys: other"), ("<p>", "not JSON"), (&huge, "16 MiB")]
    {
        let web = Web::replying([Reply::json(201, body)]);
        let said = Kit::new(&tool(&web.url, "", &http)).call("t", json!({})).await.text();
        assert!(said.contains(text) && !said.contains("private"), "{said}");
        low(&web.url, &http).call("t", json!({})).await.failed(text);
    }
}

#[tokio::test]
async fn a_document_that_is_too_large_to_inspect_is_unknown() {
    let body = format!(r#"{{"data": "{}", "errors": ["declined"]}}"#, "x".repeat(17 << 20));
    let web = Web::replying([Reply::json(200, &body)]);
    Kit::new(&tool(&web.url, "", POST)).call("t", json!({})).await.unknown("16 MiB");
}

#[tokio::test]
async fn a_body_is_read_as_its_type_says() {
    for (reply, expected) in [
        (Reply::new(200, &["content-type: text/plain; charset=ISO-8859-1"], b"Zo\xeb"), "Zoë"),
        (Reply::json(200, "\u{feff}[1]"), "[1]"),
        (Reply::new(200, &["content-type: image/png"], b"\x89PNG\r\n\x1a\n"), "<image/png>"),
        (Reply::new(204, &[], ""), "HTTP 204 No Content, no content."),
    ] {
        let web = Web::replying([reply]);
        assert_eq!(high(&web.url).call("t", json!({})).await.text(), expected);
    }
}
