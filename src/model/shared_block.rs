//! A content block of a request. Each request holds the whole log, so it shares the log's blocks.

use std::{ops::Deref, sync::Arc};

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::entry::{Entry, LogRecord};

#[derive(Clone, Debug, PartialEq)]
pub struct SharedBlock(Storage);

#[derive(Clone, Debug, PartialEq)]
enum Storage {
    /// The index is that of a reply's block, a result or an attachment.
    Stored(Arc<LogRecord>, usize),
    Owned(Box<Value>),
}

fn find_block(entry: &Entry, index: usize) -> Option<&Value> {
    match entry {
        Entry::Reply(reply) => reply.content.get(index),
        Entry::Results(results) => results.get(index),
        Entry::User { attachments, .. } => {
            attachments.get(index).map(|attachment| &*attachment.block)
        }
        _ => None,
    }
}

impl SharedBlock {
    /// A reply's content, a list of results, or a message's attachments.
    pub fn list_blocks(record: &Arc<LogRecord>) -> impl Iterator<Item = Self> {
        let indices = (0..).take_while(|index| find_block(&record.entry, *index).is_some());
        indices.map(|index| Self(Storage::Stored(record.clone(), index)))
    }

    /// Changes a copy of the block.
    pub fn update_block(&mut self, update: impl FnOnce(&mut Value)) {
        let mut value = Value::clone(self);
        update(&mut value);
        *self = value.into();
    }
}

impl From<Value> for SharedBlock {
    fn from(value: Value) -> Self {
        Self(Storage::Owned(value.into()))
    }
}

impl Deref for SharedBlock {
    type Target = Value;

    fn deref(&self) -> &Value {
        match &self.0 {
            Storage::Stored(record, index) => find_block(&record.entry, *index).unwrap_or_default(),
            Storage::Owned(value) => value,
        }
    }
}

impl Serialize for SharedBlock {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Value::serialize(self, serializer)
    }
}
