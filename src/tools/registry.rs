//! The one way to run a tool, whatever its kind.

use std::{
    path::PathBuf,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use indexmap::IndexMap;
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::{
    catalogue::Catalogue,
    configured,
    context::RunContext,
    evidence::{Intent, verify_outcome},
    executor::Executor,
    mcp::{Listing, Server},
    outcome::{Outcome, Part, StartError},
    output,
    published::PublishedTools,
    server_status::ServerStatus,
    sql::Database,
    tool::Tool,
};
use crate::{
    auth::{OAuthClient, OAuthProvider},
    config::{Config, Problems},
    model::Risk,
    net::Net,
};

/// How long an executor has, once told to stop, to tidy up and say how far it got.
const CANCELLATION_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a call waits for a file descriptor or a process before it fails.
const RESOURCE_TIMEOUT: Duration = Duration::from_mins(10);
/// The range of the delay between two attempts to start, in milliseconds.
const RESOURCE_RETRY_MILLIS: std::ops::Range<u64> = 50..250;

/// The tools of one configuration and profile, with their connections and servers.
pub struct ToolRegistry {
    config: Arc<Config>,
    databases: IndexMap<String, Arc<Database>>,
    servers: IndexMap<String, Server>,
    oauth: OAuthProvider,
    /// The tools that the configuration itself declares.
    configured_tools: Vec<Arc<Tool>>,
    /// The profile's names and globs, if there is a profile.
    allowed: Option<Vec<String>>,
    /// On a team member's machine, what the worker's servers report.
    published: PublishedTools,
    latest: Mutex<Option<Snapshot>>,
    changes: watch::Sender<()>,
}

/// A catalogue, and the servers' lists that it was made from.
struct Snapshot {
    listings: Vec<Arc<Listing>>,
    catalogue: Arc<Catalogue>,
}

impl ToolRegistry {
    /// Checks schemas, templates and SQL parameters. Connects to nothing. Logs and tokens go
    /// under `data_directory`.
    #[expect(clippy::needless_pass_by_value, reason = "callers make both for this call alone")]
    pub fn new(
        config: Arc<Config>,
        profile: Option<&str>,
        net: Net,
        data_directory: PathBuf,
    ) -> Result<Self, Problems> {
        let mut problems = Vec::new();
        let allowed = profile.and_then(|name| {
            get_profile_tools(&config, name).map_err(|unknown| problems.extend(unknown.0)).ok()
        });
        let oauth = OAuthProvider::new(&config, &net, &data_directory);
        let log_directory = data_directory.join("logs");
        let databases = config.databases.iter().map(|(name, declared)| {
            (name.clone(), Arc::new(Database::new(declared, &config.folder, net.clone())))
        });
        let databases = databases.collect();
        let configured_tools = configured::build_tools(
            &config,
            |_, declared, arguments, report| {
                Executor::build(&config, &databases, &net, declared, arguments, report)
            },
            &mut problems,
        );
        let changes = watch::Sender::new(());
        let mut servers = IndexMap::new();
        for name in config.mcp.keys() {
            match Server::new(&config, name, &net, &oauth, &log_directory, &changes) {
                Ok(server) => drop(servers.insert(name.clone(), server)),
                Err(found) => problems.extend(found.0),
            }
        }
        if !problems.is_empty() {
            return Err(Problems(problems));
        }
        let allowed = allowed.map(<[_]>::to_vec);
        Ok(Self {
            config,
            databases,
            servers,
            oauth,
            configured_tools,
            allowed,
            published: PublishedTools::default(),
            latest: Mutex::default(),
            changes,
        })
    }

    /// For a team member: it describes and validates the tools, and can run none.
    pub fn from_published(
        config: Arc<Config>,
        profile: Option<&str>,
        published: PublishedTools,
    ) -> Result<Self, Problems> {
        let allowed = profile.map(|name| get_profile_tools(&config, name)).transpose()?;
        Ok(Self {
            databases: IndexMap::new(),
            servers: IndexMap::new(),
            oauth: OAuthProvider::new(&config, &Net::default(), "".as_ref()),
            configured_tools: published.build_tools(&config)?,
            allowed: allowed.map(<[_]>::to_vec),
            published,
            latest: Mutex::default(),
            changes: watch::Sender::new(()),
            config,
        })
    }

    /// Starts the MCP servers in the background, if they have not been started.
    pub fn start_servers(&self) {
        self.servers.values().for_each(Server::start_server);
    }

    /// Starts the servers, and waits until each is up, has failed or has run out of time.
    pub async fn wait_until_ready(&self) {
        join_all(self.servers.values().map(Server::wait_until_ready)).await;
    }

    /// Today's tools. The same `Arc` comes back until a server's list changes.
    pub fn get_catalogue(&self) -> Arc<Catalogue> {
        let listings: Vec<_> = self.servers.values().map(Server::get_listing).collect();
        let mut latest = self.latest.lock().expect("nothing panics while it is held");
        latest.take_if(|old| !old.listings.iter().zip(&listings).all(|(a, b)| Arc::ptr_eq(a, b)));
        let snapshot = latest.get_or_insert_with(|| {
            let remote = listings.iter().flat_map(|listing| &listing.tools);
            let tools = self.configured_tools.iter().chain(remote).cloned().collect();
            let warnings = listings.iter().flat_map(|listing| &listing.warnings);
            let warnings = warnings.chain(&self.published.warnings).cloned().collect();
            let allowed = self.allowed.as_deref();
            let catalogue = Catalogue::new(self.config.clone(), allowed, tools, warnings);
            Snapshot { listings, catalogue: Arc::new(catalogue) }
        });
        snapshot.catalogue.clone()
    }

    pub fn list_server_statuses(&self) -> Vec<ServerStatus> {
        let published =
            self.published.list_server_statuses(&self.config).filter(|_| self.servers.is_empty());
        self.servers.values().map(Server::get_status).chain(published).collect()
    }

    /// Changes whenever a server's state or list of tools does.
    pub fn subscribe_to_changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Starts a server afresh, once its calls under way have ended.
    pub fn restart_server(&self, server: &str) {
        if let Some(server) = self.servers.get(server) {
            server.restart_server();
        }
    }

    /// Tries each database and server, and looks for programs. Gives a label for each, and what
    /// was found, or what is wrong and how to mend it.
    pub async fn run_diagnostics(&self) -> Vec<(String, Result<String, String>)> {
        self.start_servers();
        let catalogue = self.get_catalogue();
        let findings = self.databases.iter().map(async |(name, database)| {
            let tools = catalogue.all().iter().filter_map(|tool| match &tool.executor {
                Executor::Sql(sql) if sql.uses_database(database) => {
                    Some((tool.name.as_str(), sql))
                }
                _ => None,
            });
            let statements = tools.flat_map(|(name, sql)| {
                sql.list_standalone_statements().map(move |text| (name.into(), text.into()))
            });
            (format!("database {name}"), database.diagnose_database(statements.collect()).await)
        });
        let redact = |text: String| self.config.secrets.redact(&text).into_owned();
        let servers = (self.servers.iter())
            .map(async |(name, server)| (format!("server {name}"), server.diagnose_server().await));
        let programs = self.configured_tools.iter().filter_map(|tool| match &tool.executor {
            Executor::Command(command) => {
                Some((format!("tool {}", tool.name), Err(command.obstacle()?)))
            }
            _ => None,
        });
        let findings = join_all(findings)
            .await
            .into_iter()
            .chain(programs)
            .chain(self.oauth.diagnose_clients().await)
            .chain(join_all(servers).await);
        findings.map(|(label, found)| (label, found.map(redact).map_err(redact))).collect()
    }

    /// Runs a call once, within its time-out. Results and errors come back capped and free of secrets.
    /// A low-risk call is never `Unknown`.
    pub async fn run_tool(&self, tool: &Tool, args: &Value, context: RunContext) -> Outcome {
        let args = &tool.normalize_arguments(args);
        let outcome = match self.run_when_resources_allow(tool, args, &context).await {
            Outcome::Unknown(why) if tool.guard.risk == Risk::Low => Outcome::Failed(why),
            outcome => outcome,
        };
        let is_uncapped = context.whole_result && matches!(outcome, Outcome::Done(_));
        let max_bytes = if is_uncapped { usize::MAX } else { tool.guard.max_output_bytes };
        output::finish(outcome, max_bytes, self.config.clone()).await
    }

    /// Ends each server once its calls under way have ended. A later call starts it again.
    pub fn shutdown_when_idle(&self) {
        self.servers.values().for_each(Server::shutdown_when_idle);
    }

    /// Ends the servers. Dropping the tool registry ends them too, less politely.
    pub async fn shutdown_servers(&self) {
        join_all(self.servers.values().map(Server::shutdown_server)).await;
    }

    /// `None` unless a call to `tool` would first have to request an OAuth token.
    pub fn prepare_token_fetch(
        &self,
        tool: &Tool,
    ) -> Option<impl Future<Output = Result<(), String>> + use<>> {
        let client = self.find_oauth_client(tool).filter(OAuthClient::needs_token_request)?;
        let (config, seconds) = (self.config.clone(), tool.guard.timeout_seconds);
        Some(async move {
            let reason =
                match timeout(Duration::from_secs_f64(seconds), client.get_access_token()).await {
                    Ok(Ok(_)) => return Ok(()),
                    Ok(Err(error)) => config.secrets.redact(&error.to_string()).into_owned(),
                    Err(_) => format!("timed out after {seconds} s (the tool's timeout_seconds)"),
                };
            Err(format!("Nothing was sent. No access token is available: {reason}."))
        })
    }

    fn find_oauth_client(&self, tool: &Tool) -> Option<OAuthClient> {
        match &tool.executor {
            Executor::Http(endpoint) => self.oauth.find_client(endpoint.auth.as_ref()?),
            Executor::Mcp { server, .. } => self.oauth.find_server_client(server),
            _ => None,
        }
    }

    /// Waiting for resources does not count toward the tool's timeout.
    async fn run_when_resources_allow(
        &self,
        tool: &Tool,
        args: &Value,
        context: &RunContext,
    ) -> Outcome {
        let deadline = Instant::now() + RESOURCE_TIMEOUT;
        while !context.cancel.is_cancelled() {
            match self.run_with_timeout(tool, args, context).await {
                Ok(outcome) => return outcome,
                Err(StartError::Permanent(message)) => return Outcome::Failed(message),
                Err(StartError::ResourcesExhausted(message)) if Instant::now() >= deadline => {
                    let remedy = "Raise the limits on open files and processes (ulimit -n, -u).";
                    return Outcome::Failed(format!("{message} {remedy}"));
                }
                Err(StartError::ResourcesExhausted(_)) => {
                    let delay = Duration::from_millis(fastrand::u64(RESOURCE_RETRY_MILLIS));
                    context.cancel.run_until_cancelled(sleep(delay)).await;
                }
            }
        }
        Outcome::Failed("Cancelled before it started.".into())
    }

    async fn run_with_timeout(
        &self,
        tool: &Tool,
        args: &Value,
        context: &RunContext,
    ) -> Result<Outcome, StartError> {
        let stop = context.cancel.child_token();
        // Work on another thread must also stop if this future is dropped.
        let _stop_on_drop = stop.drop_guard_ref();
        let context = RunContext { cancel: stop.clone(), ..context.clone() };
        let mut work = pin!(self.run_executor(tool, args, &context));

        let seconds = tool.guard.timeout_seconds;
        let cause = tokio::select! {
            biased;
            () = stop.cancelled() => "Cancelled.".into(),
            result = &mut work => return result,
            () = sleep(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)) => {
                format!("Timed out after {seconds} s (the tool's timeout_seconds).")
            }
        };
        stop.cancel();
        Ok(match timeout(CANCELLATION_TIMEOUT, work).await {
            Ok(Ok(Outcome::Done(parts))) => Outcome::Done(parts),
            Ok(Ok(Outcome::Failed(why))) => Outcome::Failed(format!("{cause} {why}")),
            Ok(Ok(Outcome::Unknown(why))) => Outcome::Unknown(format!("{cause} {why}")),
            Ok(Err(error)) => Outcome::Failed(format!("{cause} {error}")),
            Err(_) => Outcome::Unknown(format!("{cause} The tool did not say how far it got.")),
        })
    }

    async fn run_executor(
        &self,
        tool: &Tool,
        args: &Value,
        context: &RunContext,
    ) -> Result<Outcome, StartError> {
        let risk = tool.guard.risk;
        let intent = Intent::new(&tool.name, args);
        let outcome = match &tool.executor {
            Executor::Answer => return Ok(Outcome::Done(vec![Part::Json(args.clone())])),
            Executor::Remote => {
                return Err(StartError::Permanent("Only a worker runs a team's tools.".into()));
            }
            Executor::Sql(sql) => return sql.run_call(args, context).await,
            Executor::Http(endpoint) => {
                let oauth = self.find_oauth_client(tool);
                return endpoint.run_call(args, intent, oauth.as_ref(), context).await;
            }
            Executor::Command(command) => command.run_call(args, context).await?,
            Executor::Mcp { server, tool } => {
                self.servers[server].call_tool(tool, risk, args, context).await?
            }
        };
        Ok(if risk == Risk::High { verify_outcome(outcome, intent).await } else { outcome })
    }
}

fn get_profile_tools<'a>(config: &'a Config, profile: &str) -> Result<&'a [String], Problems> {
    config.profiles.get(profile).map(|profile| profile.tools.as_slice()).ok_or_else(|| {
        let names: Vec<_> = config.profiles.keys().map(String::as_str).collect();
        let hint = if names.is_empty() {
            format!("Add [profiles.{profile}] to the configuration, or leave out --profile.")
        } else {
            format!("The profiles are: {}.", names.join(", "))
        };
        Problems::plain(format!("there is no profile named `{profile}`"), hint)
    })
}
