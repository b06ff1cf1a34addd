//! An open connection, driven by a task of its own.

use tokio_postgres::{CancelToken, Client};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::net::postgres::Connection;

/// Dropping it closes the socket at once, even in the middle of a statement.
pub struct Link {
    pub client: Client,
    tls: MakeRustlsConnect,
    _close_on_drop: DropGuard,
}

/// Asks the server, over a connection of its own, to stop a link's statement.
pub struct Canceller(CancelToken, MakeRustlsConnect);

impl Link {
    pub fn new(Connection { client, driver, tls }: Connection) -> Self {
        let closed = CancellationToken::new();
        tokio::spawn(closed.clone().run_until_cancelled_owned(driver));
        Self { client, tls, _close_on_drop: closed.drop_guard() }
    }

    pub fn create_canceller(&self) -> Canceller {
        Canceller(self.client.cancel_token(), self.tls.clone())
    }
}

impl Canceller {
    pub async fn cancel_statement(&self) {
        let _ = self.0.cancel_query(self.1.clone()).await;
    }
}
