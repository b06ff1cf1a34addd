//! Team mode: the binary as each member and as a worker, on a real PostgreSQL server.

mod approvals;
mod chat;
mod commands;
mod connections;
mod fixture;
mod forgery;
mod import;
mod kills;
mod limits;
mod manual;
mod members;
mod outages;
mod privileges;
mod publishing;
mod restore;
mod settling;
mod tools;
mod webhook;
mod workers;
