//! The person's side of `countersign login`.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write},
    process::{Output, Stdio},
};

use countersign::net::Net;
use reqwest::header::{COOKIE, LOCATION, SET_COOKIE};
use url::Url;

use crate::support::desk::Desk;

/// Where the browser runs.
#[derive(Clone, Copy)]
pub enum Browser {
    Local,
    /// It cannot reach the redirect listener, so the person pastes the last URL.
    Remote,
}

/// Runs `login NAME` to its end. Returns the authorization URL too.
pub fn run_login(desk: &Desk, name: &str, browser: Browser) -> (Url, Output) {
    let mut command = desk.command(&["login", name]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let Ok(url) = Url::parse(line.trim()) else { panic!("{:?}", child.wait_with_output()) };
    let last_url = follow_redirects(url.clone(), browser);
    if let Browser::Remote = browser {
        write!(child.stdin.as_mut().unwrap(), "oops\r\n {last_url} \r\n").unwrap();
    }
    (url, child.wait_with_output().unwrap())
}

#[track_caller]
pub fn log_in(desk: &Desk, name: &str, browser: Browser) -> Url {
    let (url, output) = run_login(desk, name, browser);
    assert!(output.status.success(), "{output:?}");
    url
}

#[tokio::main(flavor = "current_thread")]
async fn follow_redirects(mut url: Url, browser: Browser) -> Url {
    let client = Net::default().create_http_builder().unwrap().no_proxy().build().unwrap();
    let mut cookies = BTreeMap::<String, String>::new();
    while !matches!((browser, url.path()), (Browser::Remote, "/callback")) {
        let header: Vec<_> =
            cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let response = client.get(url.clone()).header(COOKIE, header.join("; ")).send().await;
        let response = response.unwrap();
        for cookie in response.headers().get_all(SET_COOKIE) {
            let pair = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            cookies.insert(pair.0.into(), pair.1.into());
        }
        let Some(location) = response.headers().get(LOCATION) else {
            assert_eq!(url.path(), "/callback", "{}", response.text().await.unwrap());
            break;
        };
        url = url.join(location.to_str().unwrap()).unwrap();
    }
    url
}
