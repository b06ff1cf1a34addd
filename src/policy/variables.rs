//! The variables of rules and limits.

use serde_json::{Map, Value};

use super::input::{Key, Observation, Read};
use crate::model::{ArgumentSource, Evidence, Reading};

pub(super) const VARIABLE_NAMES: [&str; 5] = ["args", "preview", "lookups", "sources", "requester"];

/// In the order of `VARIABLE_NAMES`.
pub(super) type Inputs<'a> = [Option<&'a Value>; VARIABLE_NAMES.len()];

pub(super) struct Variables<'a> {
    args: &'a Value,
    evidence: &'a Evidence,
    sources: Option<Value>,
    requester: Option<Value>,
}

impl<'a> Variables<'a> {
    pub fn new(args: &'a Value, evidence: &'a Evidence) -> Self {
        // The entries of one argument all have the same source.
        let to_entry = |it: &ArgumentSource| (it.argument.clone(), it.source.as_str().into());
        let sources = evidence.sources.as_ref();
        let sources = sources.map(|all| all.iter().map(to_entry).collect::<Map<_, _>>().into());
        Self { args, evidence, sources, requester: evidence.requester.as_deref().map(Value::from) }
    }

    pub fn get_inputs(&self) -> Inputs<'_> {
        let Evidence { preview, lookups, .. } = self.evidence;
        let (sources, requester) = (self.sources.as_ref(), self.requester.as_ref());
        [Some(self.args), preview.as_ref(), lookups.as_ref(), sources, requester]
    }
}

/// An example supplies a variable under its name. Without an `args` table, it is the arguments.
pub(super) fn get_example_inputs(example: &Value) -> Inputs<'_> {
    let mut inputs = VARIABLE_NAMES.map(|name| example.get(name));
    inputs[0] = inputs[0].filter(|args| args.is_object()).or(Some(example));
    inputs
}

/// Each distinct read of a variable other than `args`, in order.
pub(super) fn list_readings(reads: &[Read]) -> Vec<Reading> {
    let mut readings = indexmap::IndexMap::new();
    for Read { path, observation, .. } in reads {
        if path.0[0] == Key::Field("args") {
            continue;
        }
        let expression = match observation {
            Observation::Value(_) | Observation::Missing => path.to_string(),
            Observation::Presence(_) => format!("has({path})"),
            Observation::Size(_) => format!("size({path})"),
        };
        readings.entry(expression).or_insert_with(|| match *observation {
            Observation::Value(value) => (Some(value.clone()), path.list_fields()),
            Observation::Missing => (None, vec![]),
            Observation::Presence(is_present) => (Some(is_present.into()), vec![]),
            Observation::Size(size) => (Some(size.into()), vec![]),
        });
    }
    let to_reading = |(expression, (value, fields))| Reading { expression, value, fields };
    readings.into_iter().map(to_reading).collect()
}
