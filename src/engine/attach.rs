//! Files that go with a message.

use std::{fs::File, io::Read, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::{
    config::Provider,
    model::{
        Attachment, Masked,
        block::{base64_block, text_block},
    },
    privacy::{FieldRules, Vault, extract_pdf_text, remove_image_metadata},
    text::unix_lines,
};

/// The largest limit of any provider. `check_provider_limit` applies the configured one.
const IMAGE_LIMIT: usize = Provider::Anthropic.get_max_image_bytes() / 4 * 3;
/// The API's limit is 32 MB a request, after base64 has added a third.
const PDF_LIMIT: usize = 20_000_000;
/// About a million tokens, which fills the largest context.
const TEXT_LIMIT: usize = 4_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Attached {
    pub name: String,
    pub content: AttachedContent,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AttachedContent {
    Text(String),
    Image { media_type: String, base64: String },
    Pdf { base64: String },
}

impl Attached {
    /// Reads a text file, an image or a PDF within the API's limits. Its content decides which.
    pub fn read(path: &Path) -> Result<Self, String> {
        let file = File::open(path)
            .map_err(|cause| format!("cannot attach {}: {cause}", path.display()))?;
        Self::read_stream(path, file)
    }

    /// As `read_content`, with `path` only as the attachment's name.
    pub fn read_stream(path: &Path, stream: impl Read) -> Result<Self, String> {
        let content = AttachedContent::read_content(stream, TEXT_LIMIT)
            .map_err(|cause| format!("cannot attach {}: {cause}", path.display()))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Self { name, content })
    }

    /// The files as one text, to be kept with a draft. Empty if there are none.
    pub fn pack(files: &[Self]) -> String {
        let pairs = files.iter().map(|file| match &file.content {
            AttachedContent::Text(text) => json!([file.name, BASE64_STANDARD.encode(text)]),
            AttachedContent::Image { base64, .. } | AttachedContent::Pdf { base64 } => {
                json!([file.name, base64])
            }
        });
        pairs.map(|pair| pair.to_string() + "\n").collect()
    }

    pub fn unpack(packed: &str) -> Vec<Self> {
        let files = packed.lines().filter_map(|line| {
            let (name, base64): (String, &str) = serde_json::from_str(line).ok()?;
            let content =
                AttachedContent::from_bytes(&BASE64_STANDARD.decode(base64).ok()?, TEXT_LIMIT)
                    .ok()?;
            Some(Self { name, content })
        });
        files.collect()
    }

    pub(super) fn check_provider_limit(&self, provider: Provider) -> Result<(), String> {
        let max_bytes = provider.get_max_image_bytes();
        match &self.content {
            AttachedContent::Image { base64, .. } if base64.len() > max_bytes => {
                let (name, limit) = (&self.name, format_megabytes(max_bytes / 4 * 3));
                Err(format!(
                    "cannot attach {name}: it is over {limit}, the limit of {provider}; scale the image down"
                ))
            }
            _ => Ok(()),
        }
    }

    pub fn can_be_masked(&self) -> bool {
        matches!(self.content, AttachedContent::Text(_))
    }

    /// As the log keeps it. Images and scans cannot be masked; the person chose to send them.
    pub(super) fn create_attachment(&self, vault: &mut Vault, rules: FieldRules) -> Attachment {
        let name = vault.mask(&self.name, &[]);
        let block = match &self.content {
            AttachedContent::Text(text) => {
                let tagged = |text| format!("<file name={}>\n{text}\n</file>", json!(*name));
                vault.mask_content(text, rules).map(|text| text_block(&tagged(text)))
            }
            AttachedContent::Image { media_type, base64 } => {
                Masked::exempt_value(base64_block("image", media_type, base64))
            }
            AttachedContent::Pdf { base64 } => {
                Masked::exempt_value(base64_block("document", "application/pdf", base64))
            }
        };
        Attachment { name, block }
    }

    /// The reverse of `create_attachment`, with real values.
    pub(super) fn from_stored(file: &Attachment, vault: &Vault) -> Option<Self> {
        let source = &file.block["source"];
        let base64 = source["data"].as_str().unwrap_or_default().to_owned();
        let content = match file.block["type"].as_str()? {
            "image" => {
                AttachedContent::Image { media_type: source["media_type"].as_str()?.into(), base64 }
            }
            "document" => AttachedContent::Pdf { base64 },
            _ => {
                let tagged = file.block["text"].as_str()?;
                let (_, text) = tagged.strip_suffix("\n</file>")?.split_once('\n')?;
                AttachedContent::Text(vault.reveal(text).into())
            }
        };
        Some(Self { name: vault.reveal(&file.name).into(), content })
    }
}

impl AttachedContent {
    /// An image loses its metadata, and a PDF with a text layer becomes that text.
    pub fn read_content(reader: impl Read, text_limit: usize) -> Result<Self, String> {
        let (mut bytes, limit) = (vec![], text_limit.max(PDF_LIMIT));
        reader.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        Self::from_bytes(&bytes, text_limit)
    }

    fn from_bytes(bytes: &[u8], text_limit: usize) -> Result<Self, String> {
        let within = |limit: usize, advice: &str| {
            let too_large = || format!("it is over {}; {advice}", format_megabytes(limit));
            (bytes.len() <= limit).then_some(()).ok_or_else(too_large)
        };
        if let Some(media_type) = image_type(bytes) {
            within(IMAGE_LIMIT, "scale the image down")?;
            let image =
                remove_image_metadata(bytes).ok_or("the image is corrupt; save it again")?;
            return Ok(Self::Image {
                media_type: media_type.into(),
                base64: BASE64_STANDARD.encode(image),
            });
        }
        if bytes.starts_with(b"%PDF-") {
            within(PDF_LIMIT, "attach only the pages that matter")?;
            return match extract_pdf_text(bytes).map_err(|error| error.to_string())? {
                Some(text) => Self::from_bytes(text.as_bytes(), text_limit),
                None => Ok(Self::Pdf { base64: BASE64_STANDARD.encode(bytes) }),
            };
        }
        within(text_limit, "attach only the part that matters")?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if malformed || text.contains('\0') {
            return Err("it is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image; \
                        save it as one of these"
                .into());
        }
        if text.trim().is_empty() {
            return Err("it is empty".into());
        }
        Ok(Self::Text(unix_lines(text.trim_end())))
    }
}

fn format_megabytes(bytes: usize) -> String {
    format!("{}.{} MB", bytes / 1_000_000, bytes / 100_000 % 10)
}

fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
