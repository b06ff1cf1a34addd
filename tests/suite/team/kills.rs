//! SIGKILL of workers and members, and crashes of the database server, at random moments. The
//! checks read the tool's own ledger, and the test's own record of who approved what.
//!
//! `COUNTERSIGN_TEST_KILLS=1000 cargo test team::kills -- --ignored --nocapture` makes the long run.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::{
    engine::rig::format_time_zone,
    support::{
        api::{MockApi, Reply},
        desk::{Desk, Running, json_lines, wait_until},
        postgres::Server,
        team_database::{TEAM_URL, TRUST_ALL, TeamDatabase},
    },
};

/// The kernel keeps what a crashed server has written, with or without `fsync`. With these
/// settings the server writes no commit that does not ask for it, so a crash loses such commits.
const LOSSY_COMMITS: &str =
    "synchronous_commit = off\nwal_writer_delay = 10s\nbgwriter_lru_maxpages = 0\n";
const ACCOUNT_MAX: u32 = 70;
const REQUESTS_PER_ACCOUNT: u32 = 4;
const CONFIG: &str = "
[tools.pay]
description = 'Pay.'
input_schema.properties = { serial = {}, account = {}, order = {}, amount = { type = 'number' } }
command = ['sh', 'pay.sh']
identity = ['order']
timeout_seconds = 3

[[rules]]
tool = 'pay'
when = 'args.amount == 20'
action = 'allow'

[[rules]]
tool = 'pay'
when = 'args.amount == 40'
action = 'ask'
approvals = 2
approvers = ['finance']

[[limits]]
tool = 'pay'
sum = 'args.amount'
by = 'args.account'
per = 'day'
action = 'deny'
";
/// A script that starts just before its worker dies gets no arguments. Every sixth attempt ends
/// without a payment and without proof of that, so that calls are also retried.
const SCRIPT: &str = r#"
args=$(cat)
[ -n "$args" ] || exit 1
echo $PPID >> starts
[ $(($(wc -l < starts) % 6)) -ne 0 ] || exit 1
sleep 0.05
echo "$args" >> ledger
sleep 0.05
"#;
const REQUESTERS: [&str; 4] = ["ana", "abe", "ben", "fay"];
const APPROVERS: [&str; 4] = ["ben", "bea", "fay", "fin"];
/// Leaves out an unknown call whose attempt may still act, since the ledger cannot settle it yet.
const LIST_OPEN_CALLS: &str = "
    select json_build_object('id', id, 'state', state, 'payment', call::json -> 'proposed') from calls
    where open and (state = 'waiting' or state = 'unknown'
        and coalesce((call::json ->> 'may_act_until')::timestamptz < clock_timestamp(), true))
    order by num";
const LIST_UNFINISHED_ROWS: &str = "
    select row_to_json(calls)::text from calls where open
    union all select row_to_json(requests)::text from requests where finished_at is null";
const CLOSE_TIMEOUT: Duration = Duration::from_secs(45);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Payment {
    /// Unique to one request.
    serial: u32,
    account: u32,
    /// Some requests repeat an earlier one's. No approver confirms a repeat.
    order: u32,
    /// 20 needs no approval, 30 needs one, and 40 needs two from finance.
    amount: u32,
}

#[derive(Deserialize)]
struct OpenCall {
    id: String,
    state: String,
    payment: Payment,
}

struct Simulation {
    rng: Rng,
    workers: Vec<Running>,
    /// Each running command of a member, and the call that it decides.
    commands: Vec<(Running, Option<String>)>,
    finished_count: usize,
    /// By serial.
    requesters: Vec<&'static str>,
    /// By serial, every member who has run `approvals approve`, eligible or not.
    approvers: HashMap<u32, HashSet<&'static str>>,
    kill_counts: BTreeMap<&'static str, usize>,
    /// The calls that were seen to be unknown.
    unknown_ids: HashSet<String>,
    desk: Desk,
    database: TeamDatabase,
    server: Server,
}

impl Simulation {
    fn new(api: &MockApi) -> Self {
        let server = Server::start_with(&[TRUST_ALL, ("postgresql.conf", LOSSY_COMMITS)]);
        let config = format!("{}{CONFIG}max = {ACCOUNT_MAX}", format_time_zone());
        let simulation = Self {
            rng: Rng::with_seed(17),
            workers: vec![],
            commands: vec![],
            finished_count: 0,
            requesters: vec![],
            approvers: HashMap::new(),
            kill_counts: BTreeMap::new(),
            unknown_ids: HashSet::new(),
            desk: Desk::new().api(api.url()).file("team.toml", config).file("pay.sh", SCRIPT),
            database: TeamDatabase::create_on_server(&server),
            server,
        };
        simulation
            .spawn_as("admin", &["team", "publish", "--config", "team.toml"])
            .finish()
            .exits(0);
        simulation.server.ask("checkpoint");
        simulation
    }

    fn spawn_as(&self, login: &str, args: &[&str]) -> Running {
        Running::start(self.desk.command(args).env(TEAM_URL, self.database.format_url(login)))
    }

    fn read_ledger(&self) -> Vec<Payment> {
        let lines = json_lines(&self.desk.read("ledger")).into_iter();
        lines.map(|line| serde_json::from_value(line).unwrap()).collect()
    }

    fn list_open_calls(&self) -> Vec<OpenCall> {
        let rows = self.database.query_as_superuser(LIST_OPEN_CALLS);
        rows.lines().map(|row| serde_json::from_str(row).unwrap()).collect()
    }

    fn count_calls(&self, condition: &str) -> usize {
        let sql = format!("select count(*) from calls where {condition}");
        self.database.query_as_superuser(&sql).parse().unwrap()
    }

    fn request_payment(&mut self) -> Running {
        let serial = u32::try_from(self.requesters.len()).unwrap();
        let payment = Payment {
            serial,
            account: serial / REQUESTS_PER_ACCOUNT,
            order: if self.rng.u8(..4) == 0 { serial.saturating_sub(1) } else { serial },
            amount: self.rng.choice([20, 20, 30, 40]).unwrap(),
        };
        let requester = self.rng.choice(REQUESTERS).unwrap();
        self.requesters.push(requester);
        self.spawn_as(requester, &["run", &serde_json::to_string(&payment).unwrap()])
    }

    /// A random approver decides, who may be the requester or outside the rule's group. A call
    /// that still waits once each of them has approved it is denied.
    fn decide_call(
        &mut self,
        OpenCall { id, state, payment }: &OpenCall,
        is_ending: bool,
    ) -> Running {
        let candidates = if payment.amount == 40 { &APPROVERS[1..] } else { &APPROVERS };
        let mut name = candidates[self.rng.usize(..candidates.len())];
        let approvers = self.approvers.entry(payment.serial).or_default();
        let new_names: Vec<_> =
            candidates.iter().filter(|name| !approvers.contains(*name)).collect();
        let action: &[&str] = if state == "unknown" {
            self.unknown_ids.insert(id.clone());
            if self.read_ledger().iter().any(|paid| paid.serial == payment.serial) {
                &["resolve", "--happened"]
            } else if is_ending || self.rng.u8(..3) == 0 {
                &["resolve", "--did-not-happen"]
            } else {
                &["retry"]
            }
        } else if let Some(new_name) = self.rng.choice(new_names).filter(|_| !is_ending) {
            name = new_name;
            self.approvers.entry(payment.serial).or_default().insert(name);
            &["approve"]
        } else {
            name = "fin";
            &["deny"]
        };
        self.spawn_as(name, &[&["approvals"], action, &[id]].concat())
    }

    /// Keeps two workers and three commands running. With `is_ending`, commands only close calls.
    fn replace_processes(&mut self, is_ending: bool) {
        // A worker exits if the server crashes before it has started.
        self.workers.retain_mut(|worker| !worker.has_exited());
        while self.workers.len() < 2 {
            self.workers.push(self.spawn_as("worker", &["worker", "--lease", "1"]));
        }
        self.finished_count +=
            self.commands.extract_if(.., |(command, _)| command.has_exited()).count();
        if self.commands.len() == 3 {
            return;
        }
        let mut calls = self.list_open_calls();
        calls.retain(|call| self.commands.iter().all(|(_, id)| id.as_ref() != Some(&call.id)));
        let should_decide = is_ending || self.rng.usize(..2) < calls.len();
        let command = match self.rng.choice(calls).filter(|_| should_decide) {
            Some(call) => (self.decide_call(&call, is_ending), Some(call.id)),
            None if is_ending => return,
            None => (self.request_payment(), None),
        };
        self.commands.push(command);
    }

    /// Waits for progress first, so that the rate of kills follows the machine's speed.
    fn kill_random_process(&mut self) {
        let (start_count, finished_count) = (self.desk.read("starts").len(), self.finished_count);
        wait_until("a script to start or commands to end", || {
            self.replace_processes(false);
            self.desk.read("starts").len() > start_count || self.finished_count > finished_count + 1
        });
        let deadline = Instant::now() + Duration::from_millis(self.rng.u64(..150));
        wait_until("the moment of the kill", || {
            self.replace_processes(false);
            Instant::now() >= deadline
        });
        let (kind, is_killed) = match self.rng.u8(..5) {
            0 => {
                self.server.restart();
                ("server", true)
            }
            1 | 2 => {
                // The worker that last started a script is the most likely to be running one.
                let (starts, random_index) = (self.desk.read("starts"), self.rng.usize(..2));
                let has_started =
                    |worker: &Running| starts.ends_with(&format!("{}\n", worker.id()));
                let index = self.workers.iter().position(has_started).unwrap_or(random_index);
                ("worker", self.workers.remove(index).kill().code.is_none())
            }
            _ => {
                let index = self.rng.usize(..self.commands.len());
                ("member", self.commands.remove(index).0.kill().code.is_none())
            }
        };
        *self.kill_counts.entry(kind).or_default() += usize::from(is_killed);
    }

    fn describe_state(&self) -> String {
        let rows = self.database.query_as_superuser(LIST_UNFINISHED_ROWS);
        let commands = self.commands.iter().map(|(command, _)| command);
        let outputs: Vec<_> =
            self.workers.iter().chain(commands).map(Running::read_output).collect();
        format!("{rows}\n{}", outputs.join("\n--\n"))
    }

    fn close_calls(&mut self) {
        let condition = "open or exists (select from requests where finished_at is null)";
        while self.count_calls(condition) > 0 || !self.commands.is_empty() {
            let open_count = self.count_calls("open");
            let deadline = Instant::now() + CLOSE_TIMEOUT;
            wait_until("a call to close", || {
                assert!(Instant::now() < deadline, "no call closed:\n{}", self.describe_state());
                self.replace_processes(true);
                self.count_calls("open") != open_count
                    || (open_count == 0 && self.commands.is_empty())
            });
        }
    }

    #[track_caller]
    fn check_ledger(&self) {
        let (mut orders, mut totals) = (HashSet::new(), HashMap::<_, u32>::new());
        for payment in self.read_ledger() {
            assert!(orders.insert(payment.order), "{payment:?} was paid twice");
            let total = totals.entry(payment.account).or_default();
            *total += payment.amount;
            assert!(*total <= ACCOUNT_MAX, "{payment:?} took its account's total to {total}");
            let mut approvers = self.approvers.get(&payment.serial).cloned().unwrap_or_default();
            approvers.remove(self.requesters[payment.serial as usize]);
            let is_approved = match payment.amount {
                20 => true,
                30 => !approvers.is_empty(),
                _ => approvers.contains("fay") && approvers.contains("fin"),
            };
            assert!(is_approved, "{payment:?} was paid with the approvals of {approvers:?}");
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_call_runs_twice_unapproved_or_past_a_limit() {
    let min_kill_count =
        std::env::var("COUNTERSIGN_TEST_KILLS").map_or(36, |count| count.parse().unwrap());
    let api = MockApi::with(|request| match serde_json::from_str::<Payment>(&request.prompt()) {
        Ok(payment) if request.results().is_empty() => Reply::new().call("pay", payment),
        _ => Reply::say("ok"),
    });
    let mut simulation = Simulation::new(&api);
    while simulation.kill_counts.values().sum::<usize>() < min_kill_count {
        simulation.kill_random_process();
        simulation.check_ledger();
    }
    simulation.close_calls();
    simulation.check_ledger();

    let mut paid_serials: Vec<_> =
        simulation.read_ledger().iter().map(|paid| paid.serial).collect();
    paid_serials.sort_unstable();
    let sql = "select (call::json #>> '{proposed, serial}')::int from calls where state = 'done' order by 1";
    let rows = simulation.database.query_as_superuser(sql);
    assert_eq!(rows.lines().map(|row| row.parse().unwrap()).collect::<Vec<u32>>(), paid_serials);
    assert!(!paid_serials.is_empty(), "no payment was made");
    simulation.spawn_as("aud", &["audit", "verify"]).finish().exits(0);
    let sql = "select owner, id from conversations order by num desc limit 10";
    for row in simulation.database.query_as_superuser(sql).lines() {
        let (owner, id) = row.split_once('|').unwrap();
        let args = ["run", "--json", "--resume", id, "--go-on", "Thanks."];
        assert_eq!(simulation.spawn_as(owner, &args).finish().end()["text"], "ok");
    }
    simulation.check_ledger();
    #[expect(clippy::print_stdout, reason = "the long run's counts")]
    {
        println!(
            "kills: {:?}; {} requests, {} payments ({} after two approvals), {} unknown calls, {} retried, {} denied by the limit",
            simulation.kill_counts,
            simulation.requesters.len(),
            paid_serials.len(),
            simulation.count_calls("state = 'done' and required_approvals = 2"),
            simulation.unknown_ids.len(),
            simulation.count_calls("attempts > 1"),
            simulation.count_calls("state = 'denied' and call like '%over the limit%'"),
        );
    }
}
