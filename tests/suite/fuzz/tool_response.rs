use std::sync::{LazyLock, Mutex};

use countersign::tools::{Outcome, parse_lookup_result};
use fastrand::Rng;
use serde_json::json;
use tokio::runtime::{Builder, Runtime};

use super::{Fuzzer, samples};
use crate::{
    remote::web::{Reply, Web},
    tools::bench::Bench,
};

const SAMPLES: &[&str] = &[
    r#"{"ok":true,"errors":[],"data":{"items":[{"status":"paid"}],"has_more":true,"total_count":9}}"#,
    r#"{"result":"{\"success\":\"false\",\"code\":402}","page":1,"total_pages":3,"next":null}"#,
    "<?xml version=\"1.0\"?><s:Envelope a=\"1\"><Fault>No</Fault><![CDATA[x]]><Next/></s:Envelope>",
    "<!doctype html><title>Sign in</title><script>a<b</script><input type=password><p>Error &amp; 退",
    "ACK=Failure&L_ERRORCODE0=10004\nstatus: error\nRefund failed: 0 of 2 done\n{\"ok\":false}",
];
const TOKENS: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "\"",
    ",",
    ":",
    "=",
    "&",
    "<",
    ">",
    "</",
    "<a>",
    "\n",
    " ",
    "\\",
    "null",
    "0",
    "-1",
    "1e999",
    "18446744073709551615",
    "İ",
    "退",
    "\u{feff}",
    "\0",
    "error",
    "not ",
];
const CONTENT_TYPES: [&str; 4] =
    ["application/json", "text/html", "text/xml; charset=utf-16", "text/plain"];

static NEXT_REPLY: Mutex<Option<Reply>> = Mutex::new(None);
static FIXTURE: LazyLock<(Runtime, Bench)> = LazyLock::new(|| {
    let web = Web::start(|_| NEXT_REPLY.lock().unwrap().take().unwrap());
    let config = format!(
        "tools.pay = {{ description = 't', http = {{ method = 'POST', url = '{}' }} }}",
        web.url
    );
    (Builder::new_current_thread().enable_all().build().unwrap(), Bench::new(&config))
});

fn check_outcome(bytes: &[u8], random: &mut Rng) {
    let (runtime, bench) = &*FIXTURE;
    let header = format!("content-type: {}", random.choice(CONTENT_TYPES).unwrap());
    let status = random.choice([200, 200, 200, 500]).unwrap();
    *NEXT_REPLY.lock().unwrap() = Some(Reply::new(status, &[&header], bytes));
    match runtime.block_on(bench.run("pay", json!({}))) {
        Outcome::Done(parts) => {
            assert_eq!(status, 200);
            let result = parse_lookup_result(parts);
            assert!(result.err().is_none_or(|error| error.contains("nested")));
        }
        Outcome::Unknown(reason) => assert!(reason.starts_with("HTTP "), "{reason}"),
        Outcome::Failed(reason) => panic!("status {status} proves no failure: {reason}"),
    }
}

#[test]
fn no_body_proves_that_a_high_risk_call_failed() {
    let (samples, check) = (samples(SAMPLES), check_outcome);
    Fuzzer { cases: 200, samples, tokens: TOKENS, changes: 5, run_bytes: 3000, check }.run();
}
