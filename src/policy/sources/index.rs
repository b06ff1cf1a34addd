//! The inputs of a conversation.

use std::borrow::Cow;

use serde_json::Value;

use super::{corpus::Corpus, passed::PassedValues};

/// Append-only, so that a conversation indexes each input once. Inputs are added in the order in
/// which the model got them. An `origin` is a noun phrase for a person, such as "the attachment
/// invoice.txt".
#[derive(Clone, Debug, Default)]
pub struct SourceIndex {
    pub(super) documents: Vec<Document>,
    pub(super) typed: Corpus,
    pub(super) supplied: Corpus,
    pub(super) passed: PassedValues,
    /// The origin of the latest input that the model can read and this index cannot.
    pub(super) unsearchable: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Document {
    pub origin: String,
    /// Each whole segment is a field.
    pub has_fields: bool,
}

impl SourceIndex {
    /// Text that a person typed, or wrote into the configuration.
    pub fn add_typed_text(&mut self, origin: &str, text: &str) {
        let document = self.add_document(origin, false, &Value::Null);
        self.typed.push_text(document, text);
    }

    /// An attachment, a paste or a web page.
    pub fn add_free_text(&mut self, origin: &str, text: &str) {
        self.add_error(origin, &Value::Null, text);
    }

    /// A value that is a field as a whole, and free text inside: a batch cell.
    pub fn add_field(&mut self, origin: &str, text: &str) {
        let document = self.add_document(origin, true, &Value::Null);
        self.supplied.push_text(document, text);
    }

    /// The error of a call with these `args`.
    pub fn add_error(&mut self, origin: &str, args: &Value, text: &str) {
        let document = self.add_document(origin, false, args);
        self.supplied.push_text(document, text);
    }

    /// One text block of the result of a call with these `args`. In JSON each key and scalar is a
    /// field; other text is one field. `reveal` replaces placeholders, which begin with `[`, with
    /// real values.
    pub fn add_result(
        &mut self,
        origin: &str,
        args: &Value,
        text: &str,
        reveal: impl Fn(&str) -> Cow<'_, str>,
    ) {
        let document = self.add_document(origin, true, args);
        self.supplied.push_fields(document, text, reveal);
    }

    /// An image, a PDF or an encrypted search result.
    pub fn add_unsearchable_input(&mut self, origin: &str) {
        self.unsearchable = Some(origin.into());
    }

    fn add_document(&mut self, origin: &str, has_fields: bool, args: &Value) -> usize {
        let document = self.documents.len();
        self.documents.push(Document { origin: origin.into(), has_fields });
        self.passed.add_arguments(document, args);
        document
    }
}
