//! What the project publishes: the JSON Schema, the examples, and the TOML in the manual.

use std::{
    fs,
    path::{Path, PathBuf},
};

use countersign::{
    config::{Config, Home, json_schema},
    tui::theme::{Colors, Theme},
};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use serde_json::Value;

use super::compile;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn inside(folder: &str) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path())
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

fn schema_errors(source: &str) -> Vec<String> {
    let validator = jsonschema::validator_for(&json_schema()).unwrap();
    let file: Value = toml::from_str(source).unwrap();
    validator.iter_errors(&file).map(|error| error.to_string()).collect()
}

/// Loads and compiles `source` as the file at `path`, and holds it to the JSON Schema.
fn check(source: &str, path: &Path) -> Result<(), String> {
    let made_up = |name: &str| match name {
        _ if source.contains(&format!("${{{name}:-")) => None,
        _ if name.contains("DATABASE") => Some("postgres://clerk@db.example/shop".into()),
        _ if name.ends_with("URL") => Some("https://api.example".into()),
        _ => Some("made-up".into()),
    };
    Config::parse_with(source, path, &made_up).and_then(compile).map_err(|it| it.to_string())?;
    schema_errors(source).into_iter().next().map_or(Ok(()), Err)
}

/// Each fenced block: its line, what follows the backticks, and its text.
fn blocks(page: &str) -> Vec<(usize, String, String)> {
    let mut events = Parser::new(page).into_offset_iter();
    let mut blocks = vec![];
    while let Some((event, range)) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) = event {
            let mut text = String::new();
            while let Some((Event::Text(piece), _)) = events.next() {
                text += &piece;
            }
            blocks.push((page[..range.start].lines().count() + 1, kind.to_string(), text));
        }
    }
    blocks
}

#[test]
fn the_published_schema_is_that_of_the_types() {
    let published: Value = serde_json::from_str(&read("countersign.schema.json")).unwrap();
    assert!(published == json_schema(), "run: cargo run -q -- schema > countersign.schema.json");
    for flawed in ["modle = 'x'", "tools.t.risk = 'low'", "rules = [{ tool = 't', action = 'no' }]"]
    {
        assert_eq!(schema_errors(flawed).len(), 1, "{flawed}");
    }
}

#[test]
fn the_manual_names_every_key() {
    let manual: String = inside("docs").filter(|page| is_page(page)).map(read).collect();
    let schema = json_schema();
    let tables = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    let keys = tables.filter_map(|table| table["properties"].as_object()).flat_map(|it| it.keys());
    let named = |key: &String| {
        ["`K`", ".K`", "[K", "K = "].iter().any(|form| manual.contains(&form.replace('K', key)))
    };
    assert_eq!(keys.filter(|key| !named(key)).collect::<Vec<_>>(), Vec::<&String>::new());
}

#[test]
fn every_example_loads() {
    let files = inside("examples").map(|folder| folder.join("countersign.toml"));
    let files: Vec<_> = files.filter(|file| file.exists()).collect();
    assert!(files.len() >= 7);
    for file in files {
        check(&read(&file), &file).unwrap_or_else(|why| panic!("{}: {why}", file.display()));
    }
    // The starter's further tools, with their comment marks removed.
    let starter = read("examples/starter/countersign.toml");
    let (start, further) = starter.split_at(starter.find("\n# [tools.").unwrap());
    let whole = format!("{start}{}", further.replace("\n# ", "\n"));
    check(&whole, &root().join("examples/starter/countersign.toml")).unwrap();
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|kind| kind == "md")
}

#[test]
fn every_toml_block_of_the_manual_loads() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("themes")).unwrap();
    fs::write(folder.path().join("shop.sql"), read("examples/shop/shop.sql")).unwrap();
    let file = folder.path().join("countersign.toml");
    let shop = read("examples/shop/countersign.toml");

    let mut outcomes = vec![];
    for page in inside(".").chain(inside("docs")).filter(|page| is_page(page)) {
        for (line, kind, text) in blocks(&read(&page)) {
            let outcome = match kind.as_str() {
                "toml" => check(&text, &file),
                "toml shop" => check(&format!("{shop}\n{text}"), &file),
                "toml theme" => {
                    fs::write(folder.path().join("themes/mine.toml"), text).unwrap();
                    let theme = Theme::load_theme("mine", &Home::at(folder.path()), Colors::True);
                    theme.map(drop).map_err(|why| why.to_string())
                }
                other if other.starts_with("toml") => Err(format!("`{other}` is no kind of block")),
                _ => continue,
            };
            outcomes.push(outcome.map_err(|why| format!("{}:{line}: {why}", page.display())));
        }
    }
    assert!(outcomes.len() >= 10);
    let faults: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}
