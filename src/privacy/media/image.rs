//! Removes metadata from JPEG, PNG, WebP and GIF files without decoding their pixels.
//!
//! Only the parts that a decoder needs are copied, so unknown metadata and anything after the
//! image's end, such as an embedded preview with its own position, are dropped too.

const EXIF_PREFIX: &[u8] = b"Exif\0\0";
const ORIENTATION_TAG: u16 = 0x0112;
const PNG_CHUNKS: &[&[u8]] = &[
    b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"sBIT", b"acTL",
    b"fcTL", b"fdAT",
];
const WEBP_CHUNKS: &[&[u8]] = &[b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF"];
/// The bits of a `VP8X` chunk that announce a colour profile, EXIF and XMP.
const WEBP_METADATA_FLAGS: u8 = 0b0010_1100;

/// `None` if `bytes` is in none of the four formats, or its structure is corrupt.
pub fn remove_image_metadata(bytes: &[u8]) -> Option<Vec<u8>> {
    match bytes {
        [0xFF, 0xD8, rest @ ..] => copy_jpeg(rest),
        [0x89, b'P', b'N', b'G', ..] => copy_png(bytes),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', rest @ ..] => copy_webp(rest),
        [b'G', b'I', b'F', ..] => copy_gif(bytes),
        _ => None,
    }
}

fn copy_jpeg(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut output = vec![0xFF, 0xD8];
    loop {
        let (marker, length) = match *rest {
            [] | [0xFF] | [0xFF, 0xD9, ..] => break,
            [0xFF, 0xFF, ..] => {
                rest = &rest[1..];
                continue;
            }
            [0xFF, marker, high, low, ..] => (marker, u16::from_be_bytes([high, low])),
            _ => return None,
        };
        let segment = rest.split_off(..2 + usize::from(length))?;
        match (marker, segment.get(4..)?) {
            // Without its orientation, a photo from a phone lies on its side.
            (0xE1, payload) => output
                .extend(read_orientation(payload).into_iter().flat_map(make_orientation_segment)),
            // JFIF without a thumbnail, and Adobe's colour transform.
            (0xE0, payload) if payload.starts_with(b"JFIF\0") && payload.len() == 14 => {
                output.extend(segment)
            }
            (0xEE, payload) if payload.starts_with(b"Adobe") => output.extend(segment),
            (0xE0..=0xEF | 0xFE, _) => {}
            _ => output.extend(segment),
        }
        if marker == 0xDA {
            // In scan data, 0xFF is followed by a zero or by a restart marker.
            let is_marker = |pair: &[u8]| pair[0] == 0xFF && !matches!(pair[1], 0 | 0xD0..=0xD7);
            let truncated_length = rest.strip_suffix(&[0xFF]).unwrap_or(rest).len();
            let length = rest.windows(2).position(is_marker).unwrap_or(truncated_length);
            output.extend(rest.split_off(..length)?);
        }
    }
    output.extend([0xFF, 0xD9]);
    Some(output)
}

fn read_orientation(payload: &[u8]) -> Option<u8> {
    let tiff = payload.strip_prefix(EXIF_PREFIX)?;
    let read_number = |offset: usize, length: usize| {
        let bytes = tiff.get(offset..offset.checked_add(length)?)?;
        let append = |number: usize, byte: &u8| number << 8 | usize::from(*byte);
        Some(if tiff.starts_with(b"II") {
            bytes.iter().rfold(0, append)
        } else {
            bytes.iter().fold(0, append)
        })
    };
    let directory = read_number(4, 4)?;
    let mut entries = (0..read_number(directory, 2)?).map(|index| directory + 2 + 12 * index);
    let entry = entries.find(|&entry| read_number(entry, 2) == Some(ORIENTATION_TAG.into()))?;
    u8::try_from(read_number(entry + 8, 2)?)
        .ok()
        .filter(|orientation| (2..=8).contains(orientation))
}

/// An EXIF segment whose only entry is the orientation.
fn make_orientation_segment(orientation: u8) -> Vec<u8> {
    let entry =
        [&ORIENTATION_TAG.to_be_bytes()[..], &[0, 3, 0, 0, 0, 1, 0, orientation, 0, 0]].concat();
    [&[0xFF, 0xE1, 0, 34], EXIF_PREFIX, b"MM\0*\0\0\0\x08\0\x01", &entry, &[0; 4]].concat()
}

fn copy_png(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut output = rest.split_off(..8)?.to_vec();
    while let Some(length) = rest.first_chunk() {
        // The length, the type, the data and a checksum.
        let chunk = rest.split_off(..(u32::from_be_bytes(*length) as usize).checked_add(12)?)?;
        if PNG_CHUNKS.contains(&&chunk[4..8]) {
            output.extend(chunk);
        }
        if &chunk[4..8] == b"IEND" {
            break;
        }
    }
    Some(output)
}

fn copy_webp(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut body = b"WEBP".to_vec();
    while let Some(length) = rest.get(4..).and_then(<[u8]>::first_chunk) {
        let padded_length = (u32::from_le_bytes(*length) as usize).checked_next_multiple_of(2)?;
        let chunk = rest.split_off(..padded_length.checked_add(8)?)?;
        if WEBP_CHUNKS.contains(&&chunk[..4]) {
            let flags_offset = body.len() + 8;
            body.extend(chunk);
            if chunk.starts_with(b"VP8X") {
                *body.get_mut(flags_offset)? &= !WEBP_METADATA_FLAGS;
            }
        }
    }
    Some([&b"RIFF"[..], &u32::try_from(body.len()).ok()?.to_le_bytes(), &body].concat())
}

fn copy_gif(mut rest: &[u8]) -> Option<Vec<u8>> {
    let measure_palette = |flags: u8| if flags & 0x80 == 0 { 0 } else { 6 << (flags & 7) };
    let mut output = rest.split_off(..13 + measure_palette(*rest.get(10)?))?.to_vec();
    loop {
        let (mut length, is_needed) = match *rest {
            [] | [b';', ..] => break,
            // An image, a frame's timing, and any other extension.
            [b',', ..] => (11 + measure_palette(*rest.get(9)?), true),
            [b'!', 0xF9, ..] => (2, true),
            [b'!', ..] => (2, rest.starts_with(b"!\xFF\x0BNETSCAPE2.0")),
            _ => return None,
        };
        // Sub-blocks follow, each after its length, until one is empty.
        while let block_length @ 1.. = *rest.get(length)? {
            length += 1 + usize::from(block_length);
        }
        let block = rest.split_off(..=length)?;
        if is_needed {
            output.extend(block);
        }
    }
    output.push(b';');
    Some(output)
}
