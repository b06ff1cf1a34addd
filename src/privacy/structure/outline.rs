//! The tree of fields in a text, independent of its syntax.

use std::ops::Range;

use super::keys::KeyId;

pub const ROOT: usize = 0;
/// Enough for a typical record.
const INITIAL_CAPACITY: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// An object, an array, a row or an element.
    Container,
    /// A JSON string, which may hold escapes.
    Quoted,
    /// A JSON number or boolean.
    Literal,
    /// A JSON key that may itself be personal data.
    Key,
    /// A value whose end the syntax marks, such as a table's cell.
    Delimited,
    /// The rest of a line after a label, which may continue as a sentence.
    Line,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// `KeyId::NONE` for an array's item or a row.
    pub key: KeyId,
    pub parent: usize,
    pub form: Form,
    /// Empty for a container.
    pub range: Range<usize>,
}

/// Nodes in document order, each after its parent.
pub struct Outline {
    pub nodes: Vec<Node>,
}

impl Default for Outline {
    fn default() -> Self {
        let root = Node { key: KeyId::NONE, parent: ROOT, form: Form::Container, range: 0..0 };
        let mut nodes = Vec::with_capacity(INITIAL_CAPACITY);
        nodes.push(root);
        Self { nodes }
    }
}

impl Outline {
    pub fn add_container(&mut self, parent: usize, key: KeyId) -> usize {
        self.add_leaf(parent, key, Form::Container, 0..0);
        self.nodes.len() - 1
    }

    pub fn add_leaf(&mut self, parent: usize, key: KeyId, form: Form, range: Range<usize>) {
        self.nodes.push(Node { key, parent, form, range });
    }

    /// Adds a leaf without its surrounding quotes and spaces, unless it is blank or a null.
    pub fn add_trimmed_leaf(
        &mut self,
        text: &str,
        (parent, key): (usize, KeyId),
        form: Form,
        range: Range<usize>,
    ) {
        let is_padding = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | ',');
        let value = text[range.clone()].trim_start_matches(is_padding);
        let start = range.end - value.len();
        let value = value.trim_end_matches(is_padding);
        if value.contains(char::is_alphanumeric) && !matches!(value, "null" | "None") {
            self.add_leaf(parent, key, form, start..start + value.len());
        }
    }
}
