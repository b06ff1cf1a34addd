//! From a call's arguments to the source of each.

use std::{
    collections::{HashMap, HashSet},
    hash::BuildHasher,
};

use indexmap::IndexMap;
use serde_json::Value;

use super::{
    entities::{Entity, find_entities},
    index::SourceIndex,
    needle::{Kind, Needle},
    normalise::fold_text,
    passed::fold_scalar,
    search::{Occurrence, Search},
};
use crate::{
    model::{ArgumentSource, Source},
    policy::{
        input::Key,
        schema::{Leaf, visit_leaves},
    },
};

/// The most distinct values that are searched for in one call. A call with more asks.
const MAX_SEARCHES: usize = 2000;
/// The most values from free text that are reported for one argument.
const MAX_REPORTED_VALUES: usize = 5;

impl SourceIndex {
    /// For each argument, its values that come from free text, or else its least trusted value.
    /// `proposed` is what the model wrote; a value of `args` that is not in it is a person's edit.
    pub fn find_sources(
        &self,
        args: &Value,
        proposed: &Value,
        schema: &Value,
    ) -> Vec<ArgumentSource> {
        let proposed_needles = (args != proposed).then(|| collect_needles(proposed));
        let mut tracer =
            Tracer { search: Search::new(self), proposed_needles, cache: HashMap::new() };
        let names = args.as_object().into_iter().flat_map(|fields| fields.keys());
        let mut arguments: IndexMap<_, Vec<_>> =
            names.map(|name| (name.as_str(), vec![])).collect();
        visit_leaves(args, schema, &mut |leaf| {
            let Some(Key::Field(argument)) = leaf.path.0.get(1) else { return };
            for source in tracer.trace_leaf(argument, &leaf) {
                keep_least_trusted(&mut arguments[argument], source);
            }
        });
        let sources = arguments.into_iter().flat_map(|(name, mut sources)| {
            if sources.is_empty() {
                sources.push(create_source(name, name.into(), None));
            }
            sources
        });
        sources.collect()
    }
}

struct Tracer<'a> {
    search: Search<'a>,
    /// `None` unless a person edited the arguments.
    proposed_needles: Option<HashSet<Needle>>,
    /// By needle and the hash of the string that it is part of.
    cache: HashMap<(Needle, u64), Option<Occurrence>>,
}

impl Tracer<'_> {
    fn trace_leaf(&mut self, argument: &str, leaf: &Leaf) -> Vec<ArgumentSource> {
        let path = leaf.path.to_string();
        let path = path.trim_start_matches("args").trim_start_matches('.');
        let mut found = vec![];
        if let Some(text) = fold_scalar(leaf.value) {
            found = self.trace_text(&text, path);
            if leaf.list_schema_values().any(|listed| fold_scalar(listed).as_ref() == Some(&text)) {
                found.retain(|(_, it)| it.as_ref().is_none_or(|it| it.source != Source::Text));
            }
        }
        // The keys of a free-form object are data too, as in {"ana@example.com": "editor"}.
        for key in &leaf.path.0[2..] {
            let Key::Field(key) = key else { continue };
            let key = fold_text(key);
            for entity in find_entities(&key) {
                let subject = format!("the {} in a key of {argument}", entity.noun);
                found.push((subject, self.trace_entity(&entity, &key)));
            }
        }
        found.into_iter().map(|(subject, found)| create_source(argument, subject, found)).collect()
    }

    /// The subject and occurrence of `text` and of each entity in it.
    fn trace_text(&mut self, text: &str, path: &str) -> Vec<(String, Option<Occurrence>)> {
        let Some(needle) = Needle::from_value(text) else { return vec![] };
        let whole = self.trace_needle(&needle, text);
        // Edited text may still hold an address that the model copied.
        let is_settled =
            whole.as_ref().is_some_and(|it| it.source <= Source::Field) && !self.is_edit(&needle);
        let is_fraction = matches!(needle.kind, Kind::Number(number) if !number.is_integer());
        if is_settled || is_fraction {
            return vec![(path.into(), whole)];
        }
        let entities = find_entities(text);
        if let [entity @ Entity { is_whole: true, .. }] = &entities[..] {
            return vec![(path.into(), self.trace_entity(entity, text).or(whole))];
        }
        if whole.as_ref().is_some_and(|it| it.source == Source::Text) {
            return vec![(path.into(), whole)];
        }
        let parts = entities.iter().map(|entity| {
            (format!("the {} in {path}", entity.noun), self.trace_entity(entity, text))
        });
        std::iter::once((path.into(), whole)).chain(parts).collect()
    }

    fn trace_entity(&mut self, entity: &Entity, text: &str) -> Option<Occurrence> {
        let mut needles = entity.needles.iter().enumerate();
        let found =
            needles.find_map(|(index, needle)| Some((index, self.trace_needle(needle, text)?)));
        match found {
            // A trusted part does not make the whole trusted.
            Some((1.., part)) if part.source != Source::Text => None,
            Some((_, occurrence)) => Some(occurrence),
            None => (self.search.index.unsearchable.as_ref()).map(|origin| {
                Occurrence::new(Source::Text, format!("{origin}, which cannot be searched"))
            }),
        }
    }

    fn trace_needle(&mut self, needle: &Needle, text: &str) -> Option<Occurrence> {
        if self.is_edit(needle) {
            return Some(Occurrence::new(Source::User, "the reviewer's edit".into()));
        }
        if self.cache.len() >= MAX_SEARCHES {
            let origin = format!("free text: only {MAX_SEARCHES} values of a call are traced");
            return Some(Occurrence::new(Source::Text, origin));
        }
        let text_hash = self.cache.hasher().hash_one(text);
        let entry = self.cache.entry((needle.clone(), text_hash));
        entry.or_insert_with(|| self.search.find_needle(needle, text)).clone()
    }

    fn is_edit(&self, needle: &Needle) -> bool {
        self.proposed_needles.as_ref().is_some_and(|proposed| !proposed.contains(needle))
    }
}

fn collect_needles(args: &Value) -> HashSet<Needle> {
    let mut needles = HashSet::new();
    visit_leaves(args, &Value::Null, &mut |leaf| {
        let keys = leaf.path.0.iter().skip(2).filter_map(|key| match key {
            Key::Field(name) => Some(fold_text(name)),
            Key::Index(_) => None,
        });
        for text in keys.chain(fold_scalar(leaf.value)) {
            needles.extend(Needle::from_value(&text));
            needles.extend(find_entities(&text).into_iter().flat_map(|entity| entity.needles));
        }
    });
    needles
}

fn keep_least_trusted(kept: &mut Vec<ArgumentSource>, new: ArgumentSource) {
    if kept.first().is_none_or(|first| first.source < new.source) {
        *kept = vec![new];
    } else if new.source == Source::Text && kept.len() < MAX_REPORTED_VALUES && !kept.contains(&new)
    {
        kept.push(new);
    }
}

fn create_source(argument: &str, subject: String, found: Option<Occurrence>) -> ArgumentSource {
    let Occurrence { source, origin, passage } =
        found.unwrap_or_else(|| Occurrence::new(Source::Model, String::new()));
    ArgumentSource { argument: argument.into(), source, subject, origin, passage }
}
