//! The encoding and the glyph widths of a PDF font.

use std::collections::HashMap;

use lopdf::{Dictionary, Document, Encoding, Object};

/// In thousandths of the font size. The standard fonts list no widths.
const DEFAULT_WIDTH: f32 = 500.0;
const MAX_CMAP_BYTES: usize = 4_000_000;

pub struct Font<'a> {
    encoding: Option<Encoding<'a>>,
    /// Bytes per character code.
    code_length: usize,
    widths: HashMap<u16, f32>,
    default_width: f32,
    /// The size of its decompressed character map and its widths.
    pub byte_count: usize,
}

impl<'a> Font<'a> {
    pub fn new(document: &'a Document, dictionary: &'a Dictionary) -> Self {
        let resolve =
            |object: &'a Object| document.dereference(object).map_or(object, |(_, target)| target);
        let get_array = |dictionary: &'a Dictionary, key: &[u8]| {
            dictionary
                .get_deref(key, document)
                .and_then(Object::as_array)
                .map_or(&[][..], Vec::as_slice)
        };
        let read_code = |object: &'a Object| u16::try_from(resolve(object).as_i64().ok()?).ok();
        let read_widths = |first_code: u16, list: &'a [Object]| {
            (first_code..=u16::MAX).zip(
                list.iter().map(move |width| resolve(width).as_float().unwrap_or(DEFAULT_WIDTH)),
            )
        };
        let encoding = dictionary.get_font_encoding_with_limit(document, MAX_CMAP_BYTES).ok();
        let map = dictionary.get_deref(b"ToUnicode", document).and_then(Object::as_stream);
        let map_length = map.map_or(0, |map| {
            map.get_plain_content_with_limit(MAX_CMAP_BYTES).map_or(MAX_CMAP_BYTES, |it| it.len())
        });
        let create_font = |code_length, widths: HashMap<u16, f32>, default_width| Self {
            byte_count: map_length + widths.len() * size_of::<(u16, f32)>(),
            encoding,
            code_length,
            widths,
            default_width,
        };
        let descendant = get_array(dictionary, b"DescendantFonts")
            .first()
            .and_then(|font| resolve(font).as_dict().ok());
        let Some(descendant) = descendant else {
            let first_code = dictionary.get(b"FirstChar").ok().and_then(read_code).unwrap_or(0);
            let scale = get_array(dictionary, b"FontMatrix")
                .first()
                .and_then(|x| x.as_float().ok())
                .map_or(1.0, |x| x * 1000.0);
            let widths = read_widths(first_code, get_array(dictionary, b"Widths"))
                .map(|(code, width)| (code, width * scale));
            return create_font(1, widths.collect(), DEFAULT_WIDTH);
        };
        // Each entry is `first [width …]` or `first last width`.
        let (mut widths, mut rest, mut remaining_count) =
            (HashMap::new(), get_array(descendant, b"W"), 1_usize << 17);
        while let [first, second, tail @ ..] = rest
            && let Some(first) = read_code(first)
        {
            rest = tail;
            if let Ok(list) = resolve(second).as_array() {
                widths.extend(read_widths(first, list));
            } else if let (Some(last), Some(width)) = (read_code(second), rest.split_off_first()) {
                let codes = (first..=last).take(remaining_count);
                remaining_count -= codes.len();
                widths.extend(codes.map(|code| (code, width.as_float().unwrap_or(DEFAULT_WIDTH))));
            }
        }
        let default_width = descendant.get(b"DW").and_then(Object::as_float).unwrap_or(1000.0);
        create_font(2, widths, default_width)
    }

    /// `None` if the font does not map its codes to Unicode.
    pub fn decode_text(&self, codes: &[u8]) -> Option<String> {
        self.encoding.as_ref()?.bytes_to_string(codes).ok()
    }

    /// The width of `codes` in multiples of the font size, with `spacing` added for each glyph.
    pub fn measure_width(&self, codes: &[u8], spacing: f32) -> f32 {
        let get_width = |code: &[u8]| {
            let code = code.iter().fold(0, |code: u16, byte| code << 8 | u16::from(*byte));
            self.widths.get(&code).unwrap_or(&self.default_width) / 1000.0 + spacing
        };
        codes.chunks(self.code_length).map(get_width).sum()
    }
}
