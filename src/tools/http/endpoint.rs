//! Sending a tool's request.
//!
//! A high-risk request is sent once, on a connection of its own. It has failed only if it never left
//! or was refused.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use reqwest::{
    Client, StatusCode,
    header::{AUTHORIZATION, HeaderValue},
};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    conditions::Conditions,
    interpreter::Interpreter,
    pick::{self, Pick},
    redirect,
    request::{Request, Template},
    response::Response,
    transport::{create_client, never_sent},
};
use crate::{
    auth::OAuthClient,
    config::{Config, Http, Secrets, Tool},
    model::Risk,
    net::{self, Net},
    os,
    tools::{
        context::RunContext,
        evidence::Intent,
        outcome::{Outcome, Part, StartError},
        report::Report,
        worker::off_thread_if_large,
    },
};

/// The waits before a low-risk request is sent again, unless the server names one.
const BACKOFF: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(600), Duration::from_millis(1800)];

#[derive(Debug)]
pub struct Endpoint {
    /// A key of `Config::auth`.
    pub auth: Option<String>,
    template: Template,
    interpreter: Arc<Interpreter>,
    risk: Risk,
    timeout: Duration,
    secrets: Secrets,
    net: Net,
    client: OnceLock<Result<Client, String>>,
}

/// Why there is no response.
enum Fault {
    NotSent(StartError),
    Lost(String),
}

impl Endpoint {
    /// Reports every problem, and gives `None` if one leaves no request to make.
    pub fn new(
        http: &Http,
        tool: &Tool,
        config: &Config,
        net: &Net,
        report: &mut Report,
    ) -> Option<Self> {
        let mut report = |key: &str, why, hint: &str| report(&format!("http.{key}"), why, hint);
        let guard = &tool.guard;
        let template = Template::new(http, tool, &mut report);
        let conditions = Conditions::compile_conditions(http, &mut report);
        let pick = http.pick.as_deref().map(Pick::parse).transpose();
        let pick = pick.map_err(|why| report("pick", why, pick::HINT)).ok()?;
        Some(Self {
            auth: http.auth.clone(),
            template: template?,
            interpreter: Arc::new(Interpreter { pick, conditions, risk: guard.risk }),
            risk: guard.risk,
            timeout: Duration::from_secs_f64(guard.timeout_seconds),
            secrets: config.secrets.clone(),
            net: net.clone(),
            client: OnceLock::new(),
        })
    }

    /// The method, URL and body, with `${NAME}` in place of each secret.
    pub fn describe_request(&self, args: &Value) -> String {
        self.template.describe(args).unwrap_or_else(|why| format!("No request can be made: {why}."))
    }

    pub async fn run_call(
        &self,
        args: &Value,
        intent: Intent,
        oauth: Option<&OAuthClient>,
        context: &RunContext,
    ) -> Result<Outcome, StartError> {
        let mut may_resend = self.risk == Risk::Low;
        let response = loop {
            let mut request = (self.template.create_request(args, context))
                .map_err(|why| StartError::Permanent(format!("Nothing was sent: {why}.")))?;
            let token = context.cancel.run_until_cancelled(authorize_request(&mut request, oauth));
            let Some(token) = token.await.filter(|_| !context.cancel.is_cancelled()) else {
                return Err(StartError::Permanent("Nothing was sent.".into()));
            };
            let token = token?;
            let exchange = async {
                match self.risk {
                    Risk::High => self.send_request(&request).await,
                    Risk::Low => self.send_with_retries(request).await,
                }
            };
            let response = match context.cancel.run_until_cancelled(exchange).await {
                Some(Ok(response)) => response,
                Some(Err(Fault::NotSent(error))) => return Err(error),
                Some(Err(Fault::Lost(why))) => return Ok(Outcome::Unknown(why)),
                None => return Ok(Outcome::Unknown("The server had not answered.".into())),
            };
            let rejected = oauth.zip(token).filter(|_| response.status == StatusCode::UNAUTHORIZED);
            let Some((oauth, token)) = rejected else { break response };
            let is_renewable =
                context.cancel.run_until_cancelled(oauth.invalidate_access_token(&token)).await;
            if !(matches!(is_renewable, Some(Ok(true))) && std::mem::take(&mut may_resend)) {
                break response;
            }
        };
        let is_compressed = response.headers.contains_key("content-encoding");
        let size = if is_compressed { usize::MAX } else { response.bytes.len() };
        let (interpreter, whole_result) = (self.interpreter.clone(), context.whole_result);
        let mut outcome = off_thread_if_large(size, move || {
            interpreter.interpret_response(response, &intent, whole_result)
        })
        .await;
        if let Outcome::Done(parts) = &mut outcome
            && let Some(names) = self.template.list_dropped_arguments(args)
        {
            parts.push(Part::Text(format!("[This tool does not send these arguments: {names}.]")));
        }
        Ok(outcome)
    }

    /// Follows redirects, and tries again while the server is busy and there is time.
    async fn send_with_retries(&self, mut request: Request) -> Result<Response, Fault> {
        let start = Instant::now();
        let mut waits = BACKOFF.into_iter();
        let mut redirects = 0;
        loop {
            let result = self.send_request(&request).await;
            let asked = match &result {
                Ok(response) if response.status.is_redirection() => {
                    redirects += 1;
                    request = redirect::follow(request, response, redirects, &self.secrets)
                        .map_err(|why| Fault::NotSent(StartError::Permanent(why)))?;
                    continue;
                }
                Ok(response) if is_busy(response.status) => response.retry_after(),
                Err(Fault::Lost(_)) => None,
                _ => return result,
            };
            match waits.next().map(|usual| asked.unwrap_or(usual)) {
                Some(wait) if wait < self.timeout.saturating_sub(start.elapsed()) => {
                    sleep(wait).await;
                }
                _ => return result,
            }
        }
    }

    async fn send_request(&self, request: &Request) -> Result<Response, Fault> {
        let client = self.client.get_or_init(|| create_client(&self.net, self.risk, self.timeout));
        let client =
            client.as_ref().map_err(|why| Fault::NotSent(StartError::Permanent(why.clone())))?;
        let exchange = async { Response::read(request.on(client).send().await?).await };
        exchange.await.map_err(|error| match never_sent(&error) {
            Some(why) => Fault::NotSent(StartError::new(why, os::is_caused_by_exhaustion(&error))),
            None => Fault::Lost(format!(
                "The server's answer was lost: {}.",
                net::describe_cause(&error)
            )),
        })
    }
}

/// Sets the Authorization header, and returns the token in it.
async fn authorize_request(
    request: &mut Request,
    oauth: Option<&OAuthClient>,
) -> Result<Option<String>, StartError> {
    let Some(oauth) = oauth else { return Ok(None) };
    let make_error = |error: String, is_exhausted| {
        let message = format!("Nothing was sent. No access token is available: {error}.");
        StartError::new(message, is_exhausted)
    };
    let token = (oauth.get_access_token().await)
        .map_err(|error| make_error(error.to_string(), error.is_resource_exhaustion()))?;
    if let Some(token) = &token {
        let mut value = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|error| make_error(error.to_string(), false))?;
        value.set_sensitive(true);
        request.headers.insert(AUTHORIZATION, value);
    }
    Ok(token)
}

fn is_busy(status: StatusCode) -> bool {
    status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error()
}
