//! Fields that are masked with no configuration, and the rules that add or exempt fields.

use countersign::privacy::{FieldRules, Vault};

use super::{assert_marked, check, sketch};

#[test]
fn a_field_is_judged_by_its_name_and_its_context() {
    for text in [
        r#"{"buyer":{"name":"‹name:Sunny› ‹name:Day›"},"items":[{"name":"Madison Stool","price":3}]}"#,
        r##"{"name":"#1042","email":"‹email:a@b.example›","hotel":{"name":"Hotel Adlon"}}"##,
        r#"{"name":{"first":"‹name:Bo›","last":"‹name:Ek›"},"dateOfBirth":"‹birth_date:1970-01-02›","created":"1999-01-02"}"#,
        r#"{"address":{"line1":"‹address:The Old Forge›","city":"Bath","zip":"‹address:BA1 1AA›","id":7}}"#,
        r#"{"pwd":"‹password:open sesame›","has_password":true,"phone":"‹phone:5550132›","pin":null}"#,
        r#"{"fields":[{"name":"Date of birth","value":"‹birth_date:2/3/80›"},{"name":"Size","value":"M"}]}"#,
        r#"{"收货人":"‹name:刘洋›","商品名称":"江小白","城市":"金华"}"#,
        r#"[{"id":4321724428665,"line_item_ids":["4012888888881881"]}]"#,
    ] {
        assert_marked(text);
    }
}

#[test]
fn every_syntax_gives_the_same_result() {
    for template in [
        r#"{"cols":[{"name":"sku"},{"name":"surname"},{"name":"item"}],"data":[[null,"{}","Luna"]]}"#,
        r#"{"values":[["Item","Surname"],["Luna","{}"]]}"#,
        "item;surname\nLuna;{}\n",
        "| Item | Surname |\n|---|---|\n| Luna | {} |",
        "<row><item>Luna</item><surname>{}</surname></row>",
        "{'item': 'Luna', 'surname': '{}'}",
        "item: Luna\nsurname: {}",
        "…cut off\", \"surname\": \"{}\"}, {\"item\": \"Luna",
    ] {
        assert_marked(&template.replace("{}", "‹name:Zzyzx›"));
    }
}

#[test]
fn the_context_of_a_long_list_holds_for_its_last_record() {
    let text =
        serde_json::json!({"guests": vec![serde_json::json!({"name": "Sunny"}); 3000]}).to_string();
    check(&text, &["guests.name"], &text.replace("Sunny", "<name>"));
}

#[test]
fn a_sensitive_path_masks_only_the_field_under_that_parent() {
    let text = r#"{"code":"A","locker":[{"code":"B"}],"locker.code":"C","shop":{"code":"D"}}"#;
    check(text, &["locker.code"], &text.replace(['B', 'C'], "<code>"));
}

#[test]
fn a_sensitive_name_spares_products_unless_its_path_is_given() {
    let text = r#"{"name":"Kettle","items":[{"name":"Lamp","sku":"L1"}]}"#;
    check(text, &["name"], &text.replace("Kettle", "<name>"));
    check(text, &["items.name"], &text.replace("Lamp", "<name>"));
}

#[test]
fn an_unmasked_field_is_exempt_from_every_detector() {
    let text =
        r#"{"branch":{"address":"1 Mill Lane","email":"a@b.example"},"address":"1 Mill Lane"}"#;
    let (mut vault, unmasked) = (Vault::default(), &["branch".into()]);
    let output = vault.mask_content(text, FieldRules { sensitive: &[], unmasked });
    let expected =
        r#"{"branch":{"address":"1 Mill Lane","email":"a@b.example"},"address":"<address>"}"#;
    assert_eq!(sketch(&vault, &output), expected);
    assert_eq!(vault.mask_known_except(&output, unmasked), output);
}
