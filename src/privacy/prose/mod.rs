//! Finds values with no fixed form in free text: names, addresses, birth dates and passwords.
//! Each recognizer adds up evidence from the lexicon and from the neighbouring words.

mod addresses;
mod chinese_addresses;
mod chinese_names;
mod cued_values;
mod likelihood;
mod names;
mod parts;
mod recognize;
mod recurrence;
mod tokens;

pub use likelihood::{NameLikelihood, estimate_name_likelihood, is_sentence};
pub use parts::split_value;
pub use recognize::find_in_prose;
pub use recurrence::{can_address_part_recur, is_name_in_context};
