use countersign::{
    model::Wire,
    tui::{page::Motion, wire::WireLog},
};

use super::{Picture, dark};

fn draw(log: &mut WireLog) -> Picture {
    Picture::of(70, 20, |area, buffer| log.render(area, buffer, &dark()))
}

fn round(log: &mut WireLog, body: String) {
    log.record(&Wire::Request { head: "POST /v1/messages".into(), body: body.into() });
    log.record(&Wire::Response { head: "HTTP/1.1 200 OK\ncontent-type: text/event-stream".into() });
}

#[test]
fn a_round_shows_as_it_arrives() {
    let mut log = WireLog::default();
    draw(&mut log).shows("Nothing has been sent");
    round(&mut log, r#"{"model":"m","top":1.50}"#.into());
    let events = "event: delta\ndata: {\"text\":\"退款\x1b\"}\n\n";
    for byte in events.bytes() {
        log.record(&Wire::Bytes(vec![byte].into()));
        draw(&mut log).lacks("\u{FFFD}");
    }
    draw(&mut log)
        .shows("POST /v1/messages")
        .shows("\"top\": 1.50")
        .shows("data: {\"text\":\"退款<U+001B>\"}");
    assert!(log.text().contains(r#"{"model":"m","top":1.50}"#));
}

#[test]
fn only_recent_rounds_are_kept() {
    let mut log = WireLog::default();
    for number in 1..=50 {
        round(&mut log, format!("[{number}]"));
    }
    log.step_round(-1);
    draw(&mut log).shows("Request 49 of 50");
    log.step_round(-100);
    draw(&mut log).shows("Request 31 of 50");
    round(&mut log, "x".repeat(9 << 20));
    log.record(&Wire::Bytes("data: a long line of an endless stream\n".repeat(200_000).into()));
    draw(&mut log).shows("Request 51 of 51");
    log.scroll(Motion::End);
    draw(&mut log).shows("too long to keep");
}
