//! How many colours the terminal has, and the nearest that it has to a theme's.

use ratatui::style::{Color, Modifier, Style};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colors {
    /// `NO_COLOR`.
    None,
    Ansi16,
    Ansi256,
    True,
}

impl Colors {
    pub fn detect() -> Self {
        Self::from_variables(|name| std::env::var(name).ok())
    }

    pub fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Self {
        let value = |name| variable(name).unwrap_or_default();
        let term = value("TERM");
        if !value("NO_COLOR").is_empty() || term == "dumb" {
            Self::None
        } else if matches!(&*value("COLORTERM"), "truecolor" | "24bit")
            || term.ends_with("-direct")
            || !value("WT_SESSION").is_empty()
        {
            Self::True
        } else if matches!(&*term, "linux" | "ansi") || term.starts_with("vt") {
            Self::Ansi16
        } else {
            Self::Ansi256
        }
    }

    /// Without colour, a style that stood out by its background is reversed instead.
    pub(super) fn fit(self, style: Style) -> Style {
        let fitted = self.fit_colors(style);
        if self == Self::None && style.bg.is_some() {
            fitted.add_modifier(Modifier::REVERSED)
        } else {
            fitted
        }
    }

    pub(super) fn fit_colors(self, style: Style) -> Style {
        let fit = |color| match (self, color) {
            (Self::None, _) => None,
            (Self::Ansi16, Color::Rgb(r, g, b)) => Some(nearest_of_16([r, g, b])),
            (Self::Ansi256, Color::Rgb(r, g, b)) => Some(nearest_of_256([r, g, b])),
            _ => Some(color),
        };
        Style { fg: style.fg.and_then(fit), bg: style.bg.and_then(fit), ..style }
    }
}

/// From the colour cube or the grey ramp. The first 16 are left out, as people redefine them.
fn nearest_of_256(rgb: [u8; 3]) -> Color {
    const LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    let level = |step: u8| LEVELS[usize::from(step)];
    let steps = rgb.map(|part| (0..6).min_by_key(|&step| level(step).abs_diff(part)).unwrap_or(0));
    let cube = (16 + 36 * steps[0] + 6 * steps[1] + steps[2], steps.map(level));
    let greys = (0..24).map(|step| (232 + step, [8 + 10 * step; 3]));
    let distance = |(_, other): &(u8, [u8; 3])| -> u32 {
        rgb.iter().zip(other).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum()
    };
    Color::Indexed(greys.chain([cube]).min_by_key(distance).unwrap_or(cube).0)
}

/// By hue, since the nearest by distance would turn most soft colours grey.
fn nearest_of_16([r, g, b]: [u8; 3]) -> Color {
    let (low, high) = (r.min(g).min(b), r.max(g).max(b));
    if high - low < 48 {
        return [Color::Black, Color::DarkGray, Color::Gray, Color::White][usize::from(high / 64)];
    }
    match [r, g, b].map(|part| part > low.midpoint(high)) {
        [true, false, false] => Color::Red,
        [true, true, _] => Color::Yellow,
        [true, false, true] => Color::Magenta,
        [false, true, false] => Color::Green,
        [false, true, true] => Color::Cyan,
        [false, false, _] => Color::Blue,
    }
}
