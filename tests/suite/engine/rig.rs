//! A small bank whose ledger is kept outside the program, and an engine to drive it with.

use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use countersign::{
    config::{Home, TeamLink},
    engine::{
        Approval, Command, ConnectionPurpose, ConversationHandle, DecisionRequest,
        EndpointSettings, EngineHandle, Event, Options, Status, TurnEnd,
    },
    model::{CallId, CallState, Clock, Interface},
};
use serde_json::{Value, json};

use crate::support::{
    api::{MockApi, Reply, get_unavailable_url},
    backend::{APPROVER, Deployment, EDITOR},
    desk::Desk,
    team_database::TEAM_URL,
};

const BANK: &str = r#"
[tools.look]
description = "Look an order up."
risk = "low"
input_schema.properties = { order = { type = "string" }, then = { type = "string" } }
input_schema.required = ["order"]
command = ["sh", "look.sh"]

[tools.pay]
description = "Pay."
input_schema.properties = { order = { type = "string" }, amount = { type = "number" }, then = { type = "string" } }
input_schema.required = ["order", "amount"]
command = ["sh", "pay.sh"]
refusal_exits = [3]
identity = ["order"]
"#;

pub const SMALL_IS_ALLOWED: &str = r#"
[[rules]]
tool = "pay"
when = "args.amount <= 20"
action = "allow"
reason = "small payments need no sign-off"
"#;

/// The argument `then` says how a script behaves. One that holds goes on once the file `go` exists.
const SCRIPT: &str = r#"
args=$(cat)
case "$args" in *refuse*) echo "no funds" >&2; exit 3;; esac
case "$args" in *hold*) echo "$args" >> held; while [ ! -e go ] && [ -e held ]; do sleep 0.02; done;; esac
[ -e closed ] && exit 3
echo "$COUNTERSIGN_IDEMPOTENCY_KEY $args" >> LEDGER
case "$args" in *die*) [ -e mended ] || exit 1;; *slow*) sleep 0.01;; esac
echo "$args"
"#;

/// `top` holds top-level keys. `more` goes on from the table of `pay`.
pub fn bank(api: &MockApi, top: &str, more: &str) -> Desk {
    Desk::with_config(&format!("{top}\n{BANK}{more}"))
        .file("pay.sh", SCRIPT.replace("LEDGER", "ledger"))
        .file("look.sh", SCRIPT.replace("LEDGER", "lookups"))
        .api(api.url())
}

/// Each payment's idempotency key and arguments.
pub fn ledger(desk: &Desk) -> Vec<(String, Value)> {
    let text = desk.read("ledger");
    let payments = text.lines().map(|line| line.split_once(' ').unwrap());
    // A script that is started just before the program dies gets no arguments.
    payments
        .map(|(key, args)| (key.into(), serde_json::from_str(args).unwrap_or_default()))
        .collect()
}

pub fn paid(desk: &Desk) -> Vec<String> {
    ledger(desk)
        .iter()
        .map(|(_, args)| format!("{} {}", args["order"].as_str().unwrap(), args["amount"]))
        .collect()
}

pub trait Calls {
    fn pay(self, order: &str, amount: impl Into<Value>) -> Self;
    fn pay_then(self, order: &str, then: &str) -> Self;
    fn look(self, order: &str) -> Self;
}

impl Calls for Reply {
    fn pay(self, order: &str, amount: impl Into<Value>) -> Self {
        self.call("pay", json!({ "order": order, "amount": amount.into() }))
    }

    fn pay_then(self, order: &str, then: &str) -> Self {
        self.call("pay", json!({ "order": order, "amount": 5, "then": then }))
    }

    fn look(self, order: &str) -> Self {
        self.call("look", json!({ "order": order }))
    }
}

/// Gives these replies, and then says "ok" to everything.
pub fn model(replies: impl IntoIterator<Item = Reply>) -> MockApi {
    let api = MockApi::with(|_| Reply::say("ok"));
    replies.into_iter().for_each(|reply| api.push(reply));
    api
}

/// Takes "ORDER AMOUNT" or "ORDER HOW" as the prompt, and asks for that payment.
pub fn start_payment_api() -> MockApi {
    MockApi::with(|request| {
        match request.prompt().split_once(' ').filter(|_| request.results().is_empty()) {
            None => Reply::say("ok"),
            Some((order, rest)) => match rest.parse::<Value>() {
                Ok(amount) => Reply::new().pay(order, amount),
                Err(_) => Reply::new().pay_then(order, rest),
            },
        }
    })
}

/// The setting of a time zone whose midnight is hours away, so that no daily limit resets in a test.
pub fn format_time_zone() -> &'static str {
    static SETTING: LazyLock<String> = LazyLock::new(|| {
        let hour = jiff::Timestamp::now().as_second() % 86_400 / 3600;
        format!("time_zone = 'Etc/GMT{:+}'", hour - 12)
    });
    &SETTING
}

/// The system clock plus an offset that a test advances.
#[derive(Default)]
pub struct OffsetClock(AtomicI64);

impl OffsetClock {
    pub fn advance_millis(&self, millis: i64) {
        self.0.fetch_add(millis, Ordering::Relaxed);
    }
}

impl Clock for OffsetClock {
    fn get_time(&self) -> jiff::Timestamp {
        jiff::Timestamp::now() + jiff::SignedDuration::from_millis(self.0.load(Ordering::Relaxed))
    }
}

pub fn start_engine(desk: &Desk, api: &MockApi) -> EngineHandle {
    start_engine_with_clock(desk, api).0
}

pub fn start_engine_with_clock(desk: &Desk, api: &MockApi) -> (EngineHandle, Arc<OffsetClock>) {
    let team_url = desk.environment().get(TEAM_URL).map(|url| url.to_str().unwrap().into());
    start_engine_for_url(desk, api.url(), team_url)
}

fn start_engine_for_url(
    desk: &Desk,
    api_url: &str,
    team_url: Option<String>,
) -> (EngineHandle, Arc<OffsetClock>) {
    let clock = Arc::new(OffsetClock::default());
    let options = Options {
        config: Some(desk.path("countersign.toml")),
        is_interactive: true,
        interface: Interface::Terminal,
        clock: Some(clock.clone()),
        team: team_url.map(|url| (TeamLink::from_url(url), ConnectionPurpose::Member)),
        ..Options::default()
    };
    let engine = EngineHandle::start_engine(Home::at(desk.home()), options).unwrap();
    engine.set_endpoint(EndpointSettings::new(Some(api_url), Some("dummy")).unwrap());
    (engine, clock)
}

/// Runs a `Command::Decide`. In a team other members run it, and then the turn of `chat` goes on.
pub async fn decide_call(
    desk: &Deployment,
    command: Command,
    chat: &mut ConversationHandle,
) -> Ended {
    let Some(database) = &desk.database else { return chat.run(command).await };
    let conversation_id = chat.get_conversation().metadata.id.clone();
    let open_ids: Vec<_> =
        chat.get_conversation().get_open_calls().iter().map(|call| call.id.clone()).collect();
    let run_as = async |login, command| {
        let url = Some(database.format_url(login));
        let (engine, _) = start_engine_for_url(desk, get_unavailable_url(), url);
        let mut review = engine.open_conversation(Some(conversation_id.clone())).await.unwrap();
        let refused = review.run(command).await.refused;
        let is_final =
            |id: &CallId| review.get_conversation().find_call(id).unwrap().get_state().is_final();
        (refused, !open_ids.is_empty() && open_ids.iter().all(is_final))
    };
    let (refused, resumes_by_itself) = match &command {
        Command::Decide {
            call,
            request: DecisionRequest::Approve(Approval { edit: Some(_), .. }),
        } => {
            let request = DecisionRequest::Approve(Approval::default());
            let approval = Command::Decide { call: call.clone(), request };
            match run_as(EDITOR, command).await {
                (refused, _) if refused.concat().contains("edit is recorded") => {
                    run_as(APPROVER, approval).await
                }
                result => result,
            }
        }
        _ => run_as(APPROVER, command).await,
    };
    if !resumes_by_itself {
        chat.send_command(Command::Continue);
    }
    Ended { refused, ..chat.ended().await }
}

pub fn drive(test: impl Future<Output = ()>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let test = async {
        tokio::time::timeout(Duration::from_secs(300), test).await.expect("the test hung")
    };
    tokio::task::LocalSet::new().block_on(&runtime, test);
}

pub async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Another test's child holds every open file between its fork and its exec, this call's marker too.
pub async fn until_gone(desk: &Desk, chat: &ConversationHandle, call: usize) {
    let marker = desk.path(&format!("locks/call-{}", chat.get_conversation().calls[call].id));
    until(|| !countersign::tools::may_be_alive(&marker)).await;
}

/// What came of a command.
#[derive(Debug)]
pub struct Ended {
    pub end: TurnEnd,
    pub refused: Vec<String>,
    pub unsent: Vec<String>,
}

impl Ended {
    #[track_caller]
    pub fn done(self) -> Self {
        assert_eq!((&self.end.status, &self.refused), (&Status::Done, &vec![]));
        self
    }

    #[track_caller]
    pub fn assert_incomplete(self) -> Self {
        assert!(
            matches!(self.end.status, Status::Incomplete { .. }) && self.refused.is_empty(),
            "{self:?}"
        );
        self
    }

    #[track_caller]
    pub fn waiting(self) -> Self {
        assert_eq!(self.end.status, Status::Waiting);
        self
    }

    #[track_caller]
    pub fn failed(self, with: &str) -> Self {
        assert!(
            matches!(&self.end.status, Status::Failed { message, .. } if message.contains(with)),
            "{self:?}"
        );
        self
    }

    #[track_caller]
    pub fn refused(self, with: &str) -> Self {
        assert!(self.refused.iter().any(|why| why.contains(with)), "{self:?}");
        self
    }
}

pub trait Driven {
    async fn ended(&mut self) -> Ended;
    async fn run(&mut self, command: Command) -> Ended;
    async fn say(&mut self, text: &str) -> Ended;
    fn decision(&self, call: usize, request: DecisionRequest) -> Command;
    fn approval(&self, call: usize) -> Command;
    fn states(&self) -> Vec<CallState>;
    async fn wait_for_states(&mut self, expected: &[CallState]);
}

impl Driven for ConversationHandle {
    async fn ended(&mut self) -> Ended {
        let (mut refused, mut unsent) = (vec![], vec![]);
        loop {
            match self.receive_event().await.unwrap() {
                Event::Rejected(why) => refused.push(why.to_string()),
                Event::Unsent(draft) => unsent.push(draft.text),
                Event::Ended(end) => return Ended { end, refused, unsent },
                _ => {}
            }
        }
    }

    async fn run(&mut self, command: Command) -> Ended {
        self.send_command(command);
        self.ended().await
    }

    async fn say(&mut self, text: &str) -> Ended {
        self.run(Command::Send(text.into())).await
    }

    fn decision(&self, call: usize, request: DecisionRequest) -> Command {
        Command::Decide { call: self.get_conversation().calls[call].id.clone(), request }
    }

    fn approval(&self, call: usize) -> Command {
        self.decision(call, DecisionRequest::Approve(Approval::default()))
    }

    async fn wait_for_states(&mut self, expected: &[CallState]) {
        while self.states() != expected {
            self.receive_event().await.unwrap();
        }
    }

    fn states(&self) -> Vec<CallState> {
        self.get_conversation().calls.iter().map(|call| call.get_state()).collect()
    }
}
