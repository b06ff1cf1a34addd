//! HTTP tools and MCP servers.

mod browser;
mod examples;
pub mod fake;
mod http_bodies;
mod http_evidence;
mod http_outcomes;
mod http_requests;
mod kit;
mod many_tools;
mod mcp_calls;
mod mcp_decoding;
mod mcp_engine;
mod mcp_lists;
mod mcp_processes;
pub mod mcp_rounds;
mod network;
mod oauth;
mod oauth_provider;
mod official;
mod openapi;
mod recipes;
mod servers;
pub mod web;
