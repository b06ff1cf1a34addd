//! Converts format 1's calls: started ones get an execution, and waiting ones an expiry.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;

use crate::{
    model::{
        Call, CallState, Execution, Fingerprint, Origin, Risk, StoredCharge, ToolVersion,
        WorkspaceId, add_hours,
    },
    store::{
        DailyPeriod,
        error::Result,
        sql::{Row, params},
        transaction::Transaction,
    },
};

/// Digests a call's arguments with the given function. The policy defines how.
pub type Fingerprinter = fn(&Value, &dyn Fn(&str) -> String) -> Fingerprint;

/// The default `approval_timeout_hours`, counted from the migration.
const EXPIRY_HOURS: f64 = 168.0;
/// Format 1's identity is three digests: of the path and tool, of the names, and of the values.
const DIGEST_LENGTH: usize = 24;
/// The `workspace` of the sample shop's configuration.
const SAMPLE_WORKSPACE: &str = "sample-shop";

pub(super) fn convert_calls(transaction: &Transaction, fingerprinter: Fingerprinter) -> Result<()> {
    let db = transaction.db;
    let mut tools_by_origin = HashMap::<String, BTreeSet<String>>::new();
    db.collect_rows("select distinct config, tool from calls_1", &[], |row| {
        Ok(tools_by_origin.entry(row.get_column(0)?).or_default().insert(row.get_column(1)?))
    })?;
    let sibling_names: HashMap<_, _> = tools_by_origin
        .into_iter()
        .map(|(origin, tools)| (origin, Vec::from_iter(tools).join("\n")))
        .collect();
    let sql = "select id, config, tool, started_at, identity, charges from calls_1
               where spent and started_at is not null order by num";
    db.collect_rows(sql, &[], |row| {
        let siblings = sibling_names.get(row.get_text(1)?).map(String::as_str);
        convert_started_call(transaction, row, siblings, fingerprinter)
    })?;
    // Format 1's day is the system's. It runs to its end even if `time_zone` is set after the upgrade.
    let today = transaction.now.to_zoned_datetime(TimeZone::system());
    let [start, end] = [today.start_of_day(), today.tomorrow().and_then(|day| day.start_of_day())]
        .map(|midnight| midnight.map_or(transaction.now, |midnight| midnight.timestamp()));
    let period = DailyPeriod { time_zone: String::new(), start, end };
    for origin in sibling_names.keys() {
        transaction.set_daily_period(&get_workspace(origin), &period)?;
        transaction.join_workspace(origin, &get_workspace(origin), [])?;
    }

    for mut call in transaction.list_open_calls()?.calls {
        if call.get_state() == CallState::Waiting {
            call.expires_at = Some(add_hours(transaction.now, EXPIRY_HOURS));
            transaction.update_call(&call)?;
        }
    }
    db.execute_statement("drop table calls_1", params![]).map(drop)
}

fn get_workspace(origin: &str) -> WorkspaceId {
    if Origin::from(origin) == Origin::Sample {
        SAMPLE_WORKSPACE.into()
    } else {
        WorkspaceId::default()
    }
}

/// A corrupt call is converted from its columns alone.
fn convert_started_call(
    transaction: &Transaction,
    row: &dyn Row,
    sibling_names: Option<&str>,
    fingerprinter: Fingerprinter,
) -> Result<()> {
    let (id, origin, started) =
        (row.get_column(0)?, row.get_text(1)?, row.get_column::<Timestamp>(3)?);
    let call = transaction.get_call(&id).ok();
    let identity =
        row.get_text(4).ok().and_then(|key| key.get(2 * DIGEST_LENGTH..)).map(String::from);
    let risk = if identity.is_some() { Risk::High } else { Risk::Low };
    let digest = |text: &str| transaction.compute_digest(&[text]);
    let mut charges: BTreeMap<String, StoredCharge> =
        row.get_json_or_default(5).unwrap_or_default();
    let mut fingerprint = Fingerprint::new();
    if let Some(call) = call.as_ref().filter(|_| risk == Risk::High) {
        fingerprint = fingerprinter(&call.args, &digest);
        let amount = u8::from(was_allowed_by_rule(call)).into();
        charges.insert(
            Execution::UNASKED_MEASURE.into(),
            StoredCharge { bucket: digest(""), amount, max: None },
        );
    }
    let tool = ToolVersion {
        workspace: get_workspace(origin),
        origin: origin.into(),
        name: row.get_column(2)?,
        target: call.as_ref().map_or_default(|call| call.target.clone()),
        risk,
        argument_names: None,
        identity_names: None,
    };
    let version = transaction.register_version(&tool, sibling_names, started)?;
    let attempt = call.map_or(1, |call| call.attempts.max(1));
    let execution = Execution { call: id, attempt, started, fingerprint, identity, charges };
    transaction.insert_execution(version, &execution, false)
}

fn was_allowed_by_rule(call: &Call) -> bool {
    call.decision.as_ref().is_some_and(|decision| decision.actor.is_rule())
}
