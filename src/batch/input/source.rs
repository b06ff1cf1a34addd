//! Opens the input as a seekable file, and identifies its container format.

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::Path,
};

use super::error::InputError;

const MAX_FILE_BYTES: u64 = 1_000_000_000;

pub enum Source {
    Text(File),
    Zip(File),
}

/// `-` is standard input.
pub fn open_source(path: &Path) -> Result<Source, InputError> {
    let mut file = if path == Path::new("-") {
        copy_to_scratch(io::stdin())?
    } else {
        let file = File::open(path).map_err(InputError::from_read_error)?;
        if file.metadata()?.is_file() { file } else { copy_to_scratch(file)? }
    };
    if file.metadata()?.len() > MAX_FILE_BYTES {
        return Err(InputError::File("it is over 1 GB; split it".into()));
    }
    let mut signature = vec![];
    (&file).take(4).read_to_end(&mut signature).map_err(InputError::from_read_error)?;
    file.rewind()?;
    match signature[..] {
        [b'P', b'K', 3, 4] => Ok(Source::Zip(file)),
        [0xd0, 0xcf, 0x11, 0xe0] => Err(InputError::File(
            "it is an .xls or a password-protected workbook; save it as .xlsx with no password, or \
             as CSV"
                .into(),
        )),
        _ => Ok(Source::Text(file)),
    }
}

fn copy_to_scratch(stream: impl Read) -> Result<File, InputError> {
    let mut file = tempfile::tempfile()?;
    io::copy(&mut stream.take(MAX_FILE_BYTES + 1), &mut file)
        .map_err(InputError::from_read_error)?;
    file.rewind()?;
    Ok(file)
}
