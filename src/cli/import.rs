//! `tools import`: lists an OpenAPI file's operations, or prints them as tools.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde_json::json;
use wildmatch::WildMatch;

use super::{
    exit::{Error, Exit, Result},
    output::{self, Table, note},
};
use crate::{
    config::{MAX_CONFIG_BYTES, did_you_mean},
    openapi::{self, Document, MAX_DOCUMENT_BYTES, Operation},
    text::count,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// An OpenAPI 3 or Swagger 2 file, in JSON or YAML; `-` reads standard input
    spec: PathBuf,
    /// List the operations instead of importing them
    #[arg(long)]
    list: bool,
    /// An operation's id, or a glob; can be repeated
    #[arg(long = "operation", value_name = "ID", required_unless_present = "list")]
    patterns: Vec<String>,
    /// The URL that paths are appended to, in place of the file's server
    #[arg(long, value_name = "URL", value_parser = openapi::validate_base_url)]
    base_url: Option<String>,
}

pub fn run_import(args: &Args, json: bool) -> Result {
    let build_error =
        |cause| Error::usage(format_args!("cannot import {}: {cause}", args.spec.display()));
    let bytes = read_specification(&args.spec).map_err(|error| build_error(error.to_string()))?;
    let document = Document::parse_document(&bytes).map_err(build_error)?;
    let (operations, path_errors) = openapi::list_operations(&document).map_err(build_error)?;
    for error in &path_errors {
        note(format_args!("warning: {error}"));
    }
    let operations = select_operations(operations, &args.patterns)?;
    if args.list {
        return print_operations(&operations, json);
    }
    let import = openapi::import_operations(&document, &operations, args.base_url.as_deref());
    if json {
        let failures = import.failures.iter().map(|(id, cause)| json!({"id": id, "error": cause}));
        let failures: Vec<_> = failures.collect();
        output::json(&json!({"type": "import", "toml": import.toml, "failures": failures}))?;
    } else {
        output::write(&import.toml)?;
    }
    for warning in &import.warnings {
        note(format_args!("warning: {warning}"));
    }
    if import.toml.len() > MAX_CONFIG_BYTES {
        note(format_args!(
            "warning: the output is over the {} MiB that a configuration may have; import fewer operations",
            MAX_CONFIG_BYTES >> 20
        ));
    }
    for (id, cause) in &import.failures {
        note(format_args!("error: cannot import {id}: {cause}"));
    }
    note(format_args!(
        "Imported {} of {}.",
        import.tool_count,
        count(operations.len(), "operation")
    ));
    Ok(if import.failures.is_empty() { Exit::Done } else { Exit::Failed })
}

fn read_specification(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = vec![];
    source.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// With no patterns, every operation. A pattern that matches nothing is an error.
fn select_operations<'a>(
    mut operations: Vec<Operation<'a>>,
    patterns: &[String],
) -> Result<Vec<Operation<'a>>> {
    let globs: Vec<_> = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
    let is_match =
        |glob: &WildMatch, it: &Operation| glob.matches(&it.id) || glob.matches(&it.tool_name);
    for (pattern, glob) in patterns.iter().zip(&globs) {
        if !operations.iter().any(|operation| is_match(glob, operation)) {
            let hint = did_you_mean(pattern, operations.iter().map(|operation| &operation.id));
            return Err(Error::usage(format_args!("no operation matches `{pattern}`; {hint}")));
        }
    }
    operations.retain(|it| globs.is_empty() || globs.iter().any(|glob| is_match(glob, it)));
    Ok(operations)
}

fn print_operations(operations: &[Operation], json: bool) -> Result {
    let mut table = Table::new(["id", "method", "path", "summary"]);
    for operation in operations {
        let (Operation { id, tool_name, method, path, .. }, summary) =
            (operation, operation.get_summary());
        if json {
            output::json(&json!({
                "type": "operation", "id": id, "tool": tool_name, "method": method, "path": path,
                "summary": summary,
            }))?;
        } else {
            table.row([id, method, path, &summary]);
        }
    }
    if !json {
        table.print("The file has no operations.")?;
    }
    Ok(Exit::Done)
}
