//! The file itself: newer, damaged, torn, missing and read-only.

use std::{fs, process::Command};

use countersign::{model::ListOptions, store::sqlite::SCHEMA_VERSION};

use super::{Shop, column, conversation, refund, text};
use crate::support::history::History;
use crate::support::{api::Reply, backend::Backend, desk::Desk};

fn is_refused_untouched(shop: &Shop, why: &str) {
    let before = fs::read(shop.desk.path("history.db")).unwrap();
    for command in
        [&["history", "list"][..], &["audit", "verify"], &["approvals", "list"], &["run", "Hello"]]
    {
        shop.run(command).exits(1).says(why);
    }
    assert!(fs::read(shop.desk.path("history.db")).unwrap() == before);
}

/// The file and its log as a crash would leave them. Another process copies them, since closing a
/// file here would drop this one's SQLite locks.
fn crashed(shop: &Shop) -> [Vec<u8>; 2] {
    ["history.db", "history.db-wal"]
        .map(|name| Command::new("cat").arg(shop.desk.path(name)).output().unwrap().stdout)
}

#[test]
fn a_newer_file_is_refused_untouched() {
    let shop = Shop::new(Backend::Sqlite);
    shop.look_up("Hello", "A-1");
    let db = shop.db();
    db.pragma_update(None, "user_version", SCHEMA_VERSION + 1).unwrap();
    let [file, log] = crashed(&shop);
    drop(db);
    is_refused_untouched(&shop, "upgrade Countersign");

    shop.desk.write("history.db", file);
    shop.desk.write("history.db-wal", &log);
    is_refused_untouched(&shop, "upgrade Countersign");
    assert!(fs::read(shop.desk.path("history.db-wal")).unwrap() == log);
}

#[test]
fn a_damaged_or_foreign_file_is_reported_and_never_replaced() {
    let shop = Shop::new(Backend::Sqlite);
    shop.look_up("Hello", "A-1");
    let whole = fs::read(shop.desk.path("history.db")).unwrap();
    for damaged in
        [b"some notes".repeat(50), whole[..whole.len() / 2].to_vec(), vec![0; whole.len()]]
    {
        shop.desk.write("history.db", damaged);
        is_refused_untouched(&shop, "history.db is damaged");
    }
    for version in [0, SCHEMA_VERSION] {
        fs::remove_file(shop.desk.path("history.db")).unwrap();
        shop.db()
            .execute_batch(&format!("create table pets (name); pragma user_version = {version}"))
            .unwrap();
        is_refused_untouched(&shop, "not a Countersign history");
    }
}

#[test]
fn zeros_in_a_record_hide_nothing_else_and_rerun_nothing() {
    let shop = Shop::new(Backend::Sqlite);
    shop.desk.write("receipt", "receipt ".repeat(80));
    let id = conversation(&shop.turn(&["Refund it."], refund("A-1", 10.0)));
    shop.turn(&["--resume", &id, "A later question"], Reply::say("A later answer")).exits(0);
    let other = shop.look_up("Another matter", "B-2");
    let mut bytes = fs::read(shop.desk.path("history.db")).unwrap();
    let receipt = "receipt ".repeat(70);
    for at in memchr::memmem::find_iter(&bytes, &receipt).collect::<Vec<_>>() {
        bytes[at + 20..at + 520].fill(0);
    }
    shop.desk.write("history.db", bytes);

    let shown = shop.run(&["history", "show", &id]).exits(1);
    shown.says("This entry is damaged").says("A later answer").says("history.db is damaged");
    assert_eq!(shop.search("later answer"), [&*id]);
    assert_eq!(shop.search("receipt"), [""; 0]);
    shop.run(&["run", "--resume", &id]).exits(1).says(&format!("history fork {id}"));
    shop.run(&["audit", "verify"]).exits(1).says("cannot be read");
    shop.run(&["run", "--resume", &other, "Go on"]).exits(0);
    let fork = column(&shop.json(&["history", "fork", &id]), "conversation").remove(0);
    shop.run(&["run", "--resume", &fork, "Go on"]).exits(0);
    shop.run(&["history", "show", &fork]).says("may have taken effect");
    shop.turn(&["--resume", &fork, "Refund it."], refund("A-1", 10.0));
    assert_eq!(shop.refunds_made(), 1);
    shop.run(&["history", "delete", &id]).exits(0);
}

#[test]
fn deleting_a_damaged_conversation_clears_its_waiting_call() {
    for damage in ["update entries set entry = '{'", "update calls set call = '{'"] {
        let shop = Shop::new(Backend::Sqlite);
        let call = shop.refund("A-1", 50.0);
        let id = text(&call["conversation"]);
        shop.db().execute(damage, []).unwrap();
        shop.run(&["approvals", "deny", text(&call["id"])])
            .exits(1)
            .says(id)
            .says("history delete");
        shop.run(&["history", "delete", id]).exits(0);
        assert_eq!((shop.json(&["approvals", "list"]).len(), shop.refunds_made()), (0, 0));
    }
}

#[test]
fn a_torn_last_write_loses_only_itself() {
    let shop = Shop::new(Backend::Sqlite);
    let id = shop.look_up("First", "A-1");
    let store = History::open_history(shop.desk.home());
    store.save_draft(&id, "whole");
    let whole = crashed(&shop)[1].len();
    store.save_draft(&id, "torn");
    let [file, log] = crashed(&shop);
    let entries = store.read_entries(&id);
    for cut in (whole..log.len()).step_by(499).chain([log.len() - 1, log.len()]) {
        let copy = Desk::new().file("history.db", &file).file("history.db-wal", &log[..cut]);
        let store = History::open_history(copy.home());
        assert_eq!(store.read_draft(&id), if cut == log.len() { "torn" } else { "whole" });
        store.save_draft(&id, "next");
        drop(store);
        let store = History::open_history(copy.home());
        assert_eq!(store.read_draft(&id), "next");
        assert_eq!(store.read_entries(&id), entries);
    }
}

#[test]
fn first_uses_at_the_same_time_make_one_file() {
    let shop = Shop::new(Backend::Sqlite);
    let turns: Vec<_> = (0..6).map(|_| shop.desk.spawn(&["run", "Hello"])).collect();
    for turn in turns {
        turn.finish().exits(0);
    }
    let listing = ListOptions { limit: 10, chats_only: true };
    assert_eq!(
        History::open_history(shop.desk.home())
            .run_read(move |snapshot| snapshot.list_conversations(listing))
            .len(),
        6
    );
}

#[test]
fn a_backup_of_an_open_file_is_a_whole_history() {
    let shop = Shop::new(Backend::Sqlite);
    let _chat = History::open_history(shop.desk.home());
    let call = shop.refund("A-1", 10.0);
    let restored = Desk::new();
    shop.db().execute("vacuum into ?1", [restored.path("history.db").to_str()]).unwrap();
    restored.run(&["audit", "verify"]).exits(0).says("Records: 2");
    let listed = restored.run(&["history", "list", "--json"]).lines();
    assert_eq!(column(&listed, "id"), [text(&call["conversation"])]);
    let db = rusqlite::Connection::open(restored.path("history.db")).unwrap();
    let mode: String = db.pragma_query_value(None, "journal_mode", |row| row.get(0)).unwrap();
    assert_eq!(mode, "wal");
}

#[cfg(unix)]
mod permissions {
    use std::os::unix::{fs::PermissionsExt, process::CommandExt};

    use super::{Desk, Shop, fs};
    use crate::support::desk::Running;

    #[test]
    fn a_missing_folder_is_made_private() {
        let desk = Desk::new();
        let home = desk.path("new/data");
        let desk = desk.env("COUNTERSIGN_HOME", &home);
        desk.run(&["audit", "export", "--out", "audit.csv"]).exits(0);
        for path in [home.join("history.db"), desk.path("audit.csv"), home] {
            assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        }
        let file = desk.path("audit.csv");
        desk.env("COUNTERSIGN_HOME", file)
            .run(&["history", "list"])
            .exits(1)
            .says("COUNTERSIGN_HOME");
    }

    #[test]
    fn nothing_is_sent_or_run_from_a_read_only_folder() {
        for has_history in [false, true] {
            let shop = Shop::new(super::Backend::Sqlite);
            let set_mode = |name, mode| {
                fs::set_permissions(shop.desk.path(name), fs::Permissions::from_mode(mode)).unwrap()
            };
            if has_history {
                shop.run(&["history", "list"]).exits(0);
                set_mode("history.db", 0o444);
            }
            // Root can write anywhere, and another user may not reach the build folder.
            let binary = shop.desk.path("countersign");
            let original = crate::support::desk::BINARY;
            if fs::hard_link(original, &binary).is_err() {
                assert!(
                    std::process::Command::new("cp")
                        .arg(original)
                        .arg(&binary)
                        .status()
                        .unwrap()
                        .success()
                );
            }
            set_mode("", 0o555);
            let mut command = std::process::Command::new(binary);
            command.args(["run", "Hello"]).env_clear().envs(shop.desk.environment());
            if rustix::process::geteuid().is_root() {
                command.uid(65534);
            }
            Running::start(&mut command).finish().exits(1).says("writable");
            assert_eq!(shop.api.requests().len(), 0);
            set_mode("", 0o700);
        }
    }
}
