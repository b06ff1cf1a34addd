//! Which current tool an earlier tool version may have become.

use std::path::Path;

use super::context::{PolicyContext, join_argument_names};
use crate::{
    model::Origin,
    store::{Result, Snapshot, StoredVersion},
    tools::Tool,
};

/// Whether the executions of `earlier` count for `tool`. In doubt they do.
pub(super) fn may_be_same_tool(
    snapshot: &Snapshot,
    context: &PolicyContext,
    earlier: &StoredVersion,
    tool: &Tool,
) -> Result<bool> {
    let version = &earlier.version;
    if version.name == tool.name {
        return Ok(true);
    }
    let tools = context.catalogue.all();
    let namesake = tools.iter().find(|other| other.name == version.name);
    if namesake.is_some_and(|namesake| namesake.has_target(&version.target)) {
        return Ok(false);
    }
    if tool.has_target(&version.target) {
        return Ok(true);
    }
    // Name and target both differ: it is a rename only if nothing else explains the earlier tool.
    let is_unexplained = namesake.is_none()
        && version.risk == tool.guard.risk
        && !tools.iter().any(|other| other.has_target(&version.target));
    let names = join_argument_names(tool);
    let shares_argument_name = version.argument_names.as_ref().is_some_and(|earlier| {
        *earlier == names || earlier.lines().any(|name| names.lines().any(|other| other == name))
    });
    Ok(is_unexplained
        && (is_same_or_moved(&version.origin, &context.config.origin) || shares_argument_name)
        && !snapshot.had_sibling_tool(earlier.id, &tool.name)?)
}

/// Whether the configuration at `earlier` is `current`, or has left its path and so may be.
pub(super) fn is_same_or_moved(earlier: &str, current: &Origin) -> bool {
    match (Origin::from(earlier), current) {
        (Origin::File(_), Origin::File(current)) => {
            Path::new(earlier).canonicalize().ok().is_none_or(|path| path == *current)
        }
        (earlier, current) => earlier == *current,
    }
}
