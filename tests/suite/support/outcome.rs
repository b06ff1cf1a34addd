//! What tests expect of a tool's outcome.

use countersign::tools::{Outcome, Part};
use serde_json::Value;

/// Readings of an outcome that fail the test if it is of another kind.
pub trait Expect {
    fn parts(self) -> Vec<Part>;
    /// The first part, which must be JSON.
    fn json(self) -> Value;
    /// Every part, one to a line.
    fn text(self) -> String;
    fn failed(self, saying: &str) -> String;
    fn unknown(self, saying: &str) -> String;
}

impl Expect for Outcome {
    #[track_caller]
    fn parts(self) -> Vec<Part> {
        let Self::Done(parts) = self else { panic!("not done: {self:?}") };
        parts
    }

    #[track_caller]
    fn json(self) -> Value {
        match self.parts().remove(0) {
            Part::Json(value) => value,
            other => panic!("not JSON: {other:?}"),
        }
    }

    #[track_caller]
    fn text(self) -> String {
        let lines = self.parts().into_iter().map(|part| match part {
            Part::Text(text) => text,
            Part::Json(value) => value.to_string(),
            Part::Image { media_type, .. } => format!("<{media_type}>"),
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    fn failed(self, saying: &str) -> String {
        match self {
            Self::Failed(why) if why.contains(saying) => why,
            other => panic!("not a failure that says {saying:?}: {other:?}"),
        }
    }

    #[track_caller]
    fn unknown(self, saying: &str) -> String {
        match self {
            Self::Unknown(why) if why.contains(saying) => why,
            other => panic!("not an unknown outcome that says {saying:?}: {other:?}"),
        }
    }
}
