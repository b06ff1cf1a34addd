//! `audit verify` against a file that has been tampered with.

use sha2::{Digest, Sha256};

use super::{Shop, text};
use crate::support::backend::Backend;

/// Six records: two for each refund.
fn recorded() -> Shop {
    let shop = Shop::new(Backend::Sqlite);
    for (order, amount) in [("A-1", 11.5), ("B-2", 12.5), ("C 3", 13.5)] {
        shop.refund(order, amount);
    }
    shop
}

fn head(shop: &Shop) -> String {
    text(&shop.json(&["audit", "verify"])[0]["head"]).into()
}

#[test]
fn any_change_is_found() {
    let shop = recorded();
    shop.run(&["audit", "verify"]).exits(0).says("Records: 6");
    let intact = std::fs::read(shop.desk.path("history.db")).unwrap();
    for (tampering, fault) in [
        (
            "update audit set record = replace(record, '12.5', '2.5') where seq = 3",
            "record 3 has been changed",
        ),
        ("update audit set record = x'00ff' where seq = 6", "record 6 cannot be read"),
        ("update audit set hash = 'f' where seq = 2", "record 2 has been changed"),
        (
            "update audit set excerpt = 'no receipt' where seq = 4",
            "record 4: its excerpt has been changed",
        ),
        ("update audit set excerpt = null where seq = 4", "record 4: its excerpt has been removed"),
        (
            "update audit set prose = replace(prose, 'C 3', 'C 4')",
            "record 5: its arguments' text has been changed",
        ),
        (
            "update audit set prose = null where seq = 6",
            "record 6: its arguments' text has been removed",
        ),
        (
            "update calls set call = replace(call, 'C 3', 'C 4')",
            "disagrees with its last record, 6",
        ),
        ("update audit set state = 'denied' where seq = 4", "record 4 disagrees"),
        ("update audit set at = 0 where seq = 1", "record 1 disagrees"),
        ("delete from audit where seq = 1", "record 2 follows record 0"),
        ("delete from audit where seq in (3, 4)", "record 5 follows record 2"),
        ("delete from audit where seq > 4", "its end was cut"),
        ("delete from audit", "its end was cut"),
        (
            "update audit set seq = -seq where seq in (3, 4); update audit set seq = 7 + seq where seq < 0",
            "record 3 has been changed or moved",
        ),
        (
            "update calls set call = replace(call, '12.5', '2.5')",
            "disagrees with its last record, 4",
        ),
        ("update executions set counted = 0 where num = 1", "disagrees with its last record, 2"),
        ("delete from calls where num = 3", "has been removed"),
    ] {
        shop.db().execute_batch(tampering).unwrap();
        shop.run(&["audit", "verify"]).exits(1).says(fault);
        shop.desk.write("history.db", &intact);
    }
}

#[test]
fn a_cut_end_still_shows_after_more_is_recorded() {
    let shop = recorded();
    shop.db()
        .execute_batch("delete from audit where seq > 4; delete from calls where num = 3")
        .unwrap();
    shop.refund("D-4", 1.0);
    shop.run(&["audit", "verify"]).exits(1).says("record 7 follows record 4");
}

#[test]
fn a_kept_head_shows_a_rewritten_chain() {
    let shop = recorded();
    let (kept, printed) = (head(&shop), shop.run(&["audit", "verify"]).stdout);
    shop.refund("D-4", 1.0);
    assert_ne!(head(&shop), kept);
    shop.run(&["audit", "verify", "--head", &kept]).exits(0);
    shop.run(&["audit", "verify", "--head", &printed]).exits(0);
    shop.run(&["audit", "verify", "--head", ""]).exits(2);

    // Every hash is worked out afresh, as the documentation gives the formula.
    let db = shop.db();
    db.execute_batch(
        "update audit set record = replace(record, '\"amount\":12.5', '\"amount\":2.5');
         update calls set call = replace(call, '\"amount\":12.5', '\"amount\":2.5')",
    )
    .unwrap();
    let mut hash = "0".repeat(64);
    for seq in 1..=8 {
        let sql = "select record from audit where seq = ?1";
        let record: String = db.query_row(sql, [seq], |row| row.get(0)).unwrap();
        hash = hex::encode(Sha256::digest(hash + &record));
        db.execute("update audit set hash = ?2 where seq = ?1", (seq, &hash)).unwrap();
    }
    let sql = "update meta set value = json_set(value, '$.hash', ?1) where name = 'audit_head'";
    db.execute(sql, [hash]).unwrap();
    shop.run(&["audit", "verify"]).exits(0);
    shop.run(&["audit", "verify", "--head", &kept]).exits(1).says("no record has the hash");
}
