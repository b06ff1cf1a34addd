//! A team whose worker holds the bank of the engine's tests.

use serde_json::Value;

use crate::{
    engine::rig::{bank, format_time_zone, paid, start_payment_api},
    support::{
        api::MockApi,
        desk::{Desk, Ran, Running, wait_until},
        team_database::{TeamDatabase, start_worker},
    },
};

pub const TWO_APPROVALS: &str = "[[rules]]\ntool = 'pay'\naction = 'ask'\napprovals = 2\n";
pub const NO_WORKER: &str = "no worker is alive";

pub struct Team {
    /// The worker's directory, with the tools' scripts, their ledger and the configuration.
    pub bank: Desk,
    /// Answers the prompt `ORDER AMOUNT` with that payment, as `start_payment_api` describes.
    pub api: MockApi,
    pub database: TeamDatabase,
}

impl Team {
    /// `more` continues the configuration from the table of `pay`. No worker is started.
    pub fn create_team(more: &str) -> Self {
        Self::create_in_database(TeamDatabase::create_shared(), more)
    }

    pub fn create_with_worker(more: &str) -> (Self, Running) {
        let team = Self::create_team(more);
        let worker = team.start_worker(&[]);
        (team, worker)
    }

    pub fn create_in_database(database: TeamDatabase, more: &str) -> Self {
        let api = start_payment_api();
        let team = Self { bank: bank(&api, format_time_zone(), more).offline(), api, database };
        team.publish_config(&team.read_config()).exits(0);
        team
    }

    pub fn read_config(&self) -> String {
        self.bank.read("countersign.toml")
    }

    pub fn publish_config(&self, text: &str) -> Ran {
        self.create_desk("admin")
            .file("new.toml", text)
            .run(&["team", "publish", "--config", "new.toml"])
    }

    pub fn start_worker(&self, args: &[&str]) -> Running {
        start_worker(&mut self.database.create_worker_command(&self.bank, args))
    }

    pub fn start_worker_with_variable(&self, name: &str, value: &str) -> Running {
        start_worker(self.database.create_worker_command(&self.bank, &[]).env(name, value))
    }

    /// A new machine of the member `name`, with only the team's URL and a model key.
    pub fn create_desk(&self, name: &str) -> Desk {
        self.database.create_desk(name).api(self.api.url())
    }

    pub fn run_as(&self, name: &str, args: &[&str]) -> Ran {
        self.create_desk(name).run(args)
    }

    /// Has `name` send `prompt`. Returns the line of the last call, which must be in `expected_state`.
    #[track_caller]
    pub fn request_call(&self, name: &str, prompt: &str, expected_state: &str) -> Value {
        let ran = self.run_as(name, &["run", "--json", prompt]);
        let call = ran.calls().pop().unwrap_or_default();
        assert_eq!(call["state"], expected_state, "{ran:#?}");
        call
    }

    /// Runs `approvals ACTION ID FLAGS`, where `command` is the action and the flags.
    pub fn decide_as(&self, name: &str, call: &Value, command: &[&str]) -> Ran {
        self.run_as(name, &[&["approvals", command[0], get_id(call)], &command[1..]].concat())
    }

    pub fn approve_as(&self, name: &str, call: &Value) -> Ran {
        self.decide_as(name, call, &["approve"])
    }

    /// The call's present line, as its requester sees it.
    #[track_caller]
    pub fn read_call(&self, call: &Value) -> Value {
        let requester = call["requester"].as_str().unwrap();
        self.decide_as(requester, call, &["show", "--json"]).exits(0).lines().remove(0)
    }

    #[track_caller]
    pub fn list_approvers(&self, call: &Value) -> Vec<String> {
        list_strings(self.read_call(call)["approvals"].as_array().unwrap(), "by")
    }

    #[track_caller]
    pub fn list_inbox_ids(&self, name: &str) -> Vec<String> {
        list_strings(&self.run_as(name, &["approvals", "list", "--json"]).exits(0).lines(), "id")
    }

    /// The audit's lines of the type `kind`, newest first.
    #[track_caller]
    pub fn list_audit_lines(&self, kind: &str) -> Vec<Value> {
        let mut lines = self.run_as("aud", &["audit", "list", "--all", "--json"]).exits(0).lines();
        lines.retain(|line| line["type"] == kind);
        lines
    }

    pub fn list_payments(&self) -> Vec<String> {
        paid(&self.bank)
    }

    /// Waits until the SQL expression `condition` is true.
    #[track_caller]
    pub fn wait_for_sql(&self, condition: &str) {
        let sql = format!("select {condition}");
        wait_until(condition, || self.database.query_as_superuser(&sql) == "t");
    }

    #[track_caller]
    pub fn wait_for_state(&self, call: &Value, expected_state: &str) {
        let id = get_id(call);
        self.wait_for_sql(&format!("state = '{expected_state}' from calls where id = '{id}'"));
    }

    #[track_caller]
    pub fn wait_for_empty_queue(&self) {
        self.wait_for_sql("not exists (select from requests where finished_at is null)");
    }

    /// Waits until `count` scripts with the argument `hold` have started.
    #[track_caller]
    pub fn wait_for_held_scripts(&self, count: usize) {
        wait_until("the scripts to start", || self.bank.read("held").lines().count() == count);
    }
}

#[track_caller]
pub fn get_id(call: &Value) -> &str {
    call["id"].as_str().unwrap()
}

#[track_caller]
pub fn get_conversation_id(call: &Value) -> &str {
    call["conversation"].as_str().unwrap()
}

#[track_caller]
pub fn list_strings(lines: &[Value], key: &str) -> Vec<String> {
    lines.iter().map(|line| line[key].as_str().unwrap().into()).collect()
}

/// A limit on the day's sum of payments. `more` adds keys to it.
pub fn format_limit(max: u32, more: &str) -> String {
    format!(
        "[[limits]]\ntool = 'pay'\nsum = 'args.amount'\nper = 'day'\nmax = {max}\naction = 'deny'\n{more}\n"
    )
}
