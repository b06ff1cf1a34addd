use std::{
    fs::File,
    io::{Read, Write},
};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::till;
use crate::support::{
    api::{MockApi, Reply},
    desk::Running,
};

const PNG: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==";

#[test]
fn text_is_masked_and_reads_the_same_however_it_was_saved() {
    let clean = "From ana@example.com\n水壶坏了\n";
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let api = MockApi::with(|_| Reply::say("Read."));
    let desk = till(&api);
    for saved in
        [clean.into(), windows.into_bytes(), (clean.replace('\n', "\r") + " \r").into(), utf16]
    {
        desk.write("my 工单.txt", saved);
        desk.run(&["run", "--attach", "my 工单.txt", "Sum up"]).exits(0);
    }
    let sent = regex::Regex::new(r">\nFrom \[EMAIL_\w+\]\n水壶坏了\n</file>").unwrap();
    for index in 0..4 {
        let prompt = api.request(index).prompt();
        assert!(sent.is_match(&prompt), "{prompt:?}");
    }
}

#[test]
fn images_and_pdfs_are_told_by_their_content() {
    let api = MockApi::start([Reply::say("Seen.")]);
    let desk = till(&api).file("photo.jpg", BASE64_STANDARD.decode(PNG).unwrap());
    desk.write("scan", crate::privacy::media::make_pdf(&[""], ""));
    desk.run(&["run", "-a", "photo.jpg", "-a", "scan", "Look"]).exits(0).says("cannot be masked");
    let request = api.request(0);
    let blocks = &request.messages()[0]["content"];
    assert_eq!(
        [&blocks[0]["source"]["media_type"], &blocks[0]["source"]["data"]],
        ["image/png", PNG]
    );
    assert_eq!(blocks[1]["source"]["media_type"], "application/pdf");
}

#[test]
fn a_file_that_cannot_be_sent_stops_the_run_before_any_request() {
    let api = MockApi::start([]);
    let desk = till(&api).file("empty", "\n").file("latin", b"caf\xe9").file("huge", b"\x89PNG");
    File::options().write(true).open(desk.path("huge")).unwrap().set_len(1 << 32).unwrap();
    let cases = [("empty", "is empty"), ("latin", "UTF-8"), ("huge", "7.8 MB"), ("gone", "gone")];
    for (file, why) in cases {
        desk.run(&["run", "--attach", file, "Look"]).exits(2).says(why);
    }
}

#[test]
fn standard_input_is_attached_on_request_and_otherwise_reported_and_left_unread() {
    let api = MockApi::with(|_| Reply::say("Read."));
    let desk = till(&api);
    desk.run_with_input(&["run", "--attach", "-", "Sum up"], "The lid is cracked.\r\n").exits(0);
    assert!(api.request(0).prompt().contains("The lid is cracked.\n</file>"));
    desk.run_with_input(&["run", "--attach", "-", "-"], "Sum up").exits(2).says("only once");
    desk.run(&["run", "--attach", "-", "Sum up"]).exits(2).says("it is empty");

    // The pipe stays open, so a read to its end would block.
    let (mut reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(b"next ticket").unwrap();
    let mut command = desk.command(&["run", "Sum up"]);
    let running = Running::start(command.stdin(reader.try_clone().unwrap()));
    running.finish().exits(0).says("standard input is not read");
    drop(writer);
    let mut remaining = String::new();
    reader.read_to_string(&mut remaining).unwrap();
    assert_eq!(remaining, "next ticket");
    assert!(!desk.run(&["run", "Sum up"]).exits(0).stderr.contains("standard input"));
}
