//! The README's pictures: the demo at an approval and in its inbox, cell for cell as the terminal shows it.
//!
//! `UPDATE_DOCS=1 cargo test chat::picture` writes them to `docs/`.

use std::fmt::{self, Write};

use vt100::{Cell, Color, Screen};

use crate::support::{
    desk::Desk,
    terminal::{DOWN, ENTER, F2, IN_INPUT, Terminal},
};

const COLUMNS: u16 = 112;
const APPROVAL_ROWS: u16 = 20;
const INBOX_ROWS: u16 = 32;
/// In pixels.
const CELL: (u16, u16) = (9, 18);
const MARGIN: u16 = 12;

#[test]
fn the_demo_at_an_approval_in_dark_and_light() {
    for (theme, steps) in [("dark", 1), ("light", 2)] {
        let desk = Desk::new().offline().env("COLORTERM", "truecolor");
        let mut terminal = Terminal::open(&desk, &["demo"], (COLUMNS, INBOX_ROWS));
        terminal.enter("/theme").sees("› auto");
        terminal.press(&DOWN.repeat(steps), &format!("› {theme}")).keys(ENTER).sees_no("Theme");

        terminal.sees("8 in /inbox");
        terminal.press(F2, "8 waiting").sees("REPEAT");
        terminal.sees("FREE TEXT");
        terminal
            .press(&DOWN.repeat(5), "Refund 449.00 on ORD-2024-017 ")
            .sees("Note to the assistant");
        terminal.until("the whole prompt", |it| it.contains("Order now") && it.contains("6 of 8"));
        save_picture("inbox", theme, &svg(&terminal.screen()).unwrap());

        terminal.press(F2, IN_INPUT).resize(COLUMNS, APPROVAL_ROWS);
        terminal.enter("The kettle in ORD-2024-001 arrived broken.").sees("y approve");
        terminal.sees("Order now");
        let picture = svg(&terminal.screen()).unwrap();
        terminal.quit();
        assert!(picture.contains(">HIGH RISK<") && picture.contains("DEMO"));
        save_picture("approval", theme, &picture);
    }
}

fn save_picture(name: &str, theme: &str, picture: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(format!("{}/docs/{name}-{theme}.svg", env!("CARGO_MANIFEST_DIR")), picture)
            .unwrap();
    }
}

fn svg(screen: &Screen) -> Result<String, fmt::Error> {
    let row_count = screen.size().0.get();
    let (width, height) = (COLUMNS * CELL.0 + 2 * MARGIN, row_count * CELL.1 + 2 * MARGIN);
    let paper = hex(screen.cell(0, 0).unwrap().bgcolor());
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' font-size='14.95' \
         font-family='DejaVu Sans Mono, Menlo, Consolas, monospace' xml:space='preserve'>\n\
         <rect width='{width}' height='{height}' rx='8' fill='{paper}'/>\n"
    );
    for row in 0..row_count {
        let cells: Vec<_> = (0..COLUMNS).map(|column| screen.cell(row, column).unwrap()).collect();
        let (mut x, y) = (MARGIN, MARGIN + row * CELL.1);
        for run in cells.chunk_by(|a, b| look(a) == look(b)) {
            let width = u16::try_from(run.len()).unwrap() * CELL.0;
            let (ink, ground, style) = look(run[0]);
            if ground != paper {
                write!(
                    svg,
                    "<rect x='{x}' y='{y}' width='{width}' height='{}' fill='{ground}'/>",
                    CELL.1
                )?;
            }
            let text: String = run.iter().map(|cell| cell.contents()).collect();
            let words = text.trim();
            if !words.is_empty() {
                let columns = |text: &str| u16::try_from(text.chars().count()).unwrap() * CELL.0;
                let start = x + columns(&text) - columns(text.trim_start());
                let escaped = words.replace('&', "&amp;").replace('<', "&lt;");
                let place = format!("x='{start}' y='{}' textLength='{}'", y + 14, columns(words));
                write!(svg, "<text {place} fill='{ink}'{style}>{escaped}</text>")?;
            }
            x += width;
        }
        svg.push('\n');
    }
    Ok(svg + "</svg>\n")
}

/// The colours of the text and of what is behind it, and the text's other attributes.
fn look(cell: &Cell) -> (String, String, String) {
    let attributes = [
        (cell.bold(), " font-weight='bold'"),
        (cell.italic(), " font-style='italic'"),
        (cell.underline(), " text-decoration='underline'"),
    ];
    let style = attributes.iter().filter(|(is_set, _)| *is_set).map(|(_, text)| *text).collect();
    let (ink, ground) = (hex(cell.fgcolor()), hex(cell.bgcolor()));
    if cell.inverse() { (ground, ink, style) } else { (ink, ground, style) }
}

fn hex(color: Color) -> String {
    let Color::Rgb(r, g, b) = color else { panic!("a named theme paints every cell: {color:?}") };
    format!("#{r:02x}{g:02x}{b:02x}")
}
