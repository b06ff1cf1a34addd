//! Replaying recorded calls through a draft.

use countersign::{
    config::Config,
    model::{
        Action::{Allow, Ask, Deny},
        BacktestReport, Circumstances, Ground, Masked, RecordedCall,
        RecordedOutcome::{
            self, AllowedByPolicy, ApprovedByPerson, DeniedByPerson, DeniedByPolicy,
        },
        Risk, Tally,
    },
    policy::{Backtest, Policy},
};
use jiff::{Timestamp, tz};
use serde_json::json;

use super::{TOOLS, rule};

/// `time` is a day of March 2026 and an hour in UTC, as in `01T09`.
fn parse_time(time: &str) -> Timestamp {
    format!("2026-03-{time}:00:00Z").parse().unwrap()
}

fn create_call(id: &str, time: &str, amount: u32, outcome: RecordedOutcome) -> RecordedCall {
    let args = json!({ "order": id, "amount": amount });
    RecordedCall {
        id: id.into(),
        created: parse_time(time),
        root_conversation: "c".into(),
        in_batch: false,
        tool: "refund".into(),
        risk: Risk::High,
        masked_args: Masked::exempt_value(args.clone()),
        args,
        circumstances: Circumstances::default(),
        outcome,
        has_failed: false,
    }
}

/// Days start at 22:00 UTC.
fn replay_calls(
    draft: &str,
    since: &str,
    calls: impl IntoIterator<Item = RecordedCall>,
) -> BacktestReport {
    let tools =
        TOOLS.replace("command = [\"refund\"]", "command = ['refund']\npreview.tool = 'look'");
    let config = Config::parse(&(tools + draft), "c.toml".as_ref()).unwrap();
    let policy = Policy::new(&config).unwrap();
    let mut backtest =
        Backtest::new(&policy, &config, tz::offset(2).to_time_zone(), parse_time(since));
    calls.into_iter().for_each(|call| backtest.replay_call(call));
    backtest.into_report()
}

fn get_figures(tally: &Tally) -> (u64, String) {
    (tally.call_count, tally.amount.to_string())
}

#[test]
fn only_changes_are_listed_and_a_denial_by_a_person_comes_first() {
    let mut repeat = create_call("repeat", "01T09", 1, DeniedByPerson);
    repeat.circumstances.doubts = vec![Ground { source: "repeat".into(), reason: String::new() }];
    let report = replay_calls(
        &(rule("args.amount <= 20", "allow") + &rule("args.amount > 100", "deny")),
        "01T00",
        [
            create_call("large", "01T01", 200, ApprovedByPerson),
            create_call("small", "01T02", 10, ApprovedByPerson),
            create_call("medium", "01T03", 50, ApprovedByPerson),
            create_call("banned", "01T04", 60, DeniedByPolicy),
            create_call("refused", "01T05", 20, DeniedByPerson),
            repeat,
        ],
    );
    let changes: Vec<_> = report.changes.iter().map(|it| (it.id.as_str(), it.draft)).collect();
    assert_eq!(changes, [("refused", Allow), ("small", Allow), ("banned", Ask), ("large", Deny)]);
    assert_eq!(get_figures(&report.recorded.asked), (5, "281".into()));
    assert_eq!(get_figures(&report.draft.allowed), (2, "30".into()));
    assert_eq!(get_figures(&report.draft.asked), (3, "111".into()));
    assert_eq!(get_figures(&report.draft.denied), (1, "200".into()));
}

#[test]
fn limits_count_what_would_have_run_on_each_day() {
    let limit = "[[limits]]\ntool = 'refund'\nsum = 'args.amount'\nper = 'day'\nmax = 100\n";
    let report = replay_calls(
        &(rule("true", "allow") + limit),
        "01T08",
        [
            create_call("before since", "01T01", 60, AllowedByPolicy),
            RecordedCall {
                has_failed: true,
                ..create_call("failed", "01T09", 40, AllowedByPolicy)
            },
            create_call("over", "01T10", 41, AllowedByPolicy),
            create_call("fits", "01T11", 40, AllowedByPolicy),
            create_call("full", "01T21", 1, AllowedByPolicy),
            create_call("next day", "01T22", 100, AllowedByPolicy),
        ],
    );
    assert!(report.changes.iter().map(|change| &change.id).eq(["over", "full"]), "{report:?}");
    assert_eq!(report.recorded.allowed.call_count, 5);

    let calls = (0..22).map(|index| create_call(&index.to_string(), "01T09", 1, AllowedByPolicy));
    assert_eq!(replay_calls(&rule("true", "allow"), "01T00", calls).draft.asked.call_count, 2);
}

#[test]
fn a_call_that_lacks_a_needed_value_is_counted_apart() {
    let previews = [None, Some(json!({})), Some(json!({ "status": "sent" }))];
    let calls = previews.map(|preview| {
        let mut call = create_call("a", "01T09", 7, ApprovedByPerson);
        call.circumstances.evidence.preview = preview;
        call
    });
    let renamed =
        RecordedCall { tool: "pay".into(), ..create_call("b", "01T09", 1, ApprovedByPerson) };
    let draft = rule("preview.status == 'sent'", "deny");
    let report = replay_calls(&draft, "01T00", calls.into_iter().chain([renamed]));
    assert_eq!(get_figures(&report.incomplete), (3, "15".into()));
    assert!(report.missing_values.keys().eq(["preview", "preview.status", "the tool pay"]));
    assert_eq!((report.recorded.asked.call_count, report.draft.denied.call_count), (1, 1));
}
