//! Writing a message in the person's own editor.

use std::{env, fs};

use anyhow::{Context, ensure};
use tokio::process::Command;

use crate::os;

pub async fn edit(text: &str) -> anyhow::Result<String> {
    let chosen = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| env::var(name).ok());
    let chosen = chosen.into_iter().find(|line| !line.trim().is_empty());
    let line = chosen.as_deref().unwrap_or(os::DEFAULT_EDITOR);
    let words = shlex::split(line).unwrap_or_default();
    let (program, options) =
        words.split_first().with_context(|| format!("`{line}` is not a command; check $EDITOR"))?;

    // The file is private, as a draft may hold personal data.
    let file = tempfile::NamedTempFile::with_suffix(".md")?.into_temp_path();
    fs::write(&file, text)?;
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with("ANTHROPIC_") || name == "AWS_BEARER_TOKEN_BEDROCK" {
            command.env_remove(name);
        }
    }
    let status = command.args(options).arg(&file).status().await;
    let status = status.with_context(|| format!("cannot start {program}; set $EDITOR"))?;
    ensure!(status.success(), "{program} failed ({status}), so the draft is unchanged");
    let edited = fs::read_to_string(&file).context("cannot read what the editor saved")?;
    Ok(edited.trim_start_matches('\u{feff}').trim_end().into())
}
