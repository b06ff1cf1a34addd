//! A database of either kind.

use std::{path::Path, sync::Arc};

use super::{plan::ByTool, postgres::Postgres, sqlite::Sqlite};
use crate::{config, net::Net};

/// One database and its idle connections. It connects on first use.
pub enum Database {
    Sqlite(Arc<Sqlite>),
    Postgres(Box<Postgres>),
}

impl Database {
    pub fn new(declared: &config::Database, folder: &Path, net: Net) -> Self {
        match declared {
            config::Database::Sqlite { path, seed } => {
                Self::Sqlite(Arc::new(Sqlite::new(path, seed.clone())))
            }
            config::Database::Postgres { url } => {
                Self::Postgres(Postgres::new(url, folder, net).into())
            }
        }
    }

    /// Equal for two databases only if they are the same one, reached as the same user.
    pub fn get_address(&self) -> String {
        match self {
            Self::Sqlite(sqlite) => sqlite.address(),
            Self::Postgres(postgres) => postgres.get_address(),
        }
    }

    /// The password, if the settings rather than a password file supply it.
    pub fn get_password(&self) -> Option<&[u8]> {
        match self {
            Self::Sqlite(_) => None,
            Self::Postgres(postgres) => postgres.get_password(),
        }
    }

    /// Connects, and has the database compile `statements` without running them.
    pub async fn diagnose_database(&self, statements: ByTool) -> Result<String, String> {
        let (found, faults) = match self {
            Self::Sqlite(sqlite) => sqlite.clone().diagnose(statements).await?,
            Self::Postgres(postgres) => postgres.diagnose_database(statements).await?,
        };
        let faults = faults.iter().map(|(tool, why)| format!("Correct the SQL of {tool}: {why}"));
        let faults: Vec<_> = faults.collect();
        if faults.is_empty() { Ok(found) } else { Err(faults.join("\n")) }
    }
}
