//! `countersign mask`: prints what the model would see of a file.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::json;

use super::{
    exit::{Error, Exit, Result},
    options::Common,
    output,
};
use crate::{
    config::{Config, Guard},
    engine::{AttachedContent, EngineHandle},
    privacy::{Detector, FieldRules, Vault},
};

pub const EXAMPLES: &str = "\
Examples:
  countersign mask ticket.eml
  countersign mask --tool get_order order.json
  pbpaste | countersign mask -";

/// Nothing is sent, so the API's limit on text does not apply.
const MAX_TEXT_BYTES: usize = 200_000_000;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Text files or PDFs, each masked as a conversation of its own; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Mask each file as this tool's result, with its `sensitive` and `unmasked` fields
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
}

pub async fn run_mask(engine: &EngineHandle, args: &Args, common: &Common) -> Result {
    let config = engine.load_config().await?;
    let detector = Arc::new(Detector::new(&config)?);
    let all_sensitive: Vec<_> = config.sensitive_fields().map(String::from).collect();
    let rules = match &args.tool {
        Some(name) => {
            let missing = || {
                Error::usage(format!(
                    "there is no tool `{name}`; `countersign tools list` names them"
                ))
            };
            FieldRules::from(find_guard(&config, name).ok_or_else(missing)?)
        }
        None => FieldRules { sensitive: &all_sensitive, unmasked: &[] },
    };
    for path in &args.files {
        let content = read_content(path)
            .map_err(|cause| Error::usage(format!("cannot mask {}: {cause}", path.display())))?;
        let text = match content {
            AttachedContent::Text(text) => {
                Some(Vault::new(detector.clone()).mask_content(&text, rules).into_inner())
            }
            AttachedContent::Image { .. } | AttachedContent::Pdf { .. } => None,
        };
        match text {
            _ if common.json => output::json(
                &json!({"type": "masked", "file": path.to_string_lossy(), "text": text}),
            )?,
            Some(text) => output::write(&(text + "\n"))?,
            None => output::note(format_args!(
                "{} has no text. Its pixels would be sent unmasked.",
                path.display()
            )),
        }
    }
    Ok(Exit::Done)
}

fn find_guard<'a>(config: &'a Config, tool_name: &str) -> Option<&'a Guard> {
    config.tools.get(tool_name).map(|tool| &tool.guard).or_else(|| {
        let (server_name, name) = tool_name.split_once("__")?;
        let server = config.mcp.get(server_name)?;
        Some(server.tools.get(name).unwrap_or(&server.guard))
    })
}

fn read_content(path: &Path) -> std::result::Result<AttachedContent, String> {
    if path == "-" {
        return AttachedContent::read_content(io::stdin(), MAX_TEXT_BYTES);
    }
    AttachedContent::read_content(
        std::fs::File::open(path).map_err(|error| error.to_string())?,
        MAX_TEXT_BYTES,
    )
}
