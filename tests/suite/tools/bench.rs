//! A tool registry on a configuration in a folder of its own.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use countersign::{
    config::{Config, Problems},
    net::Net,
    tools::{Outcome, RunContext, Tool, ToolRegistry},
};
use serde_json::Value;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

/// What `${API_TOKEN}` expands to.
pub const TOKEN: &str = "tok-9fQ2/xZ7é-Lm41";

pub struct Bench {
    folder: TempDir,
    pub registry: ToolRegistry,
    calls: AtomicU32,
}

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("tools 工具 ").tempdir().unwrap();
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    folder
}

pub fn build_registry(
    folder: &TempDir,
    source: &str,
    profile: Option<&str>,
) -> Result<ToolRegistry, Problems> {
    build(folder, source, profile, &[("API_TOKEN", TOKEN)])
}

type Variables<'a> = &'a [(&'a str, &'a str)];

fn build(
    folder: &TempDir,
    source: &str,
    profile: Option<&str>,
    variables: Variables,
) -> Result<ToolRegistry, Problems> {
    let variables = |name: &str| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into())
    };
    let config = Config::parse_with(source, &folder.path().join("countersign.toml"), &variables)?;
    let net = Net::new(config.ca_file.clone());
    ToolRegistry::new(Arc::new(config), profile, net, folder.path().into())
}

/// What is reported for a configuration that must be refused.
pub fn problems(source: &str) -> String {
    build_registry(&folder(&[]), source, None).err().expect("it was accepted").to_string()
}

impl Bench {
    pub fn new(source: &str) -> Self {
        Self::with_files(source, &[])
    }

    pub fn with_files(source: &str, files: &[(&str, &str)]) -> Self {
        Self::with_variables(source, files, &[("API_TOKEN", TOKEN)])
    }

    pub fn with_variables(source: &str, files: &[(&str, &str)], variables: Variables) -> Self {
        let folder = folder(files);
        let registry =
            build(&folder, source, None, variables).unwrap_or_else(|wrong| panic!("{wrong}"));
        Self { folder, registry, calls: AtomicU32::new(0) }
    }

    /// On a copy of a folder under `examples`.
    pub fn example(name: &str, variables: Variables) -> Self {
        let read = |file: &PathBuf| fs::read_to_string(file).unwrap();
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name);
        let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
        let files: Vec<_> = paths
            .filter(|file| file.extension().is_some_and(|kind| kind == "sql" || kind == "py"))
            .map(|file| (file.file_name().unwrap().to_str().unwrap().to_owned(), read(&file)))
            .collect();
        let files: Vec<_> = files.iter().map(|(name, text)| (&**name, &**text)).collect();
        Self::with_variables(&read(&folder.join("countersign.toml")), &files, variables)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn tool(&self, name: &str) -> Arc<Tool> {
        self.registry.get_catalogue().get(name).unwrap().clone()
    }

    pub fn context(&self) -> RunContext {
        let number = self.calls.fetch_add(1, Ordering::Relaxed) + 1;
        RunContext {
            whole_result: false,
            idempotency_key: format!("key-{}", fastrand::u64(..)),
            approver: "tester".into(),
            marker: self.path(&format!("marker-{number}")),
            cancel: CancellationToken::new(),
            input: None,
        }
    }

    pub async fn run(&self, name: &str, args: Value) -> Outcome {
        self.run_in(name, args, &self.context()).await
    }

    pub async fn run_in(&self, name: &str, args: Value, context: &RunContext) -> Outcome {
        self.registry.run_tool(&self.tool(name), &args, context.clone()).await
    }
}
