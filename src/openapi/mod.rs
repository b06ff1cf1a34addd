//! Converts operations of an OpenAPI 3 or Swagger 2 document to `[tools.*]` TOML. Does no I/O.
//!
//! The document is read as plain JSON, so that one invalid operation does not reject the others.
//! It is untrusted: none of its text may become a template or a `${VARIABLE}` in the output.

mod arguments;
mod body;
mod document;
mod import;
mod operation;
mod output;
mod parameter;
mod prose;
mod schema;
mod schema_merge;
mod security;
mod server;
mod toml_writer;
mod tool;

pub use self::{
    document::{Document, MAX_DOCUMENT_BYTES},
    import::{Import, import_operations},
    operation::{Operation, list_operations},
    server::validate_base_url,
};
