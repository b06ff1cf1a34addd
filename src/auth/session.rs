//! What is stored for one OAuth client, and the file that holds it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use crate::{
    config::ClientAuth,
    secret_file::{SecretFileLock, write_secret_file},
};

/// A token is renewed this long before it expires, or at half of a shorter lifetime.
const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_secs(60);

#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    pub registration: Option<Registration>,
    pub tokens: Option<Tokens>,
    /// The scopes that the last login requested.
    pub scopes: Vec<String>,
    /// The MCP server's latest `WWW-Authenticate` header. The next login starts from it.
    pub challenge: Option<String>,
}

/// Everything that a token request needs, so that a refresh needs no discovery.
#[derive(Clone, Serialize, Deserialize)]
pub struct Registration {
    /// Known only if the endpoints were discovered.
    pub issuer: Option<String>,
    pub token_url: String,
    pub client_id: String,
    /// From dynamic registration. A configured secret is never stored.
    pub issued_secret: Option<String>,
    pub client_auth: Option<ClientAuth>,
    /// The resource indicator (RFC 8707).
    pub resource: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    renews_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
}

impl Tokens {
    /// With no `lifetime`, the access token is used until a server rejects it.
    pub fn new(
        access_token: String,
        refresh_token: Option<String>,
        requested_at: Timestamp,
        lifetime: Option<SignedDuration>,
    ) -> Self {
        let add_to_start = |duration| requested_at.checked_add(duration).ok();
        Self {
            access_token,
            refresh_token,
            renews_at: lifetime.and_then(|it| add_to_start(it - RENEWAL_MARGIN.min(it / 2))),
            expires_at: lifetime.and_then(add_to_start),
        }
    }

    pub fn needs_renewal(&self, now: Timestamp) -> bool {
        self.renews_at.is_some_and(|time| time <= now)
    }

    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|time| time <= now)
    }

    pub fn mark_expired(&mut self) {
        self.renews_at = Some(Timestamp::UNIX_EPOCH);
        self.expires_at = self.renews_at;
    }
}

pub struct SessionFile {
    path: PathBuf,
}

/// Exclusive across processes. Only its holder can change the file.
pub struct SessionLock<'a> {
    file: &'a SessionFile,
    _lock: SecretFileLock,
}

impl SessionFile {
    pub fn new(directory: &Path, stem: &str) -> Self {
        Self { path: directory.join(format!("{stem}.json")) }
    }

    /// Needs no lock, since writes are atomic. A missing or corrupt file is an empty session.
    pub fn read_session(&self) -> Result<Session> {
        match fs::read(&self.path) {
            Ok(bytes) => Ok(serde_json::from_slice(&bytes).unwrap_or_default()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Session::default()),
            Err(error) => Err(make_storage_error(&self.path, error)),
        }
    }

    pub async fn acquire_lock(&self) -> Result<SessionLock<'_>> {
        let lock = SecretFileLock::acquire_lock(&self.path).await;
        let lock = lock.map_err(|error| make_storage_error(&self.path, error))?;
        Ok(SessionLock { file: self, _lock: lock })
    }
}

impl SessionLock<'_> {
    pub fn write_session(&self, session: &Session) -> Result<()> {
        let path = &self.file.path;
        write_secret_file(path, session).map_err(|error| make_storage_error(path, error))
    }

    pub fn delete_session(&self) -> Result<()> {
        match fs::remove_file(&self.file.path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(make_storage_error(&self.file.path, error))
            }
            _ => Ok(()),
        }
    }
}

fn make_storage_error(path: &Path, source: io::Error) -> Error {
    Error::Storage { path: path.into(), source }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renewal_precedes_expiry_by_a_minute_or_half_the_lifetime() {
        let get_time = |seconds| Timestamp::UNIX_EPOCH + SignedDuration::from_secs(seconds);
        for (lifetime, renewal) in [(3600, 3540), (120, 60), (10, 5)] {
            let duration = Some(SignedDuration::from_secs(lifetime));
            let tokens = Tokens::new("a".into(), None, get_time(0), duration);
            assert!(!tokens.needs_renewal(get_time(renewal - 1)));
            assert!(tokens.needs_renewal(get_time(renewal)));
            assert!(!tokens.is_expired(get_time(lifetime - 1)));
            assert!(tokens.is_expired(get_time(lifetime)));
        }
    }

    #[test]
    fn a_missing_or_overflowing_lifetime_never_expires() {
        for lifetime in [None, Some(SignedDuration::MAX)] {
            let tokens = Tokens::new("a".into(), None, Timestamp::UNIX_EPOCH, lifetime);
            assert!(!tokens.needs_renewal(Timestamp::MAX));
        }
    }
}
