//! Free text in a call's arguments, such as a message to a customer. It must be erasable, so the
//! chain holds a salted digest in its place, and another column holds the text.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    model::{Masked, audit::Event},
    privacy::is_business_reference,
    store::transaction::Snapshot,
};

const DIGEST_PREFIX: &str = "[text:";
const ERASED: &str = "[erased]";
/// No id is longer than this.
const MAX_WORD_BYTES: usize = 80;

/// Texts by their digests.
pub type FreeText = BTreeMap<String, String>;

/// Anything but an id, a date, an amount, a currency or a placeholder. `key` is the argument's name.
fn is_free_text(key: &str, text: &str) -> bool {
    text.len() > MAX_WORD_BYTES
        || !text.bytes().all(|byte| byte.is_ascii_graphic())
        || text.starts_with(DIGEST_PREFIX)
        || !is_business_reference(key, text)
}

impl Snapshot<'_> {
    pub(super) fn compute_text_digest(&self, text: &str) -> String {
        format!("{DIGEST_PREFIX}{}]", self.compute_digest(&["prose", text]))
    }

    /// Returns the texts that it replaced.
    pub(in crate::store) fn replace_text_with_digests<'a>(
        &self,
        args: impl IntoIterator<Item = &'a mut Masked<Value>>,
    ) -> FreeText {
        let mut texts = FreeText::new();
        map_strings(args, |key, text| {
            if !is_free_text(key, &text) {
                return text;
            }
            let digest = self.compute_text_digest(&text);
            texts.insert(digest.clone(), text);
            digest
        });
        texts
    }

    /// Replaces every other string too. Which words a record keeps in clear depends on the version
    /// that wrote it, so records and calls are compared in this form.
    pub(super) fn digest_remaining_strings<'a>(
        &self,
        args: impl IntoIterator<Item = &'a mut Masked<Value>>,
    ) {
        map_strings(args, |_, text| {
            if text.starts_with(DIGEST_PREFIX) { text } else { self.compute_text_digest(&text) }
        });
    }
}

/// Replaces digests with their texts. False if a digest has no text.
pub(super) fn restore_free_text(event: &mut Event, texts: &FreeText) -> bool {
    let mut is_complete = true;
    map_strings(event.get_args_mut(), |_, text| {
        if !text.starts_with(DIGEST_PREFIX) {
            return text;
        }
        is_complete &= texts.contains_key(&text);
        texts.get(&text).map_or(ERASED, String::as_str).into()
    });
    is_complete
}

fn map_strings<'a>(
    args: impl IntoIterator<Item = &'a mut Masked<Value>>,
    mut map: impl FnMut(&str, String) -> String,
) {
    fn map_value(value: Value, key: &str, map: &mut impl FnMut(&str, String) -> String) -> Value {
        match value {
            Value::String(text) => map(key, text).into(),
            Value::Array(items) => {
                items.into_iter().map(|item| map_value(item, key, map)).collect()
            }
            Value::Object(members) => members
                .into_iter()
                .map(|(key, item)| (key.clone(), map_value(item, &key, map)))
                .collect(),
            other => other,
        }
    }
    for args in args {
        *args = std::mem::take(args).map(|value| map_value(value, "", &mut map));
    }
}
