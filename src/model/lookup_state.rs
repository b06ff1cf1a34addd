//! The lookups of a pending call, and whether the values that its rules read have changed.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::evidence::{Evidence, Reading};

/// For one version of the call's arguments. Holds real values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LookupState {
    pub args: Value,
    /// The latest results.
    pub evidence: Evidence,
    /// The first value of each expression, and `true` for each lookup that has succeeded.
    baseline: serde_json::Map<String, Value>,
    /// The latest readings that differ from the baseline. A lookup that now fails has no value.
    pub changes: Vec<Reading>,
}

impl LookupState {
    pub fn new(args: Value) -> Self {
        Self { args, ..Self::default() }
    }

    /// `readings` are what rules and limits read from `evidence`, and `lookup_names` all lookups.
    pub fn update_results(
        &mut self,
        evidence: Evidence,
        readings: Vec<Reading>,
        lookup_names: Vec<String>,
    ) {
        self.changes.clear();
        for name in lookup_names {
            let key = format!("succeeded({name})");
            if evidence.failures.iter().all(|failure| failure.lookup != name) {
                self.baseline.insert(key, true.into());
            } else if self.baseline.contains_key(&key) {
                self.changes.push(Reading { expression: name, value: None, fields: vec![] });
            }
        }
        for reading in readings {
            let has_changed = match &reading.value {
                Some(value) => {
                    self.baseline.entry(&reading.expression).or_insert_with(|| value.clone())
                        != value
                }
                None => self.baseline.contains_key(&reading.expression),
            };
            if has_changed {
                self.changes.push(reading);
            }
        }
        self.evidence = evidence;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::LookupFailure;

    /// `status` is `None` for a failed lookup.
    fn list_changes(state: &mut LookupState, status: Option<&str>) -> Vec<String> {
        let failure = LookupFailure { lookup: "preview".into(), error: String::new() };
        let evidence = Evidence {
            failures: status.is_none().then_some(failure).into_iter().collect(),
            ..Evidence::EMPTY
        };
        let expression = if status.is_some() { "preview.status" } else { "preview" }.into();
        let readings = vec![Reading { expression, value: status.map(Value::from), fields: vec![] }];
        state.update_results(evidence, readings, vec!["preview".into()]);
        state.changes.iter().map(|change| change.expression.clone()).collect()
    }

    #[test]
    fn a_change_is_measured_from_the_first_successful_lookup() {
        let mut state = LookupState::default();
        for (status, expected) in [
            (None, vec![]),
            (Some("open"), vec![]),
            (Some("sent"), vec!["preview.status"]),
            (Some("sent"), vec!["preview.status"]),
            (None, vec!["preview"]),
            (Some("open"), vec![]),
        ] {
            assert_eq!(list_changes(&mut state, status), expected, "{status:?}");
        }
    }
}
