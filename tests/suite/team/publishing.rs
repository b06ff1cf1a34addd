//! `team publish`, and when a new version takes effect.

use super::fixture::{TWO_APPROVALS, Team, format_limit, get_id};
use crate::engine::rig::SMALL_IS_ALLOWED;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_publication_shows_its_changes_and_is_audited() {
    let team = Team::create_team(&format_limit(100, ""));
    let config = team.read_config().replace("max = 100", "max = 250");
    let desk = team.create_desk("ben").file("new.toml", &config);
    desk.run(&["team", "publish", "--config", "new.toml"]).exits(1).says("not an admin");
    team.publish_config(&config)
        .exits(0)
        .says("-max = 100\n+max = 250")
        .says("Published version 2");
    let saved_on_windows = format!("\u{feff}{}", config.replace('\n', "\r\n"));
    team.publish_config(&saved_on_windows).exits(0).says("Nothing has changed since version 2");

    let records = team.list_audit_lines("published");
    assert_eq!(
        (records.len(), &records[0]["by"], &records[0]["version"]),
        (2, &"admin".into(), &2.into())
    );
    team.publish_config(&format!("{config}{TWO_APPROVALS}approvers = ['legal']"))
        .exits(0)
        .says("only 0 member(s)");
    team.run_as("aud", &["audit", "verify"]).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_invalid_configuration_or_a_literal_credential_is_not_stored() {
    let team = Team::create_team("");
    let http = "[tools.post]\ndescription = 'Post.'\nhttp.method = 'POST'\nhttp.url = 'https://pay.example/'\n";
    for (addition, expected) in [
        ("[[rules".into(), "new.toml"),
        ("[[rules]]\ntool = 'pay'\nwhen = 'args.amount >'\naction = 'deny'".into(), "new.toml"),
        (
            "[[rules]]\ntool = 'pay'\naction = 'allow'\napprovals = 2".into(),
            "only to a rule that asks",
        ),
        ("env.PAY_API_KEY = 'hunter2hunter2'".into(), "holds a credential"),
        (
            format!("{http}http.headers.Authorization = 'Bearer hunter2hunter2'"),
            "holds a credential",
        ),
        (
            "[databases.d]\nurl = 'postgres://shop:hunter2hunter2@db.example/shop'".into(),
            "holds a credential",
        ),
        (
            "[notify]\nurl = 'https://chat.example/services/hunter2hunter2'".into(),
            "holds a credential",
        ),
    ] {
        let ran = team.publish_config(&(team.read_config() + &addition)).exits(2).says(expected);
        assert!(!ran.stderr.contains("hunter2"), "{ran:#?}");
    }
    assert_eq!(team.list_audit_lines("published").len(), 1);

    let config = format!(
        "{}{http}http.headers.Authorization = 'Bearer ${{PAY_KEY}}'\n[notify]\nurl = 'https://chat.example/${{CHAT_PATH}}'",
        team.read_config()
    );
    let admin = team.create_desk("admin").env("PAY_KEY", "hunter2hunter2").file("new.toml", config);
    admin.run(&["team", "publish", "--config", "new.toml"]).exits(0);
    let rows = team.database.dump_rows();
    assert!(rows.contains("${PAY_KEY}") && !rows.contains("hunter2"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_new_version_governs_calls_that_already_wait() {
    let (team, _worker) = Team::create_with_worker("");
    let [banned, large, small] =
        ["A 900", "B 500", "C 5"].map(|prompt| team.request_call("ana", prompt, "waiting"));
    let rules = "[[rules]]\ntool = 'pay'\nwhen = 'args.amount > 800'\naction = 'deny'\nreason = 'too large'\n\
        [[rules]]\ntool = 'pay'\nwhen = 'args.amount == 500'\naction = 'ask'\napprovers = ['finance']\n";
    team.publish_config(&(team.read_config() + rules + SMALL_IS_ALLOWED)).exits(0);
    assert_ne!(team.approve_as("ben", &large).code, Some(0));
    team.approve_as("ben", &banned).exits(4).says("too large");
    team.request_call("ana", "D 5", "done");
    team.wait_for_empty_queue();
    // A call that has waited is not run unasked.
    assert_eq!(team.list_inbox_ids("ben"), [get_id(&small)]);
    team.approve_as("fay", &large).exits(0);
    assert_eq!(team.list_payments(), ["D 5", "B 500"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_approval_is_bound_to_the_target_that_was_published() {
    let team = Team::create_team("");
    let worker = team.start_worker(&[]);
    let verified = team.request_call("ana", "A 50", "waiting");
    worker.signal("TERM");
    worker.finish().exits(0);
    let unverified = team.request_call("ana", "B 50", "waiting");
    for call in [&verified, &unverified] {
        team.approve_as("ben", call).exits(3);
    }
    team.bank.write("production.sh", team.bank.read("pay.sh"));
    team.publish_config(&team.read_config().replace("pay.sh", "production.sh")).exits(0);
    let _worker = team.start_worker(&[]);
    team.wait_for_empty_queue();
    assert_eq!(team.list_payments(), [""; 0]);
    team.approve_as("ben", &verified).exits(1).says("pointed at another");
    team.approve_as("ben", &unverified).exits(0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_worker_that_cannot_load_the_new_version_does_not_use_the_old_one() {
    let (team, worker) = Team::create_with_worker(SMALL_IS_ALLOWED);
    let config =
        team.read_config().replace("refusal_exits", "env.KEY = '${NEW_KEY}'\nrefusal_exits");
    team.publish_config(&config).exits(0);
    worker.wait_for("configuration_failed");
    team.wait_for_sql("not has_live_worker()");
    team.run_as("ana", &["check"]).exits(1).says("NEW_KEY");
    team.run_as("ana", &["run", "A 5"]).exits(3);
    assert_eq!(team.list_payments(), [""; 0]);
    let _worker = team.start_worker_with_variable("NEW_KEY", "dummy-new-key");
    team.wait_for_empty_queue();
    assert_eq!(team.list_payments(), ["A 5"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_members_own_rules_and_tools_have_no_effect() {
    let (team, _worker) = Team::create_with_worker("");
    let own_config =
        team.read_config().replace(r#"["sh", "pay.sh"]"#, "['touch', 'ran']") + SMALL_IS_ALLOWED;
    let desk = team.create_desk("ana").file("countersign.toml", own_config);
    let call = desk
        .run(&["run", "--json", "--config", "countersign.toml", "A 5"])
        .exits(3)
        .calls()
        .remove(0);
    team.approve_as("ben", &call).exits(0);
    assert_eq!((team.list_payments(), desk.path("ran").exists()), (vec!["A 5".into()], false));
}
