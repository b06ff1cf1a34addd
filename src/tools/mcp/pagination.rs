//! Fetching every page of a server's tool list.

use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

use indexmap::IndexSet;
use rmcp::model::{ClientRequest, ListToolsRequest, PaginatedRequestParams, ServerResult};
use serde_json::Value;

use super::{
    connection::Connection,
    fault::{Fault, FaultKind},
    wire::RAW_PAGE_KEY,
};

/// The most tools that the API can search.
const MAX_TOOLS: usize = 10_000;

#[derive(Debug, Default, PartialEq)]
pub struct ToolList {
    /// Plain JSON, so that one malformed tool does not invalidate the others.
    pub offers: IndexSet<Value>,
    /// The names of the tools whose `x-mcp-header` annotations are valid or do not apply.
    pub callable_names: HashSet<String>,
    /// Why later pages are missing.
    pub truncation_reason: Option<String>,
}

/// Also returns when the shortest `ttlMs` of its pages ends.
pub async fn fetch_tool_list(
    connection: &Connection,
) -> Result<(ToolList, Option<SystemTime>), Fault> {
    let started_at = SystemTime::now();
    let mut list = ToolList::default();
    let mut expiries = Vec::new();
    let mut seen_cursors = HashSet::new();
    let mut cursor: Option<String> = None;
    let truncation_reason = loop {
        let mut page = match fetch_page(connection, cursor.clone(), &mut list).await {
            Ok(page) => page,
            Err(fault) if cursor.is_some() && matches!(fault.kind, FaultKind::Error(_)) => {
                break Some(fault.message);
            }
            Err(fault) => return Err(fault.with_context("It did not list its tools.")),
        };
        let ttl = page["ttlMs"].as_f64().map(|millis| millis.max(0.0) / 1000.0);
        let ttl = ttl.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        expiries.extend(ttl.and_then(|ttl| started_at.checked_add(ttl)));

        let previous_count = list.offers.len();
        match page.get_mut("tools").map(Value::take) {
            Some(Value::Array(offers)) => list.offers.extend(offers),
            // Go encodes an empty list as null.
            Some(Value::Null) => {}
            _ if cursor.is_some() => break Some("A page has no `tools`.".into()),
            _ => {
                let message = "Its answer holds no list of tools. Check that it is an MCP server.";
                return Err(Fault::new(FaultKind::Lost, message));
            }
        }
        if list.offers.len() > MAX_TOOLS {
            let message = format!("It offers more than {MAX_TOOLS} tools. Have it offer fewer.");
            return Err(Fault::new(FaultKind::Lost, message));
        }
        let next_cursor = match &page["nextCursor"] {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => break None,
        };
        if !seen_cursors.insert(next_cursor.clone()) && list.offers.len() == previous_count {
            break Some("A page came twice.".into());
        }
        cursor = Some(next_cursor);
    };
    // An empty cursor is valid, but many servers mean the end by it, and then repeat or refuse it.
    list.truncation_reason = truncation_reason.filter(|_| cursor.as_deref() != Some(""));
    Ok((list, expiries.into_iter().min()))
}

/// Returns the page as the server sent it, and adds to `list.callable_names`.
async fn fetch_page(
    connection: &Connection,
    cursor: Option<String>,
    list: &mut ToolList,
) -> Result<Value, Fault> {
    let params = PaginatedRequestParams::default().with_cursor(cursor);
    let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(params));
    let response = connection.service.send_request(request).await;
    let ServerResult::ListToolsResult(result) = response.map_err(|error| Fault::from(&error))?
    else {
        return Ok(Value::Null);
    };
    list.callable_names.extend(result.tools.into_iter().map(|tool| tool.name.into_owned()));
    Ok(result.meta.and_then(|mut meta| meta.0.remove(RAW_PAGE_KEY)).unwrap_or_default())
}
