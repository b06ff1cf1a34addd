//! Calls to an MCP server, and what each kind of answer proves.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use countersign::tools::{ServerState, may_be_alive};
use serde_json::{Value, json};

use super::{
    fake::{Answer, Fake, NEW, OLD, config, offer, text},
    kit::{Kit, TOKEN},
    web::{Reply, Web, closed_port},
};
use crate::support::{desk::Desk, desk::eventually, outcome::Expect};

pub const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

#[tokio::test]
async fn both_revisions_work_over_both_transports() {
    for revision in [NEW, OLD] {
        let fake = Fake::answering(revision, |params| text(&params["arguments"].to_string()));
        for transport in [fake.command(""), fake.url()] {
            let kit = Kit::ready(&config(&transport, "")).await;
            assert!(format!("{:?}", kit.registry.run_diagnostics().await).contains(revision));
            for tool in ["s__read", "s__pay"] {
                assert_eq!(kit.call(tool, json!({ "n": 1.5 })).await.text(), r#"{"n":1.5}"#);
            }
            let meta = &fake.seen("tools/call").pop().unwrap()["params"]["_meta"];
            assert_eq!(meta["countersign/idempotencyKey"], "key-1");
            assert_eq!(meta["countersign/approver"], "clerk");
            assert!(!may_be_alive(&kit.marker()));
        }
    }
}

#[tokio::test]
async fn a_server_that_the_probe_upsets_is_reached_all_the_same() {
    let on_probe = |answer: fn() -> Answer| {
        Fake::scripted(OLD, [offer("read")], move |request| {
            (request["method"] == "server/discover").then(answer)
        })
    };
    // A new server that misses the probe, as one that is slow to start does.
    let missed = AtomicBool::new(false);
    let slow = Fake::scripted(NEW, [offer("read")], move |_| {
        (!missed.swap(true, Ordering::Relaxed)).then_some(Answer::Silence)
    });
    let transports = [
        on_probe(|| Answer::HangUp).command(""),
        on_probe(|| Answer::Silence).command(""),
        on_probe(|| Answer::Http(Reply::new(500, &[], "oops"))).url(),
        on_probe(|| Answer::Http(Reply::new(400, &[], "no session"))).url(),
        slow.command(""),
    ];
    futures_util::future::join_all(transports.iter().map(async |transport| {
        let kit = Kit::ready(&config(transport, "startup_timeout_seconds = 60")).await;
        assert_eq!(kit.call("s__read", json!({})).await.text(), "read");
    }))
    .await;
}

#[tokio::test]
async fn every_kind_of_content_is_passed_on_once() {
    let fake = Fake::answering(OLD, |params| Answer::Result(params["arguments"].clone()));
    let kit = Kit::ready(&config(&fake.command(""), "")).await;
    let said = |text: &str| json!({ "type": "text", "text": text });
    for (result, expected) in [
        (
            json!({ "content": [said("{\"net\":59.90}")], "structuredContent": { "net": 59.9 } }),
            "{\"net\":59.90}",
        ),
        (json!({ "content": [said("hi")], "structuredContent": { "result": "hi" } }), "hi"),
        (json!({ "content": [said("One:")], "structuredContent": { "n": 1 } }), "One:\n{\"n\":1}"),
        (json!({ "content": [], "structuredContent": [1] }), "[1]"),
        (
            json!({ "content": [
                { "type": "image", "mimeType": "image/png", "data": PIXEL },
                { "type": "resource", "resource": { "uri": "note:1", "text": "A note" } },
                { "type": "audio", "mimeType": "audio/wav", "data": "AAAA" },
            ] }),
            "<image/png>\nA note\n[3 bytes of audio/wav content were left out: only text and PNG, \
             JPEG, GIF and WebP images are passed on.]",
        ),
    ] {
        assert_eq!(kit.call("s__read", result).await.text(), expected);
    }
}

#[tokio::test]
async fn an_error_is_unknown_unless_it_is_a_declared_refusal() {
    let fake = Fake::answering(NEW, |params| match &params["arguments"]["error"] {
        Value::String(text) => Answer::Result(
            json!({ "isError": true, "content": [{ "type": "text", "text": text }] }),
        ),
        code => Answer::Error(code.as_i64().unwrap().try_into().unwrap(), "No."),
    });
    let declared = "refusal_codes = [-32602]\nrefusal_errors = ['^Declined']";
    for transport in [fake.command(""), fake.url()] {
        let kit = Kit::ready(&config(&transport, declared)).await;
        let call = async |tool, error: Value| kit.call(tool, json!({ "error": error })).await;
        call("s__pay", json!("Declined: too much")).await.failed("too much");
        call("s__pay", json!(-32602)).await.failed("-32602");
        call("s__pay", json!("Paid, then Declined to log it")).await.unknown("Paid");
        call("s__pay", json!("")).await.unknown("no reason");
        call("s__pay", json!(-32603)).await.unknown("-32603");
        call("s__read", json!("Broken")).await.failed("Broken");
        assert!(!may_be_alive(&kit.marker()));
    }
}

#[tokio::test]
async fn a_high_risk_call_is_sent_once_whatever_the_server_does() {
    let stream = Reply::new(200, &["content-type: text/event-stream"], ": working\n\n");
    for revision in [NEW, OLD] {
        for (reply, is_refusal) in [
            (Reply::hang_up(), false),
            (stream.clone(), false),
            (Reply::new(502, &[], ""), false),
            (Reply::redirect(307, "/mcp"), false),
            (Reply::new(404, &[], ""), true),
            (Reply::new(401, &["www-authenticate: Bearer"], ""), true),
            (Reply::new(403, &[], "no"), true),
            (Reply::new(429, &["retry-after: 0"], ""), true),
        ] {
            let fake = Fake::answering(revision, move |_| Answer::Http(reply.clone()));
            let kit = Kit::ready(&config(&fake.url(), "")).await;
            let outcome = kit.call("s__pay", json!({})).await;
            if is_refusal {
                outcome.failed("");
            } else {
                outcome.unknown("");
            }
            kit.registry.wait_until_ready().await;
            kit.registry.shutdown_servers().await;
            assert_eq!(fake.seen("tools/call").len(), 1);
        }
    }
}

#[tokio::test]
async fn a_refusal_to_resume_a_stream_proves_nothing_about_the_call() {
    let begun = Reply::new(200, &["content-type: text/event-stream"], "id: 1\nretry: 1\ndata:\n\n");
    let refusals = [400, 401, 403, 404, 405]
        .map(|status| Reply::new(status, &["www-authenticate: Bearer"], ""));
    futures_util::future::join_all(refusals.map(async |refusal| {
        let begun = begun.clone();
        let fake = Fake::answering(OLD, move |_| Answer::Http(begun.clone()));
        let server = fake.clone();
        let web = Web::start(move |seen| match seen.header("last-event-id") {
            Some(_) => refusal.clone(),
            None => server.reply(seen),
        });
        let kit = Kit::ready(&config(&format!("url = '{}'", web.url), "")).await;
        let context = kit.context();
        let cancel = context.cancel.clone();
        let resumptions =
            || web.seen().iter().filter(|seen| seen.header("last-event-id").is_some()).count();
        let call = kit.call_with("s__pay", json!({}), context);
        let give_up = async {
            eventually("a second try", || resumptions() > 1).await;
            cancel.cancel();
            std::future::pending().await
        };
        tokio::select! { outcome = call => outcome, never = give_up => never }.unknown("");
        assert!(resumptions() > 0);
        assert_eq!(fake.seen("tools/call").len(), 1);
    }))
    .await;
}

#[tokio::test]
async fn a_low_risk_call_outlives_an_expired_session() {
    let expired = AtomicBool::new(false);
    let fake = Fake::answering(OLD, move |_| {
        if expired.swap(true, Ordering::Relaxed) {
            text("fresh")
        } else {
            Answer::Http(Reply::new(404, &[], ""))
        }
    });
    let kit = Kit::ready(&config(&fake.url(), "")).await;
    assert_eq!(kit.call("s__read", json!({})).await.text(), "fresh");
    assert_eq!(fake.seen("initialize").len(), 2);
}

#[tokio::test]
async fn a_restarted_server_that_answers_400_to_the_old_session_is_reached_again() {
    for tool in ["s__read", "s__pay"] {
        let has_session = Arc::new(AtomicBool::new(false));
        let known = has_session.clone();
        let fake = Fake::scripted(OLD, ["read", "pay"].map(offer), move |request| {
            let is_new = request["method"] == "initialize";
            let error =
                r#"{"jsonrpc":"2.0","error":{"code":-32000,"message":"No session"},"id":null}"#;
            let is_known = known.fetch_or(is_new, Ordering::Relaxed) || is_new;
            (!is_known).then(|| Answer::Http(Reply::json(400, error)))
        });
        let kit = Kit::ready(&config(&fake.url(), "")).await;
        has_session.store(false, Ordering::Relaxed);
        let outcome = kit.call(tool, json!({})).await;
        if tool == "s__pay" {
            outcome.unknown("No session");
        } else {
            outcome.failed("No session");
        }
        eventually("the loss to show", || matches!(kit.state(), ServerState::Failed(_))).await;
        kit.call(tool, json!({})).await.text();
    }
}

#[tokio::test]
async fn an_abandoned_call_cannot_be_settled_until_its_server_has_ended() {
    let fake = Fake::answering(OLD, |params| {
        if params["arguments"]["hang"] == true { Answer::Silence } else { text("done") }
    });
    let kit = Kit::ready(&config(&fake.command("trap '' TERM"), "")).await;
    let context = kit.context();
    let cancel = context.cancel.clone();
    let (outcome, ()) =
        tokio::join!(kit.call_with("s__pay", json!({ "hang": true }), context), async {
            eventually("the call", || fake.seen("tools/call").len() == 1).await;
            assert!(may_be_alive(&kit.marker()));
            cancel.cancel();
        });
    outcome.unknown("had not answered");
    eventually("the old server to end", || !may_be_alive(&kit.marker())).await;
    assert_eq!(kit.call("s__pay", json!({})).await.text(), "done");
    assert_eq!(fake.seen("initialize").len(), 2);
    assert_eq!(fake.seen("notifications/cancelled").len(), 1);
}

#[tokio::test]
async fn headers_are_sent_and_kept_out_of_errors() {
    let headers = "headers = { Authorization = 'Bearer ${TOKEN}' }";
    let web = Fake::new(NEW, [offer("read")]).web();
    let kit = Kit::ready(&config(&format!("url = '{}'", web.url), headers)).await;
    kit.call("s__read", json!({})).await.text();
    let bearer = format!("Bearer {TOKEN}");
    assert!(web.seen().iter().all(|seen| seen.header("authorization") == Some(&bearer)));

    let echo =
        Web::start(|seen| Reply::new(403, &[], format!("{:?}", seen.header("authorization"))));
    let (_socket, closed) = closed_port();
    for (url, expected) in [(&echo.url, "Bearer ${TOKEN}"), (&closed, "Could not connect")] {
        let kit = Kit::new(&config(&format!("url = '{url}'"), headers));
        kit.registry.wait_until_ready().await;
        let ServerState::Failed(why) = kit.state() else { panic!("{:?}", kit.state()) };
        assert!(why.contains(expected) && !why.contains("s3cr3t"), "{why}");
    }
}

#[test]
fn a_sensitive_field_is_masked_in_the_prose_before_it() {
    let fake = Fake::answering(OLD, |_| {
        let said = json!([{ "type": "text", "text": "Found Kim Madeup." }]);
        Answer::Result(json!({ "content": said, "structuredContent": { "name": "Kim Madeup" } }))
    });
    let desk = Desk::with_config(&config(&fake.url(), "sensitive = ['name']"));
    desk.run(&["tools", "call", "s__read", "--args", "{}"]).exits(0);
    let recorded = desk.run(&["audit", "export"]).says("Found [NAME_").stdout;
    assert!(!recorded.contains("Madeup"), "{recorded}");
}
