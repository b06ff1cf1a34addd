//! Checks each part that calamine reads before it does, since calamine has no limits of its own.

use std::collections::HashSet;

use quick_xml::events::BytesStart;

use super::archive::{
    Archive, Part, build_format_error, build_limit_error, get_attribute, normalize_path,
};
use crate::batch::input::error::InputError;

const RELATIONSHIPS_SUFFIX: &str = ".rels";
const SHARED_STRINGS_SUFFIX: &str = "/sharedstrings.xml";
/// The parts that calamine loads whole, besides the one that lists the sheets.
const LOADED_SUFFIXES: [&str; 4] =
    [RELATIONSHIPS_SUFFIX, SHARED_STRINGS_SUFFIX, "/styles.xml", "/theme1.xml"];
const MAX_LOADED_BYTES: u64 = 200_000_000;
const MAX_SHARED_STRING_COUNT: usize = 5_000_000;
/// Per loaded part, other than the shared strings.
const MAX_ELEMENT_COUNT: usize = 1_000_000;
/// calamine copies a font name and a number format into every style that refers to them. Excel's
/// own limits are 65,490 styles and 255 characters.
const MAX_STYLE_COUNT: usize = 200_000;
const MAX_STYLE_TAG_BYTES: usize = 1000;
/// Excel's own limit.
const MAX_ROW_COUNT: usize = 1 << 20;

/// The file names that relationships give to the workbook's main part and to its worksheets.
#[derive(Default)]
struct Targets {
    main_names: HashSet<String>,
    sheet_names: HashSet<String>,
}

pub fn validate_parts(archive: &mut Archive) -> Result<(), InputError> {
    let targets = read_targets(archive)?;
    let loaded_parts = archive.list_parts(|path| {
        LOADED_SUFFIXES.iter().any(|suffix| path.ends_with(suffix))
            || targets.main_names.contains(get_file_name(path))
    });
    if loaded_parts.iter().map(|part| part.expanded_bytes).sum::<u64>() > MAX_LOADED_BYTES {
        return Err(build_limit_error("has over 200 MB of shared strings and metadata"));
    }
    for part in loaded_parts {
        let mut counts = ElementCounts::default();
        archive.visit_part(&part, |name, element| counts.add_element(&part, name, element))?;
    }
    for part in archive.list_parts(|path| targets.sheet_names.contains(get_file_name(path))) {
        let mut row_count = 0;
        archive.visit_part(&part, |name, _| {
            row_count += usize::from(name == "row");
            if row_count > MAX_ROW_COUNT {
                return Err(build_limit_error("has a sheet with over 1,048,576 rows"));
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn read_targets(archive: &mut Archive) -> Result<Targets, InputError> {
    let mut targets = Targets::default();
    let file_names: HashSet<_> =
        archive.list_parts(|_| true).iter().map(|it| get_file_name(&it.path).to_owned()).collect();
    for part in archive.list_parts(|path| path.ends_with(RELATIONSHIPS_SUFFIX)) {
        let (mut counts, mut sheet_paths) = (ElementCounts::default(), HashSet::new());
        archive.visit_part(&part, |name, element| {
            counts.add_element(&part, name, element)?;
            let path = normalize_path(&get_attribute(element, "Target").unwrap_or_default());
            let Some(file_name) = file_names.get(get_file_name(&path)) else { return Ok(()) };
            match get_attribute(element, "Type").as_deref().map(get_file_name) {
                Some("officeDocument") => targets.main_names.insert(file_name.clone()),
                // A part would be read once for each sheet that names it.
                Some("worksheet") if !sheet_paths.insert(path) => {
                    return Err(build_format_error("two sheets share one part"));
                }
                Some("worksheet") => targets.sheet_names.insert(file_name.clone()),
                _ => false,
            };
            Ok(())
        })?;
    }
    Ok(targets)
}

fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Of one loaded part.
#[derive(Default)]
struct ElementCounts {
    string_count: usize,
    style_count: usize,
    metadata_count: usize,
    sheet_ids: HashSet<Option<String>>,
}

impl ElementCounts {
    fn add_element(
        &mut self,
        part: &Part,
        name: &str,
        element: &BytesStart,
    ) -> Result<(), InputError> {
        let is_shared_strings = part.path.ends_with(SHARED_STRINGS_SUFFIX);
        self.string_count += usize::from(name == "si");
        self.style_count += usize::from(name == "xf");
        self.metadata_count += usize::from(!is_shared_strings);
        let is_oversized_style =
            matches!(name, "numFmt" | "name") && element.len() > MAX_STYLE_TAG_BYTES;
        if self.string_count > MAX_SHARED_STRING_COUNT {
            Err(build_limit_error("has over 5 million shared strings"))
        } else if is_oversized_style || self.style_count > MAX_STYLE_COUNT {
            Err(build_limit_error("has more or larger styles than Excel allows"))
        } else if self.metadata_count > MAX_ELEMENT_COUNT {
            Err(build_limit_error("has a part with over 1 million elements of metadata"))
        } else if name == "sheet" && !self.sheet_ids.insert(get_attribute(element, "id")) {
            Err(build_format_error("two sheets share one part"))
        } else {
            Ok(())
        }
    }
}
