//! Every test, in one binary so that it links once.
#![allow(clippy::unwrap_used, clippy::too_many_lines)]

mod support;

mod api;
mod chat;
mod cli;
mod config;
mod engine;
mod fuzz;
mod layers;
mod policy;
mod privacy;
mod remote;
mod store;
mod team;
mod tools;
mod widgets;
