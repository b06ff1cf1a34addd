//! The two passes over the records: the first numbers, classifies and profiles them, and the second
//! renders their prompts. Each pass writes a scratch file, so memory does not grow with the rows.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Seek, Write},
};

use indexmap::IndexSet;
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use super::{
    error::InputError,
    prompt::Prompt,
    record::{MAX_COLUMN_COUNT, Record, Row, format_value},
    remarks::Remarks,
    summary::{Classifier, Role},
    table::build_column_limit_error,
};
use crate::batch::digest::compute_digest;
use crate::text::{first_chars, one_line};

pub struct Collector {
    prompt: Prompt,
    /// `None` with `--all-rows`.
    classifier: Option<Classifier>,
    remarks: Remarks,
    columns: IndexSet<String>,
    hasher: Sha256,
    records: BufWriter<File>,
}

pub struct Collected {
    /// Without the skipped rows.
    pub row_count: u64,
    pub columns: Vec<String>,
    pub remarks: Vec<String>,
    pub digest: String,
    /// One `Row` per line.
    pub rows: File,
}

impl Collector {
    pub fn new(prompt: Prompt, all_rows: bool) -> io::Result<Self> {
        Ok(Self {
            prompt,
            classifier: (!all_rows).then(Classifier::default),
            remarks: Remarks::default(),
            columns: IndexSet::new(),
            hasher: Sha256::new(),
            records: BufWriter::new(tempfile::tempfile()?),
        })
    }

    pub fn add_record(&mut self, record: Record) -> Result<(), InputError> {
        // The digest identifies a batch across runs and releases. It covers skipped rows too.
        for (name, value) in &record.values {
            if !self.columns.contains(name) {
                self.columns.insert(name.clone());
            }
            self.hasher.update(compute_digest(&[name, value.get()]));
        }
        self.hasher.update(b"\n");
        if self.columns.len() > MAX_COLUMN_COUNT {
            return Err(build_column_limit_error(record.location));
        }
        let classified = match &mut self.classifier {
            Some(classifier) => classifier.add_record(record),
            None => vec![(record, Role::Data)],
        };
        self.store_records(classified)
    }

    fn store_records(&mut self, classified: Vec<(Record, Role)>) -> Result<(), InputError> {
        for (record, role) in classified {
            if role == Role::Data && record.defect.is_none() {
                self.prompt.add_record(&record, &mut self.remarks)?;
            }
            write_json_line(&mut self.records, &(record, role))?;
        }
        Ok(())
    }

    pub fn finish_collection(mut self) -> Result<Collected, InputError> {
        let classified = self.classifier.take().map_or_default(Classifier::flush_records);
        self.store_records(classified)?;
        let Self { prompt, mut remarks, columns, hasher, records, .. } = self;
        prompt.describe_columns().for_each(|remark| remarks.add_remark(remark));
        let records = records.into_inner().map_err(io::IntoInnerError::into_error)?;
        let mut rows = BufWriter::new(tempfile::tempfile()?);
        let mut row_count = 0;
        for (number, line) in (1..).zip(read_json_lines::<(Record, Role)>(&records)?) {
            let (record, role) = line?;
            let describe_row = |kind| {
                let cells: Vec<_> =
                    record.values.values().map(|value| format_value(value)).collect();
                let text = one_line(&cells.join(" "));
                format!("{} looks like {kind} (`{}`)", record.location, first_chars(&text, 60))
            };
            let result = match (role, &record.defect) {
                (Role::Skipped(kind), _) => Err(describe_row(kind)),
                (Role::Suspect(kind), _) => {
                    Err(format!("{}; if it is data, add --all-rows", describe_row(kind)))
                }
                (Role::Data, Some(defect)) => Err(defect.clone()),
                (Role::Data, None) => prompt.render_record(&record)?,
            };
            let is_skipped = matches!(role, Role::Skipped(_));
            match &result {
                Err(reason) if is_skipped => remarks.add_limited(
                    "skipped rows",
                    format_args!("Skipped: {reason}. If it is data, add --all-rows."),
                ),
                Err(reason) => remarks.add_limited(
                    "rows that cannot be sent",
                    format_args!("Row {number} cannot be sent: {reason}."),
                ),
                Ok(_) => {}
            }
            row_count += u64::from(!is_skipped);
            let row = Row { number, values: record.values, prompt: result, is_skipped };
            write_json_line(&mut rows, &row)?;
        }
        if row_count == 0 {
            return Err(InputError::File("it has no rows of data".into()));
        }
        Ok(Collected {
            row_count,
            columns: columns.into_iter().collect(),
            remarks: remarks.into_messages(),
            digest: hex::encode(hasher.finalize()),
            rows: rows.into_inner().map_err(io::IntoInnerError::into_error)?,
        })
    }
}

fn write_json_line(file: &mut BufWriter<File>, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *file, value)?;
    file.write_all(b"\n")
}

pub fn read_json_lines<T: DeserializeOwned>(
    mut file: &File,
) -> io::Result<impl Iterator<Item = io::Result<T>>> {
    file.rewind()?;
    Ok(BufReader::new(file).lines().map(|line| Ok(serde_json::from_str(&line?)?)))
}
