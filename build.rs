//! Compiles the masking lexicon, and packs relative relocations in native Linux release builds,
//! which shortens start-up.

#[path = "build/lexicon.rs"]
mod lexicon;

use std::{env, path::Path, process::Command};

/// The first glibc 2.x that loads `DT_RELR`.
const MIN_GLIBC_MINOR_VERSION: u32 = 36;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let get_variable = |name| env::var(name).unwrap_or_default();
    println!("cargo::rerun-if-changed=data/lexicon");
    lexicon::compile_lexicon(Path::new("data/lexicon"), Path::new(&get_variable("OUT_DIR")))
        .expect("data/lexicon is readable and OUT_DIR is writable");

    let is_native =
        [get_variable("HOST"), get_variable("TARGET")] == ["x86_64-unknown-linux-gnu"; 2];
    // A linker that the user selected may not support the flag.
    let has_custom_linker = !get_variable("RUSTC_LINKER").is_empty()
        || get_variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if get_variable("PROFILE") == "release"
        && is_native
        && !has_custom_linker
        && get_glibc_minor_version().is_some_and(|minor| minor >= MIN_GLIBC_MINOR_VERSION)
    {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn get_glibc_minor_version() -> Option<u32> {
    let output = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?;
    String::from_utf8(output.stdout).ok()?.trim().strip_prefix("glibc 2.")?.parse().ok()
}
