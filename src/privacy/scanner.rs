//! Scans a text for personal data: by field, by form and as prose, through each level of encoding.

use std::ops::Range;

use foldhash::HashMap;

use super::{
    detect::{Detector, Label, is_inert},
    encoded::{self, Content, MIN_BASE64_LENGTH},
    kind,
    known::Known,
    prose::{find_in_prose, split_value},
    structure::{
        Field, FieldRules, Form, Keys, Outline, Treatment, classify_fields, read_json, read_lines,
        read_markup,
    },
    view::Layer,
};

/// How many times a text may be nested in another as a JSON string or in base64.
const MAX_NESTING: usize = 6;
/// Limits on the cache of clean values: the length of each in bytes, and their number.
const MAX_CACHED_LENGTH: usize = 256;
const MAX_CACHED_COUNT: usize = 4096;

/// A range of the scanned text.
#[derive(Clone)]
pub struct Find<'a> {
    pub range: Range<usize>,
    pub kind: &'a str,
    /// The levels of JSON escapes around the value.
    pub depth: usize,
}

#[derive(Default)]
pub struct Findings<'a> {
    pub values: Vec<Find<'a>>,
    /// Encoded spans, each with its decoded text and the levels of JSON escapes around it.
    pub decodings: Vec<(Range<usize>, String, usize)>,
    /// The fields that the configuration exempts from masking.
    pub exempt_ranges: Vec<Range<usize>>,
    /// The fields that name a product, an organization or a place.
    pub entity_ranges: Vec<Range<usize>>,
}

impl Findings<'_> {
    fn get_lengths(&self) -> [usize; 4] {
        [
            self.values.len(),
            self.decodings.len(),
            self.exempt_ranges.len(),
            self.entity_ranges.len(),
        ]
    }

    /// Converts the offsets of all that was added since `get_lengths` returned `lengths`.
    fn convert_offsets(
        &mut self,
        lengths: [usize; 4],
        added_depth: usize,
        convert: impl Fn(usize) -> usize,
    ) {
        let convert = |range: &mut Range<usize>| *range = convert(range.start)..convert(range.end);
        for find in &mut self.values[lengths[0]..] {
            convert(&mut find.range);
            find.depth += added_depth;
        }
        for (range, _, depth) in &mut self.decodings[lengths[1]..] {
            convert(range);
            *depth += added_depth;
        }
        self.exempt_ranges[lengths[2]..].iter_mut().for_each(convert);
        self.entity_ranges[lengths[3]..].iter_mut().for_each(convert);
    }
}

/// Whether `range` overlaps one of `ranges`, which are sorted by their start.
pub fn overlaps_any(ranges: &[Range<usize>], range: &Range<usize>) -> bool {
    let preceding_count = ranges.partition_point(|other| other.start < range.end);
    ranges[..preceding_count].last().is_some_and(|other| other.end > range.start)
}

/// The classes of bytes in a text. Most JSON values are short, and need few of the detectors.
#[derive(Clone, Copy)]
struct ByteClasses(u8);

impl ByteClasses {
    const DIGIT: u8 = 1;
    const UPPER_CASE: u8 = 1 << 1;
    const SPACE: u8 = 1 << 2;
    const NON_ASCII: u8 = 1 << 3;
    /// Quotes and backslashes.
    const QUOTING: u8 = 1 << 4;
    /// What follows a field's name, or ends a line.
    const FIELD_SYNTAX: u8 = 1 << 5;
    /// What begins a URL, HTML or terminal escape.
    const ESCAPE: u8 = 1 << 6;
    const LOWER_CASE: u8 = 1 << 7;
    const TABLE: [u8; 256] = {
        let (mut table, mut byte) = ([Self::NON_ASCII; 256], 0_u8);
        while byte.is_ascii() {
            table[byte as usize] = match byte {
                b'0'..=b'9' => Self::DIGIT,
                b'A'..=b'Z' => Self::UPPER_CASE,
                b'a'..=b'z' => Self::LOWER_CASE,
                b' ' | b'\t' | b',' => Self::SPACE,
                b'"' | b'\'' | b'\\' | b'[' => Self::QUOTING,
                b':' | b'=' | b'<' => Self::FIELD_SYNTAX,
                b'\n' => Self::FIELD_SYNTAX | Self::SPACE,
                b'%' | b'&' | 0x1B => Self::ESCAPE,
                _ => 0,
            };
            byte += 1;
        }
        // The last byte of a full-width colon.
        table[0x9A] |= Self::FIELD_SYNTAX;
        table
    };

    fn new(text: &str) -> Self {
        // A long text has most classes, so it is not worth a pass.
        if text.len() > 1024 {
            return Self(u8::MAX);
        }
        Self(text.bytes().fold(0, |classes, byte| classes | Self::TABLE[usize::from(byte)]))
    }

    fn has_any(self, classes: u8) -> bool {
        self.0 & classes != 0
    }

    /// Whether the text may hold words or fields, as opposed to one number, date or id.
    fn may_have_words(self) -> bool {
        let has_letter = self.has_any(Self::UPPER_CASE | Self::LOWER_CASE);
        self.has_any(Self::NON_ASCII | Self::ESCAPE | Self::QUOTING)
            || has_letter && self.has_any(Self::SPACE)
            || self.has_any(Self::LOWER_CASE) && self.has_any(Self::FIELD_SYNTAX)
            || self.has_any(Self::UPPER_CASE) && !self.has_any(Self::DIGIT)
    }
}

/// What the enclosing field says about a text.
#[derive(Clone, Copy, PartialEq)]
struct Context {
    label: Label,
    is_entity: bool,
}

const FREE_TEXT: Context = Context { label: Label::None, is_entity: false };

pub struct Scanner<'a, 'k> {
    detector: &'a Detector,
    known: &'k Known,
    keys: Keys<'a>,
    /// Whether encoded text may be replaced by its decoded form, as opposed to masked whole.
    may_decode: bool,
    nesting: usize,
    /// Nested values in which nothing was found, each with the context in which it was scanned.
    clean_values: HashMap<Box<str>, Context>,
    findings: Findings<'a>,
}

impl<'a, 'k> Scanner<'a, 'k> {
    pub fn new(
        detector: &'a Detector,
        known: &'k Known,
        rules: FieldRules<'a>,
        may_decode: bool,
    ) -> Self {
        Self {
            detector,
            known,
            keys: Keys::new(rules),
            may_decode,
            nesting: 0,
            clean_values: HashMap::default(),
            findings: Findings::default(),
        }
    }

    pub fn scan_text(mut self, text: &str) -> Findings<'a> {
        self.scan_document(text, FREE_TEXT);
        self.findings.exempt_ranges.sort_by_key(|range| range.start);
        self.findings.entity_ranges.sort_by_key(|range| range.start);
        self.findings
    }

    /// Runs `scan` on a part of `text`, and converts its findings to offsets in `text`.
    fn scan_slice(
        &mut self,
        text: &str,
        range: Range<usize>,
        added_depth: usize,
        scan: impl FnOnce(&mut Self, &str),
    ) {
        let lengths = self.findings.get_lengths();
        scan(self, &text[range.clone()]);
        self.findings.convert_offsets(lengths, added_depth, |offset| range.start + offset);
    }

    /// Runs `scan` on `layer` if there is one, and otherwise on `text`, which it was decoded from.
    fn scan_layer(&mut self, text: &str, layer: Option<Layer>, scan: impl FnOnce(&mut Self, &str)) {
        let Some(layer) = layer else { return scan(self, text) };
        let lengths = self.findings.get_lengths();
        scan(self, layer.get_text());
        self.findings.convert_offsets(lengths, 0, |offset| layer.get_source_offset(offset));
    }

    fn add_value(&mut self, text: &str, range: Range<usize>, kind: &'a str) {
        split_value(&text[range.clone()], kind, |part| {
            let range = range.start + part.start..range.start + part.end;
            self.findings.values.push(Find { range, kind, depth: 0 });
        });
    }

    fn scan_document(&mut self, text: &str, context: Context) {
        if is_inert(text) {
            return self.find_by_form(text, context.label);
        }
        let classes = ByteClasses::new(text);
        if !classes.may_have_words() {
            self.scan_encoded_spans(text);
            return self.find_by_form(text, context.label);
        }
        // Records repeat their products, statuses and notes.
        let is_cacheable = text.len() <= MAX_CACHED_LENGTH && self.nesting > 0;
        if is_cacheable && self.clean_values.get(text) == Some(&context) {
            return;
        }
        let lengths = self.findings.get_lengths();
        self.scan_words(text, classes, context);
        if is_cacheable
            && lengths == self.findings.get_lengths()
            && self.clean_values.len() < MAX_CACHED_COUNT
        {
            self.clean_values.insert(text.into(), context);
        }
    }

    fn scan_words(&mut self, text: &str, classes: ByteClasses, context: Context) {
        let mut gaps = Vec::new();
        let mut offset = 0;
        if classes.has_any(ByteClasses::QUOTING) && self.nesting < MAX_NESTING {
            self.nesting += 1;
            let mut open_keys = Vec::new();
            while let Some((range, outline)) =
                read_json(text, offset, &mut self.keys, &mut open_keys)
            {
                gaps.extend(
                    Some(offset..range.start).filter(|gap| !text[gap.clone()].trim().is_empty()),
                );
                offset = range.end;
                for field in classify_fields(&outline, &self.keys) {
                    self.scan_json_field(text, &field);
                }
            }
            self.nesting -= 1;
        }
        if gaps.is_empty() && text[offset..].trim().is_empty() {
            return;
        }
        let may_have_fields = classes.has_any(ByteClasses::FIELD_SYNTAX);
        let cells = if may_have_fields { self.scan_plain_fields(text) } else { Vec::new() };
        let first_value = self.findings.values.len();
        for gap in gaps.into_iter().chain(Some(offset..text.len())) {
            self.scan_slice(text, gap, 0, |scanner, gap| scanner.scan_gap(gap, classes, context));
        }
        if !cells.is_empty() {
            let added = self.findings.values.split_off(first_value);
            self.findings
                .values
                .extend(added.into_iter().filter(|find| !is_overruled(find, &cells)));
        }
    }

    fn scan_json_field(&mut self, text: &str, field: &Field<'a>) {
        let is_string = field.form != Form::Literal;
        self.scan_slice(text, field.range.clone(), usize::from(is_string), |scanner, spelling| {
            let layer = spelling
                .as_bytes()
                .contains(&b'\\')
                .then(|| Layer::decode_escapes(spelling))
                .flatten();
            scanner.scan_layer(spelling, layer, |scanner, value| {
                let treatment = scanner.apply_treatment(value, field);
                let label = if field.label == Label::None { Label::Unrelated } else { field.label };
                let context = Context { label, is_entity: treatment == Treatment::Entity };
                match treatment {
                    Treatment::Mask(_) | Treatment::Exempt => {}
                    _ if is_string => scanner.scan_document(value, context),
                    _ => scanner.find_by_form(value, label),
                }
            });
        });
    }

    /// Records what `field` says about all of `value`, and returns that.
    fn apply_treatment(&mut self, value: &str, field: &Field<'a>) -> Treatment<'a> {
        let treatment = match field.decide_treatment(value) {
            Treatment::Mask(kind) if !field.is_configured() && !self.detector.is_enabled(kind) => {
                Treatment::Search
            }
            treatment => treatment,
        };
        match treatment {
            Treatment::Mask(kind) => self.add_value(value, 0..value.len(), kind),
            Treatment::Exempt => self.findings.exempt_ranges.push(0..value.len()),
            Treatment::Entity => self.findings.entity_ranges.push(0..value.len()),
            Treatment::Search => {}
        }
        treatment
    }

    /// Scans lines, tables and markup. Returns the cells whose heading overrules their content.
    fn scan_plain_fields(&mut self, text: &str) -> Vec<Cell> {
        let (mut outline, mut cells) = (Outline::default(), Vec::new());
        read_lines(text, &mut self.keys, &mut outline);
        read_markup(text, &mut self.keys, &mut outline);
        for field in classify_fields(&outline, &self.keys) {
            self.scan_slice(text, field.range.clone(), 0, |scanner, value| {
                let treatment = scanner.apply_treatment(value, &field);
                let is_labelled_number = field.label != Label::None
                    && field.form == Form::Delimited
                    && value.bytes().all(|byte| byte.is_ascii_digit() || b" -".contains(&byte));
                if is_labelled_number {
                    scanner.find_by_form(value, field.label);
                }
                let is_settled = matches!(treatment, Treatment::Mask(_)) || is_labelled_number;
                if is_settled || treatment == Treatment::Entity {
                    cells.push(Cell { range: field.range.clone(), is_settled });
                }
            });
        }
        cells.sort_by_key(|cell| cell.range.start);
        cells
    }

    /// Scans text that lies outside any JSON value.
    fn scan_gap(&mut self, text: &str, classes: ByteClasses, context: Context) {
        // Away from quotes a backslash is itself, as in `CORP\tom`.
        let has_escapes = classes.has_any(ByteClasses::QUOTING)
            && text.contains('\\')
            && (text.contains("\\\"")
                || text.contains("\\u")
                || self.nesting == 0 && text.contains(['"', '\'']));
        if has_escapes
            && self.nesting < MAX_NESTING
            && let Some(layer) = Layer::decode_escapes(text)
        {
            self.nesting += 1;
            self.scan_slice(text, 0..text.len(), 1, |scanner, text| {
                scanner.scan_layer(text, Some(layer), |scanner, text| {
                    scanner.scan_document(text, context)
                });
            });
            self.nesting -= 1;
            return;
        }
        self.scan_encoded_spans(text);
        let may_fold = classes.has_any(ByteClasses::ESCAPE | ByteClasses::NON_ASCII);
        let folded = may_fold.then(|| Layer::fold_characters(text)).flatten();
        // What looks like an escape may not be one, as in `like '%4012888888881881%'`.
        if folded.is_some() {
            self.find_by_form(text, context.label);
        }
        self.scan_layer(text, folded, |scanner, text| {
            scanner.find_by_form(text, context.label);
            if !context.is_entity || classes.has_any(ByteClasses::DIGIT) {
                find_in_prose(text, |range, kind| {
                    if scanner.detector.is_enabled(kind)
                        && !(context.is_entity && kind == kind::NAME)
                    {
                        scanner.add_value(text, range, kind);
                    }
                });
            }
        });
    }

    fn find_by_form(&mut self, text: &str, label: Label) {
        let values = &mut self.findings.values;
        self.detector.find(text, label, |range, kind| values.push(Find { range, kind, depth: 0 }));
    }

    fn scan_encoded_spans(&mut self, text: &str) {
        if text.len() < MIN_BASE64_LENGTH || self.nesting >= MAX_NESTING {
            return;
        }
        let mut spans = if self.may_decode && text.contains('=') {
            encoded::find_mail_encodings(text)
        } else {
            Vec::new()
        };
        let mail_span_count = spans.len();
        spans.extend(encoded::find_base64(text));
        for (index, (range, content)) in spans.into_iter().enumerate() {
            let kind = match content {
                Content::File => Some(kind::FILE).filter(|kind| self.detector.is_enabled(kind)),
                Content::Declared(decoded) if self.may_decode => {
                    self.findings.decodings.push((range, decoded, 0));
                    continue;
                }
                Content::Declared(decoded) | Content::Inferred(decoded) => {
                    let kind = self.find_any_kind(&decoded);
                    // A cursor or a token must reach a tool exactly as it is, so it is masked whole.
                    let is_token = index >= mail_span_count
                        && (!decoded.contains([' ', '\n', '，'])
                            || text[..range.start].ends_with('.'));
                    if kind.is_some() && self.may_decode && !is_token {
                        self.findings.decodings.push((range, decoded, 0));
                        continue;
                    }
                    kind
                }
            };
            self.findings.values.extend(kind.map(|kind| Find { range, kind, depth: 0 }));
        }
    }

    /// The kind of a personal value in `text`: a secret's if there is one, so that it is encrypted.
    fn find_any_kind(&mut self, text: &str) -> Option<&'a str> {
        let outer = std::mem::take(&mut self.findings);
        self.nesting += 1;
        self.scan_document(text, FREE_TEXT);
        self.nesting -= 1;
        let inner = std::mem::replace(&mut self.findings, outer);
        let mut has_known_value = !inner.decodings.is_empty();
        self.known.find_values(text, |_, _| has_known_value = true);
        inner
            .values
            .iter()
            .map(|find| find.kind)
            .min_by_key(|found| ![kind::CARD, kind::PASSWORD, kind::API_KEY].contains(found))
            .or(has_known_value.then_some(kind::FILE))
    }
}

/// A field outside JSON, which the scan of the surrounding text passes over too.
struct Cell {
    range: Range<usize>,
    /// Its heading has decided what it holds. Otherwise it names an entity.
    is_settled: bool,
}

fn is_overruled(find: &Find, cells: &[Cell]) -> bool {
    let preceding_count = cells.partition_point(|cell| cell.range.start <= find.range.start);
    cells[..preceding_count].last().is_some_and(|cell| {
        find.range.end <= cell.range.end && (cell.is_settled || find.kind == kind::NAME)
    })
}
