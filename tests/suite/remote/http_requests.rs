//! What an HTTP tool sends.

use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::{
    kit::{Kit, TOKEN},
    web::{Reply, Web},
};
use crate::support::outcome::Expect;

/// A tool `t` with the optional arguments `a`, `b` and `approver`. `URL` stands for the server.
/// Unless `http` sets a method, the arguments that it does not name are listed as unsent.
pub fn tool(url: &str, settings: &str, http: &str) -> String {
    let is_unsent = |name: &&str| *name == "approver" || !http.contains(&format!("{{{{ {name} "));
    let unsent: Vec<_> = ["a", "b", "approver"].into_iter().filter(is_unsent).collect();
    let unsent =
        if http.contains("method") { String::new() } else { format!("unsent = {unsent:?}") };
    let http = http.replace("URL", url);
    format!(
        "[tools.t]\ndescription = 'A test.'\ninput_schema.properties = {{ a = {{}}, b = {{}}, \
         approver = {{}} }}\n{settings}\n[tools.t.http]\n{http}\n{unsent}\n"
    )
}

fn setup(http: &str) -> (Web, Kit) {
    let web = Web::ok();
    let kit = Kit::new(&tool(&web.url, "", http));
    (web, kit)
}

#[tokio::test]
async fn any_text_arrives_whole_in_its_place_or_nothing_is_sent() {
    let (web, kit) = setup(
        "url = 'URL/orders/{{ a }}/refund?inline={{ a }}&z=1'
         query = { q = '{{ a }}' }
         form = { f = '<{{ a }}>' }",
    );
    let marks = [
        "/",
        "\\",
        ".",
        "..",
        "?",
        "#",
        "&",
        "=",
        "%",
        "%2e",
        "%2F",
        "+",
        " ",
        "@",
        ":",
        ";",
        "\r\n",
        "\t",
        "\0",
        "{{ _env }}",
        "é",
        "返",
        "x",
        "\"",
    ];
    let mut random = fastrand::Rng::with_seed(5);
    let mut sent = 0;
    for _ in 0..300 {
        let text: String = (0..random.usize(1..5)).map(|_| random.choice(marks).unwrap()).collect();
        let outcome = kit.call("t", json!({ "a": text })).await;
        if web.seen().len() == sent {
            assert!(text.contains('.'), "{text:?}");
            outcome.failed("out of its place");
            continue;
        }
        sent += 1;
        let seen = web.last();
        let (path, query) = seen.target.split_once('?').unwrap();
        let decode = |part| percent_decode_str(part).decode_utf8().unwrap();
        let segments: Vec<_> = path.split('/').map(decode).collect();
        assert_eq!(segments, ["", "orders", &text, "refund"]);
        let pairs =
            |text: &str| json!(url::form_urlencoded::parse(text.as_bytes()).collect::<Vec<_>>());
        assert_eq!(pairs(query), json!([["inline", text], ["z", "1"], ["q", text]]));
        assert_eq!(pairs(&seen.body), json!([["f", format!("<{text}>")]]));
    }
    assert!(sent > 250);
}

#[tokio::test]
async fn an_argument_cannot_leave_its_path_segment() {
    let (web, kit) = setup("url = 'URL/orders/{{ a }}/refund'");
    for a in [json!(".."), json!("."), json!(""), json!("x/../.."), json!("..;x"), json!(null)] {
        kit.call("t", json!({ "a": a })).await.failed("Nothing was sent");
    }
    kit.call("t", json!({})).await.failed("Nothing was sent");
    assert!(web.seen().is_empty());

    let (web, kit) = setup("url = 'URL/orders/{{ a }}{{ b | urlencode }}/refund'");
    kit.call("t", json!({ "a": ".", "b": "." })).await.failed("Nothing was sent");
    kit.call("t", json!({ "a": "v1.", "b": "a b" })).await.text();
    assert_eq!(web.last().target, "/orders/v1.a%20b/refund");
}

#[test]
fn an_argument_in_the_host_is_a_problem_of_the_configuration() {
    for http in [
        "url = 'https://{{ a }}.shop.example/x'",
        "url = 'https://shop.example{{ a }}'",
        "url = 'https://shop.example:{{ a }}/x'",
        "url = 'https://{{ a }}@shop.example/x'",
        "url = 'https:///{{ a }}'",
        "url = '{{ a }}/x'",
        "url = '${BASE:-https://shop.example}{{ a }}'",
        "url = 'https://shop.example/'\nheaders = { Host = '{{ a }}' }",
    ] {
        let problems = Kit::try_new(&tool("", "", http)).err().unwrap().to_string();
        assert!(problems.contains("could change the host"), "{http}: {problems}");
    }
}

#[test]
fn every_problem_of_a_request_is_reported_at_once() {
    let http = "url = 'ftp://shop.example/'\njson = { x = '{{ amuont }}' }\npick = 'a[0'";
    let problems = Kit::try_new(&tool("", "", http)).err().unwrap().to_string();
    for text in ["not an HTTP URL", "`amuont` is not an argument", "`a[0` is not a path"] {
        assert!(problems.contains(text), "{problems}");
    }
}

#[tokio::test]
async fn an_argument_cannot_add_a_header() {
    let (web, kit) = setup("url = 'URL/'\nheaders = { X-Note = 'for {{ a }}' }");
    for a in ["x\r\nX-Admin: 1", "x\nX-Admin: 1", "x\0"] {
        kit.call("t", json!({ "a": a })).await.failed("X-Note");
    }
    assert!(web.seen().is_empty());
    kit.call("t", json!({ "a": "Zoë: 1" })).await.text();
    assert_eq!(web.last().header("x-note"), Some("for Zoë: 1"));
}

#[tokio::test]
async fn lone_values_keep_their_type_and_missing_ones_are_left_out() {
    let (web, kit) = setup(
        "url = 'URL/?x={{ b }}&y={{ a }}'
         query = { b = '{{ b }}', n = 3 }
         headers = { X-B = '{{ b }}' }
         json = { a = '{{ a }}', text = 'is {{ a }}', b = '{{ b }}', list = ['{{ b }}', true] }",
    );
    kit.call("t", json!({ "a": 9_007_199_254_740_993_u64 })).await.text();
    let seen = web.last();
    assert_eq!((&*seen.method, &*seen.target), ("POST", "/?y=9007199254740993&n=3"));
    assert_eq!(seen.header("x-b"), None);
    assert_eq!(seen.header("content-type"), Some("application/json"));
    assert_eq!(seen.body, r#"{"a":9007199254740993,"text":"is 9007199254740993","list":[true]}"#);

    kit.call("t", json!({ "a": "\",\"admin\":true", "b": false })).await.text();
    assert_eq!(web.last().json()["a"], "\",\"admin\":true");
    assert_eq!(web.last().json()["b"], false);
    assert_eq!(web.last().header("x-b"), Some("false"));
}

#[tokio::test]
async fn a_form_spells_lists_and_tables() {
    let (web, kit) = setup("url = 'URL/'\nform = { tag = '{{ a }}', meta = '{{ b }}' }");
    kit.call("t", json!({ "a": ["x", 2.5], "b": { "lines": [{ "sku": "k" }] } })).await.text();
    let body = percent_decode_str(&web.last().body).decode_utf8_lossy().into_owned();
    assert_eq!(body, "tag=x&tag=2.5&meta[lines][0][sku]=k");
    kit.call("t", json!({ "b": { "ids": [1, 2] } })).await.text();
    assert_eq!(
        percent_decode_str(&web.last().body).decode_utf8_lossy(),
        "meta[ids][]=1&meta[ids][]=2"
    );
    kit.call("t", json!({ "a": "x", "b": null })).await.text();
    assert_eq!(web.last().body, "tag=x");
}

#[tokio::test]
async fn the_default_body_is_the_arguments_that_have_no_other_place() {
    let (web, kit) = setup("method = 'patch'\nurl = 'URL/{{ a }}'");
    kit.call("t", json!({ "a": "x", "b": 59.9 })).await.text();
    assert_eq!((&*web.last().method, &*web.last().body), ("PATCH", r#"{"b":59.9}"#));

    let (web, kit) = setup("method = 'DELETE'\nurl = 'URL/{{ a }}'\nunsent = ['b', 'approver']");
    kit.call("t", json!({ "a": "x", "b": 1 })).await.text();
    assert_eq!(web.last().body, "");
}

#[tokio::test]
async fn the_approver_and_the_key_cannot_be_shadowed() {
    let http = "url = 'URL/'\njson = { by = '{{ approver }}', key = '{{ idempotency_key }}' }";
    let (web, kit) = setup(http);
    kit.call("t", json!({ "approver": "boss", "idempotency_key": "mine" })).await.text();
    assert_eq!(web.last().json(), json!({ "by": "clerk", "key": "key-1" }));
    assert_eq!(web.last().header("idempotency-key"), Some("key-1"));

    Kit::new(&tool(&web.url, "risk = 'low'", http)).call("t", json!({})).await.text();
    assert_eq!(web.last().header("idempotency-key"), None);
}

#[tokio::test]
async fn a_secret_is_sent_as_it_is_and_shown_by_its_name() {
    let (web, kit) = setup(
        "url = '${BASE:-URL/v1/}/x/{{ a }}?k=${TOKEN}'
         query = { q = '${TOKEN}' }
         headers = { Authorization = 'Bearer ${TOKEN}' }
         json = { t = '${TOKEN}' }",
    );
    kit.call("t", json!({ "a": "1", "_env": { "TOKEN": "mine" } })).await.text();
    let seen = web.last();
    let url = url::Url::parse(&format!("{}{}", web.url, seen.target)).unwrap();
    assert_eq!(url.path(), "/v1/x/1");
    assert_eq!(url.query_pairs().map(|(_, value)| value).collect::<Vec<_>>(), [TOKEN, TOKEN]);
    assert_eq!(seen.header("authorization").unwrap(), format!("Bearer {TOKEN}"));
    assert_eq!(seen.json()["t"], TOKEN);

    let shown = kit.registry.get_catalogue().get("t").unwrap().describe(&json!({ "a": "1" }));
    assert_eq!(shown, "POST ${BASE}/x/1?k=${TOKEN}&q=${TOKEN}\n{\"t\":\"${TOKEN}\"}");
}

fn build_refund_tool(url: &str, http: &str) -> Result<Kit, String> {
    let config = format!(
        "[tools.t]\ndescription = 'Refund.'\ninput_schema.required = ['id']\n\
         [tools.t.input_schema.properties]\nid.type = 'string'\nnote.type = 'string'\n\
         net-cents.type = 'integer'\n[tools.t.http]\nurl = '{url}/{{{{ id }}}}'\n{http}"
    );
    Kit::try_new(&config).map_err(|problems| problems.to_string())
}

#[tokio::test]
async fn high_risk_request_never_drops_an_argument_silently() {
    let web = Web::ok();
    for (http, expected) in [
        ("", "GET request never sends `note`, `net-cents`"),
        ("method = 'DELETE'\nunsent = ['note']", "DELETE request never sends `net-cents`"),
        ("json = { note = '{{ note }}' }", "POST request never sends `net-cents`"),
        ("method = 'POST'\nunsent = ['id']", "a template sends `id`"),
        ("method = 'POST'\nunsent = ['notes']", "did you mean `note`"),
        ("json = { all = '{{ args }}', y = '{{ args.id | cents }}' }", "`cents` is not a filter"),
        ("json = { all = '{{ args }}', x = '{{ args.nte }}' }", "`nte` is not an argument"),
    ] {
        let problems = build_refund_tool(&web.url, http).err().unwrap_or_default();
        assert!(problems.contains(expected), "{http}: {problems}");
    }

    let kit = build_refund_tool(&web.url, r#"form = { c = "{{ args['net-cents'] }}" }"#).unwrap();
    let args = json!({ "id": "7", "net-cents": 1e3, "note": "late" });
    let description = kit.registry.get_catalogue().get("t").unwrap().describe(&args);
    assert!(description.ends_with("/7\nc=1000\nNot sent: note"), "{description}");
    assert!(kit.call("t", args).await.text().contains("does not send these arguments: note"));
    assert_eq!(web.last().body, "c=1000");
}

#[tokio::test]
async fn basic_credentials_are_sent_and_redacted_when_encoded() {
    let web = Web::start(|seen| Reply::json(401, seen.header("authorization").unwrap()));
    for user_info in ["ann%40shop.example%2Ftoken:${TOKEN}", "${TOKEN}:"] {
        let url = web.url.replace("://", &format!("://{user_info}@"));
        let kit = Kit::new(&tool(&url, "", "url = 'URL/'"));
        kit.call("t", json!({})).await.failed("Basic ${PASSWORD}");
        let expected = percent_decode_str(user_info).decode_utf8_lossy().replace("${TOKEN}", TOKEN);
        let expected = format!("Basic {}", BASE64_STANDARD.encode(expected));
        assert_eq!(web.last().header("authorization"), Some(&*expected));
    }
    let http = "url = 'URL/'\nheaders.Authorization = 'Basic {{ a | b64encode }}'";
    let problems = Kit::try_new(&tool(&web.url, "", http)).err().unwrap().to_string();
    assert!(problems.contains("for Basic authentication"), "{problems}");
}
