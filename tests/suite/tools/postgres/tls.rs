//! TLS as the URL asks for it.

use serde_json::json;

use super::{Bench, Expect, LOW, Server, source};
use crate::support::certificates::{create_authority, issue_certificate};

const ENCRYPTED: &str = "select ssl from pg_stat_ssl where pid = pg_backend_pid()";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_server_is_checked_as_far_as_the_url_asks() {
    let (ours, other) = (create_authority("ours"), create_authority("other").pem());
    let (certificate, key) = issue_certificate("localhost", &ours);
    let (clerk, clerk_key) = issue_certificate("clerk", &ours);
    let ours = ours.pem();
    let server = Server::start_with(&[
        ("server.crt", &certificate),
        ("server.key", &key),
        ("ours.pem", &ours),
        ("postgresql.conf", "ssl = on\nssl_ca_file = 'ours.pem'\n"),
        ("pg_hba.conf", "hostssl all clerk 127.0.0.1/32 cert\n"),
    ]);
    server.ask("create role clerk login; create role guest login password 'guest'");
    let files =
        [("ours.pem", &*ours), ("other.pem", &other), ("me.crt", &clerk), ("me.key", &clerk_key)];
    let run = async |top: &str, place: &str, options: &str| {
        let url =
            format!("postgres://{place}:{}/postgres?hostaddr=127.0.0.1&{options}", server.port);
        let source = format!("{top}\n{}", source(&url, &[("t", ENCRYPTED, LOW)]));
        Bench::with_files(&source, &files).run("t", json!({})).await
    };
    let (right, wrong) = ("owner@localhost", "owner@127.0.0.1");
    // `hostaddr` leads this name to the same server.
    let elsewhere = "owner@db.example";
    assert_eq!(run("", right, "sslmode=disable").await.json()[0]["ssl"], false);
    for (top, place, options) in [
        ("", wrong, ""),
        ("", wrong, "sslmode=require"),
        ("", elsewhere, "sslmode=require"),
        ("", wrong, "sslmode=verify-ca&sslrootcert=ours.pem"),
        ("", right, "sslmode=verify-full&sslrootcert=ours.pem"),
        ("ca_file = 'ours.pem'", right, "sslmode=verify-full"),
        ("", "clerk@localhost", "sslcert=me.crt&sslkey=me.key"),
        ("", "guest:guest@localhost", "sslmode=require&channel_binding=require"),
    ] {
        assert_eq!(run(top, place, options).await.json()[0]["ssl"], true, "{options}");
    }
    for (top, place, options, cause) in [
        ("ca_file = 'other.pem'", right, "sslmode=verify-full", "UnknownIssuer"),
        ("", right, "sslmode=require&sslrootcert=other.pem", "UnknownIssuer"),
        (
            "ca_file = 'ours.pem'",
            right,
            "sslmode=verify-full&sslrootcert=other.pem",
            "UnknownIssuer",
        ),
        ("", wrong, "sslmode=verify-full&sslrootcert=ours.pem", "not valid for name"),
        ("ca_file = 'ours.pem'", elsewhere, "", "not valid for name"),
        ("", right, "sslrootcert=missing.pem", "Correct sslrootcert"),
        ("", "clerk@localhost", "", "client certificate"),
    ] {
        run(top, place, options).await.failed(cause);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn required_tls_never_falls_back_to_plain_text() {
    let server = Server::start();
    for options in ["sslmode=require", "sslmode=verify-full", "sslrootcert=system"] {
        let source = source(&format!("{}?{options}", server.url()), &[("t", ENCRYPTED, LOW)]);
        Bench::new(&source).run("t", json!({})).await.failed("does not support TLS");
    }
}
