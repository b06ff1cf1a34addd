//! URLs, variables, files and certificates that psql connects with.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
};

use countersign::net::{
    Net,
    postgres::{Settings, open_connection},
};
use tempfile::TempDir;

use super::{Server, succeed};

/// Connects with `home` as the home and working directory, and returns the session's user.
async fn get_session_user(
    url: &str,
    home: &Path,
    variables: &[(&str, &str)],
) -> Result<String, String> {
    let variables = [variables, &[("HOME", home.to_str().unwrap())]].concat();
    let get_variable = |name: &str| {
        variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into())
    };
    let settings = Settings::parse_url(url, home, &get_variable)?;
    let connection =
        open_connection(&settings, &Net::default()).await.map_err(|error| error.message)?;
    tokio::spawn(connection.driver);
    Ok(connection.client.query_one("select session_user::text", &[]).await.unwrap().get(0))
}

fn write_file(path: &Path, text: &str, mode: u32) {
    fs::write(path, text).unwrap();
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn libpq_parameters_variables_and_files_are_accepted() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    let server = Server::start_with(&[("pg_hba.conf", "local all owner trust\n")]);
    server.ask("create role ann login password 'a:1'; create role bob login password 'b 2'");
    let port = server.port.to_string();
    write_file(&home.join(".pgpass"), &format!("127.0.0.1:{port}:*:ann:a\\:1\r\n"), 0o600);
    write_file(&home.join("other"), "*:*:*:*:b 2", 0o600);
    write_file(&home.join("public"), "*:*:*:*:b 2", 0o644);
    let service = format!("[x]\nuser=x\n[desk]\nhost=127.0.0.1\nport={port}\nuser=ann\n");
    write_file(&home.join(".pg_service.conf"), &service, 0o644);

    let build_url =
        |user: &str, query: &str| format!("postgres://{user}@127.0.0.1:{port}/postgres?{query}");
    let harmless = "client_encoding=LATIN1&gssencmode=disable&keepalives_count=3&sslsni=0&\
        sslcompression=0&ssl_min_protocol_version=TLSv1.2&fallback_application_name=x&\
        target_session_attrs=primary&connect_timeout=0";
    let socket =
        format!("postgres:///postgres?host={}&sslmode=require", server.get_path("").display());
    let (_socket, closed_url) = crate::remote::web::closed_port();
    let failover =
        format!("postgres://owner@{},127.0.0.1:{port}/postgres", &closed_url["http://".len()..]);
    for (url, variables, expected) in [
        (build_url("owner", harmless), &[][..], "owner"),
        (build_url("owner", "target_session_attrs=prefer-standby"), &[], "owner"),
        (failover, &[], "owner"),
        (socket, &[("PGPORT", &*port), ("PGUSER", "owner")], "owner"),
        (build_url("ann", ""), &[], "ann"),
        (build_url("bob", "passfile=other"), &[], "bob"),
        (build_url("bob", ""), &[("PGPASSWORD", "b 2")], "bob"),
        (build_url("bob:b%202", ""), &[("PGPASSWORD", "wrong")], "bob"),
        ("postgres:///postgres?service=desk".into(), &[("PGUSER", "bob")], "ann"),
    ] {
        assert_eq!(get_session_user(&url, home, variables).await.as_deref(), Ok(expected), "{url}");
        let mut psql = server.psql();
        psql.current_dir(home).env("HOME", home).envs(variables.iter().copied());
        assert_eq!(succeed(psql.args(["-w", "-d", &url, "-c", "select session_user"])), expected);
    }
    for (url, expected) in [
        (build_url("bob", "passfile=public"), "chmod 600"),
        (build_url("owner", "target_session_attrs=standby"), "no server matches"),
    ] {
        let error = get_session_user(&url, home, &[]).await.unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}

/// Writes NAME.crt and NAME.key as PostgreSQL's manual does: self-signed, or as version 1 under `root`.
fn create_certificate(directory: &Path, name: &str, common_name: &str, is_self_signed: bool) {
    let run_openssl = |arguments: String| {
        succeed(Command::new("openssl").current_dir(directory).args(arguments.split(' ')))
    };
    let request =
        format!("req -new -newkey rsa:2048 -nodes -subj /CN={common_name} -keyout {name}.key");
    if is_self_signed {
        run_openssl(format!("{request} -x509 -out {name}.crt"));
    } else {
        run_openssl(format!("{request} -out {name}.csr"));
        // From 3.2 on, OpenSSL writes version 1 only with `req -x509v1`.
        let help = Command::new("openssl").args(["req", "-help"]).output().unwrap();
        let help = [help.stdout, help.stderr].concat();
        let command = if String::from_utf8_lossy(&help).contains("-x509v1") {
            "req -x509v1 -config /dev/null"
        } else {
            "x509 -req"
        };
        run_openssl(format!(
            "{command} -in {name}.csr -CA root.crt -CAkey root.key -out {name}.crt"
        ));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and OpenSSL"]
async fn openssl_certificates_are_accepted() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    create_certificate(home, "root", "localhost", true);
    create_certificate(home, "other", "localhost", true);
    create_certificate(home, "v1", "localhost", false);
    create_certificate(home, "ann", "ann", false);
    let start_server = |name: &str| {
        let read_file = |name: String| fs::read_to_string(home.join(name)).unwrap();
        let server = Server::start_with(&[
            ("server.crt", &read_file(format!("{name}.crt"))),
            ("server.key", &read_file(format!("{name}.key"))),
            ("root.crt", &read_file("root.crt".into())),
            ("postgresql.conf", "ssl = on\nssl_ca_file = 'root.crt'\n"),
            (
                "pg_hba.conf",
                "hostssl all ann 127.0.0.1/32 cert\nhostssl all plain 127.0.0.1/32 reject\n",
            ),
        ]);
        server.ask("create role ann login; create role plain login password 'plain'");
        server
    };
    let (self_signed, version_1) = (start_server("root"), start_server("v1"));
    let connect_to = async |server: &Server, query: &str| {
        let url = format!(
            "postgres://owner@localhost:{}/postgres?hostaddr=127.0.0.1&{query}",
            server.port
        );
        get_session_user(&url, home, &[]).await
    };
    for (server, query) in [
        (&version_1, "sslmode=require"),
        (&version_1, "sslmode=require&ssl_max_protocol_version=TLSv1.2"),
        (&version_1, "sslmode=verify-full&sslrootcert=v1.crt"),
        (&version_1, "user=ann&sslcert=ann.crt&sslkey=ann.key"),
        (&self_signed, "sslmode=verify-full&sslrootcert=root.crt"),
        (&self_signed, "sslmode=verify-ca&sslrootcert=root.crt&host=db.example"),
        (&self_signed, "sslmode=prefer&user=plain&password=plain"),
    ] {
        assert_eq!(connect_to(server, query).await.err(), None, "{query}");
    }
    for (server, query, expected) in [
        (&version_1, "sslmode=verify-ca&sslrootcert=root.crt", "reissue it"),
        (&self_signed, "sslmode=verify-ca&sslrootcert=other.crt", "certificate"),
        (&self_signed, "sslmode=verify-full", "certificate"),
        (
            &self_signed,
            "sslmode=verify-full&sslrootcert=root.crt&host=db.example",
            "NotValidForName",
        ),
        (&self_signed, "sslmode=require&user=plain&password=plain", "rejects connection"),
    ] {
        let error = connect_to(server, query).await.unwrap_err();
        assert!(error.contains(expected), "{query}: {error}");
    }
    fs::create_dir(home.join(".postgresql")).unwrap();
    fs::copy(home.join("root.crt"), home.join(".postgresql/root.crt")).unwrap();
    assert_eq!(connect_to(&self_signed, "sslmode=verify-full").await.err(), None);
}
