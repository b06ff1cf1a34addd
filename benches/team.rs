//! Times a team's durable cycle beside its peers, and its inbox at scale:
//! `cargo bench --bench team -- --help`.
#![allow(clippy::print_stdout)]

use std::{
    path::{Path, PathBuf},
    process::Command as Process,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use countersign::{
    config::{Home, TeamLink},
    engine::{
        Approval, Command, ConnectionPurpose, ConversationHandle, DecisionRequest, EngineHandle,
        Event, Options, WorkerSettings,
    },
    model::{CallId, CallState, ConversationId, Role},
    random::generate_id,
};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use url::Url;

/// A tool with no executor runs in the worker's process, as the peers' actions do in theirs.
const CONFIG: &str = r#"
[tools.refund]
description = "Refund an order."
risk = "high"
identity = ["order"]
input_schema.properties = { order = { type = "string" }, amount = { type = "number" } }

[[limits]]
tool = "refund"
sum = "args.amount"
per = "day"
max = 1000000000
"#;
const ROLES: [(&str, Role); 3] = [
    ("bench_requester", Role::Requester),
    ("bench_approver", Role::Approver),
    ("bench_worker", Role::Worker),
];
const WARM_UP_CYCLES: usize = 50;
const IDLE_DURATION: Duration = Duration::from_secs(10);

/// Copies the one waiting call `{count}` times with its conversation, and pads the audit.
const FILL_SQL: &str = "
    set session_replication_role = replica;
    set search_path = countersign;
    create temporary table original as select * from calls where open;
    create temporary table copies as select lpad(n::text, 10, 'c') as conversation_id, lpad(n::text, 8, 'c') as call_id
        from generate_series(2, {count}) n;
    insert into conversations (id, config, mode, title, created, updated, version, owner, reviewers, shared_position)
        select conversation_id, config, mode, title, created, updated, version, owner, reviewers, shared_position
        from copies, conversations where id = (select conversation from original);
    insert into entries (conversation, seq, at, entry) select conversation_id, seq, at, entry
        from copies, entries where conversation = (select conversation from original);
    insert into calls (id, conversation, tool, state, open, high_risk, call, owner, position, is_verified, expires_at,
            required_approvals, reviewers)
        select call_id, conversation_id, tool, state, open, high_risk, replace(call, 'ORD-fill', 'ORD-' || call_id), owner,
            position, is_verified, expires_at, required_approvals, reviewers from copies, original;
    insert into audit select seq + n, at, conversation, call, tool, state, record, excerpt, prose, hash
        from generate_series(1, 1000000) n, audit where seq = (select max(seq) from audit);
    analyze";

#[derive(Parser)]
struct Args {
    /// A superuser's URL on a scratch server that trusts local connections. Databases and roles named bench_* are replaced
    url: Url,
    /// A Python that has DBOS and LangGraph [default: leave the peers out]
    #[arg(long)]
    peer_python: Option<PathBuf>,
    /// Cycles with one requester; 64 requesters run four times as many
    #[arg(long, default_value_t = 500)]
    cycles: usize,
    /// Waiting calls for the inbox; 0 leaves it out
    #[arg(long, default_value_t = 50_000)]
    waiting: usize,
    /// Connected members; the server needs that many connections and ten more
    #[arg(long, default_value_t = 200)]
    members: usize,
    /// Given by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

struct Team {
    url: Url,
    home: tempfile::TempDir,
    requester: EngineHandle,
    approver: EngineHandle,
}

fn run_sql(url: &Url, sql: &str) -> Result<()> {
    let output = Process::new("psql")
        .args(["-Xq", "-v", "ON_ERROR_STOP=1", url.as_str(), "-c", sql])
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn create_database(server: &Url, name: &str) -> Result<Url> {
    run_sql(server, &format!("drop database if exists {name} with (force)"))?;
    run_sql(server, &format!("create database {name}"))?;
    Ok(server.join(name)?)
}

fn start_engine(
    url: &Url,
    home: &Path,
    name: &str,
    purpose: ConnectionPurpose,
) -> Result<EngineHandle> {
    let mut url = url.clone();
    url.set_username(name).ok().context("the URL has no host")?;
    let options =
        Options { team: Some((TeamLink::from_url(url.into()), purpose)), ..Options::default() };
    Ok(EngineHandle::start_engine(Home::at(home), options)?)
}

async fn run_turn(
    handle: &mut ConversationHandle,
    command: Command,
    expected: CallState,
) -> Result<CallId> {
    handle.send_command(command);
    while let Some(event) = handle.receive_event().await {
        if let Event::Ended(end) = event {
            let call =
                handle.get_conversation().calls.last().filter(|call| call.get_state() == expected);
            return Ok(call
                .with_context(|| format!("no call is {}: {end:?}", expected.as_str()))?
                .id
                .clone());
        }
    }
    bail!("the engine has stopped")
}

impl Team {
    async fn create_team(server: &Url) -> Result<Self> {
        let (url, home) = (create_database(server, "bench_countersign")?, tempfile::tempdir()?);
        let admin = start_engine(&url, home.path(), url.username(), ConnectionPurpose::Migration)?;
        for (name, role) in ROLES {
            run_sql(server, &format!("drop role if exists {name}; create role {name} login"))?;
            admin.add_member(name.into(), role, vec![]).await?;
        }
        let path = home.path().join("team.toml");
        std::fs::write(&path, CONFIG)?;
        admin.publish_configuration(path).await?;
        let [requester, approver] = [0, 1].map(|index| {
            start_engine(&url, home.path(), ROLES[index].0, ConnectionPurpose::Member)
        });
        Ok(Self { requester: requester?, approver: approver?, url, home })
    }

    async fn request_call(&self, order: String) -> Result<(ConversationId, CallId)> {
        let mut handle = self.requester.open_conversation(None).await?;
        let command = Command::CallTool {
            tool: "refund".into(),
            args: json!({"order": order, "amount": 25}),
        };
        let call = run_turn(&mut handle, command, CallState::Waiting).await?;
        Ok((handle.get_conversation().metadata.id.clone(), call))
    }

    async fn time_cycle(&self, order: String) -> Result<Duration> {
        let start = Instant::now();
        let (conversation, call) = self.request_call(order).await?;
        let mut handle = self.approver.open_conversation(Some(conversation)).await?;
        let request = DecisionRequest::Approve(Approval::default());
        run_turn(&mut handle, Command::Decide { call, request }, CallState::Done).await?;
        Ok(start.elapsed())
    }

    async fn time_cycles(&self, requester_count: usize, cycle_count: usize) -> Result<Value> {
        let start = Instant::now();
        let run_requester = async |requester| {
            let mut times = vec![];
            for _ in (requester..cycle_count).step_by(requester_count) {
                times.push(self.time_cycle(format!("ORD-{}", generate_id(12))).await?);
            }
            anyhow::Ok(times)
        };
        let mut times = try_join_all((0..requester_count).map(run_requester)).await?.concat();
        let rate = f64::from(u32::try_from(cycle_count)?) / start.elapsed().as_secs_f64();
        times.sort();
        let [p50, p99] =
            [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1000.0);
        Ok(json!({"p50_ms": p50, "p99_ms": p99, "cycles_per_second": rate}))
    }

    async fn time_inbox(&self, args: &Args) -> Result<()> {
        self.request_call("ORD-fill".into()).await?;
        run_sql(&self.url, &FILL_SQL.replace("{count}", &args.waiting.to_string()))?;
        let mut members = vec![];
        for _ in 0..args.members {
            let engine =
                start_engine(&self.url, self.home.path(), ROLES[1].0, ConnectionPurpose::Member)?;
            let mut counts = engine.watch_pending_count(ConversationId::default());
            ensure!(
                counts.recv().await == Some((args.waiting, true)),
                "a member has not seen the calls"
            );
            members.push((engine, counts));
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
        let cpu_before = read_cpu_time()?;
        tokio::time::sleep(IDLE_DURATION).await;
        let cpu_time = read_cpu_time()?.saturating_sub(cpu_before);
        println!(
            "{} idle members and the worker: {cpu_time:.1?} of CPU in {IDLE_DURATION:?}",
            args.members
        );
        for (engine, _) in members.iter().take(3) {
            let start = Instant::now();
            let first_page = engine.load_inbox(None).await?;
            let open_time = start.elapsed();
            let count = engine.load_inbox(Some(first_page)).await?.items.len();
            println!(
                "inbox: open in {open_time:.1?}, all {count} calls in {:.1?}",
                start.elapsed()
            );
        }
        Ok(())
    }
}

/// Of all threads of this process.
fn read_cpu_time() -> Result<Duration> {
    let mut nanoseconds = 0;
    for task in std::fs::read_dir("/proc/self/task")? {
        let text = std::fs::read_to_string(task?.path().join("schedstat")).unwrap_or_default();
        nanoseconds +=
            text.split(' ').next().and_then(|field| field.parse::<u64>().ok()).unwrap_or(0);
    }
    Ok(Duration::from_nanos(nanoseconds))
}

fn time_peer(
    python: &Path,
    server: &Url,
    peer: &str,
    (requester_count, cycle_count): (usize, usize),
) -> Result<Value> {
    let url = create_database(server, &format!("bench_{peer}"))?;
    let output = Process::new(python)
        .args([concat!(env!("CARGO_MANIFEST_DIR"), "/benches/team_peers.py"), url.as_str(), peer])
        .args(["--cycles", &cycle_count.to_string(), "--requesters", &requester_count.to_string()])
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn print_row(name: &str, requester_count: usize, figures: &Value) {
    let [p50, p99, rate] = ["p50_ms", "p99_ms", "cycles_per_second"]
        .map(|key| figures[key].as_f64().unwrap_or(f64::NAN));
    println!(
        "{name:12} {requester_count:2} requester(s): p50 {p50:7.1} ms, p99 {p99:7.1} ms, {rate:5.0} cycles/s"
    );
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    let team = Team::create_team(&args.url).await?;
    let worker = start_engine(&team.url, team.home.path(), ROLES[2].0, ConnectionPurpose::Worker)?;
    let (lines, mut log) = mpsc::unbounded_channel();
    let settings = WorkerSettings {
        lease: Duration::from_secs(10),
        max_requests: 128,
        lines,
        drain: CancellationToken::new(),
    };
    tokio::select! {
        result = worker.run_worker(settings) => result?,
        _ = log.recv() => {}
    }
    team.time_cycles(1, WARM_UP_CYCLES).await?;
    for load @ (requester_count, cycle_count) in [(1, args.cycles), (64, args.cycles * 4)] {
        print_row(
            "countersign",
            requester_count,
            &team.time_cycles(requester_count, cycle_count).await?,
        );
        if let Some(python) = &args.peer_python {
            for peer in ["dbos", "langgraph"] {
                print_row(peer, requester_count, &time_peer(python, &args.url, peer, load)?);
            }
        }
    }
    if args.waiting > 0 {
        team.time_inbox(&args).await?;
    }
    Ok(())
}
