//! The names under which a server's tools are offered.
//!
//! A name depends on the configuration and on the server's own name for the tool, never on what
//! else is offered. So a rule keeps pointing at the same tool when others come and go.

use sha2::{Digest, Sha256};

use crate::config::{Config, is_name_character};

/// The longest name that every version of the API takes.
const MAX: usize = 64;

/// `SERVER__TOOL`, with a digest of the original wherever that had to be changed or is taken.
pub fn offered(config: &Config, server: &str, tool: &str) -> String {
    let plain = format!("{server}__{tool}");
    let valid = plain.replace(|c: char| !is_name_character(c), "_");
    // `a` offering `_b` and `a_` offering `b` spell the same; the longer server name keeps it.
    let taken = config.tools.contains_key(&plain)
        || config.mcp.keys().any(|other| {
            other.len() > server.len()
                && plain.strip_prefix(other).is_some_and(|rest| rest.starts_with("__"))
        });
    if valid == plain && plain.len() <= MAX && !taken {
        return plain;
    }
    let digest = hex::encode(&Sha256::digest(format!("{server}\0{tool}"))[..4]);
    let room = MAX - digest.len() - 2;
    if valid.len() <= room {
        return format!("{valid}_{digest}");
    }
    // Both ends stay, since those are what patterns such as `shop__*` and `*_delete` match.
    let head = (server.len() + 2).clamp(room * 2 / 3, room);
    format!("{}_{digest}_{}", &valid[..head], &valid[valid.len() - (room - head)..])
}
