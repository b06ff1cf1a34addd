//! Each rule and limit, taken by itself. The policy compiles their expressions.

use super::checker::Checker;
use crate::{
    config::{Limit, Period, Rule, file, problem::At},
    model::{Action, Requirement, is_group_name},
};

impl Checker<'_> {
    pub(super) fn check_rule(&mut self, at: &At, rule: file::Rule) -> Rule {
        Rule {
            requirement: self.check_requirement(at, &rule),
            allows_self_approval: rule.self_approval.unwrap_or(false),
            tools: self.check_tool_names(&at.key("tool"), rule.tool),
            when: rule.when,
            action: self.require_value(&at.key("action"), rule.action).unwrap_or(Action::Deny),
            reason: rule.reason.filter(|reason| !reason.trim().is_empty()),
            examples: rule.examples,
        }
    }

    fn check_requirement(&mut self, at: &At, rule: &file::Rule) -> Requirement {
        let keys = [
            ("approvals", rule.approvals.is_some()),
            ("approvers", rule.approvers.is_some()),
            ("self_approval", rule.self_approval.is_some()),
        ];
        for (key, is_present) in keys {
            if is_present && rule.action.is_some_and(|action| action != Action::Ask) {
                let hint = "remove it, or write action = \"ask\"";
                self.report_fault(
                    &at.key(key),
                    format!("`{key}` applies only to a rule that asks"),
                    hint,
                );
            }
        }
        if rule.approvers.as_ref().is_some_and(Vec::is_empty) {
            let hint = "list at least one group, or remove it to let any approver decide";
            self.report_fault(&at.key("approvers"), "`approvers` is empty", hint);
        }
        let groups = rule.approvers.clone().unwrap_or_default();
        for group in groups.iter().filter(|group| !is_group_name(group)) {
            let hint = "use 1 to 64 letters, digits, dots, hyphens and underscores";
            self.report_fault(
                &at.key("approvers"),
                format!("`{group}` is not a valid group name"),
                hint,
            );
        }
        let count = self.check_range(&at.key("approvals"), rule.approvals, 1..=20).unwrap_or(1);
        Requirement { count, groups }
    }

    pub(super) fn check_limit(&mut self, at: &At, limit: file::Limit) -> Limit {
        if limit.action == Some(Action::Allow) {
            self.report_fault(
                &at.key("action"),
                "a limit cannot allow",
                "choose from `deny`, `ask`",
            );
        }
        Limit {
            tools: self.check_tool_names(&at.key("tool"), limit.tool),
            sum: limit.sum,
            per: self.require_value(&at.key("per"), limit.per).unwrap_or(Period::Day),
            by: limit.by,
            max: self.required_amount(&at.key("max"), limit.max),
            action: limit.action.unwrap_or(Action::Deny),
        }
    }

    fn check_tool_names(&mut self, at: &At, names: Option<file::ToolNames>) -> Vec<String> {
        match self.require_value(at, names) {
            None => vec![],
            Some(file::ToolNames::One(name)) => vec![self.require_text(at, Some(name))],
            Some(file::ToolNames::List(names)) => {
                if names.is_empty() {
                    self.report_fault(at, "`tool` is empty", "list at least one name or glob");
                }
                self.check_list(at, names, |this, at, name| this.require_text(at, Some(name)))
            }
        }
    }
}
