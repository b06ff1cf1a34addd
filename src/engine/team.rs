//! This process's link to its team: who it is there, the published configuration, and the workers.

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

use futures_util::future::OptionFuture;
use serde::de::DeserializeOwned;

use super::{
    error::{Error, Result},
    request::Response,
    workspace::Workspace,
};
use crate::{
    config::{Draft, Home, TeamLink},
    model::{Clock, Member, NO_WORKER},
    store::{
        self, Notifications, Publication, Store, Submission, Subscription,
        postgres::{ConnectionPurpose, PostgresConnector},
    },
    tools::PublishedTools,
};

/// While a worker's response is awaited and no notification can arrive, polls start this far apart.
const FIRST_POLL_INTERVAL: Duration = Duration::from_millis(4);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);
const CHANGE_DELAY: Duration = Duration::from_millis(100);
/// No notification reports that the last worker has died.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Team {
    connector: Arc<PostgresConnector>,
    pub store: Arc<Store>,
    pub notifications: Arc<Notifications>,
    /// On this machine, so that a draft outlasts an outage of the team's database.
    pub drafts: Store,
    pub member: RefCell<Option<Member>>,
    /// The error is why none has been read.
    publication: RefCell<store::Result<Rc<Publication>>>,
}

fn create_unpublished_error() -> store::Error {
    store::Error::Team(
        "it has no configuration yet. An admin runs `countersign team publish --config FILE`"
            .into(),
    )
}

/// Wakes at once for a response, and a little later for any other change, which a response mostly
/// follows. `poll_count` is the number of times that the response has been looked for.
pub(super) async fn wait_for_worker(
    responses: &Subscription,
    changes: Option<&Subscription>,
    poll_count: u32,
) {
    let interval = FIRST_POLL_INTERVAL.saturating_mul(poll_count + 1).min(MAX_POLL_INTERVAL);
    let wait_for_change = async |changes: &Subscription| {
        changes.wait_for_change(interval, LIVENESS_INTERVAL).await;
        tokio::time::sleep(CHANGE_DELAY).await;
    };
    tokio::select! {
        () = responses.wait_for_change(interval, LIVENESS_INTERVAL) => {}
        Some(()) = OptionFuture::from(changes.map(wait_for_change)) => {}
    }
}

impl Team {
    /// Connects with the first job.
    pub fn new(
        link: TeamLink,
        purpose: ConnectionPurpose,
        home: &Home,
        clock: Arc<dyn Clock>,
        drafts: Store,
    ) -> Self {
        let connector = PostgresConnector {
            link,
            purpose,
            data_directory: home.data_dir.clone(),
            notifications: None,
        };
        let notifications = Arc::<Notifications>::default();
        let listener =
            PostgresConnector { notifications: Some(notifications.clone()), ..connector.clone() };
        Self {
            connector: Arc::new(connector),
            store: Arc::new(Store::new(Arc::new(listener), clock)),
            notifications,
            drafts,
            member: RefCell::default(),
            publication: RefCell::new(Err(create_unpublished_error())),
        }
    }

    /// A connection of its own, for jobs that must not wait for the others or delay them.
    pub fn open_side_store(&self, clock: Arc<dyn Clock>) -> Store {
        Store::new(self.connector.clone(), clock)
    }

    pub fn is_worker(&self) -> bool {
        self.connector.purpose == ConnectionPurpose::Worker
    }

    pub fn get_publication(&self) -> Result<Rc<Publication>> {
        Ok(self.publication.borrow().clone()?)
    }

    /// Returns whether there is a new one. After an error, an earlier publication stays.
    pub async fn refresh_publication(&self) -> Result<bool> {
        let known_stamp = self.get_publication().ok().map(|publication| publication.stamp);
        let result = self.store.run_statements(move |snapshot| {
            let stamp =
                snapshot.find_publication_stamp()?.filter(|stamp| Some(*stamp) != known_stamp);
            let publication = stamp.map(|stamp| snapshot.read_publication(stamp)).transpose()?;
            Ok((snapshot.get_session_member().cloned(), publication.flatten()))
        });
        let result = result.await.and_then(|(member, publication)| {
            self.member.replace(member);
            if publication.is_none() && known_stamp.is_none() {
                Err(create_unpublished_error())
            } else {
                Ok(publication)
            }
        });
        match result {
            Ok(None) => Ok(false),
            Ok(Some(publication)) => Ok(self.publication.replace(Ok(Rc::new(publication))).is_ok()),
            Err(error) => {
                if let Err(stored_error) = &mut *self.publication.borrow_mut() {
                    stored_error.clone_from(&error);
                }
                Err(error.into())
            }
        }
    }

    pub fn load_workspace(
        &self,
        publication: &Publication,
        profile: Option<String>,
        home: &Home,
    ) -> Result<Workspace> {
        if let Some(key) = publication.digest_key.clone() {
            let directory = std::env::current_dir().map_err(|error| {
                Error::Other(format!("cannot read the current directory: {error}"))
            })?;
            let draft = Draft::load_worker_draft(&publication.text, directory, key)?;
            return Ok(Workspace::from_draft(draft, profile, home)?);
        }
        let (listing, listed_version) = &publication.listing;
        let mut tools: PublishedTools = serde_json::from_str(listing).unwrap_or_default();
        if *listed_version != publication.stamp.version {
            tools.clear_digests();
        }
        let config = self.connector.link.load_member_config(&publication.text, home)?;
        Ok(Workspace::from_published(config, tools, profile, home)?)
    }

    /// Submits a request that concerns no turn, and waits for its response. `None` if no worker is
    /// alive, and then only an import is queued.
    pub async fn try_query_worker<T: DeserializeOwned>(
        &self,
        submission: Submission,
    ) -> Result<Option<T>> {
        let subscription = self.notifications.subscribe_to_topic(Some(""));
        let submit =
            self.store.run_statements(move |snapshot| snapshot.submit_request(&submission));
        let (number, mut is_worker_alive) = submit.await?;
        let Some(number) = number else { return Ok(None) };
        let mut poll_count = 0;
        while is_worker_alive {
            wait_for_worker(&subscription, None, poll_count).await;
            poll_count += 1;
            let poll = self.store.run_statements(move |snapshot| {
                Ok((snapshot.has_live_worker()?, snapshot.find_response(number)?))
            });
            let response;
            (is_worker_alive, response) = poll.await?;
            match response.as_deref().map(Response::parse_text) {
                Some(Response::Done(value)) => {
                    return Ok(Some(serde_json::from_value(value).map_err(|error| {
                        Error::Other(format!("the worker's response cannot be read: {error}"))
                    })?));
                }
                Some(Response::Rejected(rejection)) => {
                    return Err(Error::Other(rejection.to_string()));
                }
                Some(Response::Failed(message)) => return Err(Error::Other(message)),
                None => {}
            }
        }
        Ok(None)
    }

    pub async fn query_worker<T: DeserializeOwned>(&self, submission: Submission) -> Result<T> {
        self.try_query_worker(submission).await?.ok_or_else(|| Error::Other(NO_WORKER.into()))
    }
}
