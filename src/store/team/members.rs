//! A team's members.

use crate::{
    model::{Member, Role},
    store::{error::Result, sql::params, transaction::Snapshot},
};

/// A row of `current_members`, as a `Member`.
pub const MEMBER_JSON: &str = "json_build_object('type', 'member', 'name', name, 'roles', roles,
    'groups', groups, 'added_at', to_timestamp(added_at / 1000.0))::text";

impl Snapshot<'_> {
    /// As it was when this process connected. `None` outside a team.
    pub fn get_session_member(&self) -> Option<&Member> {
        self.backend.get_team_session().map(|session| &session.member)
    }

    pub fn list_members(&self) -> Result<Vec<Member>> {
        let sql = format!("select {MEMBER_JSON} from countersign.current_members order by name");
        self.db.collect_rows(&sql, &[], |row| row.get_json(0))
    }

    /// Those of `names` who are members.
    pub fn find_members<'n>(
        &self,
        names: impl IntoIterator<Item = &'n str>,
    ) -> Result<Vec<Member>> {
        let sql = format!(
            "select {MEMBER_JSON} from countersign.current_members
             where name = any (array(select json_array_elements_text(?1::json)))"
        );
        let names = serde_json::to_string(&Vec::from_iter(names))?;
        self.db.collect_rows(&sql, params![names], |row| row.get_json(0))
    }

    pub fn add_member(&self, name: &str, role: Role, groups: &[String]) -> Result<()> {
        let sql = "select countersign.add_member(?1, ?2, array(select distinct json_array_elements_text(?3::json)))";
        self.db
            .execute_statement(sql, params![name, role.as_str(), serde_json::to_string(groups)?])
            .map(drop)
    }

    pub fn remove_member(&self, name: &str) -> Result<()> {
        self.db.execute_statement("select countersign.remove_member(?1)", params![name]).map(drop)
    }
}
