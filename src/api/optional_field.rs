//! The parts of a request that can be omitted for an endpoint that rejects them.
//!
//! No guarantee depends on one: the engine checks arguments, the tool choice and the number of
//! calls itself.

use std::collections::BTreeSet;

pub(super) type FieldSet = BTreeSet<OptionalField>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum OptionalField {
    /// Replaced by a breakpoint on the last block.
    TopLevelCacheControl,
    /// Without breakpoints, `system` is a string.
    BlockCacheControl,
    EagerInputStreaming,
    InputExamples,
    Strict,
    /// With the tool search tool.
    DeferLoading,
    WebSearch,
    DisableParallelToolUse,
    /// A forced choice is not omitted: that is `ErrorKind::ChoiceRefused`.
    ToolChoice,
    Effort,
    ThinkingDisplay,
    Thinking,
    /// Replaced by the limit for unknown models. A configured `max_tokens` is kept.
    DefaultMaxTokens,
    /// Replaced by the previous version.
    ApiVersion,
}

/// Each field, with the identifiers by which an error names it. A field precedes its parent.
const IDENTIFIERS: [(OptionalField, &[&str]); 14] = [
    (OptionalField::TopLevelCacheControl, &["cache_control", "caching"]),
    (OptionalField::BlockCacheControl, &["cache_control", "caching", "system"]),
    (OptionalField::EagerInputStreaming, &["eager_input_streaming"]),
    (OptionalField::InputExamples, &["input_examples"]),
    (OptionalField::Strict, &["strict"]),
    (OptionalField::DeferLoading, &["defer_loading", "tool_search"]),
    (OptionalField::WebSearch, &["web_search"]),
    (OptionalField::DisableParallelToolUse, &["disable_parallel_tool_use", "parallel_tool_calls"]),
    (OptionalField::ToolChoice, &["tool_choice"]),
    (OptionalField::Effort, &["output_config", "effort"]),
    (OptionalField::ThinkingDisplay, &["display"]),
    (OptionalField::Thinking, &["thinking", "adaptive", "budget_tokens", "reasoning_effort"]),
    (OptionalField::DefaultMaxTokens, &["max_tokens", "max_completion_tokens"]),
    (OptionalField::ApiVersion, &["anthropic-version"]),
];

/// The fields that `error_text` names, each with the identifier that it uses.
pub(super) fn find_named_fields(error_text: &str) -> Vec<(OptionalField, &'static str)> {
    let text = error_text.to_lowercase();
    let is_named = |identifier: &&str| {
        text.match_indices(identifier).any(|(start, _)| {
            !text[..start].ends_with(char::is_alphanumeric)
                && !text[start + identifier.len()..].starts_with(char::is_alphanumeric)
        })
    };
    let fields = IDENTIFIERS.into_iter();
    fields
        .filter_map(|(field, names)| Some((field, names.iter().copied().find(is_named)?)))
        .collect()
}
