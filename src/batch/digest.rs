//! Digests that identify a batch's input, prompt and configuration.

use sha2::{Digest, Sha256};

pub fn compute_digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..16])
}
