//! Chat with Claude in the terminal, watch every tool call, and sign off the dangerous ones.
//!
//! `docs/architecture.md` maps these modules and states what each must not know.

pub mod api;
pub mod auth;
pub mod batch;
pub mod cli;
pub mod clock;
pub mod config;
pub mod demo;
pub mod engine;
mod json_size;
pub mod model;
pub mod net;
pub mod openapi;
pub mod os;
pub mod policy;
pub mod privacy;
pub mod random;
mod secret_file;
mod spreadsheet;
pub mod store;
pub mod template;
pub mod text;
pub mod tools;
pub mod tui;
mod when;
