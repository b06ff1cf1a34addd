//! The members of a team. Each is a PostgreSQL login role.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Chats, and so requests calls
    Requester,
    /// Decides other members' calls, and may also request
    Approver,
    /// Reads the audit
    Auditor,
    /// Manages members, publishes the configuration and reads the audit
    Admin,
    /// Holds the tools' credentials and runs every call
    Worker,
}

impl Role {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Requester => "requester",
            Self::Approver => "approver",
            Self::Auditor => "auditor",
            Self::Admin => "admin",
            Self::Worker => "worker",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "member")]
pub struct Member {
    pub name: String,
    pub roles: Vec<Role>,
    pub groups: Vec<String>,
    pub added_at: Timestamp,
}

impl Member {
    pub fn has_role(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    pub fn can_read_audit(&self) -> bool {
        [Role::Auditor, Role::Admin, Role::Worker].into_iter().any(|role| self.has_role(role))
    }
}

pub fn is_group_name(name: &str) -> bool {
    (1..=64).contains(&name.chars().count())
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

/// A worker process whose lease has not expired.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename = "worker")]
pub struct WorkerStatus {
    pub id: String,
    /// Its login role.
    pub name: String,
    /// The version of the published configuration that it last loaded.
    pub config_version: i64,
    /// Why it takes no requests.
    pub error: Option<String>,
}

/// What members are told while no worker takes requests.
pub const NO_WORKER: &str =
    "no worker is alive, so nothing runs until someone starts `countersign worker`";
