//! Reading and checking configurations.

mod files;
mod mistakes;
mod published;
mod variables;

use std::{path::Path, sync::Arc};

use countersign::{
    config::{Config, Problems},
    net::Net,
    policy::Policy,
    privacy::Detector,
    tools::ToolRegistry,
};

fn parse(source: &str, variables: &[(&str, &str)]) -> Result<Config, Problems> {
    let variable = |name: &str| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into())
    };
    Config::parse_with(source, Path::new("/desk/countersign.toml"), &variable)
}

/// Compiles rules, patterns, schemas, templates and SQL. It starts and opens nothing.
fn compile(config: Config) -> Result<(), Problems> {
    Policy::new(&config)?;
    Detector::new(&config)?;
    let logs = config.folder.join("logs");
    ToolRegistry::new(Arc::new(config), None, Net::default(), logs).map(drop)
}
