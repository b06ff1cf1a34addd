//! The one way to start a program: no shell, a clean environment, no terminal, and nothing left behind.

use std::{
    env, io,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use indexmap::IndexMap;
use tokio::{
    process::{ChildStderr, ChildStdin, ChildStdout, Command},
    time::{sleep, timeout},
};

use super::{marker::Marker, outcome::StartError};
use crate::os::{self, ProcessTree};

/// Its value is unique to a call, so it also identifies the call's processes.
pub const IDEMPOTENCY_KEY_VARIABLE: &str = "COUNTERSIGN_IDEMPOTENCY_KEY";

/// How long a program has to tidy up after it is asked to end.
const GRACE: Duration = Duration::from_millis(500);

/// A program and its descendants. Dropping it kills them all.
#[derive(Debug)]
pub struct Child {
    tree: ProcessTree,
    /// Once the tree is gone its id may be given out again, so it is never signalled after that.
    ended: bool,
}

#[derive(Debug)]
pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Child {
    /// Starts `argv` in `directory`. An error, which names the remedy, proves that nothing ran.
    ///
    /// With a `marker`, the program may finish its work if the app is killed, and the marker says so
    /// for as long as it lives. Without one, it dies with the app.
    pub fn spawn(
        argv: &[String],
        directory: &Path,
        variables: &IndexMap<String, String>,
        marker: Option<&Marker>,
    ) -> Result<(Self, Pipes), StartError> {
        let (mut child, stdout, stderr) =
            Self::spawn_with_stdin(argv, directory, variables, marker, Stdio::piped())?;
        let stdin = child.tree.get_leader().stdin().take().expect("it was piped");
        Ok((child, Pipes { stdin, stdout, stderr }))
    }

    /// As `spawn`, with the given standard input.
    pub fn spawn_with_stdin(
        argv: &[String],
        directory: &Path,
        variables: &IndexMap<String, String>,
        marker: Option<&Marker>,
        stdin: Stdio,
    ) -> Result<(Self, ChildStdout, ChildStderr), StartError> {
        let (program, arguments) = (argv.split_first())
            .ok_or_else(|| StartError::Permanent("The command is empty.".into()))?;
        let basics = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_basic));
        let mut command = Command::new(locate(program, directory));
        command.args(arguments).current_dir(directory).env_clear().envs(basics).envs(variables);
        command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());

        let tree =
            ProcessTree::spawn_command(command, marker.map(Marker::file), IDEMPOTENCY_KEY_VARIABLE);
        let mut tree = tree.map_err(|error| {
            StartError::new(explain(program, directory, &error), os::is_resource_exhaustion(&error))
        })?;
        let stdout = tree.get_leader().stdout().take().expect("it was piped");
        let stderr = tree.get_leader().stderr().take().expect("it was piped");
        Ok((Self { tree, ended: false }, stdout, stderr))
    }

    /// Waits for the program itself. Its descendants live on until `end` or a drop.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.tree.get_leader().inner_mut().wait().await
    }

    /// Describes the running program, for `Marker::follow`.
    pub fn format_record(&self) -> String {
        self.tree.format_record()
    }

    /// Asks whatever still runs to end, kills what does not, and says whether there was anything.
    pub async fn end(&mut self) -> bool {
        if self.ended {
            return false;
        }
        let was_alive = self.tree.is_alive();
        if was_alive {
            self.tree.terminate_processes();
            let _ = timeout(GRACE, self.gone()).await;
            self.tree.kill_processes();
            let _ = timeout(GRACE, self.gone()).await;
        }
        self.tree.finalize_tree();
        self.ended = true;
        was_alive
    }

    async fn gone(&mut self) {
        let _ = self.wait().await;
        // Only a parent is told of an exit, so the descendants have to be polled.
        while self.tree.is_alive() {
            sleep(Duration::from_millis(10)).await;
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.ended {
            self.tree.kill_processes();
            self.tree.finalize_tree();
        }
    }
}

/// Why `program` could not be started, if that can be told without trying.
pub fn obstacle(
    program: &str,
    folder: &Path,
    variables: &IndexMap<String, String>,
) -> Option<String> {
    let search = variables.get("PATH").map(Into::into).or_else(|| env::var_os("PATH"))?;
    let places =
        env::split_paths(&search).map(|place| folder.join(place).join(locate(program, folder)));
    let files: Vec<_> = places.filter_map(|place| os::is_runnable(&place).ok()).collect();
    let kind =
        if files.is_empty() { io::ErrorKind::NotFound } else { io::ErrorKind::PermissionDenied };
    (!files.contains(&true)).then(|| explain(program, folder, &kind.into()))
}

fn is_basic(name: &str) -> bool {
    name.starts_with("LC_")
        || os::BASIC_VARIABLES.iter().any(|basic| basic.eq_ignore_ascii_case(name))
}

/// A bare name is looked up in `PATH`; a path is relative to the configuration.
fn locate(program: &str, folder: &Path) -> PathBuf {
    if program.contains(std::path::is_separator) { folder.join(program) } else { program.into() }
}

fn explain(program: &str, folder: &Path, error: &io::Error) -> String {
    let remedy = match error.kind() {
        _ if os::is_resource_exhaustion(error) => String::new(),
        _ if !folder.is_dir() => format!("Its folder {} does not exist.", folder.display()),
        io::ErrorKind::NotFound if locate(program, folder).is_absolute() => {
            "Check the path, and that the script's #! line names a program and has no Windows \
             line end."
                .into()
        }
        io::ErrorKind::NotFound => {
            format!("Install it, or write ./{program} for a file beside the configuration.")
        }
        io::ErrorKind::PermissionDenied => {
            "Make it executable, or put its interpreter first in `command`.".into()
        }
        _ => "Check `command` in the configuration.".into(),
    };
    let cause = match error.kind() {
        io::ErrorKind::NotFound => "it was not found".into(),
        _ => error.to_string(),
    };
    format!("Could not start {program}: {cause}. {remedy}").trim_end().into()
}
