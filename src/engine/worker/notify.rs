//! Posting a line to the team's webhook when a call waits, becomes unknown or expires.

use std::{
    cell::{OnceCell, RefCell},
    rc::Rc,
    time::Duration,
};

use serde_json::json;
use tokio::task::JoinSet;

use super::log::Log;
use crate::{
    config::Config,
    model::{Actor, Call, CallState, Evidence, Quorum},
    net::{Net, describe_cause},
    text::{first_chars, one_line},
    tools::Tool,
};

const POST_TIMEOUT: Duration = Duration::from_secs(10);
/// Further lines are dropped while this many posts are open.
const MAX_OPEN_POSTS: usize = 64;
const MAX_SUMMARY_CHARS: usize = 300;

#[derive(Default)]
pub(super) struct Notifier {
    client: OnceCell<Result<Rc<reqwest::Client>, String>>,
    posts: RefCell<JoinSet<()>>,
}

/// `None` unless people must hear of the state that `call` has just reached.
fn format_line(call: &Call, tool: Option<&Tool>) -> Option<String> {
    let has_expired =
        call.decision.as_ref().is_some_and(|decision| decision.actor == Actor::System);
    let status = match call.get_state() {
        CallState::Waiting => {
            let missing =
                call.quorum.as_ref().unwrap_or(&Quorum::default()).describe_missing_votes(&[]);
            format!("is waiting for {}", missing.unwrap_or_default())
        }
        CallState::Paused => "is waiting for an answer to its server's question".into(),
        CallState::Unknown => "has an unknown outcome, which someone must check".into(),
        CallState::Cancelled if has_expired => "has expired undecided".into(),
        _ => return None,
    };
    let args = call.get_masked_args();
    let summary = tool.and_then(|tool| tool.render_summary(args, &Evidence::EMPTY));
    let summary = one_line(&summary.unwrap_or_else(|| args.to_string()));
    let (id, requester) = (&call.id, call.requester.as_deref().unwrap_or_default());
    let details =
        escape_markup(&format!("{}: {}", call.tool, first_chars(&summary, MAX_SUMMARY_CHARS)));
    Some(format!(
        "Call {id} by {} {status}: `{details}`. See `countersign approvals show {id}`",
        escape_markup(requester)
    ))
}

/// Within a code span, this leaves no mention, link or formatting in Slack, Mattermost or Discord.
fn escape_markup(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('`', "'").replace('@', "@\u{200b}")
}

impl Notifier {
    /// Returns at once. A failure is only logged.
    pub fn post_transition(&self, config: &Config, call: &Call, tool: Option<&Tool>, log: &Log) {
        let Some(url) = &config.notify_url else { return };
        let Some(text) = format_line(call, tool) else { return };
        let client = self.client.get_or_init(|| {
            let builder = Net::new(config.ca_file.clone())
                .create_http_builder()
                .map_err(|error| error.to_string())?;
            builder
                .timeout(POST_TIMEOUT)
                .build()
                .map(Rc::new)
                .map_err(|error| describe_cause(&error))
        });
        let mut posts = self.posts.borrow_mut();
        while posts.try_join_next().is_some() {}
        let request = match client {
            Ok(_) if posts.len() >= MAX_OPEN_POSTS => {
                Err(format!("{MAX_OPEN_POSTS} posts are still open"))
            }
            Ok(client) => Ok(client.post(url).json(&json!({"text": config.secrets.redact(&text)}))),
            Err(error) => Err(error.clone()),
        };
        let (log, id) = (log.clone(), call.id.clone());
        posts.spawn_local(async move {
            let post = async {
                let response = request?.send().await.and_then(reqwest::Response::error_for_status);
                // The URL is a credential.
                response.map_err(|error| describe_cause(&error.without_url()))
            };
            if let Err(error) = post.await {
                log.write_event("notify_failed", json!({"call": id, "error": error}));
            }
        });
    }

    pub async fn wait_for_posts(&self) {
        self.posts.take().join_all().await;
    }
}
