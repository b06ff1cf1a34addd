//! Masking and restoring.

mod channels;
mod commands;
mod encodings;
mod fields;
mod kinds;
pub mod media;
mod placeholders;
mod prose;
mod records;
mod samples;
#[cfg(unix)]
mod storage;

use countersign::privacy::Vault;

/// The masked text, with each placeholder reduced to its kind: `<email>`.
fn sketch(vault: &Vault, masked: &str) -> String {
    let mut text = masked.to_owned();
    for real in vault.values() {
        text = text.replace(&real.placeholder, &format!("<{}>", real.kind));
    }
    text
}

/// Masks with a new vault, and checks that doing so again changes nothing.
fn masked(text: &str, sensitive: &[&str]) -> (Vault, String) {
    let sensitive: Vec<String> = sensitive.iter().map(|&field| field.into()).collect();
    let mut vault = Vault::default();
    let masked = vault.mask(text, &sensitive).into_inner();
    assert_eq!(*vault.mask(&masked, &sensitive), masked, "masking {text:?} twice");
    (vault, masked)
}

/// Asserts that exactly the values marked as `‹kind:value›` are masked, and that they are revealed.
#[track_caller]
fn assert_marked(marked_text: &str) {
    let marker = regex::Regex::new("‹([a-z_]+):(.*?)›").unwrap();
    let text = marker.replace_all(marked_text, "$2");
    let (vault, output) = masked(&text, &[]);
    let actual = vault.values().iter().fold(output.clone(), |text, real| {
        text.replace(&real.placeholder, &format!("‹{}:{}›", real.kind, real.value))
    });
    assert_eq!(actual, marked_text);
    assert_eq!(vault.reveal(&output), text);
}

#[track_caller]
fn check(text: &str, sensitive: &[&str], expected: &str) {
    let (vault, masked) = masked(text, sensitive);
    assert_eq!(sketch(&vault, &masked), expected);
}
