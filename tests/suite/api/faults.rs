//! Errors, retries, and connections that are cut or stall.

use std::{
    io::{Read, Write},
    net::TcpListener,
    thread,
    time::Duration,
};

use countersign::{api::ErrorKind, model::Progress};
use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::Notify;

use super::Probe;
use crate::support::{
    api::{Gate, MockApi, Reply},
    desk::Desk,
};

const MINIMAL_RETRIES: &str = "retry_timeout_seconds = 0";

fn briefly(status: u16, kind: &str) -> Reply {
    Reply::http_error(status, kind, "Not now").header("retry-after-ms", "1")
}

fn waits(seen: &[Progress]) -> Vec<Duration> {
    let wait = |progress: &Progress| match progress {
        Progress::Retrying { wait, attempt: 1.., .. } => Some(*wait),
        _ => None,
    };
    seen.iter().filter_map(wait).collect()
}

/// A reply that `fault` strikes at each stage in turn.
fn at_each_stage(fault: impl Fn(Reply) -> Reply) -> Vec<Reply> {
    let call = || Reply::say("Looking.").call("query_order_status", json!({"order_id": "A1"}));
    let thinking = Reply::new().thinking("A thought that is long enough to be cut.");
    let text = Reply::say("An answer that is long enough to be cut.");
    [Reply::new(), thinking.midway(), text.midway(), call().midway(), call()].map(fault).into()
}

#[tokio::test]
async fn passing_statuses_are_retried_and_others_are_not() {
    for status in [408, 409, 429, 500, 502, 503, 504, 529] {
        let api = MockApi::start([briefly(status, "api_error"), Reply::say("Hi")]);
        Probe::new(api.url(), "").ask().await.0.unwrap();
        let (first, second) = (api.request(0), api.request(1));
        assert_eq!(first.body, second.body);
        assert_eq!(second.header("x-stainless-retry-count"), Some("1"));
    }
    for status in [400, 401, 402, 403, 404, 413, 422] {
        let api = MockApi::start([briefly(status, "some_error")]);
        let message = Probe::new(api.url(), "").ask().await.0.unwrap_err().message;
        for part in [&format!("HTTP {status}"), "Not now", "request id req_mock"] {
            assert!(message.contains(part), "{message}");
        }
    }
}

#[tokio::test]
async fn the_servers_advice_on_retrying_outranks_the_status() {
    let api = MockApi::start([
        briefly(400, "invalid_request_error").header("x-should-retry", "true"),
        briefly(500, "api_error").header("x-should-retry", "false"),
    ]);
    assert!(Probe::new(api.url(), "").ask().await.0.unwrap_err().message.contains("HTTP 500"));
}

#[tokio::test]
async fn the_wait_that_is_asked_for_is_shown_and_can_be_cancelled() {
    let date = jiff::Timestamp::now() + Duration::from_secs(7200);
    let date =
        jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&date).unwrap();
    let asked = [
        ("retry-after", "3600", 3600.0..=3600.0),
        ("retry-after", "1.5", 1.5..=1.5),
        ("retry-after-ms", "2500", 2.5..=2.5),
        ("retry-after", &date, 7000.0..=7200.0),
        ("retry-after", "1e300", 2e6..=3e6),
        ("retry-after", "-5", 0.375..=0.5),
        ("retry-after", "NaN", 0.375..=0.5),
        ("retry-after", "soon", 0.375..=0.5),
    ];
    for (header, value, seconds) in asked {
        let api = MockApi::start([
            Reply::http_error(529, "overloaded_error", "Busy").header(header, value)
        ]);
        let (probe, waiting, mut seen) = (Probe::new(api.url(), ""), Notify::new(), vec![]);
        let mut report = |progress| {
            if matches!(progress, Progress::Retrying { .. }) {
                seen.push(progress);
                waiting.notify_one();
            }
        };
        tokio::select! {
            biased;
            () = waiting.notified() => {}
            outcome = probe.watch(&mut report) => panic!("no wait: {outcome:?}"),
        }
        assert!(seconds.contains(&waits(&seen)[0].as_secs_f64()), "{value}: {seen:?}");
    }
}

#[tokio::test]
async fn overload_and_network_errors_are_retried_past_three_attempts() {
    let failures = [
        briefly(529, "overloaded_error"),
        briefly(503, "api_error"),
        Reply::say("An answer that is long enough to be cut.").midway().cut(),
    ];
    let api = MockApi::start(failures.into_iter().chain([Reply::say("Hi")]));
    let (result, seen) = Probe::new(api.url(), "").ask().await;
    assert_eq!((result.unwrap().content[0]["text"].as_str(), waits(&seen).len()), (Some("Hi"), 3));
}

#[tokio::test]
async fn every_attempt_is_charged_for_the_usage_that_it_reported() {
    let failed = Reply::say("Partial").usage(70_000, 9).error("overloaded_error", "Busy");
    let api = MockApi::start([failed, Reply::say("Hi").usage(30_000, 999)]);
    let config = "prices.claude-sonnet-5-6 = { input = 1, output = 10 }";
    let reply = Probe::new(api.url(), config).ask().await.0.unwrap();
    assert_eq!((reply.usage.input_tokens, reply.usage.output_tokens), (100_000, 1000));
    assert_eq!(reply.cost.unwrap().normalize().to_string(), "0.11");
    assert_eq!(reply.context_tokens, 30_999);
}

#[tokio::test]
async fn keep_alive_events_do_not_extend_the_timeout() {
    let keep_alives = [
        "event: ping\ndata: {\"type\": \"ping\"}\n\n",
        ": processing\n\n",
        "data: {\"type\":\"content_block_delta\",\"index\":0,\"delta\":{\"type\":\"text_delta\",\"text\":\"\"}}\n\n",
    ];
    let results = keep_alives.map(async |event| {
        let reply = (0..2000).fold(Reply::new(), |reply, _| reply.bytes(event));
        let api = MockApi::with(move |_| reply.clone().pace(Duration::from_millis(10)));
        Probe::new(api.url(), "stream_timeout_seconds = 0.2").ask().await.0.unwrap_err().message
    });
    for message in join_all(results).await {
        assert!(message.contains("timed out"), "{message}");
    }
}

#[tokio::test]
async fn one_429_holds_back_every_request_of_the_client() {
    let limited = Reply::http_error(429, "rate_limit_error", "Slow").header("retry-after", "3600");
    let api = MockApi::start([limited]);
    let (probe, first_waits, second_waits) =
        (Probe::new(api.url(), ""), Notify::new(), Notify::new());
    let ask = async |waits: &Notify| {
        let mut report = |progress| {
            if matches!(progress, Progress::Retrying { .. }) {
                waits.notify_one();
            }
        };
        probe.watch(&mut report).await
    };
    tokio::select! {
        outcome = ask(&first_waits) => panic!("{outcome:?}"),
        outcome = async { first_waits.notified().await; ask(&second_waits).await } => panic!("{outcome:?}"),
        () = second_waits.notified() => assert_eq!(api.requests().len(), 1),
    }
}

#[tokio::test]
async fn retries_end_after_the_retry_timeout_and_three_attempts() {
    let api = MockApi::with(|_| briefly(529, "overloaded_error"));
    let probe = Probe::new(api.url(), MINIMAL_RETRIES);
    for (outcome, _) in join_all((0..20).map(|_| probe.ask())).await {
        assert!(outcome.unwrap_err().message.starts_with("The API is overloaded"));
    }
    assert_eq!(api.requests().len(), 60);
}

#[test]
fn a_broken_reply_is_sent_for_again_and_nothing_of_it_runs_or_stays() {
    let overloaded = |reply: Reply| reply.error("overloaded_error", "Busy");
    let broken = [at_each_stage(Reply::cut), at_each_stage(Reply::end), at_each_stage(overloaded)];
    thread::scope(|scope| {
        for reply in broken.concat() {
            scope.spawn(|| {
                let api = MockApi::start([reply, Reply::say("Whole.")]);
                let ran = Desk::new().api(api.url()).run(&["run", "--json", "Hi"]).exits(0);
                assert_eq!((ran.calls().len(), &ran.end()["text"]), (0, &json!("Whole.")));
                assert_eq!(api.request(0).body, api.request(1).body);
            });
        }
    });
}

#[tokio::test]
async fn silence_at_any_stage_times_out() {
    let never = Gate::new();
    let mut stalled = at_each_stage(|reply| reply.hold(&never));
    stalled.push(Reply::new().hold_headers(&never));
    let outcomes = stalled.into_iter().map(async |reply| {
        let api = MockApi::with(move |_| reply.clone());
        let (outcome, seen) = Probe::new(api.url(), "stream_timeout_seconds = 0.2").ask().await;
        (outcome.unwrap_err().message, waits(&seen).len())
    });
    for (message, retries) in join_all(outcomes).await {
        assert!(message.contains("sent nothing for 0.2 s"), "{message}");
        assert!(message.contains("stream_timeout_seconds") && retries == 2, "{message}");
    }
}

#[tokio::test]
async fn a_reply_may_take_longer_than_the_time_out_while_it_flows() {
    let api = MockApi::with(|_| Reply::new().text_in(["x"; 300]).pace(Duration::from_millis(10)));
    Probe::new(api.url(), "stream_timeout_seconds = 2").ask().await.0.unwrap();
}

#[tokio::test]
async fn a_server_that_hangs_up_or_speaks_no_http_is_named() {
    let outcomes = ["", "HTTP/1.1 200 OK\r\ncontent-ty", "SSH-2.0\r\n"].map(async |answer| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        thread::spawn(move || {
            for mut socket in listener.incoming().flatten().take(3) {
                let _ = (socket.read(&mut [0; 4096]), socket.write_all(answer.as_bytes()));
            }
        });
        let message = Probe::new(&url, MINIMAL_RETRIES).ask().await.0.unwrap_err().message;
        assert!(message.starts_with(&format!("The connection to {url} broke")), "{message}");
    });
    join_all(outcomes).await;
}

#[test]
fn a_refused_connection_says_what_to_check() {
    // Bound but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    Desk::with_config(MINIMAL_RETRIES)
        .api(&format!("http://{}", socket.local_addr().unwrap()))
        .run(&["run", "Hi"])
        .exits(1)
        .says("Could not connect to http://127.0.0.1")
        .says("base URL");
}

#[test]
fn a_conversation_goes_on_after_a_storm_and_its_tool_ran_once() {
    let api = MockApi::start([Reply::new().call("check_inventory", json!({}))]);
    (0..2).for_each(|_| api.push(briefly(529, "overloaded_error")));
    api.push(briefly(529, "overloaded_error").header("x-should-retry", "false"));
    api.push(Reply::say("Back."));
    let desk = Desk::new().api(api.url());
    let failed =
        desk.run(&["run", "--json", "Stock?"]).exits(1).says("overloaded").says("req_mock");
    let end = failed.end();
    let id = end["conversation"].as_str().unwrap();
    desk.run(&["run", "--resume", id]).exits(0).says("Back.");
    assert_eq!(api.request(1).body, api.request(4).body);
}

#[test]
fn an_error_page_is_named_by_its_title_and_no_error_acts_on_the_terminal() {
    let page = format!("<html><TITLE>Gateway down</TITLE>{}", "<p>filler</p>".repeat(100_000));
    let api = MockApi::with(move |_| {
        Reply::raw(502, "text/html", page.clone()).header("retry-after-ms", "1")
    });
    let desk = Desk::with_config(MINIMAL_RETRIES).api(api.url());
    let ran = desk.run(&["run", "Hi"]).exits(1).says("HTTP 502").says("titled \"Gateway down\"");
    assert!(!ran.stderr.contains("filler"));

    api.push(Reply::raw(200, "text/html", "<title>Sign in to the Wi-Fi</title>"));
    desk.run(&["run", "Hi"]).exits(2).says("Sign in to the Wi-Fi").says("base URL");

    api.push(Reply::http_error(400, "invalid_request_error", "No \u{1b}[2J\u{9b}"));
    assert!(!desk.run(&["run", "Hi"]).exits(1).stderr.contains(['\u{1b}', '\u{9b}']));
}

#[test]
fn a_call_runs_only_when_its_reply_stopped_for_it() {
    let reasons = ["stop_sequence", "max_tokens", "refusal", "schema_enforcement_failed", "future"];
    for reason in reasons {
        let api = MockApi::start([Reply::new().call("check_inventory", json!({})).stop(reason)]);
        let ran = Desk::new().api(api.url()).run(&["run", "--json", "Stock?"]).exits(1);
        assert_eq!(ran.calls().len(), 0, "{reason}");
    }
}

#[tokio::test]
async fn a_request_past_the_size_limit_is_not_sent() {
    let api = MockApi::start([]);
    let mut probe = Probe::new(api.url(), "");
    probe.config.model = "x".repeat(32 << 20);
    assert_eq!(probe.ask().await.0.unwrap_err().kind, ErrorKind::TooLong);
    assert!(api.requests().is_empty());
}

#[tokio::test]
async fn requests_share_a_connection() {
    let api = MockApi::with(|_| Reply::say("Hi"));
    let probe = Probe::new(api.url(), "");
    for _ in 0..20 {
        probe.ask().await.0.unwrap();
    }
    assert!(api.requests().windows(2).any(|pair| pair[0].peer == pair[1].peer));
}
