//! Extracts the text layer of a PDF.
//!
//! Positions decide where spaces and line breaks go, because a card number that is split, or glued
//! to its neighbour, would escape masking. lopdf's own extraction ignores them.

use std::{collections::HashMap, fmt::Write, rc::Rc};

use lopdf::{Dictionary, Document, Object, content::Content};

use super::{
    pdf_font::Font,
    pdf_load::{MAX_FORM_DEPTH, MAX_STREAM_BYTES, MAX_TOTAL_BYTES, PdfError, load_document},
};

/// The least that drawing a form and loading a font count towards `MAX_TOTAL_BYTES`.
const MIN_FORM_BYTES: usize = 1000;
const MIN_FONT_BYTES: usize = 4000;
/// The limit on saved graphics states. Some writers never restore theirs.
const MAX_SAVED_STATE_COUNT: usize = 100_000;
/// A string is decoded in pieces of this many bytes, since one code may map to many characters.
const MAX_DECODED_CODE_BYTES: usize = 4096;
/// A horizontal gap of this many font sizes is a space, and one of the second size separates cells.
const SPACE_GAP: f32 = 0.15;
const CELL_GAP: f32 = 2.0;

/// The text of every page, or `None` if no page has a text layer, as in a scan.
pub fn extract_pdf_text(bytes: &[u8]) -> Result<Option<String>, PdfError> {
    let document = load_document(bytes)?;
    let mut extractor = Extractor {
        document: &document,
        fonts: HashMap::new(),
        remaining_bytes: MAX_TOTAL_BYTES,
        text: String::new(),
        previous_end: None,
    };
    let (mut text, mut has_text) = (String::new(), false);
    // Decompressing is much faster than parsing, so a PDF that is too large is refused first.
    let mut pages = Vec::new();
    for (number, page) in document.get_pages() {
        let content = document.get_page_content_with_limit(page, MAX_STREAM_BYTES);
        let content = content.map_err(|_| PdfError::TooLarge)?;
        extractor.consume_bytes(content.len())?;
        pages.push((number, page, content));
    }
    for (number, page, content) in pages {
        let (own_resources, inherited) = document.get_page_resources(page)?;
        let inherited = inherited.into_iter().filter_map(|id| document.get_dictionary(id).ok());
        let resources: Vec<_> = own_resources.into_iter().chain(inherited).collect();
        extractor.previous_end = None;
        extractor.read_content(&content, &resources, State::default(), 0)?;
        for annotation in document.get_page_annotations(page).unwrap_or_default() {
            extractor.read_form_field(annotation)?;
        }
        let page_text = std::mem::take(&mut extractor.text);
        let is_blank = !page_text.contains(char::is_alphanumeric);
        has_text |= !is_blank;
        let page_text = if is_blank { "(This page has no text layer.)" } else { page_text.trim() };
        let _ = write!(text, "--- Page {number} ---\n\n{page_text}\n\n");
    }
    Ok(has_text.then(|| text.trim_end().into()))
}

/// An affine transformation, as `[a, b, c, d, e, f]`.
type Matrix = [f32; 6];

const IDENTITY: Matrix = [1.0, 0.0, 0.0, 1.0, 0.0, 0.0];

fn multiply_matrices(left: Matrix, right: Matrix) -> Matrix {
    std::array::from_fn(|index| {
        let (row, column) = (index / 2 * 2, index % 2);
        let translation = if row == 4 { right[index] } else { 0.0 };
        left[row] * right[column] + left[row + 1] * right[2 + column] + translation
    })
}

fn translate_matrix(matrix: Matrix, x: f32, y: f32) -> Matrix {
    multiply_matrices([1.0, 0.0, 0.0, 1.0, x, y], matrix)
}

#[derive(Clone)]
struct State<'a> {
    transform: Matrix,
    font: Option<Rc<Font<'a>>>,
    font_size: f32,
    character_spacing: f32,
    leading: f32,
}

impl Default for State<'_> {
    fn default() -> Self {
        Self {
            transform: IDENTITY,
            font: None,
            font_size: 1.0,
            character_spacing: 0.0,
            leading: 0.0,
        }
    }
}

struct Extractor<'a> {
    document: &'a Document,
    /// By the address of their dictionary.
    fonts: HashMap<*const Dictionary, Rc<Font<'a>>>,
    remaining_bytes: usize,
    text: String,
    /// Where on the page the last string ended.
    previous_end: Option<(f32, f32)>,
}

impl<'a> Extractor<'a> {
    fn consume_bytes(&mut self, byte_count: usize) -> Result<(), PdfError> {
        self.remaining_bytes =
            self.remaining_bytes.checked_sub(byte_count).ok_or(PdfError::TooLarge)?;
        Ok(())
    }

    fn load_font(&mut self, dictionary: &'a Dictionary) -> Result<Rc<Font<'a>>, PdfError> {
        if let Some(font) = self.fonts.get(&std::ptr::from_ref(dictionary)) {
            return Ok(font.clone());
        }
        let font = Rc::new(Font::new(self.document, dictionary));
        self.consume_bytes(font.byte_count.max(MIN_FONT_BYTES))?;
        self.fonts.insert(dictionary, font.clone());
        Ok(font)
    }

    fn find_resource(
        &self,
        resources: &[&'a Dictionary],
        category: &[u8],
        name: &[u8],
    ) -> Option<&'a Object> {
        resources.iter().find_map(|resources| {
            let entries = resources.get_deref(category, self.document).and_then(Object::as_dict);
            entries.and_then(|entries| entries.get_deref(name, self.document)).ok()
        })
    }

    fn read_content(
        &mut self,
        content: &[u8],
        resources: &[&'a Dictionary],
        mut state: State<'a>,
        depth: usize,
    ) -> Result<(), PdfError> {
        let (mut saved_states, mut line, mut cursor) = (Vec::new(), IDENTITY, IDENTITY);
        for operation in Content::decode_iter(content) {
            let operation = operation?;
            let numbers: Vec<f32> =
                operation.operands.iter().filter_map(|operand| operand.as_float().ok()).collect();
            let matrix = Matrix::try_from(&numbers[..]).unwrap_or(IDENTITY);
            let operator = operation.operator.as_str();
            match (operator, &numbers[..], &operation.operands[..]) {
                ("q", ..) if saved_states.len() == MAX_SAVED_STATE_COUNT => {
                    return Err(PdfError::TooDeep);
                }
                ("q", ..) => saved_states.push(state.clone()),
                ("Q", ..) => state = saved_states.pop().unwrap_or(state),
                ("cm", ..) => state.transform = multiply_matrices(matrix, state.transform),
                ("BT", ..) => line = IDENTITY,
                ("Tm", ..) => line = matrix,
                ("Td", &[x, y], _) => line = translate_matrix(line, x, y),
                ("TD", &[x, y], _) => (line, state.leading) = (translate_matrix(line, x, y), -y),
                ("T*" | "'" | "\"", ..) => line = translate_matrix(line, 0.0, -state.leading),
                ("TL", &[leading], _) => state.leading = leading,
                ("Tc", &[spacing], _) => state.character_spacing = spacing,
                ("Tf", &[size], [Object::Name(name), _]) => {
                    let dictionary = self
                        .find_resource(resources, b"Font", name)
                        .and_then(|font| font.as_dict().ok());
                    state.font_size = size;
                    state.font = dictionary.map(|it| self.load_font(it)).transpose()?;
                }
                ("Do", _, [Object::Name(name)]) => {
                    self.read_form(name, resources, state.clone(), depth)?
                }
                _ => {}
            }
            if matches!(operator, "BT" | "Tm" | "Td" | "TD" | "T*" | "'" | "\"") {
                cursor = line;
            }
            if let ("Tj" | "TJ" | "'" | "\"", Some(last)) = (operator, operation.operands.last()) {
                for item in last.as_array().map_or(std::slice::from_ref(last), Vec::as_slice) {
                    cursor = self.show_item(item, cursor, &state)?;
                }
            }
        }
        Ok(())
    }

    fn read_form(
        &mut self,
        name: &[u8],
        resources: &[&'a Dictionary],
        state: State<'a>,
        depth: usize,
    ) -> Result<(), PdfError> {
        let Some(Object::Stream(form)) = self.find_resource(resources, b"XObject", name) else {
            return Ok(());
        };
        if form.dict.get(b"Subtype").and_then(Object::as_name).ok() != Some(b"Form") {
            return Ok(());
        }
        if depth == MAX_FORM_DEPTH {
            return Err(PdfError::TooDeep);
        }
        let own_resources =
            form.dict.get_deref(b"Resources", self.document).and_then(Object::as_dict).ok();
        let resources: Vec<_> =
            own_resources.into_iter().chain(resources.iter().copied()).collect();
        let content =
            form.get_plain_content_with_limit(MAX_STREAM_BYTES).map_err(|_| PdfError::TooLarge)?;
        self.consume_bytes(content.len().max(MIN_FORM_BYTES))?;
        self.read_content(&content, &resources, state, depth + 1)
    }

    /// Appends a string, or applies a kerning offset. Returns the advanced cursor.
    fn show_item(
        &mut self,
        item: &Object,
        cursor: Matrix,
        state: &State,
    ) -> Result<Matrix, PdfError> {
        let (Object::String(codes, _), Some(font)) = (item, &state.font) else {
            let offset = -item.as_float().unwrap_or(0.0) / 1000.0 * state.font_size;
            return Ok(translate_matrix(cursor, offset, 0.0));
        };
        let [a, b, _, _, x, y] = multiply_matrices(cursor, state.transform);
        if let Some((previous_x, previous_y)) = self.previous_end {
            // The distance along the baseline and across it, in font sizes.
            let scale = (a * a + b * b) * state.font_size.abs();
            let along = ((x - previous_x) * a + (y - previous_y) * b) / scale;
            let across = ((y - previous_y) * a - (x - previous_x) * b) / scale;
            if across.abs() > 0.5 {
                self.text.push('\n');
            } else if along.abs() > CELL_GAP {
                self.text.push('\t');
            } else if along > SPACE_GAP && !self.text.ends_with(' ') {
                self.text.push(' ');
            }
        }
        for codes in codes.chunks(MAX_DECODED_CODE_BYTES) {
            let decoded = font.decode_text(codes).unwrap_or_default();
            self.consume_bytes(decoded.len().saturating_sub(codes.len()))?;
            self.text.extend(decoded.chars().filter(|character| !character.is_control()));
        }
        let width =
            font.measure_width(codes, state.character_spacing / state.font_size) * state.font_size;
        let cursor = translate_matrix(cursor, width, 0.0);
        let [.., x, y] = multiply_matrices(cursor, state.transform);
        self.previous_end = Some((x, y));
        Ok(cursor)
    }

    /// Appends the name and the value of a filled-in form field.
    fn read_form_field(&mut self, annotation: &Dictionary) -> Result<(), PdfError> {
        let read_text = |key: &[u8]| {
            annotation.get_deref(key, self.document).and_then(lopdf::decode_text_string)
        };
        if let (Ok(name), Ok(value)) = (read_text(b"T"), read_text(b"V")) {
            self.consume_bytes(name.len() + value.len())?;
            let _ = write!(self.text, "\n{name}: {value}");
        }
        Ok(())
    }
}
