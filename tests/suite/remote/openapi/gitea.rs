//! Imports operations from a real Gitea's own Swagger file, and calls them.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::{fs::chown, process::CommandExt},
    process::{Child, Command},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    remote::servers::{approved, call, in_project, last_call, result},
    support::{
        api::{MockApi, Reply},
        desk::{Desk, wait_until},
    },
};

/// Gitea refuses to run as root, so then it runs as `nobody`.
const NOBODY_ID: u32 = 65534;

struct Gitea {
    directory: TempDir,
    process: Option<Child>,
    port: u16,
}

impl Gitea {
    /// Returns the server and an access token of the user `agent`.
    fn start_server() -> (Self, String) {
        let mut gitea = Self { directory: TempDir::new().unwrap(), process: None, port: 0 };
        // `nobody` may have no access to the project's directory.
        fs::copy(in_project("target/ci/gitea/env/bin/gitea"), gitea.directory.path().join("gitea"))
            .expect("run .ci/install first");
        gitea.write_settings();
        gitea.run_command("migrate");
        gitea.run_command(
            "admin user create --username agent --email agent@example.com --random-password \
             --must-change-password=false",
        );
        let output = gitea.run_command("admin user generate-access-token --username agent --raw");
        // Another test can take the port before Gitea binds it.
        let is_started = (0..5).any(|_| gitea.launch_server());
        assert!(is_started, "{:?}", fs::read_to_string(gitea.directory.path().join("output")));
        (gitea, output.lines().last().unwrap().into())
    }

    fn write_settings(&mut self) {
        self.port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {}\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n\
             [cron.update_checker]\nENABLED = false\n[log]\nLEVEL = Error\n",
            self.port
        );
        let path = self.directory.path().join("app.ini");
        fs::write(&path, settings).unwrap();
        if rustix::process::geteuid().is_root() {
            chown(&path, Some(NOBODY_ID), None).unwrap();
            chown(self.directory.path(), Some(NOBODY_ID), None).unwrap();
        }
    }

    fn build_command(&self, arguments: &str) -> Command {
        let directory = self.directory.path();
        let mut command = Command::new(directory.join("gitea"));
        command.env_clear().env("HOME", directory).env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command.current_dir(directory).arg("--config").arg(directory.join("app.ini"));
        command.args(arguments.split(' '));
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY_ID).gid(NOBODY_ID);
        }
        command
    }

    fn run_command(&self, arguments: &str) -> String {
        let output = self.build_command(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn launch_server(&mut self) -> bool {
        self.write_settings();
        let output = File::create(self.directory.path().join("output")).unwrap();
        let mut command = self.build_command("web");
        self.process =
            Some(command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap());
        wait_until("Gitea to start", || {
            self.process.take_if(|process| process.try_wait().unwrap().is_some());
            self.process.is_none()
                || self.fetch_body("/api/healthz").is_some_and(|it| it.contains("pass"))
        });
        self.process.is_some()
    }

    /// HTTP/1.0 has no chunked encoding, so the body is the rest of the stream.
    fn fetch_body(&self, path: &str) -> Option<String> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).ok()?;
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
        let mut response = String::new();
        stream.read_to_string(&mut response).ok()?;
        Some(response.split_once("\r\n\r\n")?.1.into())
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

#[test]
#[ignore = "needs the Gitea that .ci/install installs"]
fn imported_tools_read_and_create_an_issue_through_an_approval() {
    let (gitea, token) = Gitea::start_server();
    let importer = Desk::new().file("swagger.json", gitea.fetch_body("/swagger.v1.json").unwrap());
    let base_url = format!("http://127.0.0.1:{}/api/v1", gitea.port);
    let import = |patterns: &[&str]| {
        let mut arguments = vec!["tools", "import", "swagger.json", "--base-url", &base_url];
        arguments.extend(patterns.iter().flat_map(|pattern| ["--operation", pattern]));
        importer.run(&arguments)
    };
    let configure =
        |toml: &str| Desk::with_config(toml).env("GITEA_AUTHORIZATION", format!("token {token}"));

    let everything =
        import(&["*"]).exits(1).says("issueCreateIssueAttachment: its body is multipart");
    let tools = configure(&everything.stdout).run(&["tools", "list", "--json"]).exits(0).lines();
    assert!(tools.len() > 400, "{}", tools.len());

    let selected =
        import(&["createCurrentUserRepo", "issue???Issue", "issueListIssues", "issueCreateIssue"]);
    let title = "Kettle \"K-1\" is cracked – 返金";
    let api = MockApi::start([
        Reply::new()
            .call("issueCreateIssue", json!({"owner": "agent", "repo": "support", "title": title})),
        Reply::say("Filed."),
    ]);
    let desk = configure(&selected.exits(0).stdout).api(api.url());
    desk.run(&["check"]).exits(0);
    last_call(
        &approved(&desk, "createCurrentUserRepo", json!({"name": "support", "private": true})),
        "done",
    );

    let id = last_call(
        &desk.run(&["run", "--json", "File an issue in agent/support."]).exits(3),
        "waiting",
    );
    let filter = json!({"owner": "agent", "repo": "support", "state": "all"});
    assert!(result(&desk, "issueListIssues", filter).starts_with("[]"));
    assert_eq!(desk.run(&["approvals", "approve", &id, "--json"]).exits(0).end()["text"], "Filed.");

    let locate_issue = |index: u32| json!({"owner": "agent", "repo": "support", "index": index});
    let issue: Value =
        serde_json::from_str(&result(&desk, "issueGetIssue", locate_issue(1))).unwrap();
    assert_eq!((&issue["title"], &issue["state"]), (&json!(title), &json!("open")));
    last_call(&call(&desk, "issueGetIssue", locate_issue(2)), "failed");
}
