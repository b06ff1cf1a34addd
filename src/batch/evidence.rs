//! The calls that an earlier run's results file shows as started: evidence that does not depend on
//! the history.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::Path,
};

use serde::Deserialize;
use serde_json::Value;

use crate::model::{CallId, CallState};

#[derive(Deserialize)]
struct ResultLine {
    calls: Vec<ListedCall>,
}

#[derive(Deserialize)]
struct ListedCall {
    id: CallId,
    state: CallState,
    tool: String,
    args: Value,
}

/// The id, tool and arguments of each. Whatever is not a batch's result yields none.
pub fn read_started_calls(path: &Path) -> Vec<(CallId, String, Value)> {
    let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return vec![] };
    let has_started = |call: &ListedCall| call.state.counts_toward_limits();
    let calls: Vec<_> =
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")) {
            let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(file);
            let headers = reader.headers().ok();
            let column =
                headers.and_then(|headers| headers.iter().position(|name| name == "calls"));
            let cells = reader
                .into_records()
                .map_while(Result::ok)
                .filter_map(|row| Some(row.get(column?)?.to_owned()));
            cells
                .flat_map(|cell| cell.lines().filter_map(parse_cell_line).collect::<Vec<_>>())
                .filter(has_started)
                .collect()
        } else {
            let lines = BufReader::new(file).lines().map_while(Result::ok);
            let results = lines.filter_map(|line| serde_json::from_str::<ResultLine>(&line).ok());
            results.flat_map(|result| result.calls).filter(has_started).collect()
        };
    calls.into_iter().map(|call| (call.id, call.tool, call.args)).collect()
}

/// Parses `ID STATE TOOL ARGS`.
fn parse_cell_line(line: &str) -> Option<ListedCall> {
    let mut fields = line.splitn(4, ' ');
    Some(ListedCall {
        id: fields.next()?.into(),
        state: serde_json::from_value(fields.next()?.into()).ok()?,
        tool: fields.next()?.into(),
        args: serde_json::from_str(fields.next()?).unwrap_or_default(),
    })
}
