//! Separates totals rows and footers from data.
//!
//! A label alone proves little: `Total Wine` is a customer. A row is compared with the data above
//! it, and is skipped only on strong evidence. On weak evidence it fails, so that it is neither run
//! nor dropped.

mod classifier;
mod footer;
mod labels;
mod statistics;
mod totals;

pub use classifier::{Classifier, Role};
