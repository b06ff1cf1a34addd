//! Base64, quoted-printable and MIME encoded words.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use countersign::privacy::{FieldRules, Vault};
use serde_json::json;

use super::sketch;

fn mask_content(text: &str) -> String {
    let mut vault = Vault::default();
    let output = vault.mask_content(text, FieldRules::default());
    sketch(&vault, &output)
}

#[test]
fn base64_in_a_json_string_is_decoded_and_the_json_stays_valid() {
    let body = "Order \"A-77\":\nwrite to kim@example.com???";
    let output = mask_content(&json!({"data": BASE64_URL_SAFE_NO_PAD.encode(body)}).to_string());
    assert_eq!(output, json!({"data": body.replace("kim@example.com", "<email>")}).to_string());
}

#[test]
fn a_multipart_message_is_decoded_in_its_declared_charsets() {
    let chinese =
        BASE64_STANDARD.encode(encoding_rs::GBK.encode("订单A-77，电话13812345678，请尽快处理").0);
    let attachment = BASE64_STANDARD.encode(b"%PDF-1.4 card 4111111111111111");
    let message = format!(
        "From: =?iso-8859-1?Q?Ren=E9e_?= =?utf-8?B?RHVib2lz?= <r@example.com>\n\n\
         --b1\nContent-Type: text/plain; charset=gbk\nContent-Transfer-Encoding: base64\n\n{chinese}\n\
         --b1\nContent-Transfer-Encoding: quoted-printable\n\nid=3D41 card 41111111=\n11111111 =E2=82=AC\n\
         --b1\nContent-Transfer-Encoding: base64\n\n{attachment}\n--b1--"
    );
    let output = mask_content(&message);
    for expected in [
        "From: <name> <name> <<email>>",
        "订单A-77，电话<phone>",
        "id=41 card <card> €",
        "\n<file>\n--b1--",
    ] {
        assert!(output.contains(expected), "{expected} is not in {output}");
    }
}

#[test]
fn quoted_printable_is_recognized_without_a_header() {
    let output = mask_content(
        "Please send the confirmation of this order to kim.madeup@exa=\r\nmple.com today",
    );
    assert_eq!(output, "Please send the confirmation of this order to <email> today");
}

#[test]
fn an_encoded_token_stays_usable() {
    let id = BASE64_STANDARD.encode("gid://shop/Order/1234567");
    assert_eq!(mask_content(&id), id);
    let cursor = BASE64_STANDARD.encode(r#"{"after":"kim@example.com"}"#);
    let mut vault = Vault::default();
    let output = vault.mask_content(&cursor, FieldRules::default());
    assert_eq!(sketch(&vault, &output), "<email>");
    assert_eq!(vault.restore(&json!(*output), &json!({})).unwrap().args, cursor);
}

#[test]
fn encoded_arguments_are_masked_whole_and_revealed_exactly() {
    let arguments = json!({"raw": BASE64_STANDARD.encode("Hello, my card is 4111 1111 1111 1111")});
    let mut vault = Vault::default();
    let output = vault.mask_json(&arguments, &[]);
    assert_eq!(sketch(&vault, &output.to_string()), r#"{"raw":"<card>"}"#);
    assert_eq!(vault.reveal_json(&output), arguments);
}
