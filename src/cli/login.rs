//! `login` and `logout`: the OAuth tokens of `[auth.NAME]` and `[mcp.NAME]`.

use std::{
    env,
    future::pending,
    io::{self, IsTerminal},
    process::Stdio,
    sync::Arc,
    thread,
    time::Duration,
};

use serde_json::json;
use tokio::{sync::oneshot, time::timeout};
use url::Url;

use super::{
    exit::{Error, Exit, Result},
    options::Common,
    output::{self, note},
};
use crate::{
    auth::{self, OAuthClient, OAuthProvider, PendingLogin},
    config::{Config, Grant, Home, did_you_mean},
    net::Net,
    os,
};

pub const EXAMPLES: &str = "\
Examples:
  countersign login helpdesk
  countersign login helpdesk --no-browser   Over SSH: open the URL elsewhere, paste the redirect";

const LOGIN_TIMEOUT: Duration = Duration::from_mins(10);
/// Prefixes of the variables that a desktop needs to start a browser. Others may hold secrets.
const DESKTOP_VARIABLES: [&str; 8] =
    ["BROWSER", "DBUS_", "DISPLAY", "LC_", "WAYLAND_", "WSL", "XAUTHORITY", "XDG_"];

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The name of an [auth.NAME] or [mcp.NAME] table
    name: String,
    /// Only print the authorization URL
    #[arg(long)]
    no_browser: bool,
}

pub async fn run_login(home: &Home, args: Args, common: &Common) -> Result {
    let (config, client) = load_client(home, &args.name, common)?;
    let redact_error =
        |error: auth::Error| Error::failed(config.secrets.redact(&error.to_string()));
    if client.get_grant() == Grant::ClientCredentials {
        client.delete_tokens().await.map_err(redact_error)?;
        client.get_access_token().await.map_err(redact_error)?;
        let message = format!("The client credentials of {} are valid.", args.name);
        return print_status(&args.name, "logged_in", &message, common.json);
    }

    let login = PendingLogin::start_login(&client).await.map_err(redact_error)?;
    note(format_args!("Open this URL in a browser to log in to {}:", args.name));
    if common.json {
        output::json(&json!({ "type": "login_url", "name": args.name, "url": login.get_url() }))?;
    } else {
        output::line(login.get_url())?;
    }
    note(
        "A browser on another machine ends on a page that fails to load. Paste that page's URL here.",
    );
    if !args.no_browser && io::stderr().is_terminal() {
        open_browser(login.get_url());
    }
    let redirect = timeout(LOGIN_TIMEOUT, async {
        tokio::select! {
            query = login.receive_redirect() => query.map_err(redact_error),
            query = read_pasted_query() => Ok(query),
        }
    });
    let query = redirect.await.map_err(|_| {
        Error::failed(format_args!("no redirect arrived within {LOGIN_TIMEOUT:?}. Log in again"))
    })??;
    login.redeem_code(&query).await.map_err(redact_error)?;
    print_status(&args.name, "logged_in", &format!("Logged in to {}.", args.name), common.json)
}

pub async fn run_logout(home: &Home, name: &str, common: &Common) -> Result {
    let (_, client) = load_client(home, name, common)?;
    let message = if client.delete_tokens().await.map_err(Error::failed)? {
        format!("Deleted the tokens of {name}.")
    } else {
        format!("No tokens are stored for {name}.")
    };
    print_status(name, "logged_out", &message, common.json)
}

fn load_client(home: &Home, name: &str, common: &Common) -> Result<(Arc<Config>, OAuthClient)> {
    let config = Arc::new(Config::load(&home.choose(common.config.as_deref())?, home)?);
    let provider = OAuthProvider::new(&config, &Net::new(config.ca_file.clone()), &home.data_dir);
    let client = provider.find_client(name).ok_or_else(|| {
        let names = provider.list_names();
        Error::usage(if config.mcp.contains_key(name) {
            format!("[mcp.{name}] has a `command` or an Authorization header, so it has no login")
        } else if names.is_empty() {
            format!("the configuration has no [auth.{name}] and no [mcp.{name}]")
        } else {
            format!("there is no [auth.{name}] or [mcp.{name}]: {}", did_you_mean(name, names))
        })
    })?;
    Ok((config, client))
}

fn print_status(name: &str, status: &str, message: &str, json: bool) -> Result {
    if json {
        output::json(&json!({ "type": "login", "name": name, "status": status }))?;
    } else {
        output::line(message)?;
    }
    Ok(Exit::Done)
}

/// The query of the first URL on standard input. Never resolves if the input ends without one.
async fn read_pasted_query() -> String {
    let (sender, receiver) = oneshot::channel();
    // Not a blocking task, since a read of a terminal cannot be cancelled.
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(io::Result::ok) {
            let line = line.trim().trim_matches(['"', '\'', '<', '>']);
            if let Some(query) = Url::parse(line).ok().as_ref().and_then(Url::query) {
                return drop(sender.send(query.to_owned()));
            } else if !line.is_empty() {
                note("That is not a redirect URL. Paste the browser's whole address.");
            }
        }
    });
    match receiver.await {
        Ok(query) => query,
        Err(_) => pending().await,
    }
}

/// Best effort: the URL has been printed.
fn open_browser(url: &str) {
    if env::var_os("SSH_CONNECTION").is_some() {
        return;
    }
    let variables: Vec<_> = env::vars_os()
        .filter(|(name, _)| {
            let name = name.to_string_lossy();
            os::BASIC_VARIABLES.iter().any(|basic| basic.eq_ignore_ascii_case(&name))
                || DESKTOP_VARIABLES.iter().any(|prefix| name.starts_with(prefix))
        })
        .collect();
    open::commands(url).iter_mut().any(|command| {
        command.env_clear().envs(variables.iter().cloned());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().is_ok()
    });
}
