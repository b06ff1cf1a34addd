//! Names, addresses, birth dates, IP addresses and passwords in free text.

use std::{path::Path, sync::Arc};

use countersign::{
    config::Config,
    privacy::{Detector, Vault},
};
use serde_json::json;

use super::{assert_marked, masked, sketch};

#[test]
fn names_are_masked_word_by_word() {
    for text in [
        "‹name:Ingrid› ‹name:Solheim› called about the kettle.",
        "Refund it to ‹name:Tavita› ‹name:Fuimaono›, please.",
        "Dear Mrs ‹name:Green›, the green mug is on its way.",
        "my name is ‹name:priya› ‹name:raman› and i need help",
        "Signed by ‹name:JOSÉ› ‹name:ÁLVAREZ› at noon",
        "It is for ‹name:Pieter› ‹name:van› ‹name:den› ‹name:Berg›'s office.",
        "Ask ‹name:Светлана› ‹name:Орлова› or ‹name:김민수› about it.",
        "收件人：‹name:欧阳雪›，请‹name:王建国›先生签收",
    ] {
        assert_marked(text);
    }
}

#[test]
fn grammar_identifies_a_name_that_is_in_no_list() {
    for text in [
        "‹name:Orsolvai› unpacked it yesterday.",
        "The lid is for ‹name:Orsolvai›, if she wants one.",
        "Everyone calls me ‹name:Orsolvai›",
        "‹name:Orsolvai›: I have not seen it",
        "Close the ‹name:Ingrid› ‹name:Solheim› complaint.",
    ] {
        assert_marked(text);
    }
}

#[test]
fn a_town_that_is_named_like_a_person_is_not_masked() {
    for text in [
        "Our flight to Santa Cruz de Mudela is late.",
        "We moved back to Torre del Moreno last year.",
        "The depot in Villa Hidalgo Ramos is closed.",
        "Orsolville is too far.",
        "The train from Oslo to Torre del Moreno leaves at noon.",
    ] {
        assert_marked(text);
    }
}

#[test]
fn a_long_text_is_masked_like_its_sentences() {
    let sentence =
        "Dear Mr Orsolvai, it went to 77 Quarry Road, Dayton; born on 2 May 1980. Fine.\n";
    let [short, long] = [1, 2000].map(|count| {
        let (vault, output) = masked(&sentence.repeat(count), &[]);
        sketch(&vault, &output)
    });
    assert_eq!(long, short.repeat(2000));
}

#[test]
fn addresses_are_masked_part_by_part() {
    for text in [
        "Send it to ‹address:77 Quarry Road› ‹address:Apt 4B›, ‹address:Dayton›, ‹address:OH› ‹address:45402› by Friday.",
        "‹address:Flat 2›\n‹address:19 Tanner Close›\n‹address:Leeds›\n‹address:LS6 2QT›\n\nOrder 55120",
        "She lives at ‹address:Lindenstraße 12a›, ‹address:10969› ‹address:Berlin›. Berlin is far.",
        "Deliver to ‹address:8 rue des Lilas›, ‹address:69003› ‹address:Lyon›",
        "‹address:USS Hale›\n‹address:FPO AE› ‹address:09501›",
        "It is at ‹address:Kossuth u. 14›, ‹address:Eger›",
        "> ‹address:19 Tanner Close›\n> ‹address:Leeds›\n> ‹address:LS6 2QT›\n> Thanks",
        "Use ‹address:Postfach 310›, ‹address:Kassel›",
        "Use ‹address:410 Park Avenue South›, ‹address:Dayton›",
        "It is at ‹address:Laugavegur 7›, ‹address:Akureyri›, ‹address:600›",
        "Use ‹address:PO Box 912›, ‹address:Reno›",
        "its ‹address:6120 3rd ave›, zip code ‹address:98108›",
        "请寄到‹address:成都市›‹address:武侯区›‹address:科华北路62号2栋1103室›，谢谢",
    ] {
        assert_marked(text);
    }
}

#[test]
fn cue_words_identify_birth_dates_and_passwords() {
    for text in [
        "DOB ‹birth_date:04/11/1979›, ordered on 04/11/2026",
        "I was born on ‹birth_date:June 2nd, 1991›.",
        "他是‹birth_date:1988年12月5日›出生的，2026年3月1日下单",
        "I changed my password to ‹password:c0rrect!Horse› yesterday",
        "The password is ‹password:sunflower›.",
        "密码为‹password:Qx72mmz›，请保密",
        "PIN ‹password:4821›, CVV ‹card:737›",
        "Seen from ‹ip:198.51.100.7›:443 and ‹ip:2001:db8::8a2e:370:7334›.",
    ] {
        assert_marked(text);
    }
}

#[test]
fn products_places_and_ordinary_words_are_not_masked() {
    for text in [
        "The Chelsea Boots in Rose Gold ship from Santa Clara on 3 May 2026.",
        "Will you send 2 Garden Lights and 1 Hard Drive to Austin?",
        "My password is incorrect, and the password reset failed.",
        "A birthday gift, ordered on 2026-11-03 at 10:30:00 with app version 4.2.1.7.",
        "Calvin Klein jeans, Samsung Galaxy S24, Earl Grey tea",
        "Connection to 127.0.0.1:8080 was refused",
        "Tracking: 1Z 88X 0W2 03 4410 5523",
        "白色高压锅发到石家庄要3天，我知道5号有货。",
    ] {
        assert_marked(text);
    }
}

#[test]
fn a_known_name_recurs_only_where_it_means_the_person() {
    let (mut vault, _) = masked(r#"{"first_name":"Austin","last_name":"White"}"#, &[]);
    let text = "White called. A white mug, in White, sent to a shop in Austin for austin_white_77.";
    let output = vault.mask(text, &[]);
    assert_eq!(sketch(&vault, &output), text.replacen("White", "<name>", 1));
    let output = vault.mask(r#"{"color":"White","city":"Austin","note":"for Austin White"}"#, &[]);
    assert_eq!(
        sketch(&vault, &output),
        r#"{"color":"White","city":"Austin","note":"for <name> <name>"}"#
    );
}

#[test]
fn the_parts_of_a_name_and_an_address_restore_separately() {
    let (vault, _) = masked("I'm Yusuf Demir at 5 Mill Lane, Dover, DE 19901", &[]);
    let [first, last, street, _, _, zip] = vault.values() else { panic!("{:?}", vault.values()) };
    let arguments =
        json!([first.placeholder, last.placeholder, street.placeholder, zip.placeholder]);
    let restored = vault.restore(&arguments, &json!({})).unwrap();
    assert_eq!(restored.args, json!(["Yusuf", "Demir", "5 Mill Lane", "19901"]));
    assert_eq!(restored.kinds, ["name", "address"]);
}

#[test]
fn a_kind_that_is_off_is_masked_only_in_sensitive_fields() {
    let config = Config::parse("privacy.off = ['name']", Path::new("countersign.toml")).unwrap();
    let mut vault = Vault::new(Arc::new(Detector::new(&config).unwrap()));
    let text = r#"{"first_name":"Ingrid","note":"Mr Solheim","alias":"Tavita"}"#;
    let output = vault.mask(text, &["alias".into()]);
    assert_eq!(sketch(&vault, &output), text.replace("Tavita", "<alias>"));
}
