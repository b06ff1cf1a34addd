//! Binary data in a result.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::outcome::Part;

/// An image if the API accepts its format, and otherwise a note for the model. The format is
/// detected from `bytes`, because the API rejects a request with a mislabelled image.
pub fn create_binary_part(bytes: &[u8], declared_type: &str) -> Part {
    let media_type = match infer::get(bytes).map(|kind| kind.mime_type()) {
        Some(detected) if Part::is_image_type(detected) => {
            let base64 = BASE64_STANDARD.encode(bytes);
            return Part::Image { media_type: detected.into(), base64 };
        }
        Some(detected) => detected,
        None if declared_type.is_empty() => "binary",
        None => declared_type,
    };
    // A PDF is omitted too: personal data in it could not be masked.
    Part::Text(format!(
        "[{} bytes of {media_type} content were left out: only text and PNG, JPEG, GIF and WebP \
         images are passed on.]",
        bytes.len()
    ))
}
