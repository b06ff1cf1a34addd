//! The examples that use HTTP or MCP, as they are shipped.

use serde_json::json;

use super::{
    servers::{Served, approved, call, in_project, installed_path, last_call, result},
    web::{Reply as WebReply, Web},
};
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
};

pub fn load_example(name: &str) -> Desk {
    Desk::new().env("COUNTERSIGN_CONFIG", in_project(&format!("examples/{name}/countersign.toml")))
}

#[test]
fn weather() {
    let web = Web::replying([
        WebReply::json(
            200,
            r#"{"results":[{"id":1,"name":"São Paulo","latitude":-23.5,"longitude":-46.6}]}"#,
        ),
        WebReply::json(200, r#"{"elevation":760,"daily":{"precipitation_sum":[4.2]}}"#),
    ]);
    let api = MockApi::start([
        Reply::new().call("find_place", json!({ "name": "São Paulo" })),
        Reply::new().call("get_forecast", json!({ "latitude": -23.5, "longitude": -46.6 })),
        Reply::say("Take an umbrella."),
    ]);
    let desk = load_example("weather").env("GEOCODING_URL", &web.url).env("WEATHER_URL", &web.url);
    desk.api(api.url()).run(&["run", "Rain in São Paulo?"]).exits(0).says("umbrella");

    assert_eq!(web.seen()[0].target, "/v1/search?name=S%C3%A3o%20Paulo&count=3");
    let forecast = "/v1/forecast?latitude=-23.5&longitude=-46.6&forecast_days=3&";
    assert!(web.last().target.starts_with(forecast), "{}", web.last().target);
    let place = r#"[{"name":"São Paulo","latitude":-23.5,"longitude":-46.6}]"#;
    assert_eq!(api.request(1).results()[0].text, place);
    assert_eq!(api.request(2).results()[0].text, r#"{"daily":{"precipitation_sum":[4.2]}}"#);
}

#[test]
#[ignore = "needs Python"]
fn payments() {
    let desk = load_example("payments").env("PAYMENTS_TOKEN", "made-up-Zq81xT");
    let program = in_project("examples/payments/server.py");
    let server = Served::start(&desk, &["python3", program.to_str().unwrap(), "0"]);
    let desk = desk.env("PAYMENTS_URL", &server.url);
    let refund = |payment, cents| json!({ "payment_id": payment, "cents": cents });

    assert!(result(&desk, "refund_payment", refund("pay_1001", 500)).contains(r#""cents":500"#));
    let too_much = approved(&desk, "refund_payment", refund("pay_1002", 150_000));
    last_call(&too_much.says("129900 cents are left"), "failed");

    let id = last_call(&call(&desk, "refund_payment", refund("pay_1002", 900)), "waiting");
    let shown = desk.run(&["approvals", "show", &id]).says("Refund 900 cents").says("129900");
    assert!(!shown.stdout.contains("Zq81xT"));
    desk.run(&["approvals", "approve", &id]).exits(0);
    assert_eq!(
        result(&desk, "get_payment", json!({ "payment_id": "pay_1002" })),
        r#"{"id":"pay_1002","paid_cents":129900,"refunded_cents":900,"currency":"EUR"}"#
    );
}

#[test]
#[ignore = "needs the MCP servers that .ci/install installs"]
fn mcp() {
    let desk = load_example("mcp").env("PATH", installed_path());
    let tool = "warehouse__ship_replacement";
    let ship = |sku, quantity| json!({ "order_id": "A1", "sku": sku, "quantity": quantity });
    last_call(&call(&desk, tool, ship("KETTLE-1", 11)).says("purchasing"), "denied");
    last_call(&approved(&desk, tool, ship("TOASTER-2", 1)).says("not shipped"), "failed");

    let id = last_call(&call(&desk, tool, ship("KETTLE-1", 1)), "waiting");
    desk.run(&["approvals", "show", &id]).says("Ship 1 × KETTLE-1 for A1").says("in_stock");
    desk.run(&["approvals", "approve", &id]).exits(0).says("Shipped 1 of KETTLE-1");
}
