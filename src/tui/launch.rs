//! Starting the chat or the demo.

use anyhow::Context;

use super::{
    app::{App, Exit},
    event_loop::Terminal,
};
use crate::{
    config::Home,
    demo,
    engine::{Command, EndpointSettings, EngineHandle, Options},
    model::{ConversationId, Interface},
};

/// What the chat opens on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    New,
    /// The conversation with this id.
    Resume(ConversationId),
    /// The sample shop and a scripted model, in a throw-away directory.
    Demo,
}

/// Runs the chat until the user leaves. It needs a terminal, and a `LocalSet`.
pub async fn run_app(engine: EngineHandle, start: Start) -> anyhow::Result<()> {
    let id = match start {
        Start::New => None,
        Start::Resume(id) => Some(id),
        Start::Demo => return run_demo(&mut Terminal::open()?).await,
    };
    let app = App::open_chat(engine, id, false).await?;
    let mut terminal = Terminal::open()?;
    match terminal.run(app).await? {
        Exit::Quit => Ok(()),
        Exit::ToDemo => run_demo(&mut terminal).await,
    }
}

async fn run_demo(terminal: &mut Terminal) -> anyhow::Result<()> {
    let directory = tempfile::TempDir::with_prefix("countersign-demo-");
    let directory = directory.context("cannot make a temporary directory for the demo")?;
    let url = demo::serve().await.context("cannot start the demo's scripted model")?;
    let options = Options {
        uses_sample: true,
        model: Some(demo::MODEL.into()),
        is_interactive: true,
        interface: Interface::Terminal,
        ..Options::default()
    };
    let engine = EngineHandle::start_engine(Home::at(directory.path()), options)?;
    engine.set_endpoint(EndpointSettings::new(Some(&url), None)?);
    for (row_number, claim) in (1..).zip(demo::CLAIMS) {
        // The turn runs to its end after the handle is dropped.
        engine
            .open_batch_row("claims", row_number)
            .await?
            .send_command(Command::Send((*claim).into()));
    }
    let result = terminal.run(App::open_chat(engine.clone(), None, true).await?).await;
    engine.shutdown_engine();
    result.map(drop)
}
