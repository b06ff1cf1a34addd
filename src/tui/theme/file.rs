//! Reading a theme file.

use std::{
    collections::BTreeMap,
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;
use toml::Spanned;

use super::{colors::Colors, styles::Theme};
use crate::config::{Home, read_text};

/// One line that names the file, the mistake and what to do.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ThemeError(String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    extends: Option<Spanned<String>>,
    #[serde(default)]
    palette: BTreeMap<String, Spanned<String>>,
    #[serde(default)]
    styles: BTreeMap<String, Spanned<String>>,
}

const MAX_BYTES: usize = 1 << 20;

/// In place of a theme's name: dark or light, as the terminal is.
pub const AUTOMATIC: &str = "auto";

const BUILT_IN: [(&str, &str); 4] = [
    ("dark", include_str!("../../../themes/dark.toml")),
    ("light", include_str!("../../../themes/light.toml")),
    ("high-contrast", include_str!("../../../themes/high-contrast.toml")),
    ("ansi", include_str!("../../../themes/ansi.toml")),
];

impl Theme {
    /// Dark or light, on the terminal's own background and with its own colour for plain text.
    pub fn select_automatic(light_background: bool, colors: Colors) -> Self {
        let (name, source) = BUILT_IN[usize::from(light_background)];
        let theme = parse_theme(name, source, Path::new(name)).expect("built-in themes are valid");
        Self { screen: Style::new(), ..theme }.fit_colors(colors)
    }

    /// The user's `themes/NAME.toml` if there is one, or else the built-in theme of that name.
    pub fn load_theme(name: &str, home: &Home, colors: Colors) -> Result<Self, ThemeError> {
        Ok(read_theme(name, home)?.fit_colors(colors))
    }

    /// The built-in themes, then the user's own.
    pub fn list_names(home: &Home) -> Vec<String> {
        let built_in = BUILT_IN.map(|(name, _)| name.to_owned());
        let own = own_names(home).into_iter().filter(|name| !built_in.contains(name));
        built_in.iter().cloned().chain(own).collect()
    }
}

fn read_theme(name: &str, home: &Home) -> Result<Theme, ThemeError> {
    let path = folder(home).join(format!("{name}.toml"));
    match (read_text(&path, MAX_BYTES), built_in(name)) {
        (Ok(source), _) => parse_theme(name, &source, &path),
        (Err(error), _) if error.kind() != ErrorKind::NotFound => Err(ThemeError(format!(
            "cannot read {}: {error}. A theme is a TOML file, saved as UTF-8",
            path.display()
        ))),
        (Err(_), Some(source)) => parse_theme(name, source, Path::new(name)),
        (Err(_), None) => Err(ThemeError(format!(
            "there is no theme \"{name}\". Choose one of {}, or write {}",
            Theme::list_names(home).join(", "),
            path.display()
        ))),
    }
}

fn own_names(home: &Home) -> Vec<String> {
    let files = fs::read_dir(folder(home)).into_iter().flatten().flatten();
    let mut names: Vec<_> = files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
        .collect();
    names.sort();
    names
}

/// What a file leaves out comes from the built-in theme that it extends, dark unless it says.
fn parse_theme(name: &str, source: &str, path: &Path) -> Result<Theme, ThemeError> {
    let mistake = |at: usize, message: &str| {
        let line = source.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1;
        ThemeError(format!("{}, line {line}: {message}", path.display()))
    };
    let read = |source| {
        toml::from_str::<File>(source)
            .map_err(|error| mistake(error.span().map_or(0, |span| span.start), error.message()))
    };
    let mut file = read(source)?;
    let mut theme = Theme { name: name.into(), ..Theme::default() };
    let mut styles = theme.list_styles();

    let base = match &file.extends {
        Some(base) => Some(built_in(base.get_ref()).ok_or_else(|| {
            let names = BUILT_IN.map(|(name, _)| name).join(", ");
            mistake(base.span().start, &format!("`extends` must be one of {names}"))
        })?),
        None if styles.iter().all(|(key, _)| file.styles.contains_key(*key)) => None,
        None => built_in("dark"),
    };
    if let Some(base) = base {
        let base = read(base)?;
        file.palette = base.palette.into_iter().chain(file.palette).collect();
        file.styles = base.styles.into_iter().chain(file.styles).collect();
    }

    let mut palette = BTreeMap::new();
    for (key, value) in &file.palette {
        let color = color(value.get_ref()).map_err(|why| mistake(value.span().start, &why))?;
        palette.insert(key.as_str(), color);
    }
    for (key, value) in &file.styles {
        let at = value.span().start;
        let Some((_, slot)) = styles.iter_mut().find(|(known, _)| known == key) else {
            let known = styles.iter().map(|(known, _)| *known);
            let nearest = known.min_by_key(|known| strsim::levenshtein(known, key)).unwrap_or("");
            return Err(mistake(
                at,
                &format!("there is no style `{key}`. Did you mean `{nearest}`?"),
            ));
        };
        **slot = style(value.get_ref(), &palette).map_err(|why| mistake(at, &why))?;
    }
    Ok(theme)
}

/// Reads words such as `bold white on red`.
fn style(words: &str, palette: &BTreeMap<&str, Color>) -> Result<Style, String> {
    let color = |word| palette.get(word).copied().map_or_else(|| color(word), Ok);
    let mut style = Style::new();
    let mut words = words.split_whitespace();
    while let Some(word) = words.next() {
        style = match word {
            "bold" => style.add_modifier(Modifier::BOLD),
            "dim" => style.add_modifier(Modifier::DIM),
            "italic" => style.add_modifier(Modifier::ITALIC),
            "underline" => style.add_modifier(Modifier::UNDERLINED),
            "reverse" => style.add_modifier(Modifier::REVERSED),
            "on" => style.bg(color(words.next().ok_or("`on` needs a colour after it")?)?),
            _ => style.fg(color(word)?),
        };
    }
    Ok(style)
}

fn color(word: &str) -> Result<Color, String> {
    word.parse().map_err(|_| {
        format!("`{word}` is not a colour. Write #rrggbb, 0 to 255, or a name such as light-blue")
    })
}

fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, source)| *source)
}

fn folder(home: &Home) -> PathBuf {
    home.config_dir.join("themes")
}
