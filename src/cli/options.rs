//! The options that several commands take.

use std::{io::IsTerminal, path::PathBuf};

use clap::Args;
use serde_json::Value;

use crate::{
    engine::Options,
    model::{Interface, ToolChoice, parse_arguments},
};

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Options for any command")]
pub struct Common {
    /// The configuration to use [default: $COUNTERSIGN_CONFIG, your own, or the sample shop]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Offer only the tools of this profile
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// The model to ask
    #[arg(long, global = true, value_name = "ID")]
    pub model: Option<String>,
    /// Whether the model may, must or must not call a tool, or which it must call
    #[arg(long, global = true, value_name = "auto|any|none|NAME")]
    pub tool_choice: Option<ToolChoice>,
    /// The most requests that one turn may make
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_rounds: Option<u32>,
    /// Print JSON Lines
    #[arg(long, global = true)]
    pub json: bool,
}

impl Common {
    pub fn create_options(&self, is_interactive: bool) -> Options {
        let is_terminal = std::io::stdin().is_terminal();
        Options {
            config: self.config.clone(),
            profile: self.profile.clone(),
            model: self.model.clone(),
            tool_choice: self.tool_choice.clone(),
            max_rounds: self.max_rounds,
            is_interactive,
            interface: Interface::from_flag(is_terminal),
            ..Options::default()
        }
    }
}

/// Reads `--args`.
pub fn parse_json_object(text: &str) -> Result<Value, String> {
    let fields = parse_arguments(text).map(Value::Object);
    fields.map_err(|error| format!("{error}; give a JSON object, as in '{{\"order_id\": \"A1\"}}'"))
}
