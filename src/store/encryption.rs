//! Encrypts the secrets within a stored text, and leaves the rest of it readable without the key.
//!
//! Such a text is stored as `PREFIX` and a JSON array whose items alternate between plain text and
//! the base64 of a nonce, an AES-256-GCM ciphertext and its tag.

use std::ops::Range;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::model::UNREADABLE_VALUE;

pub const PREFIX: &str = "\u{1}aes-256-gcm:";

pub type Key = [u8; 32];

fn create_cipher(key: &Key) -> RandomizedNonceKey {
    RandomizedNonceKey::new(&AES_256_GCM, key).expect("the key has the length that AES-256 needs")
}

/// `secret_ranges` are sorted by their start, and may overlap.
pub fn encrypt_ranges(text: &str, secret_ranges: &[Range<usize>], key: &Key) -> String {
    let (cipher, mut parts, mut offset) = (create_cipher(key), Vec::new(), 0);
    for range in secret_ranges {
        let Some(secret) = text.get(range.start.max(offset)..range.end) else { continue };
        let mut bytes = secret.as_bytes().to_vec();
        let nonce = cipher
            .seal_in_place_append_tag(Aad::empty(), &mut bytes)
            .expect("a text is within the cipher's size limit");
        parts.push(text[offset..range.start.max(offset)].to_owned());
        parts.push(BASE64_STANDARD.encode([nonce.as_ref(), &bytes[..]].concat()));
        offset = range.end;
    }
    parts.push(text[offset..].to_owned());
    format!("{PREFIX}{}", serde_json::Value::from(parts))
}

/// `stored` is what follows `PREFIX`. A secret that no key decrypts becomes `UNREADABLE_VALUE`.
pub fn decrypt_text(stored: &str, keys: &[Key]) -> serde_json::Result<String> {
    let decrypt = |encoded: &str, key: &Key| {
        let mut bytes = BASE64_STANDARD.decode(encoded).ok()?;
        let (nonce, ciphertext) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let plain = create_cipher(key)
            .open_in_place(Nonce::from(&*nonce), Aad::empty(), ciphertext)
            .ok()?;
        String::from_utf8(plain.to_vec()).ok()
    };
    let mut text = String::new();
    for pair in serde_json::from_str::<Vec<String>>(stored)?.chunks(2) {
        text += &pair[0];
        if let Some(encoded) = pair.get(1) {
            text += keys
                .iter()
                .find_map(|key| decrypt(encoded, key))
                .as_deref()
                .unwrap_or(UNREADABLE_VALUE);
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secrets_need_the_key() {
        let stored = encrypt_ranges("pay 4111 1111 now", &[4..10, 9..13, 10..11], &[1; 32]);
        assert!(!stored.contains("4111"));
        let decrypt = |keys: &[Key]| decrypt_text(&stored[PREFIX.len()..], keys).unwrap();
        assert_eq!(decrypt(&[[2; 32], [1; 32]]), "pay 4111 1111 now");
        assert_eq!(decrypt(&[[2; 32]]), format!("pay {UNREADABLE_VALUE}{UNREADABLE_VALUE} now"));
    }
}
