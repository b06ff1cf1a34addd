//! Reads what calamine does not check or expose: the archive's limits, and a sheet's hidden rows.

use std::{
    collections::HashSet,
    io::{BufReader, Cursor, Read},
};

use quick_xml::{
    XmlVersion,
    events::{BytesStart, Event},
};
use zip::ZipArchive;

use crate::{batch::input::error::InputError, net::describe_cause};

pub const MAX_EXPANDED_BYTES: u64 = 500_000_000;
const MAX_ENTRY_COUNT: usize = 10_000;
/// Worksheets compress about 10:1, and deflate reaches 1,000:1.
const MAX_COMPRESSION_RATIO: u64 = 200;
/// An archive may expand to this size at any ratio.
const RATIO_EXEMPT_BYTES: u64 = 10_000_000;
/// Of one tag or text node, and of a whole cell or shared string. Excel allows 32,767 characters.
const MAX_NODE_BYTES: u64 = 8_000_000;
const MAX_DEPTH: usize = 128;
/// The parser keeps the name of each open element.
const MAX_NAME_BYTES: usize = 1000;

pub struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    parts: Vec<Part>,
}

#[derive(Clone)]
pub struct Part {
    index: usize,
    /// As `normalize_path` returns it.
    pub path: String,
    pub expanded_bytes: u64,
}

#[derive(Default)]
pub struct SheetLayout {
    /// The rows that have a value.
    pub row_count: u64,
    /// 1-based numbers of the rows that a filter or a person has hidden.
    pub hidden_rows: HashSet<u64>,
}

impl<'a> Archive<'a> {
    /// The `zip` crate fails a read past an entry's declared size, so the declared sizes are bounds.
    pub fn open_archive(bytes: &'a [u8]) -> Result<Self, InputError> {
        let archive_bytes = bytes.len() as u64;
        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(build_format_error)?;
        if zip.len() > MAX_ENTRY_COUNT {
            return Err(build_limit_error("has over 10,000 parts"));
        }
        let (mut parts, mut expanded_bytes) = (vec![], 0_u64);
        for index in 0..zip.len() {
            let entry = zip.by_index_raw(index).map_err(build_format_error)?;
            expanded_bytes = expanded_bytes.saturating_add(entry.size());
            let path = normalize_path(&String::from_utf8_lossy(entry.name_raw()));
            parts.push(Part { index, path, expanded_bytes: entry.size() });
        }
        if expanded_bytes > MAX_EXPANDED_BYTES {
            return Err(build_limit_error("expands to over 500 MB"));
        }
        if expanded_bytes > RATIO_EXEMPT_BYTES.max(archive_bytes * MAX_COMPRESSION_RATIO) {
            return Err(build_limit_error("expands to over 200 times its size"));
        }
        Ok(Self { zip, parts })
    }

    pub fn list_parts(&self, predicate: impl Fn(&str) -> bool) -> Vec<Part> {
        self.parts.iter().filter(|part| predicate(&part.path)).cloned().collect()
    }

    pub fn read_layout(&mut self, sheet_name: &str) -> Result<SheetLayout, InputError> {
        let (mut id, mut target) = (None, None);
        self.visit_elements("workbook.xml", |name, element| {
            if name == "sheet" && get_attribute(element, "name").as_deref() == Some(sheet_name) {
                id = get_attribute(element, "id");
            }
            Ok(())
        })?;
        self.visit_elements("workbook.xml.rels", |_, element| {
            if id.is_some() && get_attribute(element, "Id") == id {
                target = get_attribute(element, "Target");
            }
            Ok(())
        })?;
        let target = target.ok_or_else(|| build_format_error("xl/workbook.xml lacks the sheet"))?;
        let mut layout = SheetLayout::default();
        let (mut row_number, mut is_hidden, mut is_counted) = (0_u64, false, false);
        self.visit_elements(target.trim_start_matches(['.', '/']), |name, element| {
            if name == "row" {
                let given = get_attribute(element, "r").and_then(|number| number.parse().ok());
                row_number = given.unwrap_or(row_number.saturating_add(1));
                is_hidden =
                    matches!(get_attribute(element, "hidden").as_deref(), Some("1" | "true"));
                is_counted = false;
            } else if matches!(name, "v" | "is") && !is_counted {
                is_counted = true;
                layout.row_count += 1;
                if is_hidden {
                    layout.hidden_rows.insert(row_number);
                }
            }
            Ok(())
        })?;
        Ok(layout)
    }

    /// As `visit_part`, for each part whose path ends in `suffix`.
    fn visit_elements(
        &mut self,
        suffix: &str,
        mut visit: impl FnMut(&str, &BytesStart) -> Result<(), InputError>,
    ) -> Result<(), InputError> {
        let suffix = normalize_path(suffix);
        let parts = self.list_parts(|path| path.ends_with(&suffix));
        parts.iter().try_for_each(|part| self.visit_part(part, &mut visit))
    }

    /// Calls `visit` with the local name of each element. Enforces the limits on XML.
    pub fn visit_part(
        &mut self,
        part: &Part,
        mut visit: impl FnMut(&str, &BytesStart) -> Result<(), InputError>,
    ) -> Result<(), InputError> {
        let entry = self.zip.by_index(part.index).map_err(build_format_error)?;
        let mut reader = quick_xml::Reader::from_reader(BufReader::new(entry).take(0));
        // `cell_depth` is that of the open cell or shared string, whose text calamine concatenates.
        let (mut buffer, mut depth, mut cell_depth) = (vec![], 0_usize, None);
        loop {
            if cell_depth.is_none() {
                reader.get_mut().set_limit(MAX_NODE_BYTES);
            }
            buffer.clear();
            let event = reader.read_event_into(&mut buffer);
            if reader.get_ref().limit() == 0 {
                return Err(build_limit_error("has a cell or an XML node of over 8 MB"));
            }
            match event.map_err(|error| build_format_error(describe_cause(&error)))? {
                Event::Start(element) => {
                    depth += 1;
                    if depth > MAX_DEPTH {
                        return Err(build_limit_error("has XML nested over 128 levels deep"));
                    }
                    if element.name().as_ref().len() > MAX_NAME_BYTES {
                        return Err(build_format_error("an element's name is over 1,000 bytes"));
                    }
                    let name = element.local_name();
                    if matches!(name.as_ref(), "c" | "si") {
                        cell_depth.get_or_insert(depth);
                    }
                    visit(name.as_ref(), &element)?;
                }
                Event::Empty(element) => visit(element.local_name().as_ref(), &element)?,
                Event::End(_) => {
                    cell_depth.take_if(|it| *it == depth);
                    depth = depth.saturating_sub(1);
                }
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }
}

/// In lower case and with a leading slash. calamine ignores case and the kind of separator.
pub fn normalize_path(path: &str) -> String {
    format!("/{}", path.to_ascii_lowercase().replace('\\', "/").trim_start_matches('/'))
}

pub fn get_attribute(element: &BytesStart, local_name: &str) -> Option<String> {
    let mut attributes = element.attributes();
    let mut attributes = attributes.with_checks(false).map_while(Result::ok);
    let attribute = attributes.find(|it| it.key.local_name().as_ref() == local_name)?;
    Some(attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}

pub fn build_limit_error(predicate: &str) -> InputError {
    InputError::File(format!("the workbook {predicate}; split it, or save it as CSV"))
}

pub fn build_format_error(cause: impl std::fmt::Display) -> InputError {
    InputError::File(format!(
        "it is not a valid .xlsx workbook ({cause}); save it as .xlsx or as CSV"
    ))
}
