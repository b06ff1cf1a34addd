//! The tools that a rule or a limit applies to.

use wildmatch::WildMatch;

#[derive(Debug)]
pub(super) struct ToolSet(Vec<WildMatch>);

impl ToolSet {
    pub fn new(globs: &[String]) -> Self {
        Self(globs.iter().map(|glob| WildMatch::new(glob)).collect())
    }

    pub fn matches_tool(&self, tool: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(tool))
    }
}
