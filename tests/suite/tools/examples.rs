//! The sample shop, the starter and the Python example, run as they are shipped.

use countersign::model::Evidence;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::bench::Bench;
use crate::support::outcome::Expect;

fn shop() -> Bench {
    Bench::example("shop", &[])
}

async fn order(shop: &Bench, id: &str) -> Value {
    shop.run("query_order_status", json!({ "order_id": id })).await.json()[0].take()
}

fn stored(shop: &Bench, query: &str) -> String {
    let database = Connection::open(shop.path("shop.db")).unwrap();
    database.query_row(query, [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn the_shop_finds_orders_customers_and_stock() {
    let shop = shop();
    let kettle = order(&shop, "ORD-2024-001").await;
    assert_eq!([&kettle["status"], &kettle["paid"]], ["shipped", "59.90"]);
    assert_eq!(order(&shop, "ORD-2024-002").await["status"], "processing");
    shop.run("query_order_status", json!({"order_id": "' or 1=1 --"})).await.failed("no order");

    for customer in ["CUS-001", "ADA@example.com", "ada example"] {
        let orders = shop.run("get_user_orders", json!({ "customer": customer })).await.json();
        assert_eq!(orders.as_array().unwrap().len(), 5, "{customer}");
        assert_eq!(orders[0]["order_id"], "ORD-2024-033");
    }
    assert_eq!(
        shop.run("check_inventory", json!({"product": "Kettle"})).await.json(),
        json!([{"sku": "KET-01", "item": "Electric kettle", "price": "59.90", "stock": 14}])
    );
    assert_eq!(shop.run("check_inventory", json!({})).await.json().as_array().unwrap().len(), 10);
    assert!(shop.registry.run_diagnostics().await[0].1.is_ok());
}

#[tokio::test]
async fn a_refund_changes_the_data_and_cannot_exceed_what_was_paid() {
    let shop = shop();
    let args = |amount: f64| json!({"order_id": "ORD-2024-001", "amount": amount});
    shop.run("refund_order", args(59.91)).await.failed("more than what was paid");
    for amount in [0.001, 19.999, -5.0] {
        shop.run("refund_order", args(amount)).await.failed("whole number of cents");
    }
    assert_eq!(order(&shop, "ORD-2024-001").await["refunded"], "0.00");

    for (amount, total) in [(0.07, "0.07"), (19.99, "20.06"), (20.0, "40.06"), (19.84, "59.90")] {
        assert_eq!(shop.run("refund_order", args(amount)).await.json()[0]["refunded"], total);
    }
    shop.run("refund_order", args(0.01)).await.failed("more than what was paid");
    assert_eq!(stored(&shop, "select group_concat(amount_cents) from refunds"), "7,1999,2000,1984");

    let refund = shop.tool("refund_order");
    assert_eq!(
        refund.render_summary(&args(59.9), &Evidence::EMPTY).unwrap(),
        "Refund 59.90 on ORD-2024-001"
    );
    let echo_request =
        async |request: countersign::tools::LookupRequest| Ok(json!([request.tool, request.args]));
    let request = refund.run_lookups(&args(1.0), &echo_request).await.preview.unwrap();
    let (preview, args): (String, serde_json::Value) = serde_json::from_value(request).unwrap();
    assert_eq!(shop.run(&preview, args).await.json()[0]["refunded"], "59.90");
}

#[tokio::test]
async fn only_an_unshipped_order_is_cancelled_and_restocked_once() {
    let shop = shop();
    shop.run("cancel_order", json!({"order_id": "ORD-2024-001"})).await.failed("has shipped");
    let mugs = json!({"order_id": "ORD-2024-033"});
    assert_eq!(shop.run("cancel_order", mugs.clone()).await.json()[0]["status"], "cancelled");
    shop.run("cancel_order", mugs).await.failed("already cancelled");
    assert_eq!(
        shop.run("check_inventory", json!({"product": "mug"})).await.json()[0]["stock"],
        124
    );
}

#[tokio::test]
async fn a_message_goes_to_the_outbox() {
    let shop = shop();
    shop.run("send_message", json!({"order_id": "none", "message": "Hi"})).await.failed("no order");
    shop.run("send_message", json!({"order_id": "ORD-2024-006", "message": "已退款"})).await.json();
    let sent = stored(&shop, "select group_concat(email || ' ' || message) from outbox");
    assert_eq!(sent, "shili@example.com 已退款");
}

#[tokio::test]
async fn the_starter_keeps_notes() {
    let starter = Bench::example("starter", &[]);
    starter.run("add_note", json!({"text": "Kettles chip."})).await.json();
    let found = starter.run("find_notes", json!({"text": "kettle"})).await.json();
    assert_eq!(found, json!([{"id": 2, "text": "Kettles chip."}]));
}

#[tokio::test]
#[ignore = "needs python3"]
async fn the_python_example_refuses_cleanly_and_honours_the_key() {
    let bench = Bench::example("python", &[]);
    let args = |amount: f64| json!({"customer": "CUS-001", "amount": amount});
    let context = bench.context();
    for _ in 0..2 {
        assert_eq!(
            bench.run_in("add_credit", args(19.99), &context).await.json()["credit"],
            "19.99"
        );
    }
    for amount in [180.02, 1e30] {
        bench.run("add_credit", args(amount)).await.failed("at most 200.00");
    }
    assert_eq!(bench.run("add_credit", args(180.01)).await.json()["credit"], "200.00");
    let credit = bench.run("get_credit", json!({"customer": "CUS-002"})).await.json();
    assert_eq!(credit, json!({"customer": "CUS-002", "credit": "0.00"}));
}
