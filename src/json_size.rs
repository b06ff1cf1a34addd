//! Measures JSON without allocating it. A parsed value takes up to 150 times the bytes of its text,
//! so a limit on bytes does not bound memory.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JsonSize {
    /// Arrays, objects and scalars, but not keys.
    pub value_count: usize,
    /// The most arrays and objects that enclose a value or are that value.
    pub depth: usize,
}

/// Measures a sequence of JSON values up to the first syntax error, which is as much as a parser
/// would allocate. Stops as soon as `value_count` exceeds `max_value_count`.
pub fn measure_json(text: &str, max_value_count: usize) -> JsonSize {
    let mut size = JsonSize::default();
    let mut parser = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}').trim());
    while (Counter { size: &mut size, depth: 0, max_value_count }).deserialize(&mut parser).is_ok()
    {
    }
    size
}

/// Returns at once for a `text` that is too short to have over `max_value_count` values.
pub fn exceeds_value_count(text: &str, max_value_count: usize) -> bool {
    text.len() > max_value_count
        && measure_json(text, max_value_count).value_count > max_value_count
}

struct Counter<'a> {
    size: &'a mut JsonSize,
    depth: usize,
    max_value_count: usize,
}

impl Counter<'_> {
    fn count_value<E: Error>(&mut self) -> Result<(), E> {
        self.size.value_count += 1;
        self.size.depth = self.size.depth.max(self.depth);
        if self.size.value_count > self.max_value_count {
            Err(E::custom("too many values"))
        } else {
            Ok(())
        }
    }

    fn enter_container<E: Error>(&mut self) -> Result<(), E> {
        self.depth += 1;
        self.count_value()
    }

    fn create_child(&mut self) -> Counter<'_> {
        Counter { size: self.size, depth: self.depth, max_value_count: self.max_value_count }
    }
}

impl<'de> DeserializeSeed<'de> for Counter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! count_scalars {
    ($($method:ident($($scalar:ty)?)),*) => {$(
        fn $method<E: Error>(mut self $(, _: $scalar)?) -> Result<(), E> {
            self.count_value()
        }
    )*};
}

impl<'de> Visitor<'de> for Counter<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    count_scalars!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        self.enter_container()?;
        while items.next_element_seed(self.create_child())?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<(), A::Error> {
        self.enter_container()?;
        while fields
            .next_entry_seed(std::marker::PhantomData::<IgnoredAny>, self.create_child())?
            .is_some()
        {}
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_what_a_parser_would_allocate() {
        for (text, value_count, depth) in [
            ("", 0, 0),
            ("1,2,3 and other text", 1, 0),
            ("\u{feff} [[], {}]", 3, 2),
            (r#"{"a": [null, true, -1, 1.5, "[{,"], "b": {"c": 7}}"#, 9, 2),
            ("{\"a\": 1}\n{\"a\": 2}\n", 4, 1),
            ("[1, 2, [3, oops, 4, 5]]", 5, 2),
            (&"[".repeat(10_000), 127, 127),
        ] {
            assert_eq!(measure_json(text, 1000), JsonSize { value_count, depth }, "{text}");
        }
    }

    #[test]
    fn stops_one_value_past_the_limit() {
        assert_eq!(measure_json(&"[0]".repeat(100), 10).value_count, 11);
        assert!(exceeds_value_count("[1, 2, 3]", 3) && !exceeds_value_count("[1, 2, 3]", 4));
    }
}
