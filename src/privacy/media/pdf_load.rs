//! Loads a PDF within limits. lopdf bounds each stream, but not their sum or the objects in them.

use std::{cell::Cell, collections::HashSet};

use lopdf::{Document, LoadOptions, Object, ObjectId, Stream};

/// The limit on one page, form, object stream or cross-reference stream, after decompression.
pub const MAX_STREAM_BYTES: usize = 8_000_000;
/// The limit on all pages, forms and fonts together, and separately on all object streams.
pub const MAX_TOTAL_BYTES: usize = 64_000_000;
/// How deeply forms may be nested in a page.
pub const MAX_FORM_DEPTH: usize = 16;
/// What each token of an object stream counts towards `MAX_TOTAL_BYTES`, since a parsed one takes
/// far more memory than its text.
const TOKEN_BYTES: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum PdfError {
    #[error("the PDF cannot be read ({0}); print it to a new PDF")]
    Unreadable(#[from] lopdf::Error),
    #[error("the PDF needs a password; save a copy without one")]
    Encrypted,
    #[error(
        "the PDF expands to over {} MB, or one page to over {} MB; attach only the pages that matter",
        MAX_TOTAL_BYTES / 1_000_000,
        MAX_STREAM_BYTES / 1_000_000
    )]
    TooLarge,
    #[error(
        "the PDF's graphics are nested too deeply (the limit is {MAX_FORM_DEPTH} forms); print it to a new PDF"
    )]
    TooDeep,
}

thread_local! {
    /// `None` once exceeded. lopdf's filter is a plain function, which can capture nothing.
    static REMAINING_BYTES: Cell<Option<usize>> = const { Cell::new(None) };
}

pub fn load_document(bytes: &[u8]) -> Result<Document, PdfError> {
    let load = |force_reconstruct| {
        REMAINING_BYTES.set(Some(MAX_TOTAL_BYTES));
        let options = LoadOptions {
            max_decompressed_size: Some(MAX_STREAM_BYTES),
            filter: Some(filter_object),
            force_reconstruct,
            ..LoadOptions::default()
        };
        let document = Document::load_mem_with_options(bytes, options);
        REMAINING_BYTES.get().ok_or(PdfError::TooLarge)?;
        Ok::<_, PdfError>(document?)
    };
    let document = load(false)?;
    if document.is_encrypted() {
        return Err(PdfError::Encrypted);
    }
    // With a filter, lopdf does not itself repair cross-references that lead to no page.
    if document.page_iter().next().is_none() { load(true) } else { Ok(document) }
}

/// Drops the object streams that exceed `REMAINING_BYTES`, before lopdf parses them.
fn filter_object(id: ObjectId, object: &mut Object) -> Option<(ObjectId, Object)> {
    let Object::Stream(stream) = object else { return Some((id, object.clone())) };
    if stream.dict.has_type(b"ObjStm") {
        let remaining_bytes = REMAINING_BYTES.get()?;
        REMAINING_BYTES.set(remaining_bytes.checked_sub(measure_object_stream(stream)));
        REMAINING_BYTES.get()?;
    }
    // lopdf uses the returned object only for the members of an object stream, and none is a stream.
    Some((id, Object::Null))
}

fn measure_object_stream(stream: &Stream) -> usize {
    let content = match stream.get_plain_content_with_limit(MAX_STREAM_BYTES) {
        Ok(content) => content,
        Err(lopdf::Error::Decompress(lopdf::DecompressError::MemoryLimitExceeded { .. })) => {
            return usize::MAX;
        }
        Err(_) => return 0,
    };
    // The stream begins with pairs of a number and an offset. A repeated offset is parsed again.
    let index_length = stream.dict.get(b"First").and_then(Object::as_i64).unwrap_or(0);
    let index = content.get(..usize::try_from(index_length).unwrap_or(0)).unwrap_or_default();
    let index = String::from_utf8_lossy(index);
    let offsets: Vec<u32> =
        index.split_whitespace().skip(1).step_by(2).flat_map(str::parse).collect();
    let repeat_count = offsets.len() - offsets.iter().collect::<HashSet<_>>().len();
    let begins_token = |&&[previous, byte]: &&[u8; 2]| {
        b"/[(<+-.".contains(&byte)
            || !previous.is_ascii_alphanumeric() && byte.is_ascii_alphanumeric() && previous != b'/'
    };
    let token_count = content.array_windows().filter(begins_token).count();
    content.len().max(token_count * TOKEN_BYTES).saturating_mul(1 + repeat_count)
}
