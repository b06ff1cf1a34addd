//! The smaller tables and values of a configuration.

use std::path::PathBuf;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// US dollars a million tokens.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Price {
    pub input: Decimal,
    pub output: Decimal,
    pub cache_write: Option<Decimal>,
    pub cache_read: Option<Decimal>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Privacy {
    /// Built-in kinds that are not masked: name, address, birth_date, email, phone, ip,
    /// national_id, card, iban, password, api_key, file.
    pub off: Vec<String>,
    /// The user's own kinds, each a regular expression.
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    pub patterns: IndexMap<String, String>,
}

impl Privacy {
    pub const KINDS: [&str; 12] = [
        "name",
        "address",
        "birth_date",
        "email",
        "phone",
        "ip",
        "national_id",
        "card",
        "iban",
        "password",
        "api_key",
        "file",
    ];
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ui {
    /// Left out: dark or light, to suit the terminal.
    pub theme: Option<String>,
    /// Capture the mouse, for scrolling and clicking.
    pub mouse: bool,
    /// Ring when a call starts to wait.
    pub bell: bool,
}

impl Default for Ui {
    fn default() -> Self {
        Self { theme: None, mouse: true, bell: true }
    }
}

#[derive(Clone, Debug)]
pub enum Database {
    /// `seed` is SQL that creates the file on first use. Without it, a missing file is an error.
    Sqlite {
        path: PathBuf,
        seed: Option<String>,
    },
    Postgres {
        url: String,
    },
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub tools: Vec<String>,
}
