//! Sending a request, and retrying it.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    time::Duration,
};

use reqwest::{
    Method,
    header::{ACCEPT, CONTENT_TYPE, HeaderValue},
};
use rust_decimal::Decimal;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    body::MessageReader,
    catalogue::{Catalogue, Model, PricingContext, Traits},
    endpoint::Endpoint,
    error::Error,
    exchange::{Exchange, Failure},
    headers::format_head,
    model_list::fetch_models,
    optional_field::FieldSet,
    pending_request::PendingRequest,
    reply::{Reply, Stop},
    request::{Request, RequestFormat},
    route::Route,
    sse::StreamError,
    throttle::Throttle,
};
use crate::{
    config::Config,
    model::{Charge, Progress, Usage, Wire, block::tool_uses},
    net::{self, Net},
};

const MAX_ERROR_BYTES: usize = 64 << 10;

/// Cheap to create. All its requests share connections, and slow down together after a 429.
pub struct Client {
    endpoint: Endpoint,
    net: Net,
    http: OnceLock<Result<reqwest::Client, Error>>,
    /// How long a server may send no content.
    idle_timeout: Duration,
    retry_timeout: Duration,
    catalogue: Catalogue,
    /// Set once the list was fetched for a model that is newer than this program.
    model_list_fetched: OnceCell<()>,
    /// By model, the fields without which a rejected request succeeded.
    rejected_fields: Mutex<HashMap<String, FieldSet>>,
    throttle: Throttle,
}

impl Client {
    pub fn new(endpoint: Endpoint, config: &Config, net: Net) -> Self {
        Self {
            endpoint,
            net,
            http: OnceLock::new(),
            idle_timeout: Duration::from_secs_f64(config.stream_timeout_seconds),
            retry_timeout: Duration::from_secs_f64(config.retry_timeout_seconds),
            catalogue: Catalogue::new(config),
            model_list_fetched: OnceCell::new(),
            rejected_fields: Mutex::default(),
            throttle: Throttle::new(),
        }
    }

    /// For a batch. One request writes the prompt cache before the others are sent, and a request
    /// that gets a 429 has more attempts while others succeed.
    pub fn queue_behind_rate_limit(&self) {
        self.throttle.enable_batch_mode();
    }

    /// Streams one reply, with retries. Dropping the future cancels it.
    pub async fn send(
        &self,
        request: &Request<'_>,
        report: &mut dyn FnMut(Progress),
    ) -> Result<Reply, Error> {
        let mut pending = self.prepare_request(request).await?;
        loop {
            let cache_permit = self.throttle.wait_for_cache_write().await;
            while let Some(wait) = self.throttle.get_remaining_pause() {
                let cause = "The rate limit was reached".into();
                report(Progress::Retrying { attempt: pending.attempt_count, wait, cause });
                tokio::time::sleep(wait).await;
            }
            let mut exchange = self.create_exchange()?;
            let mut failure = match self.send_attempt(&mut pending, &mut exchange, report).await {
                Ok(reply) => {
                    self.throttle.record_success();
                    let omitted_fields = pending.format.omitted_fields;
                    let mut rejected_fields = self.lock_rejected_fields();
                    rejected_fields.entry(request.model.into()).or_default().extend(omitted_fields);
                    return Ok(reply);
                }
                Err(failure) => failure,
            };
            let retry =
                pending.plan_retry(&mut failure, &exchange, &self.catalogue, &self.throttle);
            let Some(wait) = retry.await else {
                return Err(failure.into_error());
            };
            drop(cache_permit);
            let (attempt, cause) = (pending.attempt_count, failure.cause);
            report(Progress::Retrying { attempt, wait, cause });
            tokio::time::sleep(wait).await;
        }
    }

    /// Every page of the model list. Its capabilities are remembered for `traits`. Empty if the
    /// endpoint has no list; a cloud provider's credential is then still loaded, to verify it.
    pub async fn models(&self) -> Result<Vec<Model>, Error> {
        let result = fetch_models(self.create_exchange()?, &self.catalogue).await;
        result.map_err(Failure::into_error)
    }

    /// What is known of a model, without asking the endpoint.
    pub fn traits(&self, model: &str) -> Traits {
        self.catalogue.traits(model)
    }

    /// US dollars for one request, or `None` when the price is unknown.
    pub fn cost(&self, model: &str, usage: &Usage) -> Option<Decimal> {
        self.catalogue.compute_cost(self.get_pricing_context(model, &Value::Null), usage)
    }

    /// The settings that have no effect with this provider, or are unlikely to work.
    pub fn list_provider_warnings(&self, config: &Config, model: &str) -> Vec<String> {
        self.endpoint.list_warnings(config, model, self.catalogue.is_known(model))
    }

    async fn prepare_request<'a>(
        &'a self,
        request: &'a Request<'a>,
    ) -> Result<PendingRequest<'a>, Error> {
        if self.endpoint.has_model_list() && self.catalogue.is_new(request.model) {
            // Without the list, the request is sent in its plainest form.
            self.model_list_fetched.get_or_init(|| async { drop(self.models().await) }).await;
        }
        let mut omitted_fields = self.endpoint.list_unsupported_fields();
        omitted_fields.extend(self.lock_rejected_fields().get(request.model).into_iter().flatten());
        let abilities = self.catalogue.abilities(request.model);
        let format = RequestFormat { abilities, route: &self.endpoint.route, omitted_fields };
        PendingRequest::new(request, format, self.retry_timeout)
    }

    async fn send_attempt(
        &self,
        pending: &mut PendingRequest<'_>,
        exchange: &mut Exchange<'_>,
        report: &mut dyn FnMut(Progress),
    ) -> Result<Reply, Failure> {
        let Request { model, trace, .. } = *pending.request;
        let response = self.post_request(pending, exchange, report).await?;
        let earlier_charge = pending.charge;
        let mut on_metadata = |message: &Value| {
            self.throttle.record_response_start();
            let usage = Usage::from_json(&message["usage"]);
            let cost =
                self.catalogue.compute_cost(self.get_pricing_context(model, message), &usage);
            pending.charge = earlier_charge + Charge { usage, cost };
            Progress::Charge(pending.charge)
        };
        let reader = MessageReader { exchange, trace, report, on_metadata: &mut on_metadata };
        let reply = Reply::new(reader.read_message(response).await?, model);
        if reply.stop == Stop::ToolUse && tool_uses(&reply.content).next().is_none() {
            return Err(exchange.describe_stream_error(&StreamError::MissingToolUse));
        }
        Ok(Reply { usage: pending.charge.usage, cost: pending.charge.cost, ..reply })
    }

    /// Returns the response if its status is 2xx.
    async fn post_request(
        &self,
        pending: &mut PendingRequest<'_>,
        exchange: &mut Exchange<'_>,
        report: &mut dyn FnMut(Progress),
    ) -> Result<reqwest::Response, Failure> {
        let Request { model, trace, .. } = *pending.request;
        let path = self.endpoint.route.get_path(model);
        let mut request =
            reqwest::Request::new(Method::POST, self.endpoint.base.append_path(&path));
        *request.body_mut() = Some(pending.encoded.body.clone().into());
        let headers = request.headers_mut();
        // The other routes have the version in the body.
        if matches!(self.endpoint.route, Route::Messages) {
            let version = HeaderValue::from_static(pending.encoded.api_version);
            headers.insert("anthropic-version", version);
        }
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        // As the official SDK sends it. Bedrock rejects `text/event-stream`.
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        headers.insert("x-stainless-retry-count", pending.attempt_count.into());
        pending.attempt_count += 1;
        exchange.authorize_request(&mut request).await?;
        if trace {
            let first_line = format!("POST {}{path}", self.endpoint.label());
            let head = format_head(&first_line, request.headers());
            report(Progress::Wire(Wire::Request { head, body: pending.encoded.body.clone() }));
        }
        let response = exchange.send_request(request).await?;
        let status = response.status();
        if trace {
            let head =
                format_head(&format!("{:?} {status}", response.version()), response.headers());
            report(Progress::Wire(Wire::Response { head: exchange.redact_secrets(&head) }));
        }
        if status.is_success() {
            return Ok(response);
        }
        let headers = response.headers().clone();
        let body =
            tokio::time::timeout(self.idle_timeout, net::read_body(response, MAX_ERROR_BYTES));
        // The status suffices if the body never arrives.
        let body = body.await.ok().and_then(Result::ok).unwrap_or_default();
        let text = String::from_utf8_lossy(&body);
        if trace {
            report(Progress::Wire(Wire::Bytes(exchange.redact_secrets(&text).into())));
        }
        Err(exchange.describe_response(status.as_u16(), &headers, &text))
    }

    fn get_pricing_context<'a>(&self, model: &'a str, message: &'a Value) -> PricingContext<'a> {
        PricingContext {
            requested_model: model,
            reported_model: message["model"].as_str().unwrap_or(model),
            is_regional_endpoint: self.endpoint.is_regional(model),
            is_us_only: message["usage"]["inference_geo"] == "us",
        }
    }

    fn create_exchange(&self) -> Result<Exchange<'_>, Error> {
        let http = self.http.get_or_init(|| self.create_http_client());
        Ok(Exchange {
            http: http.as_ref().map_err(Error::clone)?,
            endpoint: &self.endpoint,
            sent_headers: reqwest::header::HeaderMap::new(),
            request_id: None,
            idle_timeout: self.idle_timeout,
        })
    }

    fn create_http_client(&self) -> Result<reqwest::Client, Error> {
        let builder =
            self.net.create_http_builder().map_err(|error| Error::setup(error.to_string()))?;
        let direct = self.endpoint.base.is_plain_and_local();
        let builder = if direct { builder.no_proxy() } else { builder };
        builder.read_timeout(self.idle_timeout).build().map_err(|error| {
            let reason = net::describe_cause(&error);
            Error::setup(format!("HTTP cannot be set up: {reason}. Check the proxy variables."))
        })
    }

    fn lock_rejected_fields(&self) -> MutexGuard<'_, HashMap<String, FieldSet>> {
        self.rejected_fields.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
