//! What the conversations and queries of one process share. It lives on the engine's thread.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
    sync::{Arc, RwLock, Weak},
};

use tokio::sync::watch;

use super::{
    config_watch::ConfigStamp, conversation::Conversation, error::Result,
    journal::SharedConversation, ledger::PolicyContext, team::Team, workspace::Workspace,
};
use crate::{
    api::Endpoint,
    clock::SystemClock,
    config::{Draft, Home, Problems, TeamLink},
    model::{Actor, Clock, ConversationId, ConversationMetadata, Interface, Origin, ToolChoice},
    os, policy,
    random::generate_id,
    store::{Store, postgres::ConnectionPurpose, sqlite::SqliteConnector},
};

/// Within the data directory.
const TEAM_DRAFTS_DIRECTORY: &str = "team-drafts";
/// With this many open, as in a batch, their writes are grouped.
const MANY_CONVERSATIONS: usize = 24;
const CONVERSATION_ID_LENGTH: usize = 10;

#[derive(Clone, Default)]
pub struct Options {
    pub config: Option<PathBuf>,
    /// Uses the sample shop, whatever `config` and the environment name.
    pub uses_sample: bool,
    pub profile: Option<String>,
    pub model: Option<String>,
    pub tool_choice: Option<ToolChoice>,
    pub max_rounds: Option<u32>,
    /// A screen is attached: keep the wire trace, and poll for other processes' changes.
    pub is_interactive: bool,
    /// Recorded with each of the user's decisions.
    pub interface: Interface,
    /// Selects a team's database and configuration in place of the local ones.
    pub team: Option<(TeamLink, ConnectionPurpose)>,
    /// Replaces the system clock.
    pub clock: Option<Arc<dyn Clock>>,
}

/// The history in `data_directory`. Nothing is opened until its first job.
pub fn open_store(data_directory: &Path, clock: Arc<dyn Clock>) -> Store {
    let connector = SqliteConnector {
        data_directory: data_directory.into(),
        fingerprinter: policy::fingerprint_arguments,
    };
    Store::new(Arc::new(connector), clock)
}

pub(super) struct EngineState {
    pub home: Arc<Home>,
    pub options: Arc<Options>,
    pub clock: Arc<dyn Clock>,
    pub store: Arc<Store>,
    pub team: Option<Team>,
    /// A 429 delays a request rather than failing it, as a batch needs.
    pub queues_requests: Cell<bool>,
    /// Notified when a configuration has been loaded again.
    pub reloads: watch::Sender<()>,
    origin: OnceCell<Origin>,
    user_name: OnceCell<String>,
    workspaces: RefCell<HashMap<WorkspaceKey, LoadedWorkspace>>,
    endpoint: RefCell<Option<Endpoint>>,
    /// The open conversations, so that a query need not read them again.
    open_conversations: RefCell<HashMap<ConversationId, Weak<RwLock<Conversation>>>>,
}

type WorkspaceKey = (Origin, Option<String>);

#[derive(Clone)]
pub(super) struct LoadedWorkspace {
    /// The last configuration that had no errors.
    pub workspace: Rc<Workspace>,
    stamp: ConfigStamp,
    /// The errors of the file's current content.
    pub reload_error: Option<Problems>,
}

impl LoadedWorkspace {
    pub fn create_policy_context(&self) -> Result<PolicyContext> {
        Ok(PolicyContext {
            config: self.workspace.config.clone(),
            policy: self.workspace.get_policy()?,
            catalogue: self.workspace.get_tool_registry()?.get_catalogue(),
            has_config_errors: self.reload_error.is_some(),
            stamp: self.stamp.clone(),
        })
    }
}

impl EngineState {
    pub fn new(home: Arc<Home>, options: Arc<Options>) -> Self {
        let clock = options.clock.clone().unwrap_or_else(|| Arc::new(SystemClock));
        let team = options.team.clone().map(|(link, purpose)| {
            let drafts = open_store(&home.data_dir.join(TEAM_DRAFTS_DIRECTORY), clock.clone());
            Team::new(link, purpose, &home, clock.clone(), drafts)
        });
        let open_local_store = || Arc::new(open_store(&home.data_dir, clock.clone()));
        Self {
            store: team.as_ref().map_or_else(open_local_store, |team| team.store.clone()),
            team,
            home,
            options,
            clock,
            queues_requests: Cell::default(),
            reloads: watch::Sender::new(()),
            origin: OnceCell::new(),
            user_name: OnceCell::new(),
            workspaces: RefCell::default(),
            endpoint: RefCell::default(),
            open_conversations: RefCell::default(),
        }
    }

    pub fn get_user(&self) -> Actor {
        let member_name =
            self.team.as_ref().and_then(|team| Some(team.member.borrow().as_ref()?.name.clone()));
        let name = member_name.unwrap_or_else(|| self.user_name.get_or_init(os::user_name).clone());
        Actor::User { name, interface: self.options.interface }
    }

    pub fn get_team(&self) -> Result<&Team> {
        let hint = "set COUNTERSIGN_TEAM_URL to a PostgreSQL URL with your own role, as in postgres://ana@db/support";
        Ok(self
            .team
            .as_ref()
            .ok_or_else(|| Problems::plain("this command needs a team's database", hint))?)
    }

    /// The team, if this process must leave tools to its workers.
    pub fn find_member_team(&self) -> Option<&Team> {
        self.team.as_ref().filter(|team| !team.is_worker())
    }

    /// Where drafts are kept.
    pub fn get_draft_store(&self) -> &Store {
        self.team.as_ref().map_or(&self.store, |team| &team.drafts)
    }

    /// In a team, reads the published configuration if it has changed.
    pub async fn refresh_publication(&self) -> Result<()> {
        if let Some(team) = &self.team
            && team.refresh_publication().await?
        {
            self.reloads.send_replace(());
        }
        Ok(())
    }

    /// The configuration of new conversations.
    pub fn get_origin(&self) -> Result<&Origin> {
        if let Some(origin) = self.origin.get() {
            return Ok(origin);
        }
        let origin = if self.options.uses_sample {
            Origin::Sample
        } else if self.team.is_some() {
            Origin::Team
        } else {
            self.home.choose(self.options.config.as_deref())?
        };
        Ok(self.origin.get_or_init(|| origin))
    }

    pub fn create_metadata(&self) -> Result<ConversationMetadata> {
        let origin = self.get_origin()?.clone();
        Ok(ConversationMetadata::new(
            generate_conversation_id(),
            origin,
            self.options.profile.clone(),
        ))
    }

    /// The conversation's configuration as its file is now. If the file has changed and has
    /// errors, the last valid one stays.
    pub fn load_workspace(&self, metadata: &ConversationMetadata) -> Result<LoadedWorkspace> {
        let key = (metadata.origin.clone(), metadata.profile.clone());
        let cached = self.workspaces.borrow().get(&key).cloned();
        let publication = self.team.as_ref().map(Team::get_publication).transpose()?;
        let loaded = match (cached, self.team.as_ref().zip(publication)) {
            (Some(cached), Some((_, publication)))
                if cached.stamp.publication == Some(publication.stamp) =>
            {
                return Ok(cached);
            }
            // A version that does not load here is an error, since the last valid rules are not the team's.
            (cached, Some((team, publication))) => {
                let workspace = self.apply_endpoint(team.load_workspace(
                    &publication,
                    key.1.clone(),
                    &self.home,
                )?);
                if let Some(cached) = cached {
                    cached.workspace.shutdown_when_idle();
                }
                let stamp = ConfigStamp::from_publication(publication.stamp);
                LoadedWorkspace { workspace: Rc::new(workspace), stamp, reload_error: None }
            }
            (Some(cached), None) if cached.stamp.is_fresh() => return Ok(cached),
            (Some(cached), None) => self.reload_workspace(&key, cached, false),
            (None, None) => {
                let stamp = ConfigStamp::read_stamp(&key.0);
                let workspace = match (self.parse_workspace(&key), &key.0) {
                    (Err(error), Origin::File(path)) if !path.exists() => {
                        Workspace::without_file(path, error, &self.home)?
                    }
                    (workspace, _) => workspace?,
                };
                LoadedWorkspace { workspace: Rc::new(workspace), stamp, reload_error: None }
            }
        };
        self.workspaces.borrow_mut().insert(key, loaded.clone());
        Ok(loaded)
    }

    /// Loads every configuration again, even if its file is unchanged. Returns the first error.
    pub fn reload_workspaces(&self) -> Result<()> {
        let mut workspaces = self.workspaces.take();
        for (key, loaded) in workspaces.iter_mut().filter(|(key, _)| key.0 != Origin::Team) {
            *loaded = self.reload_workspace(key, loaded.clone(), true);
        }
        let error = workspaces.values().find_map(|loaded| loaded.reload_error.clone());
        self.workspaces.replace(workspaces);
        error.map_or(Ok(()), |error| Err(error.into()))
    }

    fn reload_workspace(
        &self,
        key: &WorkspaceKey,
        old: LoadedWorkspace,
        is_forced: bool,
    ) -> LoadedWorkspace {
        let stamp = ConfigStamp::read_stamp(&key.0);
        if !is_forced && stamp.has_same_content(&old.stamp) {
            return LoadedWorkspace { stamp, ..old };
        }
        let workspace = if stamp.is_file_empty() && !is_forced {
            Err(Problems::plain(format!("{} is empty", key.0), "save it again"))
        } else {
            self.parse_workspace(key)
                .and_then(|workspace| workspace.validate_config().map(|()| workspace))
        };
        self.reloads.send_replace(());
        match workspace {
            Ok(workspace) => {
                old.workspace.shutdown_when_idle();
                LoadedWorkspace { workspace: Rc::new(workspace), stamp, reload_error: None }
            }
            Err(error) => LoadedWorkspace { stamp, reload_error: Some(error), ..old },
        }
    }

    fn parse_workspace(&self, (origin, profile): &WorkspaceKey) -> Result<Workspace, Problems> {
        let draft = Draft::load(origin, &self.home)?;
        Ok(self.apply_endpoint(Workspace::from_draft(draft, profile.clone(), &self.home)?))
    }

    fn apply_endpoint(&self, workspace: Workspace) -> Workspace {
        if let Some(endpoint) = self.endpoint.borrow().clone() {
            workspace.set_endpoint(endpoint);
        }
        workspace
    }

    /// Uses `endpoint` from now on, whatever the environment and the configuration name.
    pub fn set_endpoint(&self, endpoint: Endpoint) {
        for loaded in self.workspaces.borrow().values() {
            loaded.workspace.set_endpoint(endpoint.clone());
        }
        self.endpoint.replace(Some(endpoint));
    }

    pub fn register_conversation(&self, conversation: &SharedConversation) {
        let id = conversation.read().metadata.id.clone();
        let mut conversations = self.open_conversations.borrow_mut();
        conversations.retain(|_, conversation| conversation.strong_count() > 0);
        conversations.insert(id, Arc::downgrade(&conversation.0));
        // A team's reads share the writer's thread, so they would be delayed too.
        self.store
            .set_many_writers(conversations.len() >= MANY_CONVERSATIONS && self.team.is_none());
    }

    /// It may be older than the stored one.
    pub fn find_open_conversation(&self, id: &ConversationId) -> Option<SharedConversation> {
        self.open_conversations.borrow().get(id)?.upgrade().map(SharedConversation)
    }

    /// Ends the MCP servers.
    pub async fn shutdown_servers(&self) {
        let workspaces: Vec<_> =
            self.workspaces.borrow().values().map(|loaded| loaded.workspace.clone()).collect();
        futures_util::future::join_all(
            workspaces.iter().map(|workspace| workspace.shutdown_tools()),
        )
        .await;
    }
}

pub(super) fn generate_conversation_id() -> ConversationId {
    generate_id(CONVERSATION_ID_LENGTH).into()
}
