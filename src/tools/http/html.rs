//! Web pages, which proxies and gateways send in place of an API's response.

use html5gum::{DefaultEmitter, Token, Tokenizer};

use crate::tools::evidence::{Intent, has_success_word, is_failure_message};

/// Only the start of a page is read.
const MAX_PAGE_BYTES: usize = 1 << 20;
const MAX_SUMMARY_WORDS: usize = 100;
/// In a page with at most this many blocks of text, every block counts as a heading.
const MAX_SHORT_PAGE_BLOCKS: usize = 4;
const INLINE_ELEMENTS: [&str; 8] = ["a", "b", "code", "em", "font", "i", "span", "strong"];
const SIGN_IN_PHRASES: [&str; 9] = [
    "sign in",
    "sign-in",
    "sign on",
    "sign-on",
    "log in",
    "login",
    "authenticat",
    "verif",
    "security check",
];

#[derive(Default)]
pub struct Page {
    blocks: Vec<TextBlock>,
    has_sign_in_form: bool,
}

#[derive(Default)]
struct TextBlock {
    text: String,
    is_heading: bool,
}

impl Page {
    /// `None` if `text` is not HTML. Many servers label JSON and XML as `text/html`.
    pub fn parse_page(text: &str, content_type: &str) -> Option<Self> {
        let text = text.trim_start();
        let start = text[..text.floor_char_boundary(512)].to_ascii_lowercase();
        let is_document = start.contains("<!doctype html") || start.contains("<html");
        let is_fragment = content_type.contains("html") && !start.starts_with("<?xml");
        (text.starts_with('<') && (is_document || is_fragment))
            .then(|| Self::tokenize_html(&text[..text.floor_char_boundary(MAX_PAGE_BYTES)]))
    }

    /// The first words of the visible text.
    pub fn summarize_page(&self) -> String {
        let words = self.blocks.iter().flat_map(|block| block.text.split_whitespace());
        words.take(MAX_SUMMARY_WORDS).collect::<Vec<_>>().join(" ")
    }

    /// Why the page does not confirm the call, as a clause. Interstitial pages exist in every
    /// language and wording, so a page must state a success to count as one.
    pub fn find_objection(&self, intent: &Intent) -> Option<&'static str> {
        let is_short = self.blocks.len() <= MAX_SHORT_PAGE_BLOCKS;
        let blocks = || self.blocks.iter().map(|block| (block.text.as_str(), block.is_heading));
        let has_sign_in_phrase = |text: &str| {
            let text = text.to_lowercase();
            SIGN_IN_PHRASES.iter().any(|phrase| text.contains(phrase))
        };
        let mut headings = blocks().filter(|(_, is_heading)| *is_heading || is_short);
        if self.has_sign_in_form || headings.clone().any(|(text, _)| has_sign_in_phrase(text)) {
            Some("the response is a sign-in page")
        } else if blocks().any(|(text, _)| is_failure_message(text, |it| intent.is_requested(it))) {
            Some("the response is a web page that reports an error")
        } else if headings.any(|(text, _)| has_success_word(text)) {
            None
        } else {
            Some("the response is a web page that confirms nothing")
        }
    }

    fn tokenize_html(html: &str) -> Self {
        let mut emitter = DefaultEmitter::default();
        emitter.naively_switch_states(true);
        let (mut page, mut block, mut is_visible) = (Self::default(), TextBlock::default(), true);
        for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
            let (name, is_start) = match &token {
                Token::String(text) if is_visible => {
                    block.text.push_str(&String::from_utf8_lossy(&text.value));
                    continue;
                }
                Token::StartTag(tag) => {
                    let mut values =
                        tag.attributes.values().map(|it| it.value.to_ascii_lowercase());
                    page.has_sign_in_form |= *tag.name == b"input"
                        && values.any(|value| value == b"password" || value == b"samlrequest");
                    (String::from_utf8_lossy(&tag.name), true)
                }
                Token::EndTag(tag) => (String::from_utf8_lossy(&tag.name), false),
                _ => continue,
            };
            is_visible = !(is_start && matches!(&*name, "script" | "style" | "noscript"));
            if !INLINE_ELEMENTS.contains(&&*name) {
                let is_heading = is_start && matches!(&*name, "title" | "h1" | "h2" | "h3");
                let next = TextBlock { text: String::new(), is_heading };
                page.push_block(std::mem::replace(&mut block, next));
            }
        }
        page.push_block(block);
        page
    }

    fn push_block(&mut self, block: TextBlock) {
        if !block.text.trim().is_empty() {
            self.blocks.push(block);
        }
    }
}
