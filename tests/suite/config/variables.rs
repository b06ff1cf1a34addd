//! `${VAR}`, and keeping what it stands for out of sight.

use countersign::config::{Database, Executor};

use super::parse;

#[test]
fn variables_expand_once_and_take_defaults() {
    let source = r#"tools.t = { description = "${A}", command = [
        "${A}", "${EMPTY}", "${EMPTY:-x}", "${UNSET:-}y", "$${A}", "$A ${1}", "${LOOP}"] }"#;
    let config = parse(source, &[("A", "a"), ("EMPTY", ""), ("LOOP", "${A}")]).unwrap();
    let Executor::Command(command) = &config.tools["t"].executor else { panic!() };
    assert_eq!(command.argv, ["a", "", "x", "y", "${A}", "$A ${1}", "${A}"]);
    assert_eq!(config.tools["t"].description, "${A}", "the model is never sent a variable");
}

#[test]
fn a_password_cannot_change_the_host() {
    for (password, encoded) in [("a@b/c#d", "a%40b%2Fc%23d"), ("a%40b", "a%40b")] {
        let source = "databases.d.url = 'postgres://${WHO}:${PASSWORD}@db.example/shop'";
        let config = parse(source, &[("WHO", "clerk"), ("PASSWORD", password)]).unwrap();
        let Database::Postgres { url } = &config.databases["d"] else { panic!() };
        assert_eq!(*url, format!("postgres://clerk:{encoded}@db.example/shop"));
        assert_eq!(config.secrets.redact(url), "postgres://clerk:${PASSWORD}@db.example/shop");
    }
}

#[test]
fn a_password_in_an_http_url_is_redacted_as_it_is_sent() {
    let source = "tools.t = { description = 't', http.url = 'https://clerk:${PW}@${HOST}/v1' }";
    let config = parse(source, &[("PW", "hunter22"), ("HOST", "shop.example:8443")]).unwrap();
    assert_eq!(config.secrets.redact("Basic Y2xlcms6aHVudGVyMjI="), "Basic ${PASSWORD}");
}

#[test]
fn secrets_are_redacted_and_plain_settings_are_not() {
    let shown = |name: &str, value: &str, text: &str| {
        let source =
            format!("tools.t = {{ description = 't', command = ['t'], env = ['{name}'] }}");
        parse(&source, &[(name, value)]).unwrap().secrets.redact(text).into_owned()
    };
    for (name, value, seen) in [
        ("API_TOKEN", "plainword", "plainword"),
        ("STRIPE", "rk_9fQ2xZ7Lm41aB", "rk_9fQ2xZ7Lm41aB"),
        ("AUTH", "Bearer 9fQ2/xZ7", "9fQ2%2FxZ7"),
        ("DSN", "postgres://clerk:hunter22@db.example/shop", "hunter22"),
        ("SITE", "https://clerk:hunter22@shop.example", "Y2xlcms6aHVudGVyMjI="),
        ("API_TOKEN", "9fQ2+xZ7Lm41", "9fQ2\\u002BxZ7Lm41"),
        ("SIGNING_KEY", "first-9fQ2xZ7\nsecond-Lm41aB", "second-Lm41aB"),
    ] {
        assert_eq!(shown(name, value, &format!("got {seen}.")), format!("got ${{{name}}}."));
    }
    for (name, value) in [
        ("REGION", "eu-west-1"),
        ("PORT", "8080"),
        ("ACCOUNT", "123456789012"),
        ("AUTH_MODE", "production"),
        ("USE_TOKEN", "true"),
    ] {
        assert_eq!(shown(name, value, value), value);
    }
}

#[test]
fn no_problem_quotes_a_credential() {
    for source in [
        "api_key = 'sk-ant-hunter22'",
        "databases.d = { url = 'mysql://clerk:hunter22@db.example' }",
        "databases.d.url = 'postgres://clerk:hunter22@db.example",
        "databases.d.url = 'mysql://clerk:${PASSWORD}@db.example'",
        "mcp.s = { url = 'x', headers = { Authorization = 'Bearer hunter22' } }",
        "tools.t = { command = 5, env = { DB_PASSWORD = 'hunter22' } }",
    ] {
        let shown = parse(source, &[("PASSWORD", "hunter22")]).unwrap_err().to_string();
        assert!(!shown.contains("hunter22"), "{shown}");
    }
}
