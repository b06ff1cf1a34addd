//! Selects the parser for an input file, and holds the validated rows.

use std::{fs::File, io, path::Path};

use super::{
    cells::{self, DELIMITERS},
    collector::{Collected, Collector, read_json_lines},
    error::{InputError, Location},
    header::{Header, looks_like_header},
    objects,
    options::Reading,
    prompt::Prompt,
    record::{Record, RecordSink, Row, Values, encode_text},
    source::{Source, open_source},
    table::read_table,
    text::Text,
    workbook::read_workbook,
};
use crate::batch::error::Error;

pub struct Input {
    /// Without the skipped rows.
    pub row_count: u64,
    pub columns: Vec<String>,
    /// What was skipped or assumed, for the person to see.
    pub remarks: Vec<String>,
    pub template: String,
    /// Of the values, so it is the same however the file was saved.
    pub digest: String,
    /// An anonymous copy, so that saving over the input cannot change a running batch.
    rows: File,
}

impl Input {
    pub fn read_input(path: &Path, template: &str, options: &Reading) -> Result<Self, Error> {
        let prompt = Prompt::new(template, options.decimal_separator).map_err(Error::Usage)?;
        let Collected { row_count, columns, remarks, digest, rows } =
            collect_rows(path, prompt, options).map_err(|error| match error {
                InputError::At(location, message) => {
                    Error::Usage(format!("{}, {location}: {message}", path.display()))
                }
                InputError::File(message) => Error::Usage(format!("{}: {message}", path.display())),
                InputError::Scratch(error) => error.into(),
            })?;
        Ok(Self { row_count, columns, remarks, template: template.into(), digest, rows })
    }

    /// Includes the skipped rows.
    pub fn read_rows(&self) -> io::Result<impl Iterator<Item = io::Result<Row>>> {
        read_json_lines(&self.rows)
    }
}

fn collect_rows(path: &Path, prompt: Prompt, options: &Reading) -> Result<Collected, InputError> {
    let variables = prompt.variables.clone();
    let mut collector = Collector::new(prompt, options.all_rows)?;
    let sink = &mut |record| collector.add_record(record);
    let remarks = match open_source(path)? {
        Source::Zip(file) => read_workbook(file, &variables, options, sink)?,
        Source::Text(_) if options.sheet.is_some() => {
            return Err(InputError::File("it is not an .xlsx workbook; remove --sheet".into()));
        }
        Source::Text(file) => {
            let text = Text::decode_file(file, options.encoding)?;
            let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
            read_text(text, &extension, &variables, options.delimiter, sink)?.into_iter().collect()
        }
    };
    let mut collected = collector.finish_collection()?;
    collected.remarks.splice(..0, remarks);
    Ok(collected)
}

/// Returns a remark about the header.
fn read_text(
    mut text: Text,
    extension: &str,
    variables: &[String],
    delimiter: Option<char>,
    sink: &mut RecordSink,
) -> Result<Option<String>, InputError> {
    let is_table = delimiter.is_some() || matches!(extension, "csv" | "tsv");
    let is_json = matches!(extension, "jsonl" | "ndjson" | "json");
    match text.peek_nonblank_bytes()?[..] {
        [] => return Err(InputError::File("it is empty".into())),
        _ if is_table => {}
        [b'[', b'{', b'"'] => return objects::read_json_array(text, sink).map(|()| None),
        [b'[', ..] if is_json => return objects::read_json_array(text, sink).map(|()| None),
        _ => {}
    }
    let first_line = text.read_nonblank_line()?.unwrap_or_default();
    text.rewind()?;
    if !is_table && (is_json || first_line.trim_start().starts_with("{\"")) {
        return objects::read_json_lines(&mut text, sink).map(|()| None);
    }
    let mut delimiters = delimiter.map_or(DELIMITERS.to_vec(), |given| vec![given]);
    // A header of one column fits every delimiter, and the first one is used.
    delimiters.sort_by_key(|delimiter| extension == "tsv" && *delimiter != '\t');
    match (Header::find_in_text(&mut text, variables, &delimiters), variables) {
        (Ok((header, _)), [variable]) if !is_table && header.get_width() == 1 => {
            header.validate_for_list()?;
            read_list(&mut text, variable, sink)?;
            Ok(header.describe_skipped_rows())
        }
        (Ok((header, delimiter)), _) => {
            let rows = std::iter::from_fn(|| cells::read_row(&mut text, delimiter).transpose());
            read_table(&header, variables, rows, sink)?;
            Ok(header.describe_skipped_rows())
        }
        (Err(_), [variable]) if !is_table && !looks_like_header(&first_line) => {
            text.rewind()?;
            read_list(&mut text, variable, sink)?;
            Ok(Some(format!("There is no header, so each line is one {variable}.")))
        }
        (Err(error), _) => Err(error),
    }
}

/// One value per line, under the prompt's only variable.
fn read_list(text: &mut Text, variable: &str, sink: &mut RecordSink) -> Result<(), InputError> {
    loop {
        let previous_line = text.get_line_number();
        let Some(line) = text.read_nonblank_line()? else { return Ok(()) };
        let line_number = text.get_line_number();
        let values = Values::from([(variable.into(), encode_text(line.trim()))]);
        let record = Record::new(Location::Line(line_number), values);
        sink(Record { follows_gap: line_number > previous_line + 1, ..record })?;
    }
}
