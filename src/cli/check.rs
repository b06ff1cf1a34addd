//! `check`: every problem at once, each with its remedy.

use std::io;

use serde_json::json;

use super::{
    exit::{Exit, Result},
    output,
};
use crate::{
    config::{Config, Home},
    engine::{EngineHandle, Finding, Severity},
    tui::theme::{AUTOMATIC, Colors, Theme},
};

pub async fn run_check(engine: &EngineHandle, is_live: bool, json: bool) -> Result {
    let (sender, mut findings) = tokio::sync::mpsc::unbounded_channel();
    let diagnosis = engine.run_diagnostics(sender, is_live, check_theme);
    let mut max_severity = Severity::Ok;
    while let Some(finding) = findings.recv().await {
        max_severity = max_severity.max(finding.severity);
        // The exit status is the verdict, so the checks go on when nobody reads the output.
        match print_finding(&finding, json) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
            _ => {}
        }
    }
    diagnosis.await?;
    Ok(match max_severity {
        Severity::Ok | Severity::Warning => Exit::Done,
        Severity::Problem => Exit::Failed,
        Severity::ConfigError => Exit::Usage,
    })
}

fn print_finding(Finding { name, severity, detail }: &Finding, json: bool) -> io::Result<()> {
    let status = match severity {
        Severity::Ok => "ok",
        Severity::Warning => "warning",
        Severity::Problem | Severity::ConfigError => "problem",
    };
    if json {
        return output::json(
            &json!({"type": "check", "name": name, "status": status, "detail": detail}),
        );
    }
    let separator = if detail.contains('\n') { '\n' } else { ' ' };
    output::line(format_args!("{status:<7}  {name:<14}{separator}{}", detail.trim_end()))
}

fn check_theme(config: &Config, home: &Home) -> Option<std::result::Result<String, String>> {
    let name = config.ui.theme.as_deref().filter(|name| *name != AUTOMATIC)?;
    Some(
        Theme::load_theme(name, home, Colors::True)
            .map(|_| name.into())
            .map_err(|error| error.to_string()),
    )
}
