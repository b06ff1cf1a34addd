//! The engine's thread, and the handle through which front ends run tasks on it.

use std::{
    io,
    rc::Rc,
    sync::{Arc, Mutex, PoisonError},
    thread::JoinHandle,
};

use tokio::sync::{mpsc, oneshot};

use super::{
    error::{Error, Result},
    state::{EngineState, Options},
};
use crate::{config::Home, store::Snapshot};

/// Rule expressions and JSON Schemas are evaluated recursively.
const STACK_BYTES: usize = 8 << 20;

enum Message {
    Run(Box<dyn FnOnce(Rc<EngineState>) + Send>),
    Shutdown,
}

/// The only interface to the engine. Its queries are in `queries/`.
///
/// A task is queued when its method is called, so tasks start in the order of the calls.
#[derive(Clone)]
pub struct EngineHandle {
    home: Arc<Home>,
    options: Arc<Options>,
    sender: mpsc::UnboundedSender<Message>,
    thread: Arc<Mutex<Option<JoinHandle<()>>>>,
}

impl EngineHandle {
    /// Starts the engine's thread. Configurations and the history are opened on first use.
    pub fn start_engine(home: Home, options: Options) -> io::Result<Self> {
        let (home, options) = (Arc::new(home), Arc::new(options));
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (state_home, state_options) = (home.clone(), options.clone());
        let serve = move || {
            let state = Rc::new(EngineState::new(state_home, state_options));
            let store = state.store.clone();
            let tasks = tokio::task::LocalSet::new();
            tasks.block_on(&runtime, async move {
                while let Some(Message::Run(spawn)) = receiver.recv().await {
                    // A task that needs the configuration reports why it could not be read.
                    if state.team.as_ref().is_some_and(|team| team.get_publication().is_err()) {
                        let _ = state.refresh_publication().await;
                    }
                    spawn(state.clone());
                }
                state.shutdown_servers().await;
            });
            // A task's destructor may use the runtime.
            runtime.block_on(async { drop(tasks) });
            // A name lookup that is still blocked must not delay the exit.
            runtime.shutdown_background();
            store.close_store();
        };
        let thread = std::thread::Builder::new()
            .name("engine".into())
            .stack_size(STACK_BYTES)
            .spawn(serve)?;
        Ok(Self { home, options, sender, thread: Arc::new(Mutex::new(Some(thread))) })
    }

    pub fn get_home(&self) -> &Home {
        &self.home
    }

    pub fn get_options(&self) -> &Options {
        &self.options
    }

    /// Ends the MCP servers, abandons running turns, and blocks until queued writes have committed.
    pub fn shutdown_engine(&self) {
        let _ = self.sender.send(Message::Shutdown);
        if let Some(thread) = self.thread.lock().unwrap_or_else(PoisonError::into_inner).take() {
            let _ = thread.join();
        }
    }

    /// Runs `task` to its end, even if the returned future is dropped.
    pub(super) fn run_task<T, F>(&self, task: F) -> Reply<T>
    where
        T: Send + 'static,
        F: AsyncFnOnce(Rc<EngineState>) -> Result<T> + Send + 'static,
    {
        self.submit_task(async |state, sender| drop(sender.send(task(state).await)))
    }

    /// Cancels `task` if the returned future is dropped.
    pub(super) fn run_cancellable<T, F>(&self, task: F) -> Reply<T>
    where
        T: Send + 'static,
        F: AsyncFnOnce(Rc<EngineState>) -> Result<T> + Send + 'static,
    {
        self.submit_task(async |state, mut sender| {
            tokio::select! {
                biased;
                () = sender.closed() => {}
                result = task(state) => drop(sender.send(result)),
            }
        })
    }

    /// Runs `job` on the store's reader thread.
    pub(super) fn run_read<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Snapshot) -> Result<T> + Send + 'static,
    ) -> Reply<T> {
        self.run_cancellable(async |state| state.store.run_read(job).await)
    }

    fn submit_task<T, F>(&self, task: F) -> Reply<T>
    where
        T: Send + 'static,
        F: AsyncFnOnce(Rc<EngineState>, oneshot::Sender<Result<T>>) + Send + 'static,
    {
        let (sender, receiver) = oneshot::channel();
        let spawn = move |state| drop(tokio::task::spawn_local(task(state, sender)));
        // If the engine has stopped, `sender` is dropped, which `Reply` reports.
        let _ = self.sender.send(Message::Run(Box::new(spawn)));
        Reply(receiver)
    }
}

/// The result of a task on the engine's thread.
#[must_use]
pub struct Reply<T>(oneshot::Receiver<Result<T>>);

impl<T> Future for Reply<T> {
    type Output = Result<T>;

    fn poll(
        mut self: std::pin::Pin<&mut Self>,
        context: &mut std::task::Context,
    ) -> std::task::Poll<Result<T>> {
        std::pin::Pin::new(&mut self.0)
            .poll(context)
            .map(|reply| reply.unwrap_or(Err(Error::Stopped)))
    }
}
