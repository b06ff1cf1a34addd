//! The table that classifies an error response: by code, then by wording, then by status.

use std::sync::LazyLock;

use regex::bytes::{RegexSet, RegexSetBuilder};

use super::{error::ErrorKind, error_body::ErrorBody};

pub(super) const TRY_AGAIN: &str = "Try again in a moment.";
pub(super) const CHECK_URL: &str = "Check the base URL, and any proxy on the way.";

pub struct ErrorClass {
    pub kind: ErrorKind,
    pub summary: &'static str,
    pub remedy: &'static str,
    /// Matched against each code of the error. Both patterns see lowercase text, and ignore their own whitespace.
    code_pattern: Option<&'static str>,
    wording_pattern: Option<&'static str>,
    /// The statuses with which the patterns apply.
    is_applicable: fn(u16) -> bool,
    /// The statuses that select this class when no pattern matches.
    is_default: fn(u16) -> bool,
}

impl ErrorClass {
    const fn new(kind: ErrorKind, summary: &'static str, remedy: &'static str) -> Self {
        Self {
            kind,
            summary,
            remedy,
            code_pattern: None,
            wording_pattern: None,
            is_applicable: |status| matches!(status, 400..500),
            is_default: |_| false,
        }
    }

    /// Only `ErrorKind::Other` may succeed unchanged.
    pub fn is_retryable(&self) -> bool {
        self.kind == ErrorKind::Other
    }
}

/// Within each pass, the first match wins.
static ERROR_CLASSES: [ErrorClass; 17] = [
    ErrorClass {
        code_pattern: Some(
            r"spend_limit | billing | insufficient_(quota|credit|balance|fund)
            | (budget|credit|balance)s?_?(exhausted|exceeded|limit) | exceeded_?budget",
        ),
        wording_pattern: Some(
            r"credit\ balance | (spend(ing)?|usage|credit|billing)\ (hard\ )?(limit|cap)
            | budget(\ has\ been|\ is|\ limit)?[\ _](exceeded|exhausted|reached)
            | (exceeded|over|out\ of)(\ your|\ the)?\ ?(budget|credits)
            | insufficient[\ _](account\ )?(quota|credit|balance|fund) | requires\ more\ credits
            | exceeded\ your\ current\ quota | key\ limit\ exceeded | payment\ required
            | billing\ (is\ )?(disabled|not\ enabled)",
        ),
        is_applicable: |status| status >= 400,
        is_default: |status| status == 402,
        ..ErrorClass::new(
            ErrorKind::Account,
            "The account has no credit left, or has reached its spend limit",
            "Add credit or raise the limit, then try again.",
        )
    },
    ErrorClass {
        code_pattern: Some(
            r"context_?(length|window|size) | too_?long | request_(body_)?too_large
            | request_json_values_limit",
        ),
        wording_pattern: Some(
            r"(prompt|input|request|conversation)(\ is)?\ too\ (long|large)
            | context[\ _]?(limit|length|window|size) | request_too_large
            | (input|prompt)\ (token|length)[^.]*(exceed|too\ long) | maximum\ prompt\ length
            | exceed(s|ed)[^.]*(token\ limit|tokens\ allowed|model\ length)
            | too\ many\ (input\ tokens|total\ text\ bytes) | reduce\ the\ length\ of\ the",
        ),
        // A rate limit's message also advises a shorter prompt. Gateways wrap upstream 400s in 5xx.
        is_applicable: |status| status >= 400 && status != 429,
        is_default: |status| status == 413,
        ..ErrorClass::new(
            ErrorKind::TooLong,
            "The conversation is too long for the model",
            "Use /compact, send less at once, or start a new conversation.",
        )
    },
    ErrorClass {
        code_pattern: Some(r"^(tool_name_conflict|available_tools_limit_exceeded)$"),
        ..ErrorClass::new(
            ErrorKind::Setup,
            "The API refused the list of tools",
            "Rename or remove tools, or choose a profile with fewer.",
        )
    },
    ErrorClass {
        code_pattern: Some(r"^(image|media|document)_ | content_?(filter|policy) | moderation"),
        ..ErrorClass::new(
            ErrorKind::Invalid,
            "The API refused the content",
            "Change the message or its attachments.",
        )
    },
    ErrorClass {
        code_pattern: Some(r"expired_?token | unrecognized_?client | invalid_api_key"),
        wording_pattern: Some(r"security\ token\ included\ in\ the\ request\ is"),
        is_default: |status| status == 401,
        ..ErrorClass::new(
            ErrorKind::Unauthenticated,
            "The API did not accept the key",
            "Set ANTHROPIC_API_KEY.",
        )
    },
    ErrorClass {
        code_pattern: Some(r"(model|deployment)_?not_?found"),
        wording_pattern: Some(
            r"(invalid|unknown)\ model | model\ identifier\ is\ invalid | not\ a\ valid\ model
            | on-demand\ throughput",
        ),
        is_default: |status| status == 404,
        ..ErrorClass::new(
            ErrorKind::Account,
            "The model or address was not found",
            "Check the model and the base URL.",
        )
    },
    ErrorClass {
        wording_pattern: Some(r"data\ retention | (not|n.t)\ have\ access\ to\ (the|this)\ model"),
        ..ErrorClass::new(
            ErrorKind::Account,
            "The account may not use this model",
            "Choose another model.",
        )
    },
    ErrorClass {
        code_pattern: Some(
            r"(^|_)(organization|workspace|account|project|profile|region|geo|cmek
              |storage|baa|attestation|review|credential)(_|$)
            | ^claude_code_ | ^(approval|grant)_required$ | ^provider_not_allowed$
            | external_key | key_(blocked|disabled|expired|revoked)",
        ),
        wording_pattern: Some(
            r"(organization|account|workspace|key)\ (has\ been|is|was)
              \ (disabled|suspended|deactivated|blocked|archived|on\ hold)",
        ),
        is_applicable: |status| matches!(status, 400 | 403 | 422),
        ..ErrorClass::new(
            ErrorKind::Account,
            "The account's settings do not allow the request",
            "Ask the account's administrator to correct them, then try again.",
        )
    },
    ErrorClass {
        wording_pattern: Some(
            r"bound\ to\ a\ different\ conversation
            | thinking.*(signature|`data`|cannot\ be\ modified) | (signature|`data`).*thinking",
        ),
        ..ErrorClass::new(
            ErrorKind::ThinkingRefused,
            "The API refused earlier thinking",
            "Start a new conversation.",
        )
    },
    ErrorClass {
        is_default: |status| status < 300,
        ..ErrorClass::new(
            ErrorKind::Setup,
            "The endpoint did not answer as the Messages API does",
            CHECK_URL,
        )
    },
    ErrorClass {
        is_default: |status| matches!(status, 300..400),
        ..ErrorClass::new(
            ErrorKind::Setup,
            "The endpoint redirects, and a key is never sent on to another address",
            "Set the base URL to the final address.",
        )
    },
    ErrorClass {
        is_default: |status| status == 403,
        ..ErrorClass::new(
            ErrorKind::Account,
            "Access was refused",
            "Check what the key may use, and any proxy.",
        )
    },
    ErrorClass {
        is_default: |status| status == 405,
        ..ErrorClass::new(ErrorKind::Setup, "The address does not take this request", CHECK_URL)
    },
    ErrorClass {
        is_default: |status| status == 407,
        ..ErrorClass::new(
            ErrorKind::Setup,
            "The proxy requires a password",
            "Put it in the proxy variable's URL.",
        )
    },
    ErrorClass {
        is_default: |status| status == 429,
        ..ErrorClass::new(
            ErrorKind::Other,
            "The rate limit was reached",
            "Wait a little, or send less at once.",
        )
    },
    ErrorClass {
        is_default: |status| status == 529,
        ..ErrorClass::new(ErrorKind::Other, "The API is overloaded", TRY_AGAIN)
    },
    ErrorClass {
        code_pattern: Some(r"^request_body_timeout$"),
        is_default: |status| matches!(status, 408 | 409 | 424 | 499..),
        ..ErrorClass::new(ErrorKind::Other, "The API failed", TRY_AGAIN)
    },
];

static INVALID_REQUEST: ErrorClass = ErrorClass::new(
    ErrorKind::Invalid,
    "The API refused the request",
    "Change the message or the configuration.",
);

static CODE_PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| compile_set(|it| it.code_pattern));
static WORDING_PATTERNS: LazyLock<RegexSet> =
    LazyLock::new(|| compile_set(|it| it.wording_pattern));

fn compile_set(get_pattern: fn(&ErrorClass) -> Option<&'static str>) -> RegexSet {
    const NEVER_MATCHES: &str = r"[^\s\S]";
    let patterns = ERROR_CLASSES.iter().map(|class| get_pattern(class).unwrap_or(NEVER_MATCHES));
    let mut builder = RegexSetBuilder::new(patterns);
    // Unicode classes and case folding would make compiling many times slower.
    builder.unicode(false).ignore_whitespace(true);
    builder.build().expect("the patterns of ERROR_CLASSES are valid")
}

pub fn classify_error(status: u16, body: &ErrorBody) -> &'static ErrorClass {
    let by_code = body
        .codes
        .iter()
        .flat_map(|code| CODE_PATTERNS.matches(code.to_ascii_lowercase().as_bytes()));
    let by_wording = WORDING_PATTERNS.matches(body.full_text.to_ascii_lowercase().as_bytes());
    (by_code.chain(by_wording).map(|index| &ERROR_CLASSES[index]))
        .find(|class| (class.is_applicable)(status))
        .or_else(|| ERROR_CLASSES.iter().find(|class| (class.is_default)(status)))
        .unwrap_or(&INVALID_REQUEST)
}

/// The status that belongs to an error that arrived under HTTP 200.
pub fn infer_status(body: &ErrorBody) -> u16 {
    let get_status = |code: &String| match code.to_ascii_lowercase().as_str() {
        "invalid_request_error" | "validationexception" => Some(400),
        "authentication_error" => Some(401),
        "permission_error" | "accessdeniedexception" => Some(403),
        "not_found_error" => Some(404),
        "rate_limit_error" | "throttlingexception" => Some(429),
        "overloaded_error" => Some(529),
        _ => None,
    };
    body.codes.iter().find_map(get_status).or(body.status).unwrap_or(500)
}
