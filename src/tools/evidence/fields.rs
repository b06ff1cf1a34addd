//! Fields that report an error in a structured response.
//!
//! Only the envelope and the affected resource are inspected. An order's list of earlier payments
//! can hold a failure that has nothing to do with this call.

use serde_json::{Map, Value};

use super::{
    intent::Intent,
    wording::{has_success_word, is_failure_message, is_failure_status, is_listed},
};
use crate::tools::document::{normalize_name, parse_document};

const MAX_DEPTH: usize = 8;

/// Each list has names as `normalize_name` returns them.
const SUCCESS_FLAGS: &str = "ok success succeeded successful issuccess issuccessful \
    wassuccessful isok accepted acknowledged";
const ERROR_FIELDS: &str = "error errors err fault exception exceptions errorresponse errorlist \
    errordetails odataerror haserror haserrors iserror failed failures errorcount failedcount \
    failurecount failurereason failurecode declinecode declinereason refusalreason";
const ERROR_CODES: &str = "errorcode errcode errno errornumber errorid faultcode errortype";
const ERROR_MESSAGES: &str = "errormessage errormessages errormsg errmsg errortext \
    errordescription failuremessage faultstring";
const STATUS_FIELDS: &str = "status state result outcome ack stat statuscode httpstatus \
    resultcode resultstatus responsecode responsestatus returncode transactionstatus";
/// In a resource these are ordinary data, such as a coupon's `code` or a comment's `message`.
const ENVELOPE_STATUS_FIELDS: &str = "code type object response severity";
const ENVELOPE_MESSAGES: &str = "message msg detail statusmessage statustext responsetext \
    responsemessage respmsg resultmessage";
const ROW_COUNTS: &str = "affectedrows rowsaffected matchedcount";
const WRAPPERS: &str = "data d body payload items status outcome messages";
/// These repeat the request, or hold the user's own data.
const ECHO_FIELDS: &str = "metadata request input args arguments params parameters json form \
    previous before old";
const EMPTY_VALUES: &str = "none null nil false no n na ok success noerror noerrors";

/// Describes the field that reports an error, without quoting its value.
pub fn find_error_field(document: &Value, intent: &Intent) -> Option<String> {
    find_in_value(document, intent, 0).map(|path| format!("`{path}` reports an error"))
}

fn find_in_value(value: &Value, intent: &Intent, depth: usize) -> Option<String> {
    match value {
        _ if depth > MAX_DEPTH => None,
        Value::Object(fields) => find_in_object(fields, intent, depth),
        Value::Array(items) => items.iter().find_map(|item| find_in_value(item, intent, depth + 1)),
        // ASP.NET, Lambda and SOAP services return a document inside a string.
        Value::String(text) if text.starts_with(['{', '<']) => {
            find_in_value(&parse_document(text)?, intent, depth + 1)
        }
        _ => None,
    }
}

fn find_in_object(fields: &Map<String, Value>, intent: &Intent, depth: usize) -> Option<String> {
    let entries: Vec<_> =
        fields.iter().map(|(key, value)| (key, normalize_name(key), value)).collect();
    let is_resource = entries.iter().any(|(_, name, _)| name == "id");
    // `{"errcode": 0, "errmsg": "sent"}` is a success, whatever the message's wording.
    let has_success_code = entries.iter().any(|(_, name, value)| {
        is_listed(ERROR_CODES, name) && !value.is_null() && *value != "" && !is_error_code(value)
    });
    let is_requested = |word: &str| intent.is_requested(word);
    let reports_error = |name: &str, value: &Value| {
        let subject = name.strip_suffix("status").or(name.strip_suffix("result"));
        if is_listed(SUCCESS_FLAGS, name) {
            let text = value.as_str().map(str::to_ascii_lowercase);
            *value == false
                || *value == 0
                || text.is_some_and(|text| is_listed("false 0 no n", &text))
        } else if is_listed(ERROR_FIELDS, name) || (name.ends_with("errors") && value.is_array()) {
            let is_reason = name.ends_with("reason") || name.ends_with("code");
            let is_expected =
                is_reason && ["failed", "declined", "refused"].into_iter().any(is_requested);
            !is_expected && has_error_content(value)
        } else if is_listed(ERROR_CODES, name) {
            is_error_code(value)
        } else if is_listed(ERROR_MESSAGES, name) {
            !has_success_code && has_error_content(value)
        } else if is_listed(STATUS_FIELDS, name)
            || subject.is_some_and(|it| intent.has_name_word(it))
        {
            is_error_status(name, value, intent)
        } else if name == "typename" {
            value.as_str().is_some_and(|name| name.ends_with("Error") || name.ends_with("Failure"))
        } else if is_resource {
            false
        } else if intent.is_own_participle(name) || is_listed(ROW_COUNTS, name) {
            *value == false || *value == 0
        } else if is_listed(ENVELOPE_STATUS_FIELDS, name) {
            is_error_status(name, value, intent)
        } else {
            is_listed(ENVELOPE_MESSAGES, name)
                && value.as_str().is_some_and(|text| is_failure_message(text, is_requested))
        }
    };
    if let Some((key, ..)) = entries.iter().find(|(_, name, value)| reports_error(name, value)) {
        return Some((*key).clone());
    }
    entries.iter().find_map(|(key, name, value)| {
        let singular = name.strip_suffix('s').unwrap_or(name);
        let is_wrapper = singular.ends_with("response") || singular.ends_with("result");
        let is_inspected = if is_resource {
            value.is_object()
                && (is_wrapper || is_listed("data outcome", name) || intent.has_name_word(name))
        } else {
            is_wrapper || is_listed(WRAPPERS, name) || value.is_object() || entries.len() == 1
        };
        // An entry of `errors` has been judged above, where a warning does not count.
        let is_excluded = is_listed(ECHO_FIELDS, name) || is_listed(ERROR_FIELDS, name);
        let path =
            (is_inspected && !is_excluded).then(|| find_in_value(value, intent, depth + 1))??;
        Some(format!("{key}.{path}"))
    })
}

fn is_error_status(name: &str, value: &Value, intent: &Intent) -> bool {
    // A `result` can be an id or a count.
    let is_code = name.ends_with("code") || name.ends_with("status");
    match (value, parse_integer(value)) {
        (Value::Bool(flag), _) => !flag && name != "state",
        // HTTP's error classes, and the codes such as 40001 that are modelled on them.
        (_, Some(code)) => is_code && matches!(code, ..0 | 400..600 | 4000..6000 | 40000..60000),
        (Value::String(text), _) if text.starts_with(['{', '<']) => false,
        (Value::String(text), _) => {
            text == "false"
                || intent.is_void_payment(text)
                || is_failure_status(text, |word| intent.is_requested(word))
        }
        _ => false,
    }
}

fn is_error_code(value: &Value) -> bool {
    !matches!(parse_integer(value), Some(200..300)) && has_error_content(value)
}

/// False for `null`, `[]`, `0`, `"none"`, `{"code": 0}` and warnings.
fn has_error_content(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => {
            let is_blank = text.chars().all(|c| c == '0' || !c.is_alphanumeric());
            !is_blank && !is_listed(EMPTY_VALUES, &normalize_name(text))
        }
        Value::Array(items) => items.iter().any(has_error_content),
        Value::Object(fields) => {
            let get_field = |names: &str| {
                let mut fields =
                    fields.iter().filter(|(_, value)| !value.is_null() && *value != "");
                fields
                    .find(|(key, _)| is_listed(names, &normalize_name(key)))
                    .map(|(_, value)| value)
            };
            let severity = get_field("severity severitycode level").and_then(Value::as_str);
            let is_warning = severity
                .is_some_and(|level| is_listed("warning warn info notice", &normalize_name(level)));
            let has_success_code =
                get_field("code errorcode").is_some_and(|code| !is_error_code(code));
            // Some services report every error with the code 0, so then the message decides.
            let message = get_field("message msg").and_then(Value::as_str).unwrap_or_default();
            let is_success = has_success_code
                && (!has_error_content(&message.into()) || has_success_word(message))
                && !is_failure_message(message, |_| false);
            !is_warning && !is_success && fields.values().any(has_error_content)
        }
    }
}

fn parse_integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}
