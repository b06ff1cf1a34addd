//! Diagnostics: every problem with the configuration and what it names, each with its remedy.

mod endpoint;
mod privacy;
mod team;

use std::sync::Arc;

use tokio::sync::mpsc;

use crate::{
    config::{Config, Draft, Home, Problems, Provider, Rule},
    engine::{
        error::{Error, Result},
        handle::{EngineHandle, Reply},
        state::EngineState,
        workspace::Workspace,
    },
    net::Net,
    store::sqlite::FILE_NAME,
    tools::ToolRegistry,
};

const NOT_TRIED: &str = "not tried, as its settings have a mistake";

#[derive(Clone, Debug)]
pub struct Finding {
    pub name: String,
    pub severity: Severity,
    /// What was found, or what is wrong and its remedy.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Ok,
    Warning,
    Problem,
    ConfigError,
}

/// Loads the configuration's theme, which only a front end can. `None` if it names none.
type ThemeCheck = fn(&Config, &Home) -> Option<Result<String, String>>;

struct Diagnosis<'a> {
    state: &'a EngineState,
    findings: mpsc::UnboundedSender<Finding>,
    is_live: bool,
    check_theme: ThemeCheck,
}

impl EngineHandle {
    /// Sends each finding to `findings` as it is made. With `is_live`, also has the model call a tool.
    pub fn run_diagnostics(
        &self,
        findings: mpsc::UnboundedSender<Finding>,
        is_live: bool,
        check_theme: ThemeCheck,
    ) -> Reply<()> {
        self.run_cancellable(async move |state| {
            Diagnosis { state: &state, findings, is_live, check_theme }.run_checks().await
        })
    }
}

impl Diagnosis<'_> {
    async fn run_checks(&self) -> Result<()> {
        if let Some(team) = &self.state.team {
            let (results, is_usable) = team::check_team(team).await;
            self.add_results(results);
            if !is_usable {
                return Ok(());
            }
        }
        let load_workspace = || -> Result<_> {
            let workspace = self.state.load_workspace(&self.state.create_metadata()?)?.workspace;
            Ok(workspace.validate_config().map(|()| workspace)?)
        };
        let workspace = load_workspace();
        match &workspace {
            Ok(workspace) => {
                let label = match &self.state.team {
                    Some(team) => {
                        format!("the team's version {}", team.get_publication()?.stamp.version)
                    }
                    None => workspace.config.origin.to_string(),
                };
                self.add_result("configuration", Ok(label))
            }
            Err(Error::Config(problems)) => self.add_config_errors(problems),
            Err(other) => self.add_result("configuration", Err(other.to_string())),
        }
        let restore = self
            .state
            .store
            .run_read(|snapshot: &crate::store::Snapshot| snapshot.find_restore())
            .await;
        self.add_result(
            "history",
            match restore {
                Ok(Some(restore)) if !restore.is_reconciled => Err(restore.describe_restore()),
                Ok(_) if self.state.team.is_some() => Ok("in the team's database".into()),
                Ok(_) => Ok(self.state.home.data_dir.join(FILE_NAME).display().to_string()),
                Err(error) => Err(error.to_string()),
            },
        );
        if self.state.team.is_some() {
            let Ok(workspace) = workspace else { return Ok(()) };
            return self.check_workspace(&workspace).await;
        }
        let unreadable_count = self
            .state
            .store
            .run_read(|snapshot: &crate::store::Snapshot| snapshot.count_unreadable_values())
            .await;
        for warning in
            privacy::check_history_files(&self.state.home.data_dir, unreadable_count.unwrap_or(0))
        {
            self.add_finding("history", Severity::Warning, warning);
        }
        match workspace {
            Ok(workspace) => self.check_workspace(&workspace).await,
            Err(_) => self.check_valid_parts().await,
        }
    }

    async fn check_workspace(&self, workspace: &Workspace) -> Result<()> {
        let (config, registry) = (&workspace.config, workspace.get_tool_registry()?);
        let model = self.state.options.model.as_ref().unwrap_or(&config.model);
        let (api_results, tool_results) =
            tokio::join!(self.check_endpoint(config, Some(model)), registry.run_diagnostics());
        self.add_results(api_results);
        self.check_files(config);
        self.add_results(tool_results);
        let catalogue = registry.get_catalogue();
        self.add_result("tools", Ok(format!("{} offered", catalogue.tools().len())));
        if let Err(problems) = workspace.validate_server_rules() {
            self.add_config_errors(&problems);
        }
        for warning in catalogue.all().iter().filter_map(|tool| privacy::check_takes(tool, config))
        {
            self.add_finding("tools", Severity::Warning, warning);
        }
        let is_for_team =
            |rule: &Rule| rule.requirement.count > 1 || !rule.requirement.groups.is_empty();
        if self.state.team.is_none()
            && (config.notify_url.is_some() || config.rules.iter().any(is_for_team))
        {
            let warning = "`approvals`, `approvers` and [notify] apply only in a team. Without COUNTERSIGN_TEAM_URL, your own approval runs a call";
            self.add_finding("configuration", Severity::Warning, warning.into());
        }
        for warning in catalogue.warnings() {
            self.add_finding("tools", Severity::Warning, warning.clone());
        }
        Ok(())
    }

    /// Checks whatever the configuration's errors do not affect.
    async fn check_valid_parts(&self) -> Result<()> {
        let (home, options) = (&*self.state.home, &self.state.options);
        let draft = home
            .choose(options.config.as_deref())
            .and_then(|origin| Draft::load(&origin, home))
            .ok();
        let is_endpoint_in_doubt = draft.as_ref().is_none_or(Draft::doubts_endpoint);
        let has_model = draft.as_ref().is_some_and(Draft::has_model);
        let (mut config, mut skipped_names) = match draft {
            Some(draft) => draft.salvage(),
            None => (Config::parse("", &home.config_dir)?, vec![]),
        };
        // A key is sent only to an address that is known to be the intended one.
        let is_overridden = config.provider == Provider::Anthropic
            && std::env::var("ANTHROPIC_BASE_URL").is_ok_and(|url| !url.trim().is_empty());
        if is_endpoint_in_doubt && !is_overridden {
            skipped_names.insert(0, "endpoint".into());
        } else {
            config.api_key_command.take_if(|_| is_endpoint_in_doubt);
            let model = options.model.as_ref().or(has_model.then_some(&config.model));
            self.add_results(self.check_endpoint(&config, model).await);
        }
        self.check_files(&config);
        let build_registry = |config: &Config| {
            ToolRegistry::new(
                Arc::new(config.clone()),
                None,
                Net::new(config.ca_file.clone()),
                home.data_dir.clone(),
            )
        };
        let registry = build_registry(&config).or_else(|problems| {
            skipped_names.extend(config.leave_out(&problems.0));
            build_registry(&config)
        });
        match registry {
            Ok(registry) => {
                let results = registry.run_diagnostics().await;
                registry.shutdown_servers().await;
                self.add_results(results);
            }
            Err(_) => skipped_names.push("tools".into()),
        }
        for name in skipped_names {
            self.add_finding(&name, Severity::Warning, NOT_TRIED.into());
        }
        Ok(())
    }

    /// The files that the configuration names, which are otherwise read only when they are needed.
    fn check_files(&self, config: &Config) {
        if let Some(path) = &config.ca_file {
            let result =
                Net::new(Some(path.clone())).check_roots().map_err(|error| error.to_string());
            self.add_result("ca_file", result.map(|()| path.display().to_string()));
        }
        if let Some(result) = (self.check_theme)(config, &self.state.home) {
            self.add_result("theme", result);
        }
    }

    async fn check_endpoint(
        &self,
        config: &Config,
        model: Option<&String>,
    ) -> Vec<(&'static str, Result<String, String>)> {
        let report_warning = |detail| self.add_finding("provider", Severity::Warning, detail);
        endpoint::check_endpoint(&self.state.home, config, model, self.is_live, report_warning)
            .await
    }

    fn add_config_errors(&self, problems: &Problems) {
        self.add_finding("configuration", Severity::ConfigError, problems.to_string());
    }

    fn add_results(&self, results: Vec<(impl AsRef<str>, Result<String, String>)>) {
        for (name, result) in results {
            self.add_result(name.as_ref(), result);
        }
    }

    fn add_result(&self, name: &str, result: Result<String, String>) {
        match result {
            Ok(detail) => self.add_finding(name, Severity::Ok, detail),
            Err(detail) => self.add_finding(name, Severity::Problem, detail),
        }
    }

    fn add_finding(&self, name: &str, severity: Severity, detail: String) {
        let _ = self.findings.send(Finding { name: name.into(), severity, detail });
    }
}
