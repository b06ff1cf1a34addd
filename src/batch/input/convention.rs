//! Infers how a column writes its amounts from all of its values.

use super::{
    amount::{Amount, DecimalSeparator, is_same_currency},
    error::Location,
};

const REMEDY: &str = "give --decimal-separator point or --decimal-separator comma";

#[derive(Clone, Debug)]
struct Sample {
    location: Location,
    text: String,
}

impl std::fmt::Display for Sample {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "`{}` ({})", self.text, self.location)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Convention {
    /// `--decimal-separator`, which overrides the samples.
    configured: Option<DecimalSeparator>,
    point_sample: Option<Sample>,
    comma_sample: Option<Sample>,
    ambiguous_sample: Option<Sample>,
    /// The first value in each currency.
    currency_samples: Vec<(&'static str, Sample)>,
}

impl Convention {
    pub fn new(configured: Option<DecimalSeparator>) -> Self {
        Self { configured, ..Self::default() }
    }

    pub fn add_value(&mut self, location: Location, text: &str) {
        let Some(amount) = Amount::parse_amount(text) else { return };
        let build_sample = || Sample { location, text: text.into() };
        match amount.get_implied_separator() {
            Some(DecimalSeparator::Point) => _ = self.point_sample.get_or_insert_with(build_sample),
            Some(DecimalSeparator::Comma) => _ = self.comma_sample.get_or_insert_with(build_sample),
            None if amount.is_ambiguous() => {
                self.ambiguous_sample.get_or_insert_with(build_sample);
            }
            None => {}
        }
        if let Some(currency) = amount.currency
            && self.currency_samples.iter().all(|(known, _)| *known != currency)
        {
            self.currency_samples.push((currency, build_sample()));
        }
    }

    fn get_separator(&self) -> Option<DecimalSeparator> {
        self.configured.or(match (&self.point_sample, &self.comma_sample) {
            (Some(_), None) => Some(DecimalSeparator::Point),
            (None, Some(_)) => Some(DecimalSeparator::Comma),
            _ => None,
        })
    }

    /// Converts `amount` to a plain literal. An error is a predicate whose subject is the value.
    pub fn convert_amount(&self, amount: &Amount) -> Result<String, String> {
        for (index, (currency, sample)) in self.currency_samples.iter().enumerate() {
            let earlier = &self.currency_samples[..index];
            if let Some((_, other)) = earlier.iter().find(|it| !is_same_currency(it.0, currency)) {
                return Err(format!(
                    "cannot be converted to a number, because the column mixes currencies: \
                     {other} and {sample}. Move the currency to a column of its own"
                ));
            }
        }
        if let (None, Some(point), Some(comma)) =
            (self.configured, &self.point_sample, &self.comma_sample)
        {
            return Err(format!(
                "cannot be converted to a number, because the column mixes a decimal point in \
                 {point} with a decimal comma in {comma}. Write its amounts in one way"
            ));
        }
        let separator = match self.get_separator().or(amount.get_implied_separator()) {
            Some(separator) => separator,
            None if amount.is_ambiguous() => {
                let [point, comma] = [DecimalSeparator::Point, DecimalSeparator::Comma]
                    .map(|separator| amount.get_literal(separator).unwrap_or_default());
                return Err(format!(
                    "is ambiguous: it is {point} with a decimal point and {comma} with a decimal \
                     comma; {REMEDY}"
                ));
            }
            None => DecimalSeparator::Point,
        };
        let literal = amount.get_literal(separator).map(String::from);
        literal.ok_or_else(|| format!("is not a number with a {separator}; correct it"))
    }

    /// The model sees one row, so it would read `1.200` from a column with decimal commas as 1.2.
    /// Returns a spelling with one reading: `1200` for `1.200`, and `1,2000` for `1,200`.
    pub fn disambiguate_text(&self, text: &str) -> Option<String> {
        if self.get_separator() != Some(DecimalSeparator::Comma) {
            return None;
        }
        let digits = Amount::parse_amount(text).filter(Amount::is_ambiguous)?.digits;
        let replacement =
            if digits.contains('.') { digits.replace('.', "") } else { format!("{digits}0") };
        Some(text.replacen(digits, &replacement, 1))
    }

    /// Reports the first value with two readings, unless a decimal point is established.
    pub fn describe_ambiguity(&self, column: &str) -> Option<String> {
        let sample = self.ambiguous_sample.as_ref()?;
        if self.get_separator().is_none() {
            return Some(format!(
                "In the column {column:?}, {sample} could have a decimal or a thousands separator. \
                 It is sent as typed; to state which, {REMEDY}."
            ));
        }
        let text = self.disambiguate_text(&sample.text)?;
        Some(format!("The column {column:?} has decimal commas, so {sample} is sent as `{text}`."))
    }
}
