//! JSON Lines, and a JSON array of objects.

use std::{
    cell::Cell,
    fmt,
    io::{self, Read},
};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use super::{
    error::{InputError, Location},
    record::{MAX_ROW_BYTES, Record, RecordSink, Values},
    text::Text,
};

pub fn read_json_lines(text: &mut Text, sink: &mut RecordSink) -> Result<(), InputError> {
    while let Some(line) = text.read_nonblank_line()? {
        let location = Location::Line(text.get_line_number());
        sink(parse_record(location, &line).map_err(|error| {
            let cause = error.to_string().replace("line 1 column", "character");
            InputError::At(location, format!("each line must be one whole JSON object: {cause}"))
        })?)?;
    }
    Ok(())
}

/// Streams the array, so memory does not grow with it.
pub fn read_json_array(text: Text, sink: &mut RecordSink) -> Result<(), InputError> {
    let item_bytes = Cell::new(0);
    let reader = ItemReader { inner: text.into_reader()?, item_bytes: &item_bytes };
    let mut deserializer = serde_json::Deserializer::from_reader(reader);
    let mut item_error = None;
    let visitor = ArrayVisitor { sink, item_bytes: &item_bytes, item_error: &mut item_error };
    let result = deserializer.deserialize_seq(visitor).and_then(|()| deserializer.end());
    result.map_err(|error| {
        item_error.unwrap_or(InputError::File(format!("it is not one JSON array: {error}")))
    })
}

fn parse_record(location: Location, json: &str) -> serde_json::Result<Record> {
    // `RawValue` has no nesting limit, so the text is parsed as a `Value` first.
    serde_json::from_str::<Value>(json)?;
    let Object { values, duplicate_key } = serde_json::from_str(json)?;
    let defect = duplicate_key.map(|key| format!("{location} has two values for the key {key:?}"));
    Ok(Record { defect, ..Record::new(location, values) })
}

struct Object {
    values: Values,
    /// A key that occurs with different values.
    duplicate_key: Option<String>,
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self { values: Values::new(), duplicate_key: None })
    }
}

impl<'de> Visitor<'de> for Object {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry::<String, Box<RawValue>>()? {
            if self.values.get(&key).is_some_and(|previous| previous.get() != value.get()) {
                self.duplicate_key = Some(key.clone());
            }
            self.values.insert(key, value);
        }
        Ok(self)
    }
}

struct ArrayVisitor<'a, 'sink> {
    sink: &'a mut RecordSink<'sink>,
    item_bytes: &'a Cell<usize>,
    /// Carries an `InputError` past serde, whose errors hold only text.
    item_error: &'a mut Option<InputError>,
}

impl<'de> Visitor<'de> for ArrayVisitor<'_, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an array of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let mut item_count = 0;
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            self.item_bytes.set(0);
            item_count += 1;
            let location = Location::ArrayItem(item_count);
            let record = parse_record(location, &remove_line_breaks(item.get())).map_err(|error| {
                InputError::At(location, format!("each item must be a JSON object: {error}"))
            });
            if let Err(error) = record.and_then(&mut *self.sink) {
                *self.item_error = Some(error);
                return Err(de::Error::custom("invalid item"));
            }
        }
        Ok(())
    }
}

/// Raw values are stored one record to a line. In valid JSON no line break is inside a string.
fn remove_line_breaks(json: &str) -> String {
    json.lines().map(|line| line.trim_matches([' ', '\t'])).collect()
}

/// Fails once `item_bytes`, which the visitor resets after each item, exceeds `MAX_ROW_BYTES`.
struct ItemReader<'a, R> {
    inner: R,
    item_bytes: &'a Cell<usize>,
}

impl<R: Read> Read for ItemReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.inner.read(buffer)?;
        self.item_bytes.update(|total| total + byte_count);
        if self.item_bytes.get() > MAX_ROW_BYTES {
            return Err(io::Error::other("an item is over 4 MB"));
        }
        Ok(byte_count)
    }
}
