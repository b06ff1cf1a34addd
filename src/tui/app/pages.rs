//! The content of the pages and previews.

use crate::{
    engine::{ConversationHandle, ServerState, ToolList, Totals, Transcript},
    model::Entry,
    text::dollars,
    tui::{
        input::{commands::COMMANDS, keys::Context},
        markdown::strip_markup,
        overlay::{Page, Row},
        page::{
            figures::{abridged, duration},
            first_piece,
        },
        words,
    },
};

/// How many of a conversation's last messages its preview shows.
const PREVIEW_MESSAGE_COUNT: usize = 6;

pub fn create_help_page() -> Page {
    let mut rows = vec![];
    for (context, heading) in Context::ALL {
        rows.push(Row::Heading(heading.into()));
        rows.extend(context.bindings().map(|binding| Row::field(binding.label(), binding.help)));
    }
    rows.push(Row::Heading("Commands".into()));
    rows.extend(COMMANDS.iter().map(|command| Row::field(command.format_label(), command.help)));
    rows.push(Row::Heading("Marks".into()));
    rows.push(Row::field("‹ ›", "Personal data: you see it, and the model sees a placeholder"));
    Page::new("Help", rows)
}

pub fn create_error_page(text: &str) -> Page {
    Page::new("Problem", vec![Row::Text(text.into())])
}

pub fn create_cost_page(
    handle: &ConversationHandle,
    tools: &ToolList,
    context_tokens: Option<u64>,
) -> Page {
    let conversation = handle.get_conversation();
    let mut rows =
        describe_totals("This turn", conversation.get_turn_totals(conversation.entries.len()));
    rows.extend(describe_totals("This conversation", conversation.get_totals()));
    rows.extend(handle.get_config().max_cost.map(|cap| Row::field("Cap", format!("${cap}"))));

    rows.push(Row::Heading("Context".into()));
    let used = conversation.get_context_tokens();
    rows.push(Row::field(
        "In use",
        match context_tokens.filter(|size| *size > 0) {
            Some(size) => {
                format!("{} of {} tokens ({}%)", abridged(used), abridged(size), used * 100 / size)
            }
            None => format!("{} tokens; this model's limit is unknown", abridged(used)),
        },
    ));
    let tokens = tools.definition_tokens;
    let share =
        (tokens * 100).checked_div(used).map(|percent| format!(", {}% of that", percent.min(100)));
    let text = format!("about {} tokens{}", abridged(tokens), share.unwrap_or_default());
    rows.push(Row::field("Tool definitions", text));
    Page::new("Cost", rows)
}

fn describe_totals(heading: &str, totals: Totals) -> Vec<Row> {
    let Totals { usage, cost, model_millis, person_millis, tool_millis } = totals;
    let (read, written) = (usage.cache_read_input_tokens, usage.cache_creation_input_tokens);
    let input = usage.input_tokens + read + written;
    let [model, person, tools] = [model_millis, person_millis, tool_millis].map(duration);
    let hits = (read * 100).checked_div(input).unwrap_or(0);
    vec![
        Row::Heading(heading.into()),
        Row::field(
            "Tokens",
            format!("{} in, {} out", abridged(input), abridged(usage.output_tokens)),
        ),
        Row::field(
            "Cache",
            format!("{} read ({hits}%), {} written", abridged(read), abridged(written)),
        ),
        Row::field(
            "Cost",
            if cost.is_some() {
                dollars(cost)
            } else {
                "unknown: no price is set for this model".into()
            },
        ),
        Row::field("Time", format!("model {model}, waiting for you {person}, tools {tools}")),
    ]
}

pub fn describe_conversation(Transcript { summary, entries, vault, .. }: &Transcript) -> Vec<Row> {
    let id = &summary.id;
    let fork = if summary.root_id.is_some() { " · a fork" } else { "" };
    let mut rows = vec![Row::field("Id", format!("{id} · {}{fork}", summary.config))];
    let said = entries.iter().rev().filter_map(|record| match &record.entry {
        Entry::User { text, .. } => Some(Row::field("You", words::gist(&vault.reveal(text)))),
        Entry::Reply(reply) => {
            let text = strip_markup(first_piece(&reply.get_text()), vault);
            (!text.is_empty()).then(|| Row::field("Reply", words::gist(&text)))
        }
        _ => None,
    });
    rows.extend(said.take(PREVIEW_MESSAGE_COUNT).collect::<Vec<_>>().into_iter().rev());
    rows
}

pub fn describe_tool(tools: &ToolList, name: &str) -> Vec<Row> {
    let Some(tool) = tools.tools.iter().find(|tool| tool.name == name) else { return vec![] };
    let properties = tool.input_schema["properties"].as_object().into_iter().flatten();
    let arguments = properties.map(|(name, schema)| {
        let about = ["type", "description"].iter().filter_map(|key| schema[key].as_str());
        Row::field(name, about.collect::<Vec<_>>().join(": "))
    });
    [Row::Text(tool.description.clone())].into_iter().chain(arguments).collect()
}

pub fn describe_server(tools: &ToolList, name: &str) -> Vec<Row> {
    let failures = tools.servers.iter().filter_map(|server| match &server.state {
        ServerState::Failed(cause) if server.name == name => Some(cause),
        _ => None,
    });
    failures.chain(&tools.warnings).cloned().map(Row::Text).collect()
}
