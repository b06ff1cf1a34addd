//! Image metadata and PDF text.

use countersign::privacy::{extract_pdf_text, remove_image_metadata};
use lopdf::{Document, Object, Stream, dictionary};

const METADATA: &[u8] = b"Ingrid Solheim";

fn make_jpeg_segment(marker: u8, payload: &[u8]) -> Vec<u8> {
    [&[0xFF, marker], &u16::try_from(payload.len() + 2).unwrap().to_be_bytes(), payload].concat()
}

pub fn make_png_chunk(kind: [u8; 4], data: &[u8]) -> Vec<u8> {
    [&u32::try_from(data.len()).unwrap().to_be_bytes(), &kind, data, &[0; 4]].concat()
}

fn make_webp(chunks: &[(&[u8; 4], &[u8])]) -> Vec<u8> {
    let encode_length = |bytes: &[u8]| u32::try_from(bytes.len()).unwrap().to_le_bytes();
    let mut body = b"WEBP".to_vec();
    for (kind, data) in chunks {
        body.extend([*kind, &encode_length(data), *data].concat());
    }
    [b"RIFF", &encode_length(&body), &body[..]].concat()
}

/// Each format with metadata, and the expected result.
pub fn make_images() -> [(Vec<u8>, Vec<u8>); 4] {
    let make_exif = |tiff: &[u8]| make_jpeg_segment(0xE1, &[b"Exif\0\0", tiff].concat());
    let exif = make_exif(
        &[b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0", METADATA].concat(),
    );
    let orientation = make_exif(b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0");
    let scan = [make_jpeg_segment(0xDA, b"head"), vec![1, 0xFF, 0, 0xFF, 0xD0, 2]].concat();
    let comment = make_jpeg_segment(0xFE, METADATA);
    let [header, pixels, end] =
        [*b"IHDR", *b"IDAT", *b"IEND"].map(|kind| make_png_chunk(kind, b"12"));
    let png_signature = b"\x89PNG\r\n\x1a\n";
    let (screen, frame) =
        (&b"GIF89a\x01\0\x01\0\x80\0\0rgbrgb"[..], &b",\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0"[..]);
    [
        (
            [b"\xFF\xD8", &exif[..], &scan, &comment, &scan, b"\xFF\xD9", METADATA].concat(),
            [b"\xFF\xD8", &orientation[..], &scan, &scan, b"\xFF\xD9"].concat(),
        ),
        (
            [
                png_signature,
                &header[..],
                &make_png_chunk(*b"iTXt", METADATA),
                &pixels,
                &end,
                METADATA,
            ]
            .concat(),
            [png_signature, &header[..], &pixels, &end].concat(),
        ),
        (
            make_webp(&[(b"VP8X", &[0x1C, 0]), (b"VP8 ", b"12"), (b"EXIF", METADATA)]),
            make_webp(&[(b"VP8X", &[0x10, 0]), (b"VP8 ", b"12")]),
        ),
        (
            [screen, b"!\xFE\x0E", METADATA, b"\0", frame, b";"].concat(),
            [screen, frame, b";"].concat(),
        ),
    ]
}

#[test]
fn only_pixels_and_orientation_remain_of_an_image() {
    for (image, expected) in make_images() {
        assert_eq!(remove_image_metadata(&image), Some(expected));
    }
}

#[test]
fn a_truncated_image_keeps_no_metadata() {
    for (image, _) in make_images() {
        for length in 0..image.len() {
            let output = remove_image_metadata(&image[..length]).unwrap_or_default();
            assert!(!output.windows(6).any(|window| window == &METADATA[..6]), "length {length}");
        }
    }
}

/// A PDF with one page for each content stream. The form `/X` shows `form_content`.
pub fn make_pdf(page_contents: &[&str], form_content: &str) -> Vec<u8> {
    let mut document = make_document(page_contents, form_content);
    document.compress();
    save_document(document)
}

pub fn save_document(mut document: Document) -> Vec<u8> {
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}

pub fn make_document(page_contents: &[&str], form_content: &str) -> Document {
    let mut document = Document::with_version("1.5");
    let pages = document.new_object_id();
    let font =
        dictionary! {"Type" => "Font", "Subtype" => "Type1", "Encoding" => "WinAnsiEncoding"};
    let form =
        document.add_object(Stream::new(dictionary! {"Subtype" => "Form"}, form_content.into()));
    let resources =
        dictionary! {"Font" => dictionary! {"F" => font}, "XObject" => dictionary! {"X" => form}};
    let resources = document.add_object(resources);
    let mut kids = Vec::<Object>::new();
    for content in page_contents {
        let content = document.add_object(Stream::new(dictionary! {}, content.as_bytes().into()));
        kids.push(
            document
                .add_object(
                    dictionary! {"Type" => "Page", "Parent" => pages, "Contents" => content},
                )
                .into(),
        );
    }
    document.set_object(
        pages,
        dictionary! {"Type" => "Pages", "Kids" => kids, "Resources" => resources},
    );
    let catalog = document.add_object(dictionary! {"Type" => "Catalog", "Pages" => pages});
    document.trailer.set("Root", catalog);
    document
}

#[test]
fn positions_decide_the_spaces_and_line_breaks_of_pdf_text() {
    let page = "BT /F 10 Tf 10 700 Td [(Ca) 20 (rd) -300 (4111)] TJ ET BT 52.8 700 Td (2222) Tj \
                200 0 Td (9.50) Tj 0 -12 Td (Total) Tj ET /X Do";
    let pdf = make_pdf(&[page, ""], "BT 10 50 Td (Footer) Tj ET");
    let expected = "--- Page 1 ---\n\nCard 41112222\t9.50\nTotal\nFooter\n\n\
                    --- Page 2 ---\n\n(This page has no text layer.)";
    assert_eq!(extract_pdf_text(&pdf).unwrap().unwrap(), expected);
}

#[test]
fn a_scan_has_no_text_and_a_corrupt_pdf_is_an_error() {
    assert_eq!(extract_pdf_text(&make_pdf(&["/X Do"], "0 0 9 9 re f")).unwrap(), None);
    assert!(
        extract_pdf_text(b"%PDF-1.4 nothing").unwrap_err().to_string().contains("cannot be read")
    );
}

/// A PDF with `stream_count` object streams that each hold `content` after `index`.
fn make_object_streams(stream_count: usize, index: &str, content: &str) -> Vec<u8> {
    let mut document = make_document(&["BT /F 9 Tf (Hello) Tj ET"], "");
    // lopdf's writer omits a stream of the type `ObjStm`, so the type is patched afterwards.
    let first = i64::try_from(index.len()).unwrap();
    let dictionary = dictionary! {"Type" => "ObjTmp", "N" => 1, "First" => first};
    let mut stream = Stream::new(dictionary, [index, content].concat().into());
    stream.compress().unwrap();
    for _ in 0..stream_count {
        document.add_object(stream.clone());
    }
    let pattern = regex::bytes::Regex::new("ObjTmp").unwrap();
    pattern.replace_all(&save_document(document), b"ObjStm").into()
}

#[test]
fn a_pdf_past_a_limit_is_refused() {
    let (spaces, array) = (" ".repeat(1_000_000), format!("[{}]", "0 ".repeat(5000)));
    for (pdf, expected) in [
        (make_pdf(&[&spaces.repeat(9)], ""), "expands to over"),
        // Parsing ends at the unmatched bracket, which keeps the test quick.
        (make_pdf(&[&"/X Do ".repeat(70)], &format!("){spaces}")), "expands to over"),
        (make_object_streams(1, "900 0 ", &spaces.repeat(9)), "expands to over"),
        (make_object_streams(1, &"900 0 ".repeat(1000), &array), "expands to over"),
        (
            make_object_streams(200, &"900 0 ".repeat(10), &format!("1{}", &spaces[..50_000])),
            "expands to over",
        ),
        (make_pdf(&["/X Do"], "/X Do /X Do"), "nested too deeply"),
        (make_pdf(&[&"q ".repeat(100_001)], ""), "nested too deeply"),
    ] {
        let message = extract_pdf_text(&pdf).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let text = extract_pdf_text(&make_object_streams(2, "900 0 ", &array)).unwrap().unwrap();
    assert!(text.ends_with("Hello"));
}
