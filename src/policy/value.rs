//! The values that expressions work on: JSON, with one exact kind of number.

use std::{borrow::Cow, cmp::Ordering, collections::BTreeMap, fmt, rc::Rc};

use rust_decimal::Decimal;
use serde_json::Value;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

use crate::text::{is_invisible, one_line};

/// Why there is no answer, worded to follow "because". It never quotes an argument's value.
pub(super) type Doubt = String;

#[derive(Clone, Debug)]
pub(super) enum Val<'a> {
    Null,
    Bool(bool),
    Number(Decimal),
    /// Too large or too fine for a decimal. It can be compared, but not reckoned with.
    Inexact(f64),
    Text(Cow<'a, str>),
    List(Rc<[Val<'a>]>),
    Map(Rc<BTreeMap<&'a str, Val<'a>>>),
}

impl<'a> From<&'a Value> for Val<'a> {
    fn from(json: &'a Value) -> Self {
        match json {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => {
                let whole =
                    number.as_i64().map(Decimal::from).or(number.as_u64().map(Decimal::from));
                whole.map_or_else(|| Self::from(number.as_f64().unwrap_or(f64::NAN)), Self::Number)
            }
            Value::String(text) => Self::Text(text.into()),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(fields) => Self::Map(Rc::new(
                fields.iter().map(|(name, value)| (name.as_str(), value.into())).collect(),
            )),
        }
    }
}

impl From<f64> for Val<'_> {
    /// A float prints as the shortest digits that give it back, which are those that were typed.
    fn from(number: f64) -> Self {
        Decimal::from_str_exact(&number.to_string()).map_or(Self::Inexact(number), Self::Number)
    }
}

impl<'a> Val<'a> {
    pub fn truth(&self) -> Result<bool, Doubt> {
        if let Self::Bool(flag) = self { Ok(*flag) } else { Err(self.is_not("true or false")) }
    }

    pub fn number(&self) -> Result<Decimal, Doubt> {
        match self {
            Self::Number(number) => Ok(*number),
            Self::Inexact(_) => Err("a number has too many digits to reckon with exactly".into()),
            _ => Err(self.is_not("a number")),
        }
    }

    pub fn text(&self) -> Result<&str, Doubt> {
        if let Self::Text(text) = self { Ok(text) } else { Err(self.is_not("text")) }
    }

    pub fn list(&self) -> Result<&[Self], Doubt> {
        if let Self::List(items) = self { Ok(items) } else { Err(self.is_not("a list")) }
    }

    pub fn map(&self) -> Result<&BTreeMap<&'a str, Self>, Doubt> {
        if let Self::Map(fields) = self { Ok(fields) } else { Err(self.is_not("an object")) }
    }

    /// Values of different kinds are neither equal nor unequal.
    pub fn equals(&self, other: &Self) -> Result<bool, Doubt> {
        let all = |pairs: &mut dyn Iterator<Item = (&Self, &Self)>| {
            any(pairs.map(|(a, b)| Ok(!a.equals(b)?))).map(|differ| !differ)
        };
        match (self, other) {
            (Self::Null, Self::Null) => Ok(true),
            (Self::List(a), Self::List(b)) => {
                Ok(a.len() == b.len() && all(&mut a.iter().zip(b.iter()))?)
            }
            (Self::Map(a), Self::Map(b)) => {
                Ok(a.keys().eq(b.keys()) && all(&mut a.values().zip(b.values()))?)
            }
            _ => self.order(other).map(Ordering::is_eq),
        }
    }

    pub fn order(&self, other: &Self) -> Result<Ordering, Doubt> {
        let order = match (self, other) {
            (Self::Number(a), Self::Number(b)) => Some(a.cmp(b)),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            _ => self.float().zip(other.float()).and_then(|(a, b)| a.partial_cmp(&b)),
        };
        order.ok_or_else(|| format!("{} cannot be compared with {}", self.kind(), other.kind()))
    }

    /// Without the differences that a back end may well overlook: case, spacing, invisible
    /// characters, Unicode forms, and whether a number is in quotes.
    pub fn folded(&self) -> Self {
        match self {
            Self::Text(text) => {
                let text = one_line(&plain_forms(text)).to_uppercase();
                // Zeros in front make it a code, such as 007.
                let is_code = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
                let number = plain_number(&text).filter(|_| !is_code);
                number.map_or(Self::Text(text.into()), Self::Number)
            }
            Self::List(items) => Self::List(items.iter().map(Self::folded).collect()),
            Self::Map(fields) => Self::Map(Rc::new(
                fields.iter().map(|(&name, value)| (name, value.folded())).collect(),
            )),
            other => other.clone(),
        }
    }

    /// About how much work it is to go through the value.
    pub fn weight(&self) -> usize {
        match self {
            Self::Text(text) => text.len() / 64,
            Self::List(items) => items.len(),
            Self::Map(fields) => fields.len(),
            _ => 0,
        }
    }

    fn float(&self) -> Option<f64> {
        match self {
            Self::Number(number) => number.to_string().parse().ok(),
            Self::Inexact(number) => Some(*number),
            _ => None,
        }
    }

    fn is_not(&self, wanted: &str) -> Doubt {
        format!("it found {} where it needs {wanted}", self.kind())
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "true or false",
            Self::Number(_) | Self::Inexact(_) => "a number",
            Self::Text(_) => "text",
            Self::List(_) => "a list",
            Self::Map(_) => "an object",
        }
    }
}

/// Only plain digits: `1,000`, `1_000` and `1e3` mean different things to different back ends.
pub(super) fn plain_number(text: &str) -> Option<Decimal> {
    Decimal::from_str_exact(text).ok().filter(|_| !text.contains(['_', 'e', 'E']))
}

/// One true answer settles it, whatever the others are. Failing that, one doubt is doubt.
pub(super) fn any(answers: impl Iterator<Item = Result<bool, Doubt>>) -> Result<bool, Doubt> {
    let mut so_far = Ok(false);
    for answer in answers {
        if answer == Ok(true) {
            return answer;
        }
        so_far = so_far.and(answer);
    }
    so_far
}

/// Without invisible characters, and in NFKC. Most text already is, and that is quick to see.
fn plain_forms(text: &str) -> Cow<'_, str> {
    let hides = |c: char| !c.is_ascii() && is_invisible(c);
    if !text.contains(hides) && is_nfkc_quick(text.chars()) == IsNormalized::Yes {
        return text.into();
    }
    text.chars().filter(|&c| !hides(c)).nfkc().collect()
}

/// Canonical JSON. Stored digests are made from it, so it must not change.
impl fmt::Display for Val<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Number(number) => write!(f, "{}", number.normalize()),
            Self::Inexact(number) => write!(f, "{number:e}"),
            Self::Text(text) => f.write_str(&serde_json::to_string(text).map_err(|_| fmt::Error)?),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(","))
            }
            Self::Map(fields) => {
                let fields =
                    fields.iter().map(|(name, value)| format!("{}:{value}", Value::from(*name)));
                write!(f, "{{{}}}", fields.collect::<Vec<_>>().join(","))
            }
        }
    }
}
