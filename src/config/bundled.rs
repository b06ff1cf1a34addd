//! The files that are built into the program.

pub(super) const SAMPLE: &str = include_str!("../../examples/shop/countersign.toml");
pub(super) const SAMPLE_SEED: &str = include_str!("../../examples/shop/shop.sql");

/// What `countersign init` writes: each file's name and content, the configuration first.
pub const STARTER: &[(&str, &str)] = &[
    (super::FILE_NAME, include_str!("../../examples/starter/countersign.toml")),
    ("notes.sql", include_str!("../../examples/starter/notes.sql")),
];
