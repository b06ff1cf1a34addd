//! Combining rules, limits and circumstances into one verdict.

use super::{
    compiled::Policy,
    facts::Facts,
    input::Read,
    negative::find_unexpected_negative,
    rule::Rule,
    variables::{Inputs, Variables, list_readings},
};
use crate::{
    config::Period,
    model::{Action, Ground, Quorum, Risk, Room, Source, Verdict},
};

/// Daily maximum of high-risk calls that rules allow, for a tool that no limit covers.
const MAX_UNASKED_CALLS_PER_DAY: u32 = 20;

impl Policy {
    pub fn compute_verdict(&self, facts: &Facts) -> Verdict {
        let variables = Variables::new(facts.args, facts.evidence);
        let inputs = variables.get_inputs();
        let mut assessment = Assessment {
            policy: self,
            facts,
            inputs,
            reads: vec![],
            findings: vec![],
            ask_rules: vec![],
            needs_another_person: false,
        };
        let allow_rules = assessment.apply_rules();
        let has_matching_rule = !assessment.findings.is_empty();
        let rooms = assessment.apply_limits();
        assessment.check_lookups();
        assessment
            .findings
            .extend(facts.list_doubts().into_iter().map(|doubt| (Action::Ask, doubt)));
        assessment.check_sources(&allow_rules);
        if !has_matching_rule {
            assessment.apply_risk();
        }
        if facts.risk == Risk::High && assessment.get_action() == Action::Allow {
            assessment.check_circumstances();
        }
        let action = assessment.get_action();
        let quorum = assessment.compute_quorum();
        let findings = assessment.findings.into_iter().filter(|(own, _)| *own == action);
        let grounds = findings.map(|(_, ground)| ground).collect();
        Verdict { action, grounds, rooms, readings: list_readings(&assessment.reads), quorum }
    }
}

struct Assessment<'a> {
    policy: &'a Policy,
    facts: &'a Facts<'a>,
    inputs: Inputs<'a>,
    reads: Vec<Read<'a>>,
    /// The strictest action wins.
    findings: Vec<(Action, Ground)>,
    /// The ask rules that match, or may.
    ask_rules: Vec<&'a Rule>,
    /// A limit asks, or a rule could not be evaluated, so `self_approval` does not apply.
    needs_another_person: bool,
}

impl<'a> Assessment<'a> {
    /// Returns the allow rules that match.
    fn apply_rules(&mut self) -> Vec<&'a Rule> {
        let (mut allow_rules, mut negative_path) = (vec![], None);
        for rule in self.policy.rules.iter().filter(|rule| rule.tools.matches_tool(self.facts.tool))
        {
            let (source, first_read) = (|| format!("rule {}", rule.number), self.reads.len());
            let result = rule.evaluate_condition(&self.inputs, &mut self.reads);
            if rule.action == Action::Ask && !matches!(result, Ok(false)) {
                self.ask_rules.push(rule);
            }
            match result {
                Ok(false) => {}
                Err(doubt) => self.add_doubt(&source(), &doubt),
                Ok(true) if rule.action != Action::Allow => {
                    self.add_finding(rule.action, source(), &rule.reason);
                }
                Ok(true) => {
                    if let Some(path) = self.find_negative(&self.reads[first_read..]) {
                        negative_path.get_or_insert(path);
                        continue;
                    }
                    allow_rules.push(rule);
                    self.add_finding(Action::Allow, source(), &rule.reason);
                }
            }
        }
        // One allow rule that provides for the number is enough.
        if let Some(path) = negative_path.filter(|_| self.findings.is_empty()) {
            self.add_negative(&path);
        }
        allow_rules
    }

    fn apply_limits(&mut self) -> Vec<Room> {
        let (policy, facts) = (self.policy, self.facts);
        let rooms = policy.limits_on(facts.tool).map(|limit| {
            let spent = facts.spent.iter().find(|spent| spent.limit.number == limit.number);
            let spent = spent.map(|spent| spent.amount);
            let (charge, doubt) = limit.evaluate_charge(&self.inputs, &mut self.reads);
            let total = spent.unwrap_or_default().saturating_add(charge.amount);
            let source = || format!("limit {}", limit.number);
            if total > limit.max {
                self.needs_another_person = true;
                self.add_finding(limit.action, source(), limit.excess(total));
            }
            let missing_total = || spent.is_none().then(|| "its total so far is not known".into());
            if let Some(doubt) = doubt.or_else(missing_total) {
                self.add_doubt(&source(), &doubt);
            }
            limit.describe_room(spent.unwrap_or_default())
        });
        rooms.collect()
    }

    fn check_lookups(&mut self) {
        for failure in &self.facts.evidence.failures {
            let reason = format!("{} failed: {}", failure.lookup, failure.error);
            self.add_finding(Action::Ask, Ground::FAILED_LOOKUP, reason);
        }
    }

    /// An argument from free text asks, unless one of `allow_rules` reads its source.
    fn check_sources(&mut self, allow_rules: &[&Rule]) {
        let sources = self.facts.evidence.sources.iter().flatten();
        for found in sources.filter(|it| self.facts.risk == Risk::High && it.source == Source::Text)
        {
            if !allow_rules.iter().any(|rule| rule.reads_source(&found.argument)) {
                self.add_finding(Action::Ask, Ground::FREE_TEXT, found.describe_origin());
            }
        }
    }

    fn apply_risk(&mut self) {
        let tool = self.facts.tool;
        match (self.facts.risk, self.facts.granted_by) {
            (Risk::Low, _) => {
                self.add_finding(Action::Allow, "low risk", format!("{tool} is a low-risk tool"));
            }
            (Risk::High, None) => {
                self.add_finding(Action::Ask, "high risk", format!("{tool} is a high-risk tool"));
            }
            (Risk::High, Some(person)) => {
                if let Some(path) = self.find_negative(&[]) {
                    return self.add_negative(&path);
                }
                let reason = format!("{tool} was allowed for the rest of this conversation");
                self.add_finding(Action::Allow, format!("grant by {person}"), reason);
            }
        }
    }

    /// The reasons to ask about a high-risk call that could otherwise run unasked.
    fn check_circumstances(&mut self) {
        let (policy, facts) = (self.policy, self.facts);
        let list_limits = || policy.limits_on(facts.tool);
        if facts.message_queued {
            let reason = "a message is waiting to be sent, and it may change things";
            self.add_finding(Action::Ask, "queued message", reason);
        }
        if facts.in_batch && !list_limits().any(|limit| limit.per == Period::Day) {
            let reason =
                "in a batch, a high-risk call needs a person unless its tool has a daily limit";
            self.add_finding(Action::Ask, "batch", reason);
        }
        if facts.unasked_today >= MAX_UNASKED_CALLS_PER_DAY
            && facts.granted_by.is_none()
            && list_limits().next().is_none()
        {
            let reason = format!(
                "rules have allowed {MAX_UNASKED_CALLS_PER_DAY} calls of {} today, the maximum \
                 for a tool that no [[limits]] entry covers",
                facts.tool
            );
            self.add_finding(Action::Ask, "default limit", reason);
        }
    }

    fn find_negative(&self, reads: &[Read]) -> Option<String> {
        let Facts { risk, args, input_schema, .. } = self.facts;
        (*risk == Risk::High).then(|| find_unexpected_negative(args, input_schema, reads))?
    }

    fn add_negative(&mut self, path: &str) {
        let reason = format!(
            "{path} is negative, and neither the schema nor a rule provides for negative numbers"
        );
        self.add_finding(Action::Ask, "negative number", reason);
    }

    fn add_doubt(&mut self, source: &str, doubt: &str) {
        self.needs_another_person = true;
        let reason = format!("{source} could not be checked, because {doubt}");
        self.add_finding(Action::Ask, source, reason);
    }

    fn add_finding(
        &mut self,
        action: Action,
        source: impl Into<String>,
        reason: impl Into<String>,
    ) {
        self.findings.push((action, Ground { source: source.into(), reason: reason.into() }));
    }

    fn compute_quorum(&self) -> Quorum {
        let rules = || self.ask_rules.iter();
        let allows_self_approval = !self.needs_another_person
            && !self.ask_rules.is_empty()
            && rules().all(|rule| rule.allows_self_approval);
        Quorum::new(rules().map(|rule| rule.requirement.clone()), allows_self_approval)
    }

    fn get_action(&self) -> Action {
        self.findings.iter().map(|(action, _)| *action).max().unwrap_or(Action::Ask)
    }
}
