//! Prepares files that are not text: a PDF gives up its text, and an image loses its metadata.

mod image;
mod pdf;
mod pdf_font;
mod pdf_load;

pub use image::remove_image_metadata;
pub use pdf::extract_pdf_text;
