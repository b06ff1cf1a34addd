//! SIGKILL at random moments, against a ledger that the program does not keep.
//!
//! `COUNTERSIGN_TEST_KILLS=1000 cargo test kills -- --nocapture` makes the long run.

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, Instant},
};

use countersign::model::{CallState, Entry};
use fastrand::Rng;

use super::rig::{Calls, SMALL_IS_ALLOWED, bank, ledger};
use crate::support::history::History;
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
};

/// Two rounds of calls: some only read, some a rule allows, and some need a person.
fn model() -> MockApi {
    let mut count = 0;
    MockApi::with(move |request| {
        count += 1;
        let order = |name: &str| format!("{name}-{count}");
        let reply = Reply::new().thinking("Let me see.");
        match request.messages().iter().filter(|message| message["role"] == "assistant").count() {
            _ if request.prompt() == "the end" => Reply::say("Bye."),
            0 => reply
                .look("A")
                .pay_then(&order("small"), "slow")
                .pay(&order("approve"), 50)
                .pay(&order("deny"), 60),
            1 => {
                reply.pay_then(&order("small"), "slow").look("B").pay_then(&order("small"), "slow")
            }
            _ => reply.text("All done."),
        }
    })
}

struct Killer {
    rng: Rng,
    /// About how long a command takes here and now, so that kills fall all over it.
    span: Duration,
    kills: usize,
}

impl Killer {
    /// Runs a command, and most likely kills it.
    fn run(&mut self, desk: &Desk, args: &[&str]) {
        let running = desk.spawn(args);
        std::thread::sleep(self.span.mul_f64(self.rng.f64()));
        let survived = running.kill().code.is_some();
        self.kills += usize::from(!survived);
        self.span = self.span.mul_f64(if survived { 0.9 } else { 1.04 });
    }
}

#[test]
fn no_call_runs_twice_or_unapproved_and_every_conversation_goes_on() {
    let wanted = std::env::var("COUNTERSIGN_TEST_KILLS").map_or(40, |kills| kills.parse().unwrap());
    let api = model();
    let desk = bank(&api, "", SMALL_IS_ALLOWED);
    let began = Instant::now();
    desk.run(&["run", "measure"]).exits(3);
    let mut killer = Killer { rng: Rng::with_seed(7), span: began.elapsed(), kills: 0 };
    let (mut approved, mut found) = (HashSet::new(), BTreeMap::<_, usize>::new());
    let db = rusqlite::Connection::open(desk.path("history.db")).unwrap();

    for round in 0.. {
        if killer.kills >= wanted {
            break;
        }
        let prompt = format!("round {round}.");
        killer.run(&desk, &["run", &prompt]);
        let Ok(id) =
            db.query_row("select id from conversations where title = ?1", [&prompt], |row| {
                row.get::<_, String>(0)
            })
        else {
            assert!(
                !api.requests().iter().any(|request| request.contains(&prompt)),
                "a message was sent but not kept"
            );
            continue;
        };
        let store = History::open_history(desk.home());
        let mut committed = vec![];
        loop {
            let entries = store.read_entries(&id);
            assert!(entries.starts_with(&committed), "a committed entry was lost");
            committed = entries;
            let calls = store.list_calls(&id);
            let open = calls
                .iter()
                .find(|call| matches!(call.get_state(), CallState::Running | CallState::Unknown));
            let call = open.or(calls.iter().find(|call| call.get_state() == CallState::Waiting));
            *found
                .entry(call.map_or("no open call", |call| call.get_state().as_str()))
                .or_default() += 1;
            match call {
                Some(call) if call.get_state() == CallState::Waiting && call.args["amount"] == 50 => {
                    approved.insert(call.idempotency_key.clone());
                    killer.run(&desk, &["approvals", "approve", &call.id]);
                }
                Some(call) if call.get_state() == CallState::Waiting => {
                    killer.run(&desk, &["approvals", "deny", &call.id])
                }
                Some(call) if call.tool == "pay" => {
                    // As a person would: once the script has gone, look at the ledger.
                    let marker = countersign::store::get_marker_path(desk.home(), &call.id);
                    crate::support::desk::wait_until("the script to end", || {
                        !countersign::tools::may_be_alive(&marker)
                    });
                    let happened = desk.read("ledger").contains(&call.idempotency_key);
                    killer.run(
                        &desk,
                        &[
                            "approvals",
                            "resolve",
                            &call.id,
                            if happened { "--happened" } else { "--did-not-happen" },
                        ],
                    );
                }
                _ if committed.iter().any(
                    |it| matches!(&it.entry, Entry::Reply(reply) if reply.get_text() == "All done."),
                ) =>
                {
                    break;
                }
                _ => killer.run(&desk, &["run", "--resume", &id]),
            }
        }
        assert_eq!(
            desk.run(&["run", "--json", "--resume", &id, "the end"]).exits(0).end()["text"],
            "Bye."
        );
        for call in store.list_calls(&id).iter().filter(|call| call.tool == "pay") {
            let payments = desk.read("ledger").matches(&call.idempotency_key).count();
            assert_eq!(payments, usize::from(call.get_state() == CallState::Done), "{call:?}");
        }
    }

    let (mut keys, payments) = (HashSet::new(), ledger(&desk));
    for (key, args) in &payments {
        assert!(keys.insert(key), "{args} was paid twice");
        assert!(
            args.is_null() || args["amount"] == 5 || approved.contains(key),
            "{args} was not approved"
        );
    }
    desk.run(&["audit", "verify"]).exits(0);
    #[expect(clippy::print_stdout, reason = "the long run's tally")]
    {
        println!(
            "{} kills, {} payments; found afterwards: {found:?}",
            killer.kills,
            payments.len()
        );
    }
}
