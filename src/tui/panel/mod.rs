//! The tool panel: the list of calls above, and one call or its approval prompt below.

mod detail;
mod footer;
mod form;
mod input_form;
mod list;
mod prompt;
mod streaming;
mod values;

pub use form::{Form, FormEffect};
pub use input_form::InputFormEffect;
pub use list::CallList;
pub use prompt::{CallDraft, Prompt, PromptSubject, is_same_decision};
