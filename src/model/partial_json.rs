//! Reading JSON that has not finished arriving.

use serde_json::{Map, Value};

use super::arguments::MAX_INPUT_DEPTH;

/// The best reading of arguments that are still streaming, for display only.
///
/// A number is held back until it has ended, so that 5,000 is never shown as 5.
pub fn partial_json(text: &str) -> Value {
    Reader { rest: text }.value(0).unwrap_or_else(|| Map::new().into())
}

/// It reads as far as the text makes sense, and then has nothing left.
struct Reader<'a> {
    rest: &'a str,
}

impl Reader<'_> {
    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > MAX_INPUT_DEPTH {
            None
        } else if self.eat('{') {
            Some(Value::Object(self.items('}', |reader| reader.field(depth + 1))))
        } else if self.eat('[') {
            Some(Value::Array(self.items(']', |reader| reader.value(depth + 1))))
        } else if self.rest.starts_with('"') {
            self.string().map(Value::String)
        } else {
            let end = self.rest.find([',', '}', ']', ' ', '\n', '\r', '\t'])?;
            serde_json::from_str(self.take(end)).ok()
        }
    }

    fn items<T, C: Default + Extend<T>>(
        &mut self,
        close: char,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> C {
        let mut items = C::default();
        while !self.eat(close) {
            let Some(item) = item(self) else {
                self.rest = "";
                break;
            };
            items.extend([item]);
            self.eat(',');
        }
        items
    }

    fn field(&mut self, depth: usize) -> Option<(String, Value)> {
        let name = self.string()?;
        self.eat(':').then_some(())?;
        Some((name, self.value(depth)?))
    }

    /// An unfinished string is closed after its last whole character.
    fn string(&mut self) -> Option<String> {
        let bytes = self.rest.strip_prefix('"').map(|_| self.rest.as_bytes())?;
        let mut end = 1;
        loop {
            let step = match bytes[end..] {
                [b'"', ..] => return serde_json::from_str(self.take(end + 1)).ok(),
                // Half of a surrogate pair is no character.
                [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
                [b'\\', b'u', ..] => 6,
                [b'\\', ..] => 2,
                _ => 1,
            };
            if end + step > bytes.len() {
                let whole = std::mem::take(&mut self.rest).get(..end)?;
                return serde_json::from_str(&format!("{whole}\"")).ok();
            }
            end += step;
        }
    }

    fn eat(&mut self, mark: char) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, length: usize) -> &str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }
}
