//! Real parts for tests to drive the program with.

pub mod api;
pub mod backend;
pub mod certificates;
pub mod desk;
pub mod history;
pub mod outcome;
pub mod pooler;
pub mod postgres;
pub mod team_database;
pub mod terminal;
