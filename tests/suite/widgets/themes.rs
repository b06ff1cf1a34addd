use std::{collections::HashSet, fs};

use countersign::{
    config::Home,
    model::CallState,
    tui::theme::{Colors, Theme},
};
use ratatui::style::{Color, Modifier};

use super::dark;

/// Loads `name` with `source` as the user's `mine.toml`.
fn load(name: &str, source: &str, colors: Colors) -> Result<Theme, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("themes")).unwrap();
    fs::write(folder.path().join("themes/mine.toml"), source).unwrap();
    Theme::load_theme(name, &Home::at(folder.path()), colors).map_err(|error| error.to_string())
}

/// As WCAG 2 defines it, with xterm's 256 colours.
fn luminance(color: Color) -> f64 {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let rgb = match color {
        Color::Rgb(r, g, b) => [r, g, b],
        Color::Indexed(index @ 232..) => [8 + 10 * (index - 232); 3],
        Color::Indexed(index @ 16..) => [36, 6, 1].map(|place| level((index - 16) / place % 6)),
        other => panic!("{other} depends on the terminal"),
    };
    let [r, g, b] = rgb.map(|part| match f64::from(part) / 255.0 {
        part @ ..=0.04045 => part / 12.92,
        part => ((part + 0.055) / 1.055).powf(2.4),
    });
    0.2126 * r + 0.7152 * g + 0.0722 * b
}

#[test]
fn every_style_has_enough_contrast() {
    for (name, least) in [("dark", 4.5), ("light", 4.5), ("high-contrast", 7.0)] {
        for colors in [Colors::True, Colors::Ansi256] {
            let mut theme = load(name, "", colors).unwrap();
            let screen = theme.screen;
            for (key, style) in theme.list_styles() {
                let style = screen.patch(*style);
                let [a, b] = [style.fg, style.bg].map(|color| luminance(color.unwrap()) + 0.05);
                let contrast = a.max(b) / a.min(b);
                let least = if key == "border" { 3.0 } else { least };
                assert!(contrast >= least, "{name} {key} with {colors:?}: {contrast:.2}");
            }
        }
    }
}

#[test]
fn without_colour_states_focus_and_selection_still_differ() {
    use CallState::{Cancelled, Checked, Denied, Done, Failed, Invalid, Running, Unknown, Waiting};
    for name in ["dark", "light", "high-contrast", "ansi"] {
        let mut theme = load(name, "", Colors::None).unwrap();
        assert!(
            theme.list_styles().iter().all(|(_, style)| style.fg.is_none() && style.bg.is_none())
        );
        assert!(theme.selection.add_modifier.contains(Modifier::REVERSED));
        assert!(theme.screen.add_modifier.is_empty());
        assert_ne!(theme.border, theme.border_focused);
        assert_ne!(theme.found, theme.text);
    }
    let states = [Checked, Invalid, Denied, Waiting, Cancelled, Running, Done, Failed, Unknown];
    let symbols: HashSet<_> = states.iter().map(|&state| dark().call_state(state).symbol).collect();
    assert_eq!(symbols.len(), states.len());
}

#[test]
fn the_terminal_says_how_many_colours_it_has() {
    let colors = |set: &[(&str, &str)]| {
        Colors::from_variables(|name| {
            set.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into())
        })
    };
    assert_eq!(colors(&[("NO_COLOR", "1"), ("COLORTERM", "truecolor")]), Colors::None);
    assert_eq!(colors(&[("NO_COLOR", ""), ("COLORTERM", "truecolor")]), Colors::True);
    assert_eq!(colors(&[("TERM", "xterm-256color")]), Colors::Ansi256);
    assert_eq!(colors(&[("TERM", "linux")]), Colors::Ansi16);
    assert_eq!(Theme::select_automatic(false, Colors::Ansi16).error.fg, Some(Color::Red));
}

#[test]
fn a_users_theme_changes_a_built_in_one_however_it_was_saved() {
    let source =
        "extends = \"light\"\n[palette]\nblue = \"#000080\"\n[styles]\nerror = \"bold red\"\n";
    let theme = load("mine", source, Colors::True).unwrap();
    let light = load("light", "", Colors::True).unwrap();
    assert_eq!(theme.accent.fg, Some(Color::Rgb(0, 0, 128)));
    assert_eq!((theme.error, theme.screen), (light.error.bold(), light.screen));
    assert_eq!(
        load("mine", &format!("\u{feff}{}", source.replace('\n', "\r\n")), Colors::True),
        Ok(theme)
    );
}

#[test]
fn mistakes_name_their_line_and_the_way_out() {
    for (source, expected) in [
        ("[styles]\n\neror = \"red\"", "line 3: there is no style `eror`. Did you mean `error`?"),
        ("[styles]\nerror = \"bold rde\"", "line 2: `rde` is not a colour"),
        ("[palette]\nred = \"#ff00é\"", "line 2: `#ff00é` is not a colour"),
        ("[styles]\nerror = \"red on\"", "line 2: `on` needs a colour"),
        ("extends = \"mine\"", "line 1: `extends` must be one of dark, light"),
        ("\n[colours]", "line 2: unknown field `colours`"),
    ] {
        let error = load("mine", source, Colors::True).unwrap_err();
        assert!(error.contains(&format!("mine.toml, {expected}")), "{error}");
    }
    let error = load("solar", "", Colors::True).unwrap_err();
    assert!(error.contains("dark, light, high-contrast, ansi, mine"), "{error}");
}

#[test]
fn the_manual_lists_every_style() {
    let manual = include_str!("../../../docs/themes.md");
    for (key, _) in dark().list_styles() {
        assert!(manual.contains(&format!("`{key}`")), "{key}");
    }
}
