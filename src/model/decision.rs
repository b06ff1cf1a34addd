//! Who decided about a call, and why.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::masked::Masked;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredActor", into = "StoredActor")]
pub enum Actor {
    User {
        name: String,
        interface: Interface,
    },
    /// The deciding ground's source, such as `rule 2`.
    Policy(String),
    /// The program itself, as when a waiting call expires.
    System,
}

/// How a user's decision reached the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Interface {
    Terminal,
    /// Standard input was not a terminal.
    #[default]
    Script,
    /// Format 1 did not record it.
    Unrecorded,
}

impl Interface {
    pub fn from_flag(is_terminal: bool) -> Self {
        if is_terminal { Self::Terminal } else { Self::Script }
    }
}

impl Actor {
    pub fn get_name(&self) -> &str {
        match self {
            Self::User { name, .. } | Self::Policy(name) => name,
            Self::System => "countersign",
        }
    }

    pub fn is_user(&self) -> bool {
        matches!(self, Self::User { .. })
    }

    pub fn is_rule(&self) -> bool {
        matches!(self, Self::Policy(source) if source.starts_with("rule "))
    }

    /// Whether a user decided, other than from a script.
    pub fn is_person(&self) -> bool {
        matches!(self, Self::User { interface, .. } if *interface != Interface::Script)
    }

    /// The value of the `via` field in stored records and JSON output.
    pub fn get_channel(&self) -> Option<&'static str> {
        match self {
            Self::User { interface: Interface::Terminal, .. } => Some("terminal"),
            Self::User { interface: Interface::Script, .. } => Some("script"),
            Self::User { interface: Interface::Unrecorded, .. } => None,
            Self::Policy(_) => Some("policy"),
            Self::System => Some("system"),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredActor {
    by: String,
    by_person: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    via: Option<String>,
}

impl From<Actor> for StoredActor {
    fn from(actor: Actor) -> Self {
        let via = actor.get_channel().map(String::from);
        Self { by: actor.get_name().into(), by_person: actor.is_person(), via }
    }
}

impl From<StoredActor> for Actor {
    fn from(StoredActor { by: name, by_person, via }: StoredActor) -> Self {
        match (via.as_deref(), by_person) {
            (Some("terminal"), true) => Self::User { name, interface: Interface::Terminal },
            (Some("script"), false) => Self::User { name, interface: Interface::Script },
            (Some("system"), false) => Self::System,
            (_, true) => Self::User { name, interface: Interface::Unrecorded },
            (_, false) => Self::Policy(name),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    #[serde(flatten)]
    pub actor: Actor,
    /// The rule's reason, or the user's note.
    #[serde(rename = "why")]
    pub note: Masked,
    /// Why the call needed a user's decision, with the warnings that the user confirmed.
    #[serde(default, skip_serializing_if = "Masked::is_blank")]
    pub grounds: Masked,
    pub at: Timestamp,
}

impl Decision {
    pub fn new(actor: Actor, note: Masked, at: Timestamp) -> Self {
        Self { actor, note, grounds: Masked::default(), at }
    }

    /// The note, or else the grounds.
    pub fn get_reason(&self) -> &str {
        if self.note.is_empty() { &self.grounds } else { &self.note }
    }
}
