//! The lines that say why a call exists.

use ratatui::text::{Line, Span};

use crate::{
    model::{CallContext, RelatedCall},
    privacy::Vault,
    text::spelt_out,
    tui::{chrome, markdown::Document, page::rich::Layout, theme::Theme, words, wrap},
};

pub fn format_context(context: &CallContext, width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let heading = |text: &str| wrap::wrap_text(&words::gist(text), theme.accent, width);
    let quote = |text: &str| chrome::quote_text(&[Span::styled(text, theme.text)], width, theme);
    let mut lines = vec![];
    if !context.request.trim().is_empty() {
        lines.extend(heading("Request"));
        lines.extend(quote(context.request.trim()));
    }
    if !context.last_words.trim().is_empty() {
        lines.extend(heading("Model's last words"));
        lines.extend(quote_markdown(&context.last_words, width, theme));
    }
    for (lookup, result) in &context.lookups {
        lines.extend(heading(&format!("Lookup {lookup}")));
        lines.extend(quote(&words::format_fields(result)));
    }
    if !context.related_calls.is_empty() {
        lines.extend(heading("Same customer or order"));
    }
    for RelatedCall { created, state, summary } in &context.related_calls {
        let look = theme.call_state(*state);
        let label = Span::styled(format!("{} {}", look.symbol, look.word), look.style);
        let value = [
            Span::styled(spelt_out(summary), theme.text),
            Span::styled(format!(" · {}", words::format_time(*created)), theme.muted),
        ];
        lines.extend(chrome::field(&label, &value, 12, width));
    }
    lines
}

/// `markdown` holds real values.
fn quote_markdown(markdown: &str, width: usize, theme: &Theme) -> Vec<Line<'static>> {
    let (mut document, vault) = (Document::default(), Vault::default());
    document.push_text(markdown);
    let layout = Layout { width: width.saturating_sub(chrome::QUOTE_COLUMNS).max(1), search: None };
    (0..document.refresh_blocks(&vault))
        .flat_map(|index| document.layout_rows(index, layout, &vault))
        .flat_map(|row| chrome::quote_text(&row.to_spans(theme), width, theme))
        .collect()
}
