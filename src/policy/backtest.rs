//! Replaying recorded calls, in order, through a draft's rules and limits.

use std::collections::HashMap;

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use rust_decimal::Decimal;
use serde_json::Value;

use super::{
    compiled::Policy,
    facts::Facts,
    limit::Spent,
    value::{Val, plain_number},
};
use crate::{
    config::{Config, Period, Tool},
    model::{Action, BacktestReport, RecordedCall, Verdict, VerdictChange},
};

pub struct Backtest<'a> {
    policy: &'a Policy,
    config: &'a Config,
    time_zone: TimeZone,
    /// Earlier calls only count toward limits.
    since: Timestamp,
    totals: HashMap<Account, Decimal>,
    /// By tool and day.
    unasked_counts: HashMap<(String, Date), u32>,
    report: BacktestReport,
}

#[derive(PartialEq, Eq, Hash)]
struct Account {
    limit_number: usize,
    scope: Scope,
    bucket: String,
}

#[derive(PartialEq, Eq, Hash)]
enum Scope {
    Day(Date),
    Conversation(String),
}

impl<'a> Backtest<'a> {
    /// `policy` is compiled from `config`.
    pub fn new(
        policy: &'a Policy,
        config: &'a Config,
        time_zone: TimeZone,
        since: Timestamp,
    ) -> Self {
        let (totals, unasked_counts, report) = Default::default();
        Self { policy, config, time_zone, since, totals, unasked_counts, report }
    }

    pub fn replay_call(&mut self, call: RecordedCall) {
        let (policy, evidence) = (self.policy, &call.circumstances.evidence);
        let day = self.time_zone.to_datetime(call.created).date();
        let (mut spent, mut charges, mut amount) = (vec![], vec![], None);
        for limit in policy.limits_on(&call.tool) {
            let charge = limit.compute_charge(&call.args, evidence);
            let scope = match limit.per {
                Period::Day => Scope::Day(day),
                Period::Conversation => Scope::Conversation(call.root_conversation.clone()),
            };
            let account = Account { limit_number: limit.number, scope, bucket: charge.bucket };
            spent.push(Spent {
                limit,
                amount: self.totals.get(&account).copied().unwrap_or_default(),
            });
            amount =
                amount.or(limit.sum.is_some().then_some(charge.amount).filter(|it| !it.is_zero()));
            charges.push((account, charge.amount));
        }
        let unasked_key = (call.tool.clone(), day);
        let unasked_today = self.unasked_counts.get(&unasked_key).copied().unwrap_or_default();
        let is_reported = call.created >= self.since;
        let verdict = is_reported.then(|| self.evaluate_call(&call, &spent, unasked_today));

        // A person is assumed to decide as they did at the time.
        let (would_run, is_unasked) = match &verdict {
            Some(Ok(verdict)) if verdict.action != Action::Ask => {
                let is_allowed = verdict.action == Action::Allow;
                (
                    is_allowed,
                    is_allowed && verdict.get_deciding_ground().source.starts_with("rule "),
                )
            }
            Some(Ok(_)) => (call.outcome.has_run(), false),
            _ => (call.outcome.has_run(), call.outcome.get_action() == Action::Allow),
        };
        if would_run && !call.has_failed {
            for (account, amount) in charges {
                let total = self.totals.entry(account).or_default();
                *total = total.saturating_add(amount);
            }
            *self.unasked_counts.entry(unasked_key).or_default() += u32::from(is_unasked);
        }
        if let Some(verdict) = verdict {
            let amount = amount.or_else(|| parse_amount(&call.args["amount"]));
            self.report_call(call, verdict, amount);
        }
    }

    pub fn into_report(mut self) -> BacktestReport {
        self.report.changes.sort_by_key(|change| (change.draft, change.recorded));
        self.report
    }

    /// The error names the value that the call lacks.
    fn evaluate_call(
        &self,
        call: &RecordedCall,
        spent: &[Spent],
        unasked_today: u32,
    ) -> Result<Verdict, String> {
        let tool = self.config.tools.get(&call.tool);
        let server = call.tool.split_once("__").map(|(server, _)| server);
        if tool.is_none() && !server.is_some_and(|name| self.config.mcp.contains_key(name)) {
            return Err(format!("the tool {}", call.tool));
        }
        if let Some(name) = tool.and_then(|tool| find_missing_argument(tool, &call.args)) {
            return Err(format!("args.{name}"));
        }
        let evidence = &call.circumstances.evidence;
        let verdict = self.policy.compute_verdict(&Facts {
            tool: &call.tool,
            risk: tool.map_or(call.risk, |tool| tool.guard.risk),
            input_schema: tool.map_or(&Value::Null, |tool| &tool.input_schema),
            args: &call.args,
            evidence,
            spent,
            repeat: None,
            undeclared_kinds: &[],
            granted_by: call.circumstances.granted_by.as_deref(),
            message_queued: false,
            in_batch: call.in_batch,
            unasked_today,
            undeclared_arguments: &[],
            doubts: &call.circumstances.doubts,
        });
        // After a failed lookup, or without an optional argument, the call would really ask.
        let is_conclusive = verdict.action != Action::Ask || !evidence.failures.is_empty();
        let mut missing = verdict.readings.iter().filter(|reading| reading.value.is_none());
        match missing.find(|reading| !is_conclusive && !reading.expression.starts_with("sources."))
        {
            Some(reading) => Err(reading.expression.clone()),
            None => Ok(verdict),
        }
    }

    fn report_call(
        &mut self,
        call: RecordedCall,
        verdict: Result<Verdict, String>,
        amount: Option<Decimal>,
    ) {
        let (report, currency) = (&mut self.report, call.masked_args["currency"].as_str());
        let mut verdict = match verdict {
            Ok(verdict) => verdict,
            Err(missing) => {
                *report.missing_values.entry(missing).or_default() += 1;
                return report.incomplete.add_call(amount, currency);
            }
        };
        report.recorded.get_tally_mut(call.outcome.get_action()).add_call(amount, currency);
        report.draft.get_tally_mut(verdict.action).add_call(amount, currency);
        if verdict.action != call.outcome.get_action() {
            report.changes.push(VerdictChange {
                id: call.id,
                created_at: call.created,
                tool: call.tool,
                args: call.masked_args,
                amount,
                recorded: call.outcome,
                draft: verdict.action,
                by: verdict.grounds.swap_remove(0).source,
            });
        }
    }
}

fn find_missing_argument<'t>(tool: &'t Tool, args: &Value) -> Option<&'t str> {
    let required = tool.input_schema["required"].as_array()?.iter().filter_map(Value::as_str);
    required.into_iter().find(|name| args.get(name).is_none())
}

fn parse_amount(value: &Value) -> Option<Decimal> {
    value.as_str().map_or_else(|| Val::from(value).number().ok(), plain_number)
}
