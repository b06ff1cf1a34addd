//! Taking secrets and personal data out of what a server prints. Servers often print the arguments
//! that they get, and those hold real values.

use std::{collections::VecDeque, fmt, sync::Arc};

use serde_json::{Value, json};

use crate::{
    config::{Config, McpServer, Problems, Secrets},
    privacy::{Detector, Vault},
};

/// The arguments of this many calls are remembered for certain.
const RECENT_CALLS: usize = 64;
/// After this many new values the vault is started afresh, so that a flood costs no memory.
const MAX_GROWTH: usize = 10_000;

pub struct Scrubber {
    secrets: Secrets,
    detector: Arc<Detector>,
    sensitive: Vec<String>,
    recent: VecDeque<Value>,
    vault: Vault,
    /// How many values the vault held when it was last started.
    floor: usize,
}

impl Scrubber {
    pub fn new(config: &Config, server: &McpServer) -> Result<Self, Problems> {
        let detector = Arc::new(Detector::new(config)?);
        let guards = server.tools.values().chain([&server.guard]);
        Ok(Self {
            secrets: config.secrets.clone(),
            sensitive: guards.flat_map(|guard| guard.sensitive.clone()).collect(),
            recent: VecDeque::new(),
            vault: Vault::new(detector.clone()),
            detector,
            floor: 0,
        })
    }

    /// No pattern finds a name or an address, so every argument is treated as sensitive.
    pub fn learn(&mut self, args: &Value) {
        self.bound();
        teach(&mut self.vault, args);
        if self.recent.len() == RECENT_CALLS {
            self.recent.pop_front();
        }
        self.recent.push_back(args.clone());
    }

    pub fn scrub(&mut self, line: &str) -> String {
        self.bound();
        let mut line = self.vault.mask(&self.secrets.redact(line), &self.sensitive).into_inner();
        // A line may reach a conversation, where the same placeholder stands for another value.
        for (place, _) in self.vault.placeholders(&line).into_iter().rev() {
            line.replace_range(place, "***");
        }
        line
    }

    fn bound(&mut self) {
        if self.vault.values().len() > self.floor + MAX_GROWTH {
            self.vault = Vault::new(self.detector.clone());
            self.recent.iter().for_each(|args| teach(&mut self.vault, args));
            self.floor = self.vault.values().len();
        }
    }
}

fn teach(vault: &mut Vault, value: &Value) {
    match value {
        Value::Object(fields) => fields.values().for_each(|field| teach(vault, field)),
        Value::Array(items) => items.iter().for_each(|item| teach(vault, item)),
        _ => drop(vault.mask_json(&json!({ "argument": value }), &["argument".into()])),
    }
}

impl fmt::Debug for Scrubber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scrubber")
    }
}
