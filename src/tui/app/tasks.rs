//! Running queries beside the chat, and applying their results.

use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::state::App;
use crate::engine;

impl App {
    /// Runs `task` beside the chat, and then `on_done` with its result.
    pub(super) fn spawn_task<T: 'static>(
        &self,
        task: impl Future<Output = T> + 'static,
        on_done: impl FnOnce(&mut Self, T) + 'static,
    ) {
        self.spawn_cancellable(task, on_done).disarm();
    }

    /// As `spawn_task`. Once the guard is dropped, `on_done` does not run.
    pub(super) fn spawn_cancellable<T: 'static>(
        &self,
        task: impl Future<Output = T> + 'static,
        on_done: impl FnOnce(&mut Self, T) + 'static,
    ) -> DropGuard {
        let (sender, token) = (self.task_results.0.clone(), CancellationToken::new());
        let guard = token.clone().drop_guard();
        tokio::task::spawn_local(async move {
            let Some(result) = token.run_until_cancelled(task).await else { return };
            let _ = sender.send(Box::new(move |app: &mut Self| {
                if !token.is_cancelled() {
                    on_done(app, result);
                }
            }));
        });
        guard
    }

    /// As `spawn_task`, and shows an error instead of calling `on_success`.
    pub(super) fn spawn_query<T: 'static>(
        &self,
        query: impl Future<Output = engine::Result<T>> + 'static,
        on_success: impl FnOnce(&mut Self, T) + 'static,
    ) {
        self.spawn_task(query, |app, result| {
            if let Some(value) = app.report_error(result) {
                on_success(app, value);
            }
        });
    }

    /// Calls `on_item` with each item of `receiver`, until the guard is dropped.
    pub(super) fn spawn_subscription<T: 'static>(
        &self,
        mut receiver: UnboundedReceiver<T>,
        on_item: fn(&mut Self, T),
    ) -> DropGuard {
        let (sender, token) = (self.task_results.0.clone(), CancellationToken::new());
        let guard = token.clone().drop_guard();
        tokio::task::spawn_local(async move {
            while let Some(Some(item)) = token.run_until_cancelled(receiver.recv()).await {
                let token = token.clone();
                let _ = sender.send(Box::new(move |app: &mut Self| {
                    if !token.is_cancelled() {
                        on_item(app, item);
                    }
                }));
            }
        });
        guard
    }
}
