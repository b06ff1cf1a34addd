//! Limits and repeats through ordinary operations: moving, renaming, editing and restoring.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use super::rig::{format_time_zone, ledger};
use crate::support::backend::{Backend, Deployment, test_on_both_backends};
use crate::support::{
    api::{MockApi, Reply},
    desk::{Desk, Ran, wait_until},
};

const HISTORY_FILES: [&str; 3] = ["history.db", "history.db-wal", "history.db-shm"];
const SCRIPT: &str = r#"
args=$(cat)
echo "$COUNTERSIGN_IDEMPOTENCY_KEY $args" >> "$1/ledger"
case "$args" in *hold*) while [ ! -e "$1/released" ] && [ -e "$1/ledger" ]; do sleep 0.01; done;; esac
"#;

/// A payment tool whose path, names and identity order a test can change.
struct Payments {
    desk: Deployment,
    api: MockApi,
    daily_max: u32,
    config_path: String,
    tool: String,
    argument_suffix: usize,
    is_identity_reversed: bool,
}

impl Payments {
    fn new(backend: Backend, daily_max: u32) -> Self {
        let api = MockApi::with(|request| match serde_json::from_str::<Value>(&request.prompt()) {
            Ok(call) if request.results().is_empty() => {
                Reply::new().call(call[0].as_str().unwrap(), &call[1])
            }
            _ => Reply::say("ok"),
        });
        let payments = Self {
            desk: backend.deploy_desk(Desk::new().api(api.url()).file("pay.sh", SCRIPT)),
            api,
            daily_max,
            config_path: "0/tools.toml".into(),
            tool: "pay".into(),
            argument_suffix: 0,
            is_identity_reversed: false,
        };
        payments.write_config();
        payments
    }

    fn write_config(&self) {
        let Self { tool, daily_max, argument_suffix: suffix, .. } = self;
        let mut identity = [format!("invoice_{suffix}"), "currency".into()];
        if self.is_identity_reversed {
            identity.reverse();
        }
        let home = self.desk.home().display();
        let time_zone = format_time_zone();
        let config = format!(
            "{time_zone}
             [tools.{tool}]
             description = 'Pay.'
             command = ['sh', '{home}/pay.sh', '{home}']
             identity = {identity:?}
             [tools.{tool}.input_schema.properties]
             invoice_{suffix}.type = 'string'
             amount_{suffix}.type = 'integer'
             currency.type = 'string'
             note.type = 'string'
             [[rules]]
             tool = '{tool}'
             action = 'allow'
             [[limits]]
             tool = '{tool}'
             sum = 'args.amount_{suffix}'
             per = 'day'
             max = {daily_max}
             action = 'deny'"
        );
        self.desk.write_config(&self.config_path, &config);
    }

    fn move_config(&mut self, step: usize) {
        fs::remove_file(self.desk.path(&self.config_path)).unwrap();
        self.config_path = format!("{step}/tools-{step}.toml");
        self.write_config();
    }

    fn rename_tool(&mut self, step: usize) {
        self.tool = format!("transfer_{step}");
        self.write_config();
    }

    fn rename_arguments(&mut self, step: usize) {
        self.argument_suffix = step;
        self.write_config();
    }

    fn reverse_identity(&mut self, _step: usize) {
        self.is_identity_reversed ^= true;
        self.write_config();
    }

    fn create_args(&self, invoice: u32, amount: u32, note: &str) -> Value {
        let suffix = self.argument_suffix;
        json!({
            format!("invoice_{suffix}"): format!("INV-{invoice}"),
            format!("amount_{suffix}"): amount,
            "currency": "EUR",
            "note": note,
        })
    }

    fn run_command(&self, args: &[&str]) -> Ran {
        self.desk.run(&[args, &["--json", "--config", &self.config_path]].concat())
    }

    /// Returns the call's last line.
    fn propose_payment(&self, invoice: u32, amount: u32) -> Value {
        let prompt = json!([self.tool, self.create_args(invoice, amount, "")]).to_string();
        self.run_command(&["run", &prompt]).calls().remove(0)
    }

    /// Kills the process once the payment is made, before its outcome is known.
    fn propose_and_kill(&self, invoice: u32, amount: u32) {
        let payment_count = ledger(&self.desk).len();
        let prompt = json!([self.tool, self.create_args(invoice, amount, "hold")]).to_string();
        let _ = fs::remove_file(self.desk.path("released"));
        let process = self.desk.spawn(&["run", "--json", "--config", &self.config_path, &prompt]);
        wait_until("a payment or the end of the turn", || {
            ledger(&self.desk).len() > payment_count || process.has_printed(r#""type":"end""#)
        });
        process.kill();
        self.desk.write("released", "");
    }

    fn copy_history(&self, source: &str, destination: &str) {
        for name in HISTORY_FILES {
            let destination = format!("{destination}{name}");
            let _ = fs::remove_file(self.desk.path(&destination));
            if let Ok(bytes) = fs::read(self.desk.path(&format!("{source}{name}"))) {
                self.desk.write(&destination, bytes);
            }
        }
    }

    fn list_payments(&self) -> Vec<(String, u64)> {
        let parse = |(_, args): (String, Value)| {
            let find = |prefix| {
                args.as_object().unwrap().iter().find(|(name, _)| name.starts_with(prefix))
            };
            (find("invoice").unwrap().1.to_string(), find("amount").unwrap().1.as_u64().unwrap())
        };
        ledger(&self.desk).into_iter().map(parse).collect()
    }
}

const CONFIG_EDITS: [fn(&mut Payments, usize); 4] = [
    Payments::move_config,
    Payments::rename_tool,
    Payments::rename_arguments,
    Payments::reverse_identity,
];

fn get_id(call: &Value) -> &str {
    call["id"].as_str().unwrap()
}

fn edits_alone_or_together_free_no_limit_and_hide_no_repeat(backend: Backend) {
    for mask in [0b0001, 0b0010, 0b0100, 0b1000, 0b0011, 0b0110, 0b1111] {
        let mut payments = Payments::new(backend, 50);
        let first = payments.propose_payment(1, 30);
        for (_, edit) in CONFIG_EDITS.iter().enumerate().filter(|(index, _)| mask >> index & 1 == 1)
        {
            edit(&mut payments, 1);
        }
        assert_eq!(payments.propose_payment(2, 21)["state"], "denied", "edits {mask:04b}");
        let repeat = payments.propose_payment(1, 5);
        assert!(
            repeat["warnings"].to_string().contains(get_id(&first)),
            "edits {mask:04b}: {repeat}"
        );
        assert_eq!(payments.propose_payment(3, 20)["state"], "done", "edits {mask:04b}");
    }
}

#[test]
fn named_workspaces_count_separately_and_a_renamed_one_keeps_its_total() {
    let mut payments = Payments::new(Backend::Sqlite, 50);
    let config = payments.desk.read(&payments.config_path);
    let mut propose_in = |path: &str, workspace: &str, invoice| {
        payments.config_path = path.into();
        payments.desk.write(path, format!("workspace = '{workspace}'\n{config}"));
        payments.propose_payment(invoice, 40)["state"].clone()
    };
    let states = [
        propose_in("north.toml", "north", 1),
        propose_in("south.toml", "south", 2),
        propose_in("copy.toml", "south", 3),
        propose_in("north.toml", "renamed", 4),
    ];
    assert_eq!(states, ["done", "done", "denied", "denied"]);
}

#[test]
fn a_restored_history_asks_until_it_is_reconciled_and_still_counts_what_it_lost() {
    let payments = Payments::new(Backend::Sqlite, 100);
    payments.propose_payment(1, 10);
    payments.copy_history("", "backup/");
    let lost = payments.propose_payment(2, 60);
    payments.copy_history("backup/", "");

    let next = payments.propose_payment(3, 1);
    assert_eq!(next["state"], "waiting");
    payments
        .run_command(&["approvals", "approve", get_id(&next)])
        .exits(3)
        .says("history reconcile");
    payments.run_command(&["audit", "verify"]).exits(1);
    payments.run_command(&["history", "reconcile"]).says(get_id(&lost));
    payments.run_command(&["history", "reconcile", "--confirm"]).exits(0);
    payments.run_command(&["audit", "verify"]).exits(0);

    let states = [(2, 1), (4, 31), (5, 30)]
        .map(|(invoice, amount)| payments.propose_payment(invoice, amount)["state"].clone());
    assert_eq!(states, ["waiting", "denied", "done"]);
    assert_eq!(payments.list_payments().len(), 3);
}

#[test]
fn a_removed_history_is_noticed() {
    let payments = Payments::new(Backend::Sqlite, 100);
    payments.propose_payment(1, 70);
    payments.copy_history("no-backup/", "");
    assert_eq!(payments.propose_payment(1, 5)["state"], "waiting");
    assert_eq!(payments.propose_payment(2, 31)["state"], "denied");
    assert_eq!(payments.list_payments().len(), 1);
}

#[test]
fn a_history_from_another_home_still_counts_what_the_replaced_one_ran() {
    let (payments, other) =
        (Payments::new(Backend::Sqlite, 100), Payments::new(Backend::Sqlite, 100));
    payments.propose_payment(1, 70);
    other.propose_payment(9, 1);
    for name in HISTORY_FILES {
        if let Ok(bytes) = fs::read(other.desk.path(name)) {
            payments.desk.write(&format!("other/{name}"), bytes);
        }
    }
    payments.copy_history("other/", "");
    payments.run_command(&["history", "reconcile", "--confirm"]).exits(0);
    let states = [(1, 1), (2, 31), (3, 29)]
        .map(|(invoice, amount)| payments.propose_payment(invoice, amount)["state"].clone());
    assert_eq!(states, ["waiting", "denied", "done"]);
}

#[test]
fn a_restore_frees_no_limit_of_a_conversation() {
    let payments = Payments::new(Backend::Sqlite, 30);
    let config = payments.desk.read(&payments.config_path);
    payments.desk.write(&payments.config_path, config.replace("'day'", "'conversation'"));
    let first = payments.propose_payment(1, 10);
    let resume = |invoice| {
        let prompt = json!(["pay", payments.create_args(invoice, 15, "")]).to_string();
        payments
            .run_command(&["run", "--resume", first["conversation"].as_str().unwrap(), &prompt])
            .calls()[0]["state"]
            .clone()
    };
    payments.copy_history("", "backup/");
    assert_eq!(resume(2), "done");
    payments.copy_history("backup/", "");
    payments.run_command(&["history", "reconcile", "--confirm"]).exits(0);
    assert_eq!(resume(3), "denied");
    assert_eq!(payments.propose_payment(4, 30)["state"], "done");
}

#[test]
fn naming_a_shared_workspace_frees_nothing() {
    let mut payments = Payments::new(Backend::Sqlite, 50);
    payments.propose_payment(1, 40);
    let config = payments.desk.read(&payments.config_path);
    payments.config_path = "0/second.toml".into();
    payments.desk.write("0/second.toml", format!("workspace = 'billing'\n{config}"));
    assert_eq!(
        [&payments.propose_payment(1, 1)["state"], &payments.propose_payment(2, 11)["state"]],
        ["waiting", "denied"]
    );
}

#[cfg(unix)]
#[test]
fn a_waiting_call_follows_a_link_to_the_current_rules() {
    let mut payments = Payments::new(Backend::Sqlite, 50);
    let config = payments.desk.read(&payments.config_path);
    payments.config_path = "current/tools.toml".into();
    let link_release = |action: &str| {
        payments.desk.write(&format!("{action}/tools.toml"), config.replace("allow", action));
        let _ = fs::remove_file(payments.desk.path("current"));
        std::os::unix::fs::symlink(action, payments.desk.path("current")).unwrap();
    };
    link_release("ask");
    let call = payments.propose_payment(1, 10);
    link_release("deny");
    assert_ne!(payments.run_command(&["approvals", "approve", get_id(&call)]).code, Some(0));
    assert_eq!(payments.list_payments(), []);
}

#[test]
fn random_operations_pay_no_invoice_twice_and_exceed_no_limit() {
    let mut states = BTreeSet::new();
    for seed in 0..std::env::var("COUNTERSIGN_TEST_SEEDS").map_or(3, |count| count.parse().unwrap())
    {
        let (mut random, mut payments) =
            (fastrand::Rng::with_seed(seed), Payments::new(Backend::Sqlite, 120));
        let mut calls = vec![payments.propose_payment(0, 10)];
        payments.copy_history("", "backup/");
        for step in 1..45 {
            let (invoice, amount) = (random.u32(..10), random.u32(5..30));
            let earlier = calls[random.usize(..calls.len())].clone();
            match random.usize(..16) {
                index @ 0..4 => CONFIG_EDITS[index](&mut payments, step),
                4 => payments.copy_history("", "backup/"),
                5 => payments.copy_history("backup/", ""),
                6 => drop(payments.run_command(&["history", "reconcile", "--confirm"])),
                7 => drop(payments.run_command(&[
                    "history",
                    "delete",
                    earlier["conversation"].as_str().unwrap(),
                ])),
                8 => payments.propose_and_kill(invoice, amount),
                9 => drop(payments.run_command(&["approvals", "approve", get_id(&earlier)])),
                10 => {
                    let edit = payments.create_args(invoice, amount, "").to_string();
                    let waiting =
                        calls.iter().rfind(|call| call["state"] == "waiting").unwrap_or(&earlier);
                    payments.run_command(&[
                        "approvals",
                        "approve",
                        get_id(waiting),
                        "--args",
                        &edit,
                    ]);
                }
                _ => calls.push(payments.propose_payment(invoice, amount)),
            }
            let paid = payments.list_payments();
            let invoices: BTreeSet<_> = paid.iter().map(|(invoice, _)| invoice).collect();
            let total: u64 = paid.iter().map(|(_, amount)| amount).sum();
            assert!(
                invoices.len() == paid.len() && total <= 120,
                "seed {seed}, step {step}: {paid:?}"
            );
        }
        states.extend(calls[1..].iter().map(|call| call["state"].as_str().unwrap().to_owned()));
        assert_eq!(payments.api.take_violations(), [""; 0]);
    }
    assert!(
        ["done", "waiting", "denied"].iter().all(|state| states.contains(*state)),
        "{states:?}"
    );
}

test_on_both_backends! {
    edits_alone_or_together_free_no_limit_and_hide_no_repeat,
}
