//! What a call asked for. `"status": "declined"` is the success of `decline_dispute`.

use serde_json::Value;

use super::wording::{is_listed, split_words};

/// A longer argument is not a status.
const MAX_STATUS_BYTES: usize = 40;

#[derive(Clone, Debug, Default)]
pub struct Intent {
    name_words: Vec<String>,
    /// The words of each argument that sets a status.
    requested_statuses: Vec<Vec<String>>,
}

impl Intent {
    pub fn new(tool_name: &str, args: &Value) -> Self {
        let is_status_name = |name: &str| {
            let names =
                ["status", "state", "decision", "action", "outcome", "result", "resolution"];
            split_words(name).iter().any(|word| names.contains(&word.as_str()))
        };
        let statuses = args.as_object().into_iter().flatten().filter_map(|(name, value)| {
            let status = value.as_str().filter(|text| text.len() <= MAX_STATUS_BYTES)?;
            is_status_name(name).then(|| split_words(status))
        });
        Self { name_words: split_words(tool_name), requested_statuses: statuses.collect() }
    }

    /// Whether the tool's name has `word`, as `refund_order` has `refund`.
    pub fn has_name_word(&self, word: &str) -> bool {
        self.name_words.iter().any(|name_word| name_word == word)
    }

    /// Whether `name` is the participle of the tool's verb, as `refunded` is for `refund_order`.
    pub fn is_own_participle(&self, name: &str) -> bool {
        let mut suffixes =
            self.name_words.iter().filter_map(|word| name.strip_prefix(word.as_str()));
        suffixes.any(|suffix| matches!(suffix, "d" | "ed" | "led"))
    }

    /// Whether the call moves money and `status` says that the payment has ended without effect.
    pub fn is_void_payment(&self, status: &str) -> bool {
        let has_any_word = |words: &str| words.split(' ').any(|word| self.has_name_word(word));
        is_listed("canceled cancelled expired voided", &status.to_ascii_lowercase())
            && has_any_word("refund pay payout charge capture transfer")
            && !has_any_word("cancel void expire")
    }

    /// Whether the call asked for the state that `word` names.
    pub fn is_requested(&self, word: &str) -> bool {
        let verb = match word {
            "declined" => "decline",
            "denied" => "deny",
            "failed" => "fail",
            "refused" => "refuse",
            "rejected" => "reject",
            _ => "",
        };
        let mut requested = self.requested_statuses.iter().flatten();
        self.has_name_word(verb)
            || (self.has_name_word("mark") && self.has_name_word(word))
            || requested.any(|status| status == word || status == verb)
    }
}
