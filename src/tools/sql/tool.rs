//! One SQL tool.

use std::sync::Arc;

use serde_json::Value;

use super::{
    database::Database,
    plan::{Call, Plan},
    token::{Dialect, Mistake},
};
use crate::{
    config,
    model::Risk,
    tools::{
        context::RunContext,
        outcome::{Outcome, StartError},
    },
};

pub struct SqlTool {
    database: Arc<Database>,
    plan: Arc<Plan>,
}

impl SqlTool {
    /// A mistake comes with the position of its step.
    pub fn new(
        sql: &config::Sql,
        database: Arc<Database>,
        risk: Risk,
        arguments: &[&str],
    ) -> Result<Self, (usize, Mistake)> {
        let dialect = match *database {
            Database::Sqlite(_) => Dialect::Sqlite,
            Database::Postgres(_) => Dialect::Postgres,
        };
        Ok(Self { plan: Arc::new(Plan::new(sql, dialect, risk, arguments)?), database })
    }

    pub fn uses_database(&self, database: &Arc<Database>) -> bool {
        Arc::ptr_eq(&self.database, database)
    }

    /// The statements that can be compiled without running those before them.
    pub fn list_standalone_statements(&self) -> impl Iterator<Item = &str> {
        self.plan.standalone()
    }

    pub fn describe_call(&self, args: &Value) -> String {
        self.plan.describe(args)
    }

    pub async fn run_call(
        &self,
        args: &Value,
        context: &RunContext,
    ) -> Result<Outcome, StartError> {
        let call = Call::new(self.plan.clone(), args, context);
        match &*self.database {
            Database::Sqlite(sqlite) => sqlite.clone().run_call(call).await,
            Database::Postgres(postgres) => postgres.run_call(&call).await,
        }
    }
}
