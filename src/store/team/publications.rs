//! The published configuration, and the tools that workers have found in it.

use crate::store::{error::Result, sql::params, transaction::Snapshot};

/// Differs between two publications unless they are equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicationStamp {
    pub version: i64,
    /// Always 0 for a worker, which reads no listing.
    catalogue_revision: i64,
}

#[derive(Clone, Debug)]
pub struct Publication {
    pub stamp: PublicationStamp,
    pub text: String,
    /// What a worker last reported, and for which version. Empty if none has.
    pub listing: (String, i64),
    /// Only a worker can read it.
    pub digest_key: Option<String>,
}

impl Snapshot<'_> {
    /// `None` if nothing has been published.
    pub fn find_publication_stamp(&self) -> Result<Option<PublicationStamp>> {
        let sql = "select version, (select revision from countersign.catalogue)
                   from countersign.publications order by version desc limit 1";
        self.db.find_row(sql, &[], |row| {
            let catalogue_revision = if self.is_worker() { 0 } else { row.get_column(1)? };
            Ok(PublicationStamp { version: row.get_column(0)?, catalogue_revision })
        })
    }

    pub fn read_publication(&self, stamp: PublicationStamp) -> Result<Option<Publication>> {
        let key = if self.is_worker() {
            "(select digest_key from countersign.worker_secrets)"
        } else {
            "null::text"
        };
        let sql = format!(
            "select content, listing, config_version, {key} from countersign.publications, countersign.catalogue
             where version = ?1"
        );
        self.db.find_row(&sql, params![stamp.version], |row| {
            Ok(Publication {
                stamp,
                text: row.get_column(0)?,
                listing: (row.get_column(1)?, row.get_column(2)?),
                digest_key: row.get_column(3)?,
            })
        })
    }

    /// In a worker's write transaction, the latest version, which cannot change before the commit.
    pub fn find_locked_config_version(&self) -> Option<i64> {
        self.backend.get_team_session().filter(|it| it.is_worker).map(|it| it.config_version.get())
    }

    pub fn publish_configuration(&self, version: i64, text: &str) -> Result<()> {
        self.db
            .execute_statement(
                "select countersign.publish_configuration(?1, ?2)",
                params![version, text],
            )
            .map(drop)
    }

    pub fn publish_listing(&self, version: i64, listing: &str) -> Result<()> {
        let sql = "with changed as (
                       update countersign.catalogue set revision = revision + 1, config_version = ?1, listing = ?2
                       where config_version < ?1 or (config_version = ?1 and listing <> ?2) returning 1)
                   select pg_notify('countersign_members', '') from changed";
        self.db.execute_statement(sql, params![version, listing]).map(drop)
    }
}
