//! Whose approvals a team's call needs, and the approvals that it has.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::member::{Member, Role};

/// Stands for every approver in a list of groups.
pub const ANY_GROUP: &str = "*";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirement {
    /// The number of distinct members.
    pub count: u32,
    /// Each of them is in one of these. Empty for any approver.
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quorum {
    /// All must be met. Never empty, and none follows from another.
    requirements: Vec<Requirement>,
    /// The requester and the editors count toward every requirement.
    pub allows_self_approval: bool,
}

/// One member's agreement to a step that needs the quorum.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vote {
    pub by: String,
    pub at: Timestamp,
    pub kind: VoteKind,
    /// The call's `attempts` at the time. A vote covers no later attempt.
    pub attempts: u32,
    /// The ground sources and warning keys that it covers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acknowledged: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VoteKind {
    Approve,
    Retry,
    Happened,
    DidNotHappen,
}

impl VoteKind {
    /// Precedes the voters' names.
    pub fn get_label(self) -> &'static str {
        match self {
            Self::Approve => "approved by",
            Self::Retry => "retry approved by",
            Self::Happened => "found to have happened by",
            Self::DidNotHappen => "found not to have happened by",
        }
    }
}

/// A member, in relation to one call.
#[derive(Clone, Copy)]
pub struct Voter<'a> {
    pub member: &'a Member,
    /// The member requested or edited the call.
    pub is_requester: bool,
}

impl Requirement {
    fn implies_requirement(&self, other: &Self) -> bool {
        let is_subset =
            !self.groups.is_empty() && self.groups.iter().all(|group| other.groups.contains(group));
        self.count >= other.count && (other.groups.is_empty() || is_subset)
    }

    pub fn includes_member(&self, member: &Member) -> bool {
        member.has_role(Role::Approver)
            && (self.groups.is_empty() || self.groups.iter().any(|it| member.groups.contains(it)))
    }
}

impl Default for Quorum {
    fn default() -> Self {
        Self::new([], false)
    }
}

impl Quorum {
    /// With no requirement, it is one approver.
    pub fn new(all: impl IntoIterator<Item = Requirement>, allows_self_approval: bool) -> Self {
        let mut requirements = vec![Requirement { count: 1, groups: vec![] }];
        for requirement in all {
            if !requirements.iter().any(|kept| kept.implies_requirement(&requirement)) {
                requirements.retain(|kept| !requirement.implies_requirement(kept));
                requirements.push(requirement);
            }
        }
        Self { requirements, allows_self_approval }
    }

    /// The fewest members who can meet it.
    pub fn get_min_count(&self) -> u32 {
        self.requirements.iter().map(|requirement| requirement.count).max().unwrap_or(1)
    }

    /// The groups whose approvers count toward it, or `ANY_GROUP`.
    pub fn list_groups(&self) -> Vec<&str> {
        if self.requirements.iter().any(|requirement| requirement.groups.is_empty()) {
            return vec![ANY_GROUP];
        }
        self.requirements.iter().flat_map(|it| &it.groups).map(String::as_str).collect()
    }

    /// Whether `member` is one of its approvers, whoever requested the call.
    pub fn includes_member(&self, member: &Member) -> bool {
        self.requirements.iter().any(|requirement| requirement.includes_member(member))
    }

    /// Why the vote of `voter` would not count.
    pub fn find_refusal(&self, voter: Voter) -> Option<String> {
        let name = &voter.member.name;
        let cause = if voter.is_requester {
            (!self.allows_self_approval).then(|| format!("{name} requested or edited this call"))
        } else {
            (!self.includes_member(voter.member))
                .then(|| format!("{name} may not approve this call"))
        };
        Some(format!("{}; it needs {}", cause?, self.describe_missing_votes(&[])?))
    }

    /// "1 more approval from finance". `None` if `voters`, who are distinct, meet it.
    pub fn describe_missing_votes(&self, voters: &[Voter]) -> Option<String> {
        let describe_requirement = |requirement: &Requirement| {
            let is_counted = |voter: &&Voter| {
                if voter.is_requester {
                    self.allows_self_approval
                } else {
                    requirement.includes_member(voter.member)
                }
            };
            let given_count = voters.iter().filter(is_counted).count();
            let count =
                (requirement.count as usize).checked_sub(given_count).filter(|it| *it > 0)?;
            let more = if given_count > 0 { " more" } else { "" };
            let plural = if count > 1 { "s" } else { "" };
            let source = match &requirement.groups[..] {
                [] if self.allows_self_approval => String::new(),
                [] => " from someone else".into(),
                groups => format!(" from {}", groups.join(" or ")),
            };
            Some(format!("{count}{more} approval{plural}{source}"))
        };
        let parts: Vec<_> = self.requirements.iter().filter_map(describe_requirement).collect();
        (!parts.is_empty()).then(|| parts.join(" and "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_requirement(count: u32, groups: &[&str]) -> Requirement {
        Requirement { count, groups: groups.iter().map(ToString::to_string).collect() }
    }

    fn create_approver(groups: &[&str]) -> Member {
        Member {
            name: "ben".into(),
            roles: vec![Role::Approver],
            groups: groups.iter().map(ToString::to_string).collect(),
            added_at: Timestamp::UNIX_EPOCH,
        }
    }

    #[test]
    fn a_requirement_that_another_implies_admits_nobody() {
        let all = [create_requirement(1, &[]), create_requirement(2, &["finance"])];
        for quorum in [Quorum::new(all.clone(), false), Quorum::new(all.into_iter().rev(), false)] {
            assert_eq!((quorum.list_groups(), quorum.get_min_count()), (vec!["finance"], 2));
            assert!(!quorum.includes_member(&create_approver(&["support"])));
        }
    }

    #[test]
    fn each_requirement_is_met_separately() {
        let all = [(1, &["finance"][..]), (1, &["legal"]), (3, &[])];
        let quorum =
            Quorum::new(all.map(|(count, groups)| create_requirement(count, groups)), false);
        let members = [&["finance"][..], &[], &["finance"], &["legal"]].map(create_approver);
        let voters = members.each_ref().map(|member| Voter { member, is_requester: false });
        assert_eq!(
            quorum.describe_missing_votes(&voters[..2]).unwrap(),
            "1 approval from legal and 1 more approval from someone else"
        );
        assert!(quorum.describe_missing_votes(&voters[..3]).is_some());
        assert_eq!(quorum.describe_missing_votes(&voters[1..]), None);
    }

    #[test]
    fn a_requester_counts_only_with_self_approval() {
        let member = create_approver(&["finance"]);
        let voter = Voter { member: &member, is_requester: true };
        for is_allowed in [false, true] {
            let quorum = Quorum::new([create_requirement(1, &["finance"])], is_allowed);
            assert_eq!(quorum.describe_missing_votes(&[voter]).is_none(), is_allowed);
            assert_eq!(quorum.find_refusal(voter).is_none(), is_allowed);
        }
    }
}
