//! Imports point down the table in docs/architecture.md, and form no cycle in any directory.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    sync::LazyLock,
};

use regex::Regex;

/// From the top. Modules that are not listed are below all of these.
const LAYERS: [&[&str]; 7] = [
    &["cli"],
    &["tui", "batch"],
    &["engine", "demo"],
    &["store"],
    &["api", "tools"],
    &["auth", "policy", "privacy"],
    &["config"],
];
const ENGINE_INTERNALS: &[&str] = &["store", "tools", "api", "policy"];
const IMPURE_MODULES: &[&str] = &["store", "api", "tools", "tokio", "std::fs", "clock"];
/// Each module, and the modules or crates that it must not import.
const FORBIDDEN_IMPORTS: [(&str, &[&str]); 11] = [
    ("cli", ENGINE_INTERNALS),
    ("tui", ENGINE_INTERNALS),
    ("batch", ENGINE_INTERNALS),
    ("engine", &["ratatui", "crossterm"]),
    ("engine::queries", &["engine::driver"]),
    ("engine::execution", &["api", "engine::turn"]),
    ("engine::turn", IMPURE_MODULES),
    ("engine::decision", IMPURE_MODULES),
    ("demo", &["store"]),
    ("store", &["api", "tools", "policy"]),
    ("model", &["tokio", "std::fs", "std::io", "std::net", "std::process"]),
];

type ItemPath = Vec<String>;

/// Each module, and the modules of this crate or the external items that it imports.
static IMPORTS: LazyLock<BTreeMap<ItemPath, BTreeSet<ItemPath>>> = LazyLock::new(collect_imports);

fn split_path(text: &str) -> ItemPath {
    text.split("::").map(|segment| segment.trim().to_owned()).collect()
}

/// Reads each module's code, without comments and unit tests.
fn read_sources(path: &Path, module: &ItemPath, sources: &mut BTreeMap<ItemPath, String>) {
    for entry in fs::read_dir(path).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let child = module.iter().cloned().chain((name != "mod").then(|| name.into())).collect();
        if path.is_dir() {
            read_sources(&path, &child, sources);
        } else if path.extension() == Some("rs".as_ref())
            && !["lib", "main", "tests"].contains(&name)
        {
            let source = fs::read_to_string(&path).unwrap();
            let lines = source.lines().take_while(|line| *line != "mod tests {");
            let lines: Vec<_> = lines.filter(|line| !line.trim().starts_with("//")).collect();
            // A visibility names a module without importing it.
            sources.insert(child, lines.join("\n").replace("pub(in crate::", "pub("));
        }
    }
}

/// Expands `a::{b, c::{d}}` to `a::b` and `a::c::d`.
fn expand_use_tree(tree: &str) -> Vec<ItemPath> {
    let (mut prefixes, mut paths) = (vec![String::new()], vec![]);
    for token in format!("{tree},").split_inclusive(['{', '}', ',']) {
        let (text, delimiter) = token.split_at(token.len() - 1);
        let text = text.split(" as ").next().unwrap().trim();
        let path = format!("{}{text}", prefixes.last().unwrap());
        match delimiter {
            "{" => prefixes.push(path),
            _ if !text.is_empty() => paths.push(split_path(&path)),
            _ => {}
        }
        if delimiter == "}" {
            prefixes.pop();
        }
    }
    paths
}

fn collect_imports() -> BTreeMap<ItemPath, BTreeSet<ItemPath>> {
    let mut sources = BTreeMap::new();
    read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &vec![], &mut sources);
    let make_absolute = |module: &ItemPath, path: ItemPath| {
        let depth = path.iter().take_while(|segment| *segment == "super").count();
        match path[0].as_str() {
            "crate" => path[1..].to_vec(),
            "self" => [module, &path[1..]].concat(),
            "super" => [&module[..module.len() - depth], &path[depth..]].concat(),
            _ if sources.contains_key(&[module, &path[..1]].concat()) => {
                [module, &path[..]].concat()
            }
            _ => path,
        }
    };
    let declaration = Regex::new(r"(?m)^\s*(pub\S* )?use ([^;]+);").unwrap();
    let inline_path = Regex::new(r"\b(?:crate|super|std|tokio|rusqlite)(?:::\w+)+").unwrap();
    let (mut exports, mut imports) = (BTreeMap::new(), vec![]);
    for (module, source) in &sources {
        for captures in declaration.captures_iter(source) {
            for path in expand_use_tree(&captures[2]) {
                let path = make_absolute(module, path);
                if captures.get(1).is_some() {
                    exports.insert([module, &path[path.len() - 1..]].concat(), path.clone());
                }
                imports.push((module, path));
            }
        }
        for path in inline_path.find_iter(&declaration.replace_all(source, "")) {
            imports.push((module, make_absolute(module, split_path(path.as_str()))));
        }
    }
    let mut graph = BTreeMap::<_, BTreeSet<_>>::new();
    for (module, mut path) in imports {
        // Follows re-exports within one top-level module to the file that defines the item.
        while let Some(length) =
            (1..=path.len()).rfind(|length| sources.contains_key(&path[..*length]))
        {
            let export = path.get(..=length).and_then(|item| exports.get(item));
            let Some(target) = export.filter(|target| target[0] == module[0]) else {
                path.truncate(length);
                break;
            };
            path = target.clone();
        }
        graph.entry(module.clone()).or_default().insert(path);
    }
    graph
}

fn list_edges() -> impl Iterator<Item = (&'static ItemPath, &'static ItemPath)> {
    IMPORTS.iter().flat_map(|(module, targets)| targets.iter().map(move |target| (module, target)))
}

/// Appends `mod` to a module that has children, so that its `mod.rs` is a sibling of theirs.
fn locate_file(module: &ItemPath) -> ItemPath {
    let has_children = IMPORTS.keys().any(|it| it.len() > module.len() && it.starts_with(module));
    module.iter().cloned().chain(has_children.then(|| "mod".into())).collect()
}

fn get_depth(module: &ItemPath) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&module[0].as_str())).unwrap_or(LAYERS.len())
}

#[test]
fn no_module_imports_one_above_or_beside_it() {
    assert!(list_edges().any(|(module, target)| module[0] == "engine" && target[0] == "store"));
    for (module, target) in list_edges().filter(|(module, target)| module[0] != target[0]) {
        let is_below = get_depth(target) > get_depth(module) || get_depth(target) == LAYERS.len();
        assert!(is_below, "{module:?} imports {target:?}");
    }
}

#[test]
fn no_module_has_a_forbidden_import() {
    for (name, forbidden) in FORBIDDEN_IMPORTS {
        let mut edges =
            list_edges().filter(|(module, _)| module.starts_with(&split_path(name))).peekable();
        assert!(edges.peek().is_some(), "{name} has no imports");
        for (module, target) in edges {
            let is_forbidden = forbidden.iter().any(|other| target.starts_with(&split_path(other)));
            assert!(!is_forbidden, "{module:?} imports {target:?}");
        }
    }
    for (module, target) in list_edges() {
        let is_own_module = IMPORTS.contains_key(&target[..1]);
        assert!(
            module[0] != "model" || target[0] == "model" || !is_own_module,
            "{module:?} imports {target:?}"
        );
        let is_shared_sql =
            module[0] == "store" && !module.starts_with(&split_path("store::sqlite"));
        assert!(!is_shared_sql || target[0] != "rusqlite", "{module:?} imports {target:?}");
    }
}

#[test]
fn no_directory_has_an_import_cycle() {
    let edges: Vec<_> =
        list_edges().map(|(module, target)| (locate_file(module), locate_file(target))).collect();
    let mut siblings = BTreeSet::new();
    for (module, target) in &edges {
        if let Some(index) = module.iter().zip(target).position(|(left, right)| left != right) {
            siblings.insert((&module[..=index], &target[..=index]));
        }
    }
    assert!(siblings.iter().any(|(module, _)| module.len() > 2));
    assert!(siblings.iter().any(|(module, _)| module.ends_with(&["mod".into()])));
    // An edge to a module with no imports, or from one with no importer, is in no cycle.
    loop {
        let (importers, imported): (BTreeSet<_>, BTreeSet<_>) = siblings.iter().copied().unzip();
        let edge_count = siblings.len();
        siblings.retain(|(module, target)| imported.contains(module) && importers.contains(target));
        if siblings.len() == edge_count {
            break;
        }
    }
    assert_eq!(siblings, BTreeSet::new());
}
