//! Findings about masking and about the privacy of the history's files.

use std::path::Path;

use wildmatch::WildMatch;

use crate::{
    config::Config,
    model::{Action, Risk},
    privacy::find_missing_takes,
    store::sqlite::restrict_permissions,
    tools::Tool,
};

/// A warning if `tool` could run unasked, but waits whenever an argument holds personal data.
pub fn check_takes(tool: &Tool, config: &Config) -> Option<String> {
    let allowing_rules = config.rules.iter().filter(|rule| rule.action == Action::Allow);
    let is_allowed_by_rule = allowing_rules
        .flat_map(|rule| &rule.tools)
        .any(|glob| WildMatch::new(glob).matches(&tool.name));
    let may_run_unasked = tool.guard.risk == Risk::Low || is_allowed_by_rule;
    let mut kinds = find_missing_takes(&tool.input_schema, &tool.guard.takes);
    kinds.retain(|kind| !config.privacy.off.iter().any(|off| off == kind));
    (may_run_unasked && tool.needs_takes() && !kinds.is_empty()).then(|| {
        let takes = serde_json::json!([&tool.guard.takes[..], &kinds.iter().map(|&kind| kind.into()).collect::<Vec<_>>()].concat());
        format!(
            "{} waits for approval whenever it is given a masked {}. If it may receive that, set takes = {takes}",
            tool.name,
            kinds.join(" or ")
        )
    })
}

pub fn check_history_files(data_directory: &Path, unreadable_count: usize) -> Vec<String> {
    let permissions = restrict_permissions(data_directory).err().map(|error| {
        format!("other users can read the history, and its permissions cannot be changed: {error}")
    });
    let key = (unreadable_count > 0).then(|| {
        format!(
            "{unreadable_count} card numbers, passwords or keys cannot be decrypted. Append the \
             history.key of your backup to the one in {}",
            data_directory.display()
        )
    });
    permissions.into_iter().chain(key).collect()
}
