//! One server's lifecycle, on its own thread: connect, keep the tool list current, reconnect.

use std::{
    future::pending,
    io,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use rmcp::model::{ProtocolVersion, SubscriptionFilter};
use tokio::{
    runtime::{Builder, Runtime},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    connect::open_connection,
    connection::Connection,
    fault::{Fault, FaultKind},
    listing::Listing,
    pagination::fetch_tool_list,
    state::{Phase, ServerContext},
    stdio::Process,
};

/// How long closing a connection waits for a response in transit, and for the transport.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);
/// The minimum interval between two fetches of the list that notifications cause.
const MIN_LIST_INTERVAL: Duration = Duration::from_millis(100);

/// The token is cancelled once the thread has ended the server.
pub fn spawn_supervisor(server: &Arc<ServerContext>) -> io::Result<CancellationToken> {
    let finished = CancellationToken::new();
    let (server, token) = (server.clone(), finished.clone());
    // The runtime is built second, since dropping it in the caller's async context would panic.
    let (sender, receiver) = mpsc::channel::<Runtime>();
    thread::Builder::new().name(format!("mcp {}", server.name)).spawn(move || {
        let Ok(runtime) = receiver.recv() else { return };
        let guard = ExitGuard { server, finished: token };
        runtime.block_on(supervise_server(&guard.server));
        // A DNS lookup cannot be interrupted.
        runtime.shutdown_background();
    })?;
    let runtime = Builder::new_current_thread().enable_all().build()?;
    sender.send(runtime).expect("the thread is waiting for the runtime");
    Ok(finished)
}

/// Releases every waiter, however the thread ends.
struct ExitGuard {
    server: Arc<ServerContext>,
    finished: CancellationToken,
}

impl Drop for ExitGuard {
    fn drop(&mut self) {
        self.server.shutdown.cancel();
        self.server.set_phase(Phase::new_failure("It has been shut down."));
        self.finished.cancel();
    }
}

async fn supervise_server(server: &ServerContext) {
    let mut phases = server.phase.subscribe();
    loop {
        let requested = phases.wait_for(|phase| matches!(phase, Phase::Starting));
        if server.shutdown.run_until_cancelled(requested).await.is_none() {
            return;
        }
        let start = timeout(server.get_startup_timeout(), async {
            let (connection, process) = open_connection(server).await?;
            refresh_listing(server, &connection).await?;
            Ok((connection, process))
        });
        let Some(started) = server.shutdown.run_until_cancelled(start).await else { return };
        let started = started.unwrap_or_else(|_| {
            Err(make_fault(format!(
                "It did not start within {} s. Check that it speaks MCP, or raise \
                 `startup_timeout_seconds`.{}",
                server.get_settings().startup_timeout_seconds,
                server.log.last_words(),
            )))
        });
        match started {
            Ok((connection, process)) => serve_connection(server, connection, process).await,
            Err(fault) => server.set_phase(server.record_failure(&fault)),
        }
    }
}

/// Offers the connection to callers until it is lost or replaced, then closes it.
async fn serve_connection(
    server: &ServerContext,
    connection: Connection,
    mut process: Option<Process>,
) {
    let connection = Arc::new(connection);
    // It may have been retired while it started.
    server.set_phase_if(|phase| matches!(phase, Phase::Starting), Phase::Ready(connection.clone()));
    let crash = async {
        match &mut process {
            Some(process) => make_fault(process.wait_for_exit().await),
            None => pending().await,
        }
    };
    let retired = async {
        let _ = server.phase.subscribe().wait_for(|phase| !matches!(phase, Phase::Ready(_))).await;
        connection.calls.closed().await;
    };
    tokio::select! {
        () = server.shutdown.cancelled() => {
            server.set_phase(Phase::new_failure("It is shutting down."));
        }
        fault = crash => server.leave_connection(&connection, server.record_failure(&fault)),
        () = retired => {}
        () = maintain_listing(server, &connection) => {}
        () = subscribe_to_changes(&connection) => {}
    }

    let _ = timeout(CLOSE_TIMEOUT, connection.calls.closed()).await;
    // An abandoned call has queued a cancellation notification, which this thread has yet to send.
    tokio::task::yield_now().await;
    let cancellation = connection.service.cancellation_token();
    match Arc::into_inner(connection) {
        Some(mut connection) => drop(connection.service.close_with_timeout(CLOSE_TIMEOUT).await),
        None => cancellation.cancel(),
    }
    if let Some(process) = process {
        process.terminate_process().await;
    }
}

/// Fetches the list whenever it may have changed or a caller requests it. Never returns.
async fn maintain_listing(server: &ServerContext, connection: &Arc<Connection>) {
    let mut delay = Duration::ZERO;
    loop {
        tokio::select! {
            () = server.list_requested.notified() => {}
            () = async {
                sleep(delay).await;
                connection.get_handler().list_stale.notified().await;
            } => {}
        }
        delay = MIN_LIST_INTERVAL;
        let result = timeout(server.get_startup_timeout(), refresh_listing(server, connection));
        let result = result.await.unwrap_or_else(|_| {
            Err(make_fault("It did not list its tools within `startup_timeout_seconds`.".into()))
        });
        let Err(fault) = result else { continue };
        match connection.trace {
            // The process has ended, and its own report is more specific.
            Some(_) if connection.service.is_transport_closed() => {
                sleep(CLOSE_TIMEOUT * 6).await;
                server.leave_connection(connection, server.record_failure(&fault));
            }
            // A process is watched directly; over HTTP a failed request is the only sign of a loss.
            Some(_) => server.log.note(&fault.message),
            None if fault.kind == FaultKind::SessionExpired => {
                server.leave_connection(connection, Phase::Starting);
            }
            None => server.leave_connection(connection, server.record_failure(&fault)),
        }
        server.list_expiry.send_modify(|_| {});
    }
}

async fn refresh_listing(server: &ServerContext, connection: &Connection) -> Result<(), Fault> {
    let (tool_list, expiry) = fetch_tool_list(connection).await?;
    if !server.get_listing().is_built_from(&tool_list) {
        server.publish_listing(Listing::new(&server.config, &server.name, tool_list));
    }
    server.list_expiry.send_replace(expiry);
    Ok(())
}

/// From revision 2026-07-28 on, change notifications need a subscription. Never returns.
async fn subscribe_to_changes(connection: &Connection) {
    let has_notifications = connection.service.peer_info().is_some_and(|info| {
        info.protocol_version >= ProtocolVersion::V_2026_07_28
            && info.capabilities.tools.as_ref().and_then(|tools| tools.list_changed) == Some(true)
    });
    let build_filter = || SubscriptionFilter::builder().tools_list_changed().build();
    let mut backoff = Duration::from_secs(1);
    while has_notifications && let Ok(mut changes) = connection.service.listen(build_filter()).await
    {
        // The list may have changed while there was no subscription.
        connection.mark_list_stale();
        while let Ok(Some(_)) = changes.next().await {
            connection.mark_list_stale();
        }
        sleep(backoff).await;
        backoff = (backoff * 2).min(Duration::from_mins(1));
    }
    if has_notifications {
        connection.mark_list_stale();
    }
    pending().await
}

fn make_fault(message: String) -> Fault {
    Fault::new(FaultKind::Lost, message)
}
