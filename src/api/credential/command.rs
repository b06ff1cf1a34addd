//! Running a program that prints a credential.

use std::{
    io,
    path::Path,
    process::{Output, Stdio},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
};

use super::token::Token;
use crate::api::{
    error::{Error, excerpt},
    headers::hide_secrets,
};

/// Long enough to unlock a password manager.
const COMMAND_TIMEOUT: Duration = Duration::from_mins(2);
const MAX_OUTPUT_KIB: u64 = 64;

pub async fn run_key_command(argv: &[String], directory: &Path) -> Result<Token, Error> {
    let create_error = |reason: String| {
        Error::setup(format!(
            "api_key_command {reason}. Run it in a shell to see that it prints the key."
        ))
    };
    let (program, arguments) = argv.split_first().ok_or_else(|| create_error("is empty".into()))?;
    let mut command = Command::new(program);
    let output = capture_output(command.args(arguments).current_dir(directory)).await;
    let output = output.map_err(create_error)?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let key = stdout.trim_start().lines().next().unwrap_or_default();
    if !output.status.success() {
        let stderr = excerpt(&hide_secrets(&String::from_utf8_lossy(&output.stderr), [key.trim()]));
        return Err(create_error(format!("failed ({}): {stderr}", output.status)));
    }
    Token::parse_token(key, "api_key_command")
}

/// Unlike a tool, the command inherits the environment, where password managers keep their
/// sessions. The error is a phrase that follows the command's name.
pub async fn capture_output(command: &mut Command) -> Result<Output, String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let program = command.as_std().get_program().display().to_string();
    let mut child =
        command.spawn().map_err(|error| format!("could not start {program}: {error}"))?;
    let (stdout, stderr) = (read_pipe(child.stdout.take()), read_pipe(child.stderr.take()));
    let completion = async { tokio::try_join!(stdout, stderr, child.wait()) };
    let (stdout, stderr, status) = tokio::time::timeout(COMMAND_TIMEOUT, completion)
        .await
        .map_err(|_| format!("did not finish in {} s", COMMAND_TIMEOUT.as_secs()))?
        .map_err(|error| format!("failed: {error}"))?;
    Ok(Output { status, stdout, stderr })
}

async fn read_pipe(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![];
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT_KIB * 1024 + 1).read_to_end(&mut bytes).await?;
    }
    if bytes.len() as u64 > MAX_OUTPUT_KIB * 1024 {
        return Err(io::Error::other(format!("it printed more than {MAX_OUTPUT_KIB} KiB")));
    }
    Ok(bytes)
}
