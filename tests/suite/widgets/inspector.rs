use countersign::{
    model::{Actor, Call, CallState, Decision, Interface, Masked},
    privacy::Vault,
    tui::{inspect::Inspector, page::Motion},
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Picture, call, dark};

fn done(result: &str, vault: &mut Vault) -> Call {
    let mut call = call(0, "query", CallState::Done, json!({"order": {"id": "ORD-1", "tags": []}}));
    call.result = vault.mask(result, &[]).map(|text| vec![json!({"type": "text", "text": text})]);
    call
}

fn draw(inspector: &mut Inspector, call: &Call, vault: &Vault, height: u16) -> Picture {
    let call = std::sync::Arc::new(call.clone());
    loop {
        let picture = Picture::of(64, height, |area, buffer| {
            inspector.draw_inspector(area, buffer, &call, vault, &dark());
        });
        if !inspector.is_loading() {
            return picture;
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

#[test]
fn a_call_is_shown_in_full() {
    let mut vault = Vault::default();
    let rows = r#"{"rows": [{"to": "ann@shop.example", "sum": 59.90}, {"to": "a\nb", "sum": 1e3}], "more": false}"#;
    let mut call = done(rows, &mut vault);
    call.edited = Some(Masked::exempt_value(json!({"note": "x\u{202e}\u{1b}[2J"})));
    call.rendered_request = vault.mask("select *\nfrom orders", &[]);
    call.duration_millis = Some(4);
    let why = vault.mask("checked by phone", &[]);
    call.decision = Some(Decision::new(
        Actor::User { name: "desk".into(), interface: Interface::Terminal },
        why,
        Timestamp::UNIX_EPOCH,
    ));
    let picture = draw(&mut Inspector::default(), &call, &vault, 60);
    for expected in [
        "State       ✓ done",
        "HIGH RISK",
        "Decided by  desk",
        "checked by phone",
        "Arguments, as edited",
        r#""note": "x<U+202E>\u001b[2J""#,
        r#"      "tags": []"#,
        "‹ann@shop.example› │ 59.90",
        r"a\nb               │   1e3",
        r#""more": false"#,
        "from orders",
        "Took        4 ms",
    ] {
        picture.shows(expected);
    }
    assert_eq!(Some(picture.cell("\"more\"").fg), dark().function.fg);
}

#[test]
fn a_lone_row_is_a_table_too() {
    let mut vault = Vault::default();
    let call = done(r#"[{"item": "kettle", "paid": "59.90"}]"#, &mut vault);
    draw(&mut Inspector::default(), &call, &vault, 30).shows("kettle │ 59.90");
}

#[test]
fn objects_fold_and_the_call_is_followed() {
    let (mut inspector, vault) = (Inspector::default(), Vault::default());
    let build_call = |state| call(0, "refund", state, json!({"order": {"id": "ORD-1"}, "sum": 5}));
    let call = build_call(CallState::Running);
    let row = draw(&mut inspector, &call, &vault, 30).find("ORD-1").y;
    inspector.scroll_view(Motion::Lines(row.try_into().unwrap()));
    draw(&mut inspector, &call, &vault, 30);
    inspector.toggle_fold();
    draw(&mut inspector, &call, &vault, 30)
        .shows("▸ \"order\": { … 2 lines")
        .shows("\"sum\"")
        .lacks("ORD-1");
    inspector.toggle_fold();
    let call = build_call(CallState::Unknown);
    draw(&mut inspector, &call, &vault, 30).shows("ORD-1").shows("? unknown");
}

#[test]
fn the_end_of_a_big_result_can_be_reached() {
    let mut vault = Vault::default();
    let mut rows: Vec<_> = (0..20_000).map(|n| json!({"n": n, "name": "row"})).collect();
    rows[19_998] = json!({"odd": [1]});
    for (result, last) in [
        (json!(rows).to_string(), "19999 │ row"),
        (json!(rows).to_string(), r#"{"odd": [1]}"#),
        (json!([format!("{} last", "退\\ \"".repeat(50_000))]).to_string(), "last\""),
        (format!("{{cut off{} last", "\nx".repeat(50_000)), "x last"),
    ] {
        let (mut inspector, call) = (Inspector::default(), done(&result, &mut vault));
        draw(&mut inspector, &call, &vault, 20).shows("↓").lacks(last);
        inspector.scroll_view(Motion::End);
        draw(&mut inspector, &call, &vault, 20).shows(last).shows("↑").lacks("↓");
        inspector.scroll_view(Motion::Top);
        draw(&mut inspector, &call, &vault, 20).shows("▌▾ query");
    }
}

#[test]
fn a_copy_is_json_with_real_values() {
    let mut vault = Vault::default();
    let call = done("{\"to\": \"ann@shop.example\", \"note\": \"\u{9b}\"}", &mut vault);
    let text = Inspector::format_json(&call, &vault);
    let copy: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(copy["result"], json!({"to": "ann@shop.example", "note": "\u{9b}"}));
    assert_eq!(copy["args"], call.args);
    assert!(!text.contains('\u{9b}'));
}
