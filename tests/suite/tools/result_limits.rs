//! Results past a limit on their size or nesting.

use countersign::tools::{Outcome, Part, parse_lookup_result};
use serde_json::json;

use super::bench::Bench;
use crate::{
    remote::{
        fake::{Answer, Fake, NEW},
        web::{Reply, Web},
    },
    support::desk::Desk,
};

fn create_array(value_count: usize) -> String {
    format!("[{}0]", "0,".repeat(value_count - 2))
}

#[test]
fn a_lookup_result_may_reach_each_limit_but_not_exceed_it() {
    let parse_text = |text: String| parse_lookup_result(vec![Part::Text(text)]).map(drop);
    let nest_arrays = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(parse_text(nest_arrays(64)), Ok(()));
    for depth in [65, 100_000] {
        assert!(parse_text(nest_arrays(depth)).unwrap_err().contains("over 64 levels"));
    }
    assert_eq!(parse_text(create_array(1_000_000)), Ok(()));
    assert!(parse_text(create_array(1_000_001)).unwrap_err().contains("over 1000000 values"));
}

#[test]
fn the_limits_apply_to_all_elements_of_for_each_together() {
    let config = "[tools]\n\
        get = { description = 't', risk = 'low', command = ['cat', 'result'] }\n\
        act = { description = 't', command = ['true'], input_schema.properties.ids = {}, \
                lookups.all = { tool = 'get', for_each = 'args.ids' } }";
    let desk = Desk::with_config(config).file("result", "x".repeat(9 << 20));
    desk.run(&["tools", "call", "act", "--args", r#"{"ids": [1, 2, 3, 4]}"#, "--explain"])
        .says("its result is larger than 32 MiB");
}

#[tokio::test]
async fn a_response_with_too_many_values_is_not_parsed() {
    let xml = format!("<a>{}</a>", "<b c=''/>".repeat(500_000));
    let web = Web::replying([create_array(1_000_001), xml].map(|body| Reply::new(200, &[], body)));
    let fake = Fake::answering(NEW, |_| {
        let result = format!(r#"{{"structuredContent":{}}}"#, create_array(1_000_000));
        Answer::Raw(format!(r#"{{"jsonrpc":"2.0","id":$ID,"result":{result}}}"#).into())
    });
    let bench = Bench::new(&format!(
        "tools.send = {{ description = 't', http = {{ method = 'POST', url = '{}' }} }}\n\
         [mcp.shop]\n{}",
        web.url,
        fake.url()
    ));
    bench.registry.wait_until_ready().await;
    let mcp_tool = bench.registry.get_catalogue().tools().last().unwrap().name.clone();
    for tool in ["send", "send", &mcp_tool] {
        let outcome = bench.run(tool, json!({})).await;
        let is_expected = matches!(&outcome, Outcome::Unknown(it) if it.contains("1000000 values"));
        assert!(is_expected, "{tool}: {outcome:.200?}");
    }
}
