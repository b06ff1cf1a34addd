//! The PDF and image readers. Their samples are binary, so a byte is stored as the character with
//! its code.

use countersign::privacy::{extract_pdf_text, remove_image_metadata};
use fastrand::Rng;
use lopdf::{Object, Stream, dictionary};

use super::{Fuzzer, samples, text};
use crate::privacy::media::{make_document, make_images, save_document};

const PAGES: &[&str] = &[
    "BT /F 10 Tf 10 700 Td [(Ca) 20 (rd) -300 (4111)] TJ 12 TL T* (a\\)b) ' ET /X Do",
    "q 2 0 0 2 5 5 cm BT /F 0 Tf 1 Tc 0 1 -1 0 9 9 Tm <4142> Tj 1 2 (c) \" ET Q Q",
    "BI /W 1 /H 1 /BPC 8 /CS /G ID x EI BT /G 9 Tf <00010002> Tj ET",
];
const CHARACTER_MAP: &str = "/CIDInit /ProcSet findresource begin 12 dict begin begincmap \
    1 begincodespacerange <0000> <FFFF> endcodespacerange \
    1 beginbfrange <0001> <0009> <0041> endbfrange endcmap end end";
const PDF_TOKENS: &[&str] = &[
    " ",
    "\n",
    "0",
    "9",
    "-",
    ".",
    "[",
    "]",
    "(",
    ")",
    "<",
    ">",
    "<<",
    ">>",
    "/",
    " 1 0 R",
    " /X Do",
    " q",
    " Q",
    " Tj",
    " Tf",
    "65535",
    "99999999999",
    "stream",
    "endobj",
    "/Length",
];
const IMAGE_TOKENS: &[&str] = &[
    "\0",
    "\u{1}",
    "\u{ff}",
    "\u{ff}\u{e1}",
    "\u{ff}\u{da}",
    "\u{ff}\u{d9}",
    "Exif\0\0",
    "IEND",
    "VP8X",
    "!",
    ",",
    ";",
];

fn encode_bytes(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn decode_bytes(input: &[u8]) -> Vec<u8> {
    text(input).chars().map(|character| u8::try_from(character).unwrap_or(0x80)).collect()
}

/// An uncompressed PDF that shows `content`, with a composite font `/G`.
fn make_pdf_with_fonts(content: &str) -> Vec<u8> {
    let mut document = make_document(&[content], PAGES[1]);
    let map = document.add_object(Stream::new(dictionary! {}, CHARACTER_MAP.into()));
    let widths: Vec<Object> =
        vec![1.into(), vec![500.into()].into(), 2.into(), 9.into(), 600.into()];
    let font = dictionary! {
        "Type" => "Font", "Subtype" => "Type0", "Encoding" => "Identity-H", "ToUnicode" => map,
        "DescendantFonts" => vec![dictionary! {"W" => widths}.into()],
    };
    let mut dictionaries = document.objects.values_mut().filter_map(|it| it.as_dict_mut().ok());
    let fonts = dictionaries.find_map(|it| it.get_mut(b"Font").ok()).unwrap();
    fonts.as_dict_mut().unwrap().set("G", font);
    save_document(document)
}

fn check_pdf(bytes: &[u8]) {
    if let Ok(Some(text)) = extract_pdf_text(bytes) {
        assert!(text.starts_with("--- Page "), "{text:?}");
    }
}

#[test]
fn pdf_structure_yields_text_or_an_error() {
    let samples = PAGES.iter().map(|page| encode_bytes(&make_pdf_with_fonts(page))).collect();
    let check = |input: &[u8], _: &mut Rng| check_pdf(&decode_bytes(input));
    Fuzzer { cases: 200, samples, tokens: PDF_TOKENS, changes: 4, run_bytes: 400, check }.run();
}

#[test]
fn pdf_content_yields_text_or_an_error() {
    let check = |input: &[u8], _: &mut Rng| check_pdf(&make_pdf_with_fonts(&text(input)));
    let samples = samples(PAGES);
    Fuzzer { cases: 200, samples, tokens: PDF_TOKENS, changes: 8, run_bytes: 400, check }.run();
}

#[test]
fn removing_image_metadata_is_idempotent() {
    let check = |input: &[u8], _: &mut Rng| {
        if let Some(image) = remove_image_metadata(&decode_bytes(input)) {
            assert_eq!(remove_image_metadata(&image).as_ref(), Some(&image));
        }
    };
    let samples = make_images().iter().map(|(image, _)| encode_bytes(image)).collect();
    Fuzzer { cases: 3000, samples, tokens: IMAGE_TOKENS, changes: 4, run_bytes: 100, check }.run();
}
