//! A tool's SQL, checked and split into statements, and the values of one call.

use std::{fmt::Write, sync::Arc};

use indexmap::IndexSet;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    scan::{Statement, scan},
    token::{Dialect, Mistake, ROW_WRITES},
};
use crate::{
    config::{Sql, SqlStep},
    model::Risk,
    tools::context::RunContext,
};

const IDEMPOTENCY_KEY: &str = "_idempotency_key";
const APPROVER: &str = "_approver";

pub const STOPPED: &str = "The SQL was stopped";
pub const READ_ONLY: &str =
    "This tool is low-risk, so its connection is read-only. A tool that writes must be high-risk";

const TRANSACTION_CONTROL: [&str; 9] =
    ["begin", "start", "commit", "end", "rollback", "abort", "prepare", "savepoint", "release"];

/// Tools' names, each with a statement or with the database's error for it.
pub type ByTool = Vec<(String, String)>;

pub struct Plan {
    pub steps: Vec<Step>,
    pub read_only: bool,
    max_rows: usize,
    /// As the configuration has it.
    written: String,
}

pub struct Step {
    pub statement: Statement,
    pub expect_rows: Option<u64>,
    pub otherwise: Option<String>,
}

impl Step {
    /// Whether its count is of rows changed rather than of rows returned.
    pub fn writes_rows(&self) -> bool {
        ROW_WRITES.contains(&self.statement.verb.as_str())
            || self.statement.counting_query.is_some()
    }

    /// Whether it can write rows that the database does not count.
    pub fn calls_procedure(&self) -> bool {
        matches!(self.statement.verb.as_str(), "call" | "do")
    }

    /// The SQL that is sent to the database.
    pub fn get_sql(&self) -> &str {
        let statement = &self.statement;
        statement.counting_query.as_ref().map_or(&statement.text, |query| &query.text)
    }
}

impl Plan {
    pub fn new(
        sql: &Sql,
        dialect: Dialect,
        risk: Risk,
        arguments: &[&str],
    ) -> Result<Self, (usize, Mistake)> {
        let mut steps = Vec::new();
        for (index, declared) in sql.steps.iter().enumerate() {
            let placed = |mistake| (index, mistake);
            for step in split(declared, dialect).map_err(placed)? {
                check(&step.statement, arguments).map_err(placed)?;
                steps.push(step);
            }
        }
        let written: Vec<_> =
            sql.steps.iter().map(|step| step.query.trim().trim_end_matches(';')).collect();
        let written = written.join(";\n");
        Ok(Self { steps, read_only: risk == Risk::Low, max_rows: sql.max_rows, written })
    }

    /// Whether a call that changes no row has failed. It has not if the tool expects that, or if a
    /// later step finds the work of an earlier attempt by its idempotency key.
    pub fn must_change_rows(&self) -> bool {
        let is_write = |step: &Step| step.writes_rows() || step.calls_procedure();
        let Some(last_write) = self.steps.iter().rposition(is_write) else { return false };
        let finds_earlier_attempt = self.steps[last_write + 1..].iter().any(|step| {
            step.expect_rows.is_some_and(|count| count > 0)
                && step.statement.parameters.iter().any(|name| name == IDEMPOTENCY_KEY)
        });
        let expects_none = self.steps.iter().all(|it| !is_write(it) || it.expect_rows == Some(0));
        !finds_earlier_attempt && !expects_none
    }

    /// The statements that can be compiled without running those before them.
    pub fn standalone(&self) -> impl Iterator<Item = &str> {
        let is_query = |step: &&Step| step.writes_rows() || step.statement.verb == "select";
        self.steps.iter().take_while(is_query).map(Step::get_sql)
    }

    /// The SQL, then the value of each argument that it binds.
    pub fn describe(&self, args: &Value) -> String {
        let names = self.steps.iter().flat_map(|step| &step.statement.parameters);
        let mut text = self.written.clone();
        for name in names.filter(|name| !is_built_in(name)).collect::<IndexSet<_>>() {
            let _ = write!(text, "\n-- :{name} = {}", args[name]);
        }
        text
    }
}

fn split(declared: &SqlStep, dialect: Dialect) -> Result<Vec<Step>, Mistake> {
    let statements = scan(&declared.query, dialect)?.into_iter();
    let mut steps: Vec<_> = statements
        .map(|statement| Step {
            statement,
            expect_rows: None,
            otherwise: declared.otherwise.clone(),
        })
        .collect();
    let Some(last) = steps.len().checked_sub(1) else {
        return Err(Mistake::new("the query holds no statement", "Write one, such as a select."));
    };
    let any_write = steps.iter().any(Step::writes_rows);
    for (index, step) in steps.iter_mut().enumerate() {
        if step.writes_rows() || (!any_write && index == last) {
            step.expect_rows = declared.expect_rows;
        }
    }
    Ok(steps)
}

fn check(statement: &Statement, arguments: &[&str]) -> Result<(), Mistake> {
    if TRANSACTION_CONTROL.contains(&statement.verb.as_str()) {
        return Err(Mistake::new(
            format!("a tool cannot use {}", statement.verb.to_uppercase()),
            "Leave it out: all the statements of a call already run in one transaction.",
        ));
    }
    let is_known = |name: &str| arguments.contains(&name) || is_built_in(name);
    match statement.parameters.iter().find(|name| !is_known(name)) {
        Some(name) => Err(Mistake::new(
            format!("`:{name}` names no argument of this tool"),
            format!(
                "Add it to input_schema.properties, or use one of :{}.",
                [arguments, &[IDEMPOTENCY_KEY, APPROVER]].concat().join(", :")
            ),
        )),
        None => Ok(()),
    }
}

fn is_built_in(name: &str) -> bool {
    [IDEMPOTENCY_KEY, APPROVER].contains(&name)
}

pub struct Call {
    pub plan: Arc<Plan>,
    pub stop: CancellationToken,
    pub max_rows: usize,
    /// Whether a truncated result is an error.
    pub needs_whole_result: bool,
    values: Value,
}

impl Call {
    pub fn new(plan: Arc<Plan>, args: &Value, context: &RunContext) -> Self {
        // These come last, so that an argument cannot pose as one of them.
        let mut values = args.as_object().cloned().unwrap_or_default();
        values.insert(IDEMPOTENCY_KEY.into(), context.idempotency_key.clone().into());
        values.insert(APPROVER.into(), context.approver.clone().into());
        Self {
            max_rows: if context.whole_result { usize::MAX } else { plan.max_rows },
            needs_whole_result: context.whole_result,
            plan,
            stop: context.cancel.clone(),
            values: values.into(),
        }
    }

    /// How many rows of a step to fetch. A write runs to its end, since each row may have effects.
    pub fn get_fetch_limit(&self, step: &Step) -> Option<u64> {
        let needed = step.expect_rows.unwrap_or(0).max(self.max_rows as u64);
        self.plan.read_only.then_some(needed.saturating_add(1))
    }

    /// The value for each placeholder of a step. An argument that was left out is null.
    pub fn values<'a>(&'a self, step: &'a Step) -> impl ExactSizeIterator<Item = &'a Value> {
        step.statement.parameters.iter().map(|name| &self.values[name])
    }

    /// The error of a call that was rolled back.
    pub fn failure(&self, why: &str) -> String {
        let end = if why.ends_with(['.', '!', '?']) { "" } else { "." };
        let effect = if self.plan.read_only { "" } else { " Nothing was changed." };
        format!("{why}{end}{effect}")
    }
}

/// The whole number that a JSON number stands for, whether it was written `20` or `20.0`.
pub fn whole(number: &serde_json::Number) -> Option<i64> {
    let text = number.to_string();
    text.strip_suffix(".0").unwrap_or(&text).parse().ok()
}
