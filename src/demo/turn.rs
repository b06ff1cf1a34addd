//! What a request says of the turn so far.

use serde::Serialize;
use serde_json::Value;

/// How the engine's own notes to the model begin. They are not the person's words.
const NOTES: [&str; 2] = ["In your next reply", "News of the earlier call"];
const QUESTION_START: &str = "The person has a question.";
const AFTER_COMPACTION: &str = "The person's latest message was:\n";

#[derive(Default)]
pub(super) struct Turn<'a> {
    pub prompt: &'a str,
    /// What the person said before, oldest first.
    pub earlier: Vec<&'a str>,
    /// The calls made since the prompt.
    pub steps: Vec<Step<'a>>,
    /// The tools that may be called now.
    pub tools: Vec<&'a str>,
    pub one_at_a_time: bool,
    /// The request is for the answer to an `/ask`.
    pub is_question: bool,
}

#[derive(Serialize)]
pub(super) struct Step<'a> {
    id: &'a Value,
    pub tool: &'a str,
    pub input: &'a Value,
    pub outcome: Outcome,
    pub rows: Vec<Value>,
    /// Why it did not run, if that was said.
    reason: &'a str,
    edited: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Done,
    DeniedByPerson,
    DeniedByPolicy,
    Cancelled,
    Failed,
    Unknown,
}

impl<'a> Turn<'a> {
    pub fn read(request: &'a Value) -> Self {
        let choice = &request["tool_choice"];
        let tools = list(&request["tools"]).iter().filter(|_| choice["type"] != "none");
        let mut turn = Self {
            tools: tools.filter_map(|tool| tool["name"].as_str()).collect(),
            one_at_a_time: choice["disable_parallel_tool_use"] == true,
            ..Self::default()
        };
        for message in list(&request["messages"]) {
            let blocks = list(&message["content"]);
            let is_prompt = message["role"] == "user"
                && blocks.iter().all(|block| block["type"] != "tool_result");
            turn.is_question = blocks
                .last()
                .and_then(|it| it["text"].as_str())
                .is_some_and(|it| it.starts_with(QUESTION_START));
            if is_prompt {
                let texts = blocks.iter().filter_map(|block| block["text"].as_str());
                texts.chain(message["content"].as_str()).for_each(|text| turn.hear(text));
            } else {
                for block in blocks {
                    turn.follow(block);
                }
            }
        }
        turn
    }

    /// The call of this tool for this order, if one was made.
    pub fn step(&self, tool: &str, order: &str) -> Option<&Step<'a>> {
        self.steps.iter().find(|step| step.tool == tool && step.input["order_id"] == order)
    }

    fn hear(&mut self, text: &'a str) {
        if !NOTES.iter().any(|note| text.starts_with(note)) {
            self.earlier.push(self.prompt);
            self.prompt = text.rsplit_once(AFTER_COMPACTION).map_or(text, |(_, latest)| latest);
            self.steps.clear();
        }
    }

    fn follow(&mut self, block: &'a Value) {
        if block["type"] == "tool_use" {
            self.steps.push(Step {
                id: &block["id"],
                tool: block["name"].as_str().unwrap_or_default(),
                input: &block["input"],
                outcome: Outcome::Unknown,
                rows: vec![],
                reason: "",
                edited: false,
            });
        } else if let Some(step) = self.steps.iter_mut().rfind(|it| *it.id == block["tool_use_id"])
        {
            step.settle(block["content"].as_str().unwrap_or_default(), block["is_error"] == true);
        }
    }
}

impl<'a> Step<'a> {
    /// Reads a result as a model would: by its words.
    fn settle(&mut self, result: &'a str, is_error: bool) {
        let rows = result.lines().find_map(|line| serde_json::from_str(line).ok());
        let last_line = result.lines().next_back().unwrap_or_default();
        self.outcome = match is_error {
            false if result.contains("outcome of this call is unknown") => Outcome::Unknown,
            false => Outcome::Done,
            true if result.contains("A person denied") => Outcome::DeniedByPerson,
            true if result.contains("denied by policy") => Outcome::DeniedByPolicy,
            true if result.contains("call was cancelled") => Outcome::Cancelled,
            true => Outcome::Failed,
        };
        self.rows = rows.unwrap_or_default();
        self.reason = last_line.split_once(": ").map_or("", |(_, why)| why.trim_end_matches('.'));
        self.edited = result.contains("changed the arguments");
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
