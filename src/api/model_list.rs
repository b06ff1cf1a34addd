//! Fetching an endpoint's list of models.

use std::time::Duration;

use indexmap::IndexMap;
use reqwest::{Method, Request, header::HeaderValue};
use serde_json::Value;

use super::{
    catalogue::{Catalogue, Model},
    exchange::{Exchange, Failure},
    request::API_VERSION,
};
use crate::net;

const MAX_PAGE_BYTES: usize = 16 << 20;
const MAX_PAGE_COUNT: usize = 100;
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn fetch_models(
    mut exchange: Exchange<'_>,
    catalogue: &Catalogue,
) -> Result<Vec<Model>, Failure> {
    exchange.idle_timeout = exchange.idle_timeout.min(PAGE_TIMEOUT);
    let (mut models, mut cursor) = (IndexMap::new(), None);
    for _ in 0..MAX_PAGE_COUNT {
        let Some(page) = fetch_page(&mut exchange, cursor.as_deref()).await? else { break };
        let entries = page["data"].as_array().into_iter().flatten();
        let listed = entries.filter_map(|entry| catalogue.learn(entry));
        models.extend(listed.map(|model| (model.id.clone(), model)));
        let last_id = page["last_id"].as_str().map(String::from);
        if page["has_more"] != true || last_id.is_none() || last_id == cursor {
            break;
        }
        cursor = last_id;
    }
    Ok(models.into_values().collect())
}

/// `None` if the endpoint has no list.
async fn fetch_page(
    exchange: &mut Exchange<'_>,
    after_id: Option<&str>,
) -> Result<Option<Value>, Failure> {
    let mut url = exchange.endpoint.base.append_path("/v1/models");
    let cursor = after_id.map(|id| ("after_id", id));
    url.query_pairs_mut().append_pair("limit", "1000").extend_pairs(cursor);
    let mut request = Request::new(Method::GET, url);
    *request.timeout_mut() = Some(exchange.idle_timeout);
    request.headers_mut().insert("anthropic-version", HeaderValue::from_static(API_VERSION));
    exchange.authorize_request(&mut request).await?;
    if !exchange.endpoint.has_model_list() {
        return Ok(None);
    }
    let response = exchange.send_request(request).await?;
    let (status, headers) = (response.status(), response.headers().clone());
    if matches!(status.as_u16(), 404 | 405 | 501) {
        return Ok(None);
    }
    let body = net::read_body(response, MAX_PAGE_BYTES).await;
    let body = body.map_err(|error| exchange.describe_network_error(error))?;
    match serde_json::from_slice(&body) {
        Ok(page) if status.is_success() => Ok(Some(page)),
        _ => {
            let text = String::from_utf8_lossy(&body);
            Err(exchange.describe_response(status.as_u16(), &headers, &text))
        }
    }
}
