//! Masking personal data and restoring it. No I/O.
//!
//! A [`Detector`] finds values by their form. A conversation's [`Vault`] adds those that a field,
//! the surrounding words or an earlier occurrence show to be personal, and swaps each for a placeholder.

mod arguments;
mod detect;
mod encoded;
mod json_text;
mod kind;
mod known;
mod lexicon;
mod mask;
mod media;
mod placeholder;
mod prose;
mod recurring;
mod restore;
mod scan;
mod scanner;
mod secrets;
mod structure;
mod vault;
mod view;

pub use arguments::{find_missing_takes, is_business_reference, is_kind_taken};
pub use detect::Detector;
pub use json_text::is_json;
pub use media::{extract_pdf_text, remove_image_metadata};
pub use placeholder::settled_len;
pub use restore::Restored;
pub use secrets::{find_secret_ranges, is_secret_kind};
pub use structure::FieldRules;
pub use vault::Vault;
pub use view::fold;

/// Appended to the system prompt, so that the model passes placeholders on unchanged.
pub const INSTRUCTIONS: &str = "Personal data in this conversation is replaced by placeholders: \
    a kind and a code in square brackets, in the form [KIND_code]. Treat each as the value itself. \
    A name has one for each word, and an address one for each part, in their written order. \
    The user sees the real value and tools receive it. Copy a placeholder exactly, brackets \
    included, into replies and tool arguments (as a string, even where a number is expected). \
    Never alter or invent one, and do not ask for the value behind it.";
