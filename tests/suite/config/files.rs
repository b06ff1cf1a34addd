//! Files as people save them, and the limits on them.

use std::{fmt::Write, fs};

use countersign::{
    config::{Config, Database, Home, Problems},
    model::Origin,
};

use super::{compile, parse};

const SHOP: &str = include_str!("../../../examples/shop/countersign.toml");
const SEED: &str = include_str!("../../../examples/shop/shop.sql");

fn load(home: &Home) -> Result<Config, Problems> {
    Config::load(&home.choose(Some(&home.config_dir))?, home)
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn line_ends_marks_and_folder_names_change_nothing() {
    let folder = tempfile::Builder::new().prefix("客服 desk #1 ").tempdir().unwrap();
    let home = Home::at(&folder.path().canonicalize().unwrap());
    let saved = |save: fn(&str) -> Vec<u8>| {
        fs::write(folder.path().join("countersign.toml"), save(SHOP)).unwrap();
        fs::write(folder.path().join("shop.sql"), save(SEED)).unwrap();
        load(&home).unwrap()
    };
    let clean = saved(|text| text.into());
    assert!(matches!(&clean.databases["shop"], Database::Sqlite { path, seed: Some(seed) }
        if *path == home.config_dir.join("shop.db") && seed == SEED));
    let ways: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| utf16(&text.replace('\n', "\r\n")),
    ];
    for save in ways {
        assert_eq!(format!("{:?}", saved(save)), format!("{clean:?}"));
    }
    let mistake = |source| parse(source, &[]).unwrap_err().to_string();
    assert_eq!(mistake("\u{feff}# a\r\nmodle = 'x'\r\n"), mistake("# a\nmodle = 'x'\n"));
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path());
    assert!(load(&home).unwrap_err().to_string().contains("countersign init"));
    let deep = format!("a = {}", "[".repeat(500_000));
    let dotted = format!("{}a = 1", "a.".repeat(500_000));
    for (content, said) in [
        (&b"# a\nsystem = 'caf\xe9'"[..], "line 2 is not UTF-8"),
        (&vec![b'#'; 3 << 20], "larger than the limit of 2 MiB"),
        (deep.as_bytes(), "not valid TOML"),
        (dotted.as_bytes(), "not valid TOML"),
    ] {
        fs::write(folder.path().join("countersign.toml"), content).unwrap();
        let shown = load(&home).unwrap_err().to_string();
        assert!(shown.contains(said) && shown.len() < 2000, "{shown:.2000}");
    }
}

#[test]
fn thousands_of_tools_and_rules_load() {
    let mut source = String::new();
    for n in 0..2000 {
        let tool = "description = 't'\ncommand = ['t']\ninput_schema.properties.n = {}";
        let rule = format!("tool = 't{n}'\nwhen = 'args.n > {n}'\naction = 'deny'");
        writeln!(source, "[tools.t{n}]\n{tool}\n[[rules]]\n{rule}").unwrap();
    }
    let config = parse(&source, &[]).unwrap();
    assert_eq!(config.tools.keys().nth(1999).unwrap(), "t1999");
    compile(config).unwrap();
}

#[test]
fn the_built_in_sample_is_the_example() {
    let home = Home::at("/nowhere".as_ref());
    let sample = Config::load(&Origin::Sample, &home).unwrap();
    assert!(matches!(&sample.databases["shop"], Database::Sqlite { path, seed: Some(seed) }
        if *path == home.data_dir.join("shop.db") && seed == SEED));
    compile(sample).unwrap();
}

#[test]
fn nesting_past_the_limit_is_refused() {
    let nested = |depth: usize| {
        let list = "[".repeat(depth) + &"]".repeat(depth);
        let config = format!("[tools.a]\ndescription = 'a'\ninput_schema.default = {list}");
        crate::support::desk::Desk::with_config(&config).run(&["tools", "list"])
    };
    nested(70).exits(0);
    for depth in [81, 100_000] {
        nested(depth).exits(2).says("80 levels");
    }
}
