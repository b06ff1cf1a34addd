//! Finding a team's database, and reading its published configuration as each party must.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    check::Surroundings,
    checked::Config,
    home::Home,
    load::{Draft, MAX_CONFIG_BYTES, environment, read_seed, read_text},
    problem::{Problem, Problems, UNSET_VARIABLE_PREFIX},
    source::Source,
};
use crate::model::Origin;

const SOURCE_NAME: &str = "published configuration";
/// The keys that a member's own file supplies.
const LOCAL_KEYS: [&str; 7] =
    ["team_url", "provider", "deployments", "base_url", "api_key_command", "ca_file", "ui"];
/// The keys that only members read, and whose variables a worker need not have.
const MEMBER_KEYS: [&str; 4] = ["team_url", "model", "base_url", "api_key_command"];

/// How this process reaches its team.
#[derive(Clone)]
pub struct TeamLink {
    pub url: String,
    /// Relative paths in `url` start here.
    pub directory: PathBuf,
    /// The user's own configuration file. Only its `LOCAL_KEYS` apply.
    local: Option<Config>,
}

fn has_key(problem: &Problem, keys: &[&str]) -> bool {
    problem.keys.first().is_some_and(|key| keys.contains(&key.as_str()))
}

impl TeamLink {
    /// From `COUNTERSIGN_TEAM_URL`, or else from `team_url` in the configuration.
    pub fn find_link(
        home: &Home,
        explicit_config: Option<&Path>,
    ) -> Result<Option<Self>, Problems> {
        let variable = environment("COUNTERSIGN_TEAM_URL").filter(|url| !url.trim().is_empty());
        let path = match home.choose(explicit_config) {
            Ok(Origin::File(path)) => Some(path),
            Err(problems) if variable.is_some() => return Err(problems),
            // Loading the configuration reports an error in finding it.
            _ => None,
        };
        // Most users have no team, and their start must not parse the file twice.
        let names_team = |path: &PathBuf| {
            path.is_file()
                && read_text(path, MAX_CONFIG_BYTES).is_ok_and(|text| text.contains("team_url"))
        };
        let draft = match path.filter(|path| variable.is_some() || names_team(path)) {
            Some(path) => Some(Draft::load(&Origin::File(path), home)?),
            None => None,
        };
        let has_url = draft.as_ref().is_some_and(|draft| draft.config.team_url.is_some());
        let is_fatal = |problem: &Problem| match (&variable, has_url) {
            (Some(_), _) => has_key(problem, &LOCAL_KEYS[1..]),
            (None, true) => has_key(problem, &LOCAL_KEYS),
            (None, false) => has_key(problem, &LOCAL_KEYS[..1]),
        };
        let local =
            draft.map(|draft| draft.retain_problems(is_fatal).finish(|_| vec![])).transpose()?;
        let (url, directory) = match (variable, &local) {
            (Some(url), _) => (url.trim().into(), PathBuf::new()),
            (None, Some(Config { team_url: Some(url), folder, .. })) => {
                (url.clone(), folder.clone())
            }
            (None, _) => return Ok(None),
        };
        Ok(Some(Self { url, directory, local }))
    }

    pub fn from_url(url: String) -> Self {
        Self { url, directory: PathBuf::new(), local: None }
    }

    pub fn get_ca_file(&self) -> Option<PathBuf> {
        self.local.as_ref()?.ca_file.clone()
    }

    /// A member has no tool's variables, and the published file starts no program on the member's machine.
    pub fn load_member_config(&self, text: &str, home: &Home) -> Result<Config, Problems> {
        let surroundings = Surroundings {
            origin: Origin::Team,
            folder: home.data_dir.clone(),
            variable: &environment,
            read_seed: &|_| Ok(String::new()),
        };
        let local = self.local.as_ref();
        let local_url = local.and_then(|local| local.base_url.clone());
        let is_fatal = |problem: &Problem| {
            has_key(problem, &["model"]) || (has_key(problem, &["base_url"]) && local_url.is_none())
        };
        let draft = Draft::read(Source::new(SOURCE_NAME.into(), text), surroundings)?;
        let mut config = draft.retain_problems(is_fatal).finish(|_| vec![])?;
        config.api_key_command = local.and_then(|local| local.api_key_command.clone());
        config.ca_file = self.get_ca_file();
        config.base_url = local_url.or(config.base_url);
        if let Some(local) = local {
            config.ui = local.ui.clone();
            config.deployments.extend(local.deployments.clone());
            if local.source.span_of(&["provider".into()]).is_some() {
                config.provider = local.provider;
            }
        }
        Ok(config)
    }
}

impl Draft {
    /// With this process's environment, and with `directory` as the start of relative paths.
    pub fn load_worker_draft(
        text: &str,
        directory: PathBuf,
        digest_key: String,
    ) -> Result<Self, Problems> {
        let surroundings = Surroundings {
            origin: Origin::Team,
            folder: directory,
            variable: &environment,
            read_seed: &read_seed,
        };
        let mut draft = Self::read(Source::new(SOURCE_NAME.into(), text), surroundings)?;
        draft.config.digest_key = Some(digest_key);
        Ok(draft.retain_problems(|problem| !has_key(problem, &MEMBER_KEYS)))
    }

    /// Checks all that can be checked without the workers' variables and files. Every member can
    /// read what is published, so a credential in `text` is a problem.
    pub fn check_publication(
        name: &str,
        text: &str,
        find_compile_errors: impl FnOnce(Config) -> Vec<Problem>,
    ) -> Result<Config, Problems> {
        let surroundings = Surroundings {
            origin: Origin::Team,
            folder: PathBuf::new(),
            variable: &|_| None,
            read_seed: &|_| Ok(String::new()),
        };
        let Self { mut config, mut problems } =
            Self::read(Source::new(name.into(), text), surroundings)?;
        let unset = problems.iter().filter(|it| it.message.starts_with(UNSET_VARIABLE_PREFIX));
        let unset_lines: HashSet<_> = unset.map(Problem::line).collect();
        let reported_lines: HashSet<_> = problems.iter().map(Problem::line).collect();
        let compile_errors = find_compile_errors(config.clone()).into_iter();
        problems.extend(compile_errors.filter(|problem| !reported_lines.contains(&problem.line())));
        problems.retain(|problem| !unset_lines.contains(&problem.line()));
        let text = &config.source.text;
        // Whoever has a webhook's URL can post to it.
        let is_literal =
            |url: &&String| ['\'', '"'].iter().any(|quote| text.contains(&format!("{url}{quote}")));
        if let Some(url) =
            config.notify_url.as_ref().filter(|url| url.starts_with("https://")).filter(is_literal)
        {
            config.secrets.note_literal("token", url);
        }
        if let Some(offset) = config.secrets.find_first_secret(text) {
            problems.push(config.source.problem(
                Some(offset..offset),
                "this line holds a credential, and every member can read the published configuration",
                "write ${NAME} here, and set that variable for the worker",
                &config.secrets,
            ));
        }
        Problems::unless_empty(problems).map(|()| config)
    }

    fn retain_problems(mut self, is_kept: impl Fn(&Problem) -> bool) -> Self {
        self.problems.retain(is_kept);
        self
    }
}
