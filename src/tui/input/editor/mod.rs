//! A text box: editing by grapheme, with undo and collapsed pastes.

mod buffer;
mod pastes;
mod rows;
mod view;

pub use self::{buffer::Editor, view::draw_box};
