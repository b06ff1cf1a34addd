//! Inspecting a whole result.

use serde_json::Value;

use super::{fields::find_error_field, intent::Intent, wording::is_failure_message};
use crate::tools::{
    document::{parse_document, parse_fields},
    outcome::{Outcome, Part},
    output::estimate_size,
    worker::off_thread_if_large,
};

/// Turns `Done` into `Unknown` if a part of the result reports an error.
pub async fn verify_outcome(outcome: Outcome, intent: Intent) -> Outcome {
    let Outcome::Done(parts) = outcome else { return outcome };
    off_thread_if_large(parts.iter().map(estimate_size).sum(), move || {
        let texts = parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.clone()),
            Part::Json(value) => Some(value.to_string()),
            Part::Image { .. } => None,
        });
        let texts: Vec<_> = texts.collect();
        match texts.iter().find_map(|text| find_reported_error(text, &intent)) {
            Some(finding) => Outcome::Unknown(format!(
                "The tool returned normally, but {finding}:\n{}",
                texts.join("\n")
            )),
            None => Outcome::Done(parts),
        }
    })
    .await
}

/// Says what in `text` (JSON, XML, a form or plain text) reports an error, as a clause.
pub fn find_reported_error(text: &str, intent: &Intent) -> Option<String> {
    match parse_document(text) {
        Some(Value::Bool(false)) => Some("the result is `false`".into()),
        Some(Value::String(message)) => find_error_in_text(&message, intent),
        Some(document) => find_error_field(&document, intent).or_else(|| {
            // As in `<string>Error: …</string>`.
            let root = document.as_object().filter(|_| text.trim_start().starts_with('<'))?;
            find_error_in_text(root.values().next()?.as_str()?, intent)
        }),
        None => find_error_in_text(text, intent),
    }
}

fn find_error_in_text(text: &str, intent: &Intent) -> Option<String> {
    // A program may log its progress before it prints its result.
    let last_line = text.trim_end().lines().next_back().unwrap_or_default();
    let last_document = parse_document(last_line).filter(Value::is_object);
    let fields = parse_fields(text);
    let is_form = text.split_once('=').is_some_and(|(name, _)| fields.get(name).is_some());
    let is_message = !is_form && !text.starts_with('{');
    find_error_field(&fields, intent).or_else(|| find_error_field(&last_document?, intent)).or_else(
        || {
            (is_message && is_failure_message(text, |word| intent.is_requested(word)))
                .then(|| "its text reports an error".into())
        },
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Intent, find_reported_error};

    /// One response per line.
    const ERRORS: &str = r#"{"ok":false}
{"Success":"false","Id":7}
{"isSuccess":0}
{"status":false,"message":"Saldo insuficiente"}
{"error":"insufficient_funds"}
{"error":true,"msg":"nein"}
{"error":{"code":0,"message":"Kartenfehler"}}
{"errors":["too late"]}
{"errors":{"amount":["is too large"]}}
{"jsonrpc":"2.0","id":1,"error":{"code":-32000,"message":"x"}}
{"jsonrpc":"2.0","id":1,"result":{"success":false}}
{"data":{"refundCreate":{"refund":null,"userErrors":[{"field":["amount"],"message":"x"}]}}}
{"data":{"refund":{"__typename":"OrderClosedError"}}}
{"id":"re_1","object":"refund","status":"failed"}
{"id":"re_1","failure_reason":"lost_or_stolen_card"}
{"id":"o_1","refund":{"id":"re_1","state":"REJECTED"}}
{"refund":{"id":"r","status":"FAILED"},"request_id":"q"}
{"id":"o_1","refundStatus":"declined"}
{"pspReference":"1","resultCode":"Refused"}
{"messages":{"resultCode":"Error","message":[{"code":"E00027"}]}}
{"errcode":40001,"errmsg":"x"}
{"ErrorCode":"E17"}
{"id":"re_1","status":"canceled"}
{"id":"request-1","data":{"success":false}}
{"refunded":false}
{"affected_rows":0}
{"errorMessage":"x","errorType":"Runtime"}
{"code":-1}
{"code":"CARD_DECLINED"}
{"meta":{"status":422}}
{"statusCode":200,"body":"{\"success\":false}"}
{"d":"{\"Error\":\"x\"}"}
{"result":"not_found"}
{"status":"PartialFailure"}
{"message":"The refund could not be processed"}
[{"id":"1","success":true},{"id":null,"success":false}]
{"results":[{"status":201},{"status":409}]}
{"took":3,"errors":true,"items":[]}
{"processed":4,"failed":1}
false
"Error: closed"
<s:Envelope xmlns:s="u"><s:Body><s:Fault><faultstring>x</faultstring></s:Fault></s:Body></s:Envelope>
<?xml version="1.0"?><methodResponse><fault><value><int>4</int></value></fault></methodResponse>
<Envelope><Body><RefundResponse><RefundResult><Success>false</Success></RefundResult></RefundResponse></Body></Envelope>
<rsp stat="fail"><err code="96"/></rsp>
<IssueRefundResponse><Ack>Failure</Ack></IssueRefundResponse>
<response><status code="7">ERROR</status></response>
<multistatus><response><status>HTTP/1.1 424 Failed Dependency</status></response></multistatus>
<string xmlns="u">Error: no such order</string>
TIMESTAMP=2020&ACK=Failure&L_ERRORCODE0=10009
RESULT=12&PNREF=V1&RESPMSG=Declined
response=2&responsetext=DECLINE
Status: INVALID
ERROR 17
[ERROR] no funds
Refund failed: the card has expired
Order A-1 was not refunded.
Nothing was refunded
Sorry, that order is closed
Insufficient funds
Unable to refund A-1
Please log in first
Order not found"#;

    const SUCCESSES: &str = r#"{}
[]
true
17
{"ok":true,"warning":"missing_charset"}
{"id":"re_1","status":"pending","failure_reason":null,"error":null,"errors":[]}
{"id":"ch_1","refunded":false,"amount_refunded":500,"failure_code":null}
{"success":true,"error":"","errorCode":"00","errorMessage":"Transacción aprobada"}
{"error":false,"message":"Refund created"}
{"error":{"code":0,"message":"OK"}}
{"error":{"code":null,"message":null}}
{"error":"none","failed":0}
{"errcode":0,"errmsg":"发送成功"}
{"ErrorCode":200}
{"code":0,"msg":"success","data":{"id":450}}
{"result":450}
{"status":"NO_ERROR"}
{"status":"not_required"}
{"id":"o_1","status":"closed","payment":{"status":"failed"}}
{"id":"o_1","transactions":[{"status":"failure"},{"status":"success"}]}
{"id":"c_1","message":"Payment failed","type":"error","code":500}
{"status":"ok","metadata":{"error":"customer's own"},"reason":"delivery failed"}
{"data":{"refundCreate":{"refund":{"id":"1"},"userErrors":[]}}}
{"status":"success","message":"The failed payment was retried"}
{"errors":[{"severity":"WARNING","message":"deprecated field"}]}
<r><Ack>Warning</Ack><Errors><SeverityCode>Warning</SeverityCode><ErrorCode>21</ErrorCode></Errors></r>
<Envelope><Body><RefundResponse><Error xsi:nil="true"/><Id>4</Id></RefundResponse></Body></Envelope>
ACK=Success&REFUNDSTATUS=Instant&NOTE=delivery+failed
RESULT=0&RESPMSG=Approved
OK
Refunded 20.00 on A-1 (reason: delivery failed)
Refunded the order whose delivery failed
Finished with no errors
Errors: 0
3 sent, 0 failed
Invalid address removed
re_3Nx"#;

    fn find_error(text: &str) -> Option<String> {
        find_reported_error(text, &Intent::new("refund_order", &json!({ "reason": "declined" })))
    }

    #[test]
    fn usual_error_reports_are_found() {
        let multi_line = ["{\"ok\":true}\n{\"ok\":false}", "Connecting\n{\"ok\": false}\n"];
        let texts = ERRORS.lines().chain(multi_line);
        let missed: Vec<_> = texts.filter(|text| find_error(text).is_none()).collect();
        assert!(missed.is_empty(), "{missed:#?}");
    }

    #[test]
    fn successes_that_resemble_errors_are_accepted() {
        let rejected: Vec<_> =
            SUCCESSES.lines().filter(|text| find_error(text).is_some()).collect();
        assert!(rejected.is_empty(), "{rejected:#?}");
    }

    #[test]
    fn requested_status_is_not_an_error() {
        for (tool, args, text) in [
            ("declineDispute", json!({}), r#"{"status":"declined","decline_reason":"late"}"#),
            ("cancel_refund", json!({}), r#"{"status":"CANCELLED"}"#),
            ("desk__review", json!({ "decision": "reject" }), "Claim 7 rejected"),
            ("set_payment", json!({ "new_status": "failed" }), r#"{"status":"failed"}"#),
        ] {
            let intent = Intent::new(tool, &args);
            assert_eq!(find_reported_error(text, &intent), None, "{tool}");
            assert!(find_reported_error(r#"{"status":"error"}"#, &intent).is_some(), "{tool}");
            assert!(find_error(text).is_some(), "{tool}");
        }
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        for opening in ["<a>", "[", "{\"data\":"] {
            assert_eq!(find_error(&opening.repeat(100_000)), None);
        }
    }
}
