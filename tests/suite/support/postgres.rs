//! A PostgreSQL server that the tests start themselves, on loopback.

use std::{
    fs::{self, File, Permissions},
    net::TcpListener,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::support::desk::wait_until;

/// PostgreSQL refuses to run as root, so then it runs as `nobody`.
const NOBODY: u32 = 65534;

pub struct Server {
    folder: TempDir,
    process: Option<Child>,
    /// Stops the server once its standard input closes.
    watchdog: Option<Child>,
    pub port: u16,
}

impl Server {
    /// `owner` needs no password; any other role does.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Each file is added to the end of the data folder's file of that name.
    pub fn start_with(files: &[(&str, &str)]) -> Self {
        let mut server =
            Self { folder: TempDir::new().unwrap(), process: None, watchdog: None, port: 0 };
        hand_over(server.folder.path());
        let mut initdb = server.create_command("initdb");
        succeed(initdb.args(["-D", "data", "-U", "owner", "-E", "UTF8", "--no-locale", "-N"]));

        let data = server.folder.path().join("data");
        fs::write(data.join("pg_hba.conf"), "host all owner 127.0.0.1/32 trust\n").unwrap();
        let settings = "listen_addresses = '127.0.0.1'\n\
            fsync = off\ntimezone = 'UTC'\nshared_buffers = 16MB\n\
            dynamic_shared_memory_type = mmap\n";
        let passwords = "host all all 127.0.0.1/32 scram-sha-256\n";
        for (name, text) in
            files.iter().chain(&[("postgresql.conf", settings), ("pg_hba.conf", passwords)])
        {
            let path = data.join(name);
            fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + text).unwrap();
            fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
            hand_over(&path);
        }
        // Another test can take a port between the choice and the start.
        let started = (0..5).any(|_| {
            server.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            server.launch()
        });
        assert!(started, "{}", server.log());
        server
    }

    pub fn url(&self) -> String {
        format!("postgres://owner@127.0.0.1:{}/postgres", self.port)
    }

    /// A path in the directory of the server's Unix socket.
    pub fn get_path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// For a server in a `static`, which is never dropped.
    pub fn stop_at_exit(&mut self) {
        let script = r#"read line; "$0" stop -D data -m immediate; /bin/rm -rf "$PWD""#;
        let mut shell = self.create_command("/bin/sh");
        shell.args(["-c", script]).arg(programs().join("pg_ctl")).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        self.watchdog = Some(shell.spawn().unwrap());
    }

    pub fn psql(&self) -> Command {
        Self::create_psql(&self.url())
    }

    pub fn create_psql(url: &str) -> Command {
        let mut psql = Command::new(programs().join("psql"));
        psql.env_clear().args(["-XAtq", "-v", "ON_ERROR_STOP=1", "-d", url]);
        psql
    }

    /// What the SQL prints, seen from another connection.
    pub fn ask(&self, sql: &str) -> String {
        succeed(self.psql().args(["-c", sql]))
    }

    /// Whether a tool's statement is in `pg_sleep`.
    pub fn has_sleeper(&self) -> bool {
        self.ask("select count(*) from pg_stat_activity where wait_event = 'PgSleep'") != "0"
    }

    /// Ends every connection with no goodbye, as a crash does.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = kill_process(Pid::from_child(&process), Signal::QUIT);
            process.wait().unwrap();
        }
    }

    pub fn restart(&mut self) {
        self.crash();
        wait_until("the server to get its port back", || self.launch());
    }

    fn launch(&mut self) -> bool {
        let log = File::create(self.folder.path().join("log")).unwrap();
        let mut postgres = self.create_command("postgres");
        postgres.args(["-D", "data", "-p", &self.port.to_string(), "-k"]);
        postgres.arg(self.folder.path()).stderr(log);
        self.process = Some(postgres.spawn().unwrap());
        wait_until("PostgreSQL to start", || {
            self.process.take_if(|process| process.try_wait().unwrap().is_some());
            self.process.is_none() || self.log().contains("ready to accept connections")
        });
        self.process.is_some()
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// `name` is one of PostgreSQL's programs, or an absolute path.
    pub fn create_command(&self, name: &str) -> Command {
        let mut command = Command::new(programs().join(name));
        command.env_clear().current_dir(self.folder.path());
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
    }
}

fn programs() -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").expect("Debian's postgresql package");
    versions.map(|version| version.unwrap().path().join("bin")).max().unwrap()
}

fn hand_over(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}
