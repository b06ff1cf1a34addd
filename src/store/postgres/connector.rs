//! Connecting to a team's database.

use std::{cell::Cell, path::PathBuf, sync::Arc};

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{backend::PostgresBackend, connection::PostgresConnection, migrations};
use crate::{
    config::TeamLink,
    model::{Clock, Member, Role},
    net::{Net, postgres::Settings},
    os,
    random::generate_id,
    store::{
        backend::{Backend, Connector, TeamSession},
        error::{Error, Result},
        lease::LOCK_DIRECTORY,
        notifications::Notifications,
        sql::{SqlConnection, params},
        team::MEMBER_JSON,
    },
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ConnectionPurpose {
    #[default]
    Member,
    Worker,
    /// As `Member`, after creating or migrating the schema.
    Migration,
}

#[derive(Clone)]
pub struct PostgresConnector {
    pub link: TeamLink,
    pub purpose: ConnectionPurpose,
    pub data_directory: PathBuf,
    /// `None` for a connection that does not listen.
    pub notifications: Option<Arc<Notifications>>,
}

impl Connector for PostgresConnector {
    fn connect(&self, clock: &dyn Clock) -> Result<Box<dyn Backend>> {
        let is_worker = self.purpose == ConnectionPurpose::Worker;
        let get_variable = |name: &str| std::env::var(name).ok();
        let mut settings = Settings::parse_url(&self.link.url, &self.link.directory, &get_variable)
            .map_err(|cause| Error::Team(format!("its URL cannot be used: {cause}")))?;
        let application_name = settings.extend_application_name(&generate_id(6));
        let net = Net::new(self.link.get_ca_file());
        let mut connection = PostgresConnection::open_connection(
            &settings,
            &net,
            self.notifications.clone().unwrap_or_default(),
        )?;
        if self.purpose == ConnectionPurpose::Migration {
            migrations::migrate_schema(&connection)?;
        }
        migrations::validate_schema(&connection)?;
        let (member, salt, secret, now) = read_session(&connection)?;
        if is_worker && !member.has_role(Role::Worker) {
            let name = &member.name;
            return Err(Error::Refused(format!(
                "{name} is not a worker of this team. An admin runs `countersign team add {name} --role worker`"
            )));
        }
        let clock_offset = now.duration_since(clock.get_time());
        let is_direct = is_direct(&connection, &application_name)?;
        if is_direct {
            connection.enable_prepared_statements();
            if let Some(notifications) = &self.notifications {
                let channel = if is_worker { "countersign_workers" } else { "countersign_members" };
                connection.execute_script(&format!("listen {channel}"))?;
                notifications.set_listening(true);
            }
        }
        let directory =
            self.data_directory.join(format!("team-{}", &hex::encode(Sha256::digest(&salt))[..12]));
        os::create_private_dir(&directory.join(LOCK_DIRECTORY))
            .map_err(Error::from_io(&directory))?;
        if is_worker {
            // The markers of running calls go there.
            os::create_private_dir(&self.data_directory.join(LOCK_DIRECTORY))
                .map_err(Error::from_io(&self.data_directory))?;
        }
        Ok(Box::new(PostgresBackend {
            connection,
            session: TeamSession {
                member,
                is_worker,
                is_direct,
                config_version: Cell::default(),
                has_new_origin: Cell::default(),
            },
            salt,
            secret_key: Sha256::digest(secret).into(),
            directory,
            clock_offset: Cell::new(clock_offset),
        }))
    }

    fn uses_one_connection(&self) -> bool {
        true
    }
}

/// Returns the member, the salt, the secret behind the encryption key, and the server's time.
fn read_session(db: &dyn SqlConnection) -> Result<(Member, String, String, Timestamp)> {
    let sql = format!(
        "select {MEMBER_JSON}, (select value from countersign.meta where name = 'salt'),
             (select value from countersign.meta where name = 'secret key'), countersign.get_time()
         from countersign.session_member"
    );
    let session = db.find_row(&sql, &[], |row| {
        Ok((row.get_json(0)?, row.get_column(1)?, row.get_column(2)?, row.get_column(3)?))
    });
    if let Ok(None) | Err(Error::Refused(_)) = session {
        let name: String = db.find_value("select session_user::text", &[])?.unwrap_or_default();
        return Err(Error::Refused(format!(
            "{name} is not a member of this team. An admin adds one with `countersign team add`; after a \
             restore on another server, the database's owner runs `countersign team init`"
        )));
    }
    Ok(session?.expect("a missing row has been handled"))
}

/// Whether the server's process was started for this connection, and so is not shared by a pooler,
/// which applies a client's `application_name` with `SET` if at all.
fn is_direct(db: &dyn SqlConnection, application_name: &str) -> Result<bool> {
    let sql = "select 1 from pg_settings where name = 'application_name' and source = 'client' and setting = ?1";
    db.has_row(sql, params![application_name])
}
