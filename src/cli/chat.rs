//! Opening the chat.

use std::io::{self, IsTerminal};

use super::{
    args::Cli,
    exit::{Error, Exit, Result},
};
use crate::{
    engine::{self, EngineHandle},
    tui::{self, Start},
};

pub async fn run_chat(engine: &EngineHandle, cli: &Cli) -> Result {
    let start = match &cli.resume {
        Some(id) => Start::Resume(id.as_str().into()),
        // With no earlier conversation, a new one is the nearest thing.
        None if cli.latest => {
            engine.find_latest_conversation().await?.map_or(Start::New, Start::Resume)
        }
        None => Start::New,
    };
    open_chat(engine, start).await
}

pub async fn run_demo(engine: &EngineHandle) -> Result {
    open_chat(engine, Start::Demo).await
}

async fn open_chat(engine: &EngineHandle, start: Start) -> Result {
    if !(io::stdin().is_terminal() && io::stdout().is_terminal()) {
        if start == Start::New {
            engine.validate_config().await?;
        }
        return Err(Error::usage(
            "the chat needs a terminal; in a script, use `countersign run PROMPT`",
        ));
    }
    tui::run_app(engine.clone(), start).await.map_err(|error| {
        match error.downcast::<engine::Error>() {
            Ok(error) => error.into(),
            Err(error) => {
                error.downcast().map_or_else(|e| Error::failed(format!("{e:#}")), Error::Config)
            }
        }
    })?;
    Ok(Exit::Done)
}
