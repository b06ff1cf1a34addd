//! The target and credential digests.

use std::{path::Path, sync::Arc};

use countersign::{
    config::Config,
    net::Net,
    tools::{Tool, ToolRegistry},
};

const CONFIG: &str = r#"
    [databases.shop]
    url = "postgres://clerk:${DB_PASSWORD}@${DB_HOST}/shop"
    [tools.sql]
    description = "SQL."
    sql = { database = "shop", query = "delete from orders" }
    [tools.program]
    description = "A program."
    command = ["pay", "--token", "${CLI_TOKEN}"]
    env = { API_KEY = "${PAYMENTS}", AUTH_DOMAIN = "${TENANT}", STORE = "mysql://app:${STORE_PASS}@db/x" }
    [tools.http]
    description = "HTTP."
    input_schema.properties.id = { type = "string" }
    [tools.http.http]
    method = "POST"
    url = "https://${LOGIN}:${LOGIN_PASSWORD}@${AUTH_GATEWAY}/bot${BOT_TOKEN}/{{ id }}?api_key=${MAPS}"
    headers = { Authorization = "Bearer ${STRIPE}", Stripe-Account = "${ACCOUNT}" }
"#;

/// Every variable has a random-looking value. That of `changed_variable` has a suffix.
fn build_tools(changed_variable: &str) -> Vec<Arc<Tool>> {
    let get_variable = |name: &str| {
        let suffix = if name == changed_variable { "2" } else { "" };
        let separator = if name.ends_with("PASSWORD") { "/@" } else { "" };
        Some(format!("x7q{separator}9z{}k4{suffix}", hex::encode(name)))
    };
    let path = Path::new("/srv/desk/countersign.toml");
    let config = Config::parse_with(CONFIG, path, &get_variable).unwrap();
    let registry = ToolRegistry::new(Arc::new(config), None, Net::default(), "logs".into());
    registry.unwrap().get_catalogue().all().to_vec()
}

#[test]
fn variable_changes_either_the_target_or_only_the_credential() {
    let original = build_tools("");
    for (variable, expected) in [
        ("DB_PASSWORD", "sql credential"),
        ("DB_HOST", "sql target"),
        ("CLI_TOKEN", "program credential"),
        ("PAYMENTS", "program credential"),
        ("STORE_PASS", "program credential"),
        ("TENANT", "program target"),
        ("LOGIN", "http credential"),
        ("LOGIN_PASSWORD", "http credential"),
        ("BOT_TOKEN", "http credential"),
        ("MAPS", "http credential"),
        ("STRIPE", "http credential"),
        ("AUTH_GATEWAY", "http target"),
        ("ACCOUNT", "http target"),
    ] {
        let rebuilt = build_tools(variable);
        let changes = original.iter().zip(&rebuilt).filter_map(|(before, after)| {
            if !after.has_target(&before.target) {
                return Some(format!("{} target", after.name));
            }
            (after.credential != before.credential).then(|| format!("{} credential", after.name))
        });
        assert_eq!(changes.collect::<Vec<_>>(), [expected], "{variable}");
    }
}

#[test]
#[cfg(unix)]
fn format_1_digests_still_identify_the_target() {
    let stored = [
        "d4c110cdd547291360ba3f91e5466c587ae67260717ff8bb9dd50e3ec2be3eb3",
        "4d8c116a698ebbd5eb92bb550482483bf4a4b4df5fed51e74c86ac9a33c74a38",
        "da72cff544c687a3abff7b9c63ef87c1ad4145c357619726985a1c3740f956f0",
    ];
    for (tool, digest) in build_tools("").iter().zip(stored) {
        assert!(tool.has_target(digest), "{}", tool.name);
    }
    assert!(!build_tools("ACCOUNT")[2].has_target(stored[2]));
    assert!(!build_tools("STRIPE")[2].has_target(stored[2]));
}
