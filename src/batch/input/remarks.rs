//! Messages about what was skipped or assumed, limited per topic.

use std::fmt::Display;

use indexmap::IndexMap;

const MAX_REMARKS_PER_TOPIC: usize = 20;

#[derive(Default)]
pub struct Remarks {
    messages: Vec<String>,
    counts: IndexMap<&'static str, usize>,
}

impl Remarks {
    pub fn add_remark(&mut self, message: String) {
        self.messages.push(message);
    }

    /// `topic` is a plural noun phrase that completes "There are 25".
    pub fn add_limited(&mut self, topic: &'static str, message: impl Display) {
        let count = self.counts.entry(topic).or_default();
        *count += 1;
        if *count <= MAX_REMARKS_PER_TOPIC {
            self.messages.push(message.to_string());
        }
    }

    pub fn into_messages(mut self) -> Vec<String> {
        for (topic, count) in self.counts {
            if count > MAX_REMARKS_PER_TOPIC {
                self.messages.push(format!("There are {count} {topic} in all."));
            }
        }
        self.messages
    }
}
