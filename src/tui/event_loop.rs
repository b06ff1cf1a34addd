//! Waits for whatever happens next, tells the app, and draws if that changed anything.
//!
//! There is no tick: with nothing going on, no timer is set.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use tokio::{sync::mpsc::UnboundedReceiver, task::JoinHandle};

use super::{
    app::{App, Exit, Request},
    external_editor,
    input::reader::{self, Input},
    screen::Screen,
};
use crate::os;

/// After a frame, those that no key asked for wait this many times as long as it took. So text
/// shows at once while drawing is cheap, and drawing never takes more than a share of the time.
const REST_PER_FRAME: u32 = 4;
const SHORTEST_REST: Duration = Duration::from_millis(2);
const LONGEST_REST: Duration = Duration::from_millis(50);
const CRASHED: &str =
    "the chat closed after an internal error; `countersign --continue` reopens it";

pub struct Terminal {
    screen: Screen,
    inputs: UnboundedReceiver<Input>,
    /// Ends with a stop signal or a panic. As a task, its sources are not polled for each frame.
    stop: JoinHandle<anyhow::Result<Exit>>,
}

impl Terminal {
    pub fn open() -> anyhow::Result<Self> {
        let signal = os::stop_signal()?;
        let stop = tokio::task::spawn_local(async {
            tokio::select! {
                () = signal => Ok(Exit::Quit),
                () = Screen::lost() => anyhow::bail!(CRASHED),
            }
        });
        // The resize handler must be installed before `Screen::open` reads the size.
        let source = os::terminal::InputSource::open_input()?;
        Ok(Self { screen: Screen::open()?, inputs: reader::spawn_reader(source)?, stop })
    }

    /// However it ends, running tools are wound down and what was typed is kept.
    pub async fn run(&mut self, mut app: Box<App>) -> anyhow::Result<Exit> {
        let exit = self.drive(&mut app).await;
        app.leave().await.and(exit)
    }

    async fn drive(&mut self, app: &mut App) -> anyhow::Result<Exit> {
        let mut rested = Instant::now();
        // Moving a timer to a later time costs less than registering another.
        let mut timer = pin!(tokio::time::sleep(Duration::MAX));
        loop {
            for request in app.take_requests() {
                self.serve(request, app).await?;
            }
            if let Some(exit) = app.take_exit() {
                return exit;
            }
            anyhow::ensure!(Screen::is_taken(), CRASHED);
            let now = Instant::now();
            if app.is_dirty() && now >= rested {
                app.draw(&mut self.screen)?;
                let rest = now.elapsed() * REST_PER_FRAME;
                rested = now + rest.clamp(SHORTEST_REST, LONGEST_REST);
            }
            let wake =
                app.is_dirty().then_some(rested).into_iter().chain(app.find_next_deadline()).min();
            match wake {
                Some(deadline) => timer.as_mut().reset(deadline.into()),
                None => timer.set(tokio::time::sleep(Duration::MAX)),
            }
            tokio::select! {
                biased;
                exit = &mut self.stop => return exit?,
                input = self.inputs.recv() => {
                    let input = input.unwrap_or(Input::Closed);
                    app.handle_input(input);
                    while !app.needs_terminal() && let Ok(input) = self.inputs.try_recv() {
                        app.handle_input(input);
                    }
                    rested = now;
                }
                () = &mut timer, if wake.is_some() => app.run_timers(),
                () = app.receive_messages() => {}
            }
        }
    }

    async fn serve(&mut self, request: Request, app: &mut App) -> std::io::Result<()> {
        match request {
            Request::Ring => self.screen.ring(),
            Request::Notify(text) => self.screen.send_notification(&text),
            Request::Copy(text) => self.screen.copy(&text)?,
            Request::Mouse(on) => self.screen.capture_mouse(on)?,
            Request::Refresh => self.screen.refresh()?,
            Request::Suspend => {
                // A stopped process that held the write lock would block every other one.
                let _pause = app.pause_writes().await;
                self.screen.lend(async { os::suspend() }).await?;
            }
            Request::Edit { text, reader_pause } => {
                let edited = self.screen.lend(external_editor::edit(&text)).await?;
                drop(reader_pause);
                app.handle_edited_text(edited);
            }
        }
        Ok(())
    }
}
