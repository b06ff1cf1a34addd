//! PgBouncer in transaction mode, in front of a test's server.

use std::{
    fs::{self, File},
    net::TcpListener,
    process::Child,
};

use super::{desk::wait_until, postgres::Server};

/// It has one server connection for each login role, which its clients therefore share.
pub struct Pooler {
    process: Child,
    pub port: u16,
}

impl Pooler {
    pub fn start_pooler(server: &Server) -> Self {
        let users =
            server.ask(r#"select format('"%s" ""', rolname) from pg_roles where rolcanlogin"#);
        fs::write(server.get_path("users.txt"), users + "\n").unwrap();
        // Another test can take a port between the choice and the start.
        (0..5).find_map(|_| Self::start_on_free_port(server)).expect("PgBouncer did not start")
    }

    fn start_on_free_port(server: &Server) -> Option<Self> {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = users.txt\n\
             pool_mode = transaction\ndefault_pool_size = 1\n",
            server.port
        );
        fs::write(server.get_path("pgbouncer.ini"), config).unwrap();
        let log_path = server.get_path("pgbouncer.log");
        let mut command = server.create_command("/usr/sbin/pgbouncer");
        let process = command.arg("pgbouncer.ini").stderr(File::create(&log_path).unwrap()).spawn();
        let mut pooler = Self { process: process.expect("Debian's pgbouncer package"), port };
        let is_up = || fs::read_to_string(&log_path).unwrap().contains("process up");
        wait_until("PgBouncer to start", || {
            is_up() || pooler.process.try_wait().unwrap().is_some()
        });
        is_up().then_some(pooler)
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
