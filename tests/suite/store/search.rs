//! Search, in the newest entries and through the index.

use countersign::model::{ConversationMetadata, Entry, ListOptions, Masked, Origin};
use fastrand::Rng;

use super::{Shop, conversation};
use crate::support::api::Reply;
use crate::support::backend::{Backend, test_on_both_backends};
use crate::support::history::History;

fn messages_arguments_results_and_real_values_are_found(backend: Backend) {
    let shop = Shop::new(backend);
    let looked = shop.look_up("我要退款,谢谢", "ORD-2024-00731");
    let other =
        conversation(&shop.turn(&["Say \"Größe\" 100%"], Reply::say("a_b or O'Neil (maybe)")));
    for text in [
        "2024-007",
        "ord-2024-00731",
        "退款",
        "退",
        "水壶",
        "kim@example.com",
        "KIM@",
        "madeup",
        "4155550132",
    ] {
        assert_eq!(shop.search(text), [&*looked], "{text}");
    }
    for text in ["\"größe\"", "100%", "a_b OR o'neil (", "%"] {
        assert_eq!(shop.search(text), [&*other], "{text}");
    }
    for text in ["2024-008", "款退", "a%b", "tool_use", ".*", " "] {
        assert_eq!(shop.search(text), [""; 0], "{text}");
    }
    assert_eq!(shop.search("done"), [&*looked]);
    assert!(!shop.run(&["history", "search", "kim@"]).says("[EMAIL_").stdout.contains("kim@"));
    shop.run(&["history", "search", "kim@", "--reveal"]).says("kim@example.com");
    shop.run(&["history", "search", &"x".repeat(501)]).exits(1).says("at most 500");
}

fn a_result_that_no_model_saw_is_found_until_it_is_deleted(backend: Backend) {
    let shop = Shop::new(backend);
    shop.run(&["tools", "call", "lookup", "--args", r#"{"order_id": "A-1234"}"#]).exits(0);
    let found = shop.search("水壶");
    assert_eq!(found.len(), 1);
    shop.run(&["history", "delete", &found[0]]).exits(0);
    assert_eq!(shop.search("A-1234"), [""; 0]);
}

fn store_messages(store: &History, texts: &[String]) -> String {
    let metadata = ConversationMetadata::new(
        countersign::random::generate_id(10).into(),
        Origin::Sample,
        None,
    );
    let id = metadata.id.to_string();
    store.run_write(move |transaction| {
        transaction.create_conversation(&metadata, &Masked::default())
    });
    let create_entry = |text: &String| Entry::User {
        text: Masked::exempt_value(text.clone()),
        attachments: vec![],
        authorship: Masked::default(),
    };
    store.append_entries(&id, texts.iter().map(create_entry).collect());
    id
}

fn search_ids(store: &History, text: String, limit: usize) -> Vec<String> {
    let hits = store.run_read(move |snapshot| {
        snapshot.search_conversations(&text, ListOptions { limit, chats_only: true })
    });
    hits.into_iter().map(|hit| hit.conversation.id.to_string()).collect()
}

#[test]
fn the_index_finds_what_reading_everything_would() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(2));
    let store = History::open_history(folder.path());
    let alphabet: Vec<_> = "abcdeABC0123456789-_\"\\éÉжЖ退款订单水壶カ한😀".chars().collect();
    let mut conversations = Vec::new();
    for number in 0..1000 {
        // Some span several of the index's columns.
        let lengths = [rng.usize(1..700), if number % 50 == 0 { 9000 } else { 300 }];
        let texts =
            lengths.map(|len| (0..len).map(|_| rng.choice(&alphabet).unwrap()).collect::<String>());
        conversations.push((store_messages(&store, &texts), texts.map(|text| text.to_lowercase())));
        // The last of an indexed block, whose entries' numbers are given out again, and an early one.
        if number % 32 == 31 && number > 400 && number < 520 {
            store.delete_conversation(&conversations.pop().unwrap().0);
            store.delete_conversation(&conversations.remove(3).0);
        }
    }
    let db = rusqlite::Connection::open(folder.path().join("history.db")).unwrap();
    let blocks: i64 =
        db.query_row("select count(*) from search_blocks", [], |row| row.get(0)).unwrap();
    assert!(blocks >= 1);

    for round in 0..60 {
        let (_, texts) = &conversations[rng.usize(..conversations.len())];
        let length = [2, 3, 4, 5, 9, 60][round % 6];
        let sought: String = texts[1].chars().skip(rng.usize(..240)).take(length).collect();
        let holds = |texts: &[String; 2]| texts.iter().any(|text| text.contains(&sought));
        let mut expected: Vec<_> =
            conversations.iter().filter(|it| holds(&it.1)).map(|it| it.0.clone()).collect();
        let mut found = search_ids(&store, sought.clone(), 1000);
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "{sought}");
    }
    // Across every seam between the columns of one long text.
    let (id, texts) = conversations.iter().find(|(_, texts)| texts[1].len() > 9000).unwrap();
    let long: Vec<_> = texts[1].chars().collect();
    for window in long.windows(70).step_by(60) {
        assert_eq!(search_ids(&store, String::from_iter(window), 1), [id.as_str()]);
    }
}

#[test]
fn an_order_id_in_arguments_alone_is_found_among_a_thousand_conversations() {
    let shop = Shop::new(Backend::Sqlite);
    let id = shop.look_up("Where is it?", "ORD-2024-555123");
    let store = History::open_history(shop.desk.home());
    for number in 0..1000 {
        store_messages(&store, &[format!("Where is ORD-2024-{number:06}? ").repeat(40)]);
    }
    assert_eq!(shop.search("555123"), [id]);
}

fn a_value_is_found_however_it_was_encoded(backend: Backend) {
    let shop = Shop::new(backend);
    let id = shop.look_up("See /find?to=lee%40example.com, 电话１３８１２３４５６７８", "A-1");
    for text in ["lee@example.com", "138 1234 5678"] {
        assert_eq!(shop.search(text), [&*id]);
    }
}

test_on_both_backends! {
    messages_arguments_results_and_real_values_are_found,
    a_result_that_no_model_saw_is_found_until_it_is_deleted,
    a_value_is_found_however_it_was_encoded,
}
