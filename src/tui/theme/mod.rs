//! Named styles, read from a theme file and fitted to what the terminal can show.
//!
//! Meaning never rests on colour: states have symbols and words, and weight survives `NO_COLOR`.

mod colors;
mod file;
mod styles;

pub(super) use self::styles::state_symbol;
pub use self::{
    colors::Colors,
    file::{AUTOMATIC, ThemeError},
    styles::{StateLook, Theme},
};
