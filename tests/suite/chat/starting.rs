//! Starting and ending, and what is left of the terminal.

use std::os::unix::fs::PermissionsExt;

use countersign::{
    config::Home,
    engine::{EngineHandle, Options},
    tui::{self, Start},
};
use portable_pty::{PtySize, native_pty_system};

use super::{PAYMENTS, USUAL, WIDE, chat};
use crate::support::{
    api::{Gate, MockApi, Reply},
    desk::{BINARY, Desk, wait_until},
    terminal::{DOWN, ENTER, ESC, IN_INPUT, Terminal, UP, command},
};

#[test]
fn a_signal_in_mid_stream_restores_the_terminal_and_keeps_the_draft() {
    for signal in ["TERM", "HUP", "INT"] {
        let gate = Gate::new();
        let (mut terminal, desk, _api) = chat([Reply::say("So far so good").hold(&gate)], USUAL);
        terminal.enter("hello").sees("So far");
        terminal.enter("queued").sees("Queued: queued");
        terminal.press("unsent", "> unsent");
        assert!(!terminal.is_restored());
        assert_eq!(terminal.signal(signal).exit_code(), 0);
        assert!(terminal.is_restored(), "{signal}");
        let screen = Terminal::open(&desk, &["--continue"], USUAL).sees("unsent");
        assert!(screen.contains("queued") && screen.contains("So far"));
    }
}

#[test]
fn a_closed_terminal_ends_the_chat_even_if_no_signal_is_passed_on() {
    let desk = Desk::new();
    let pty = native_pty_system().openpty(PtySize::default()).unwrap();
    let script = format!("trap '' HUP; {BINARY}; touch ended");
    let mut shell = pty.slave.spawn_command(command(&desk, "sh", &["-c", &script])).unwrap();
    wait_until("the chat to start", || desk.path("history.db").exists());
    drop(pty);
    wait_until("the chat to end", || desk.path("ended").exists());
    shell.wait().unwrap();
}

#[test]
fn keys_typed_before_the_first_frame_are_kept() {
    let desk = Desk::new();
    let script = format!("echo ready; while [ ! -e go ]; do sleep 0.02; done; exec {BINARY}");
    let mut terminal = Terminal::start(&desk, "sh", &["-c", &script], USUAL);
    terminal.sees("ready");
    terminal.press("early words", "early words");
    desk.write("go", "");
    terminal.sees("┃ > early words");
}

#[test]
fn ctrl_z_hands_the_terminal_to_the_shell_and_fg_takes_it_back() {
    let desk = Desk::new();
    let script = format!("set -m; {BINARY}; echo suspended; read line; fg");
    let mut terminal = Terminal::start(&desk, "sh", &["-c", &script], USUAL);
    terminal.sees(IN_INPUT);
    terminal.press("half", "> half").press("\x1a", "suspended");
    assert!(terminal.is_restored());
    terminal.press(ENTER, "> half").press(" done", "> half done").quit();
}

#[test]
fn a_mistake_in_the_configuration_is_printed_on_a_restored_terminal() {
    let misspelled_rule =
        PAYMENTS.replace("amount >", "amonut >").replace("Properties = true", "Properties = false");
    for (config, says) in [("modle = 1", "modle"), (&misspelled_rule, "amonut")] {
        let desk = Desk::with_config(config);
        let mut terminal = Terminal::start(&desk, BINARY, &[], WIDE);
        assert_eq!(terminal.exit_code(), 2);
        assert!(terminal.is_restored() && terminal.text().contains(says));
    }
}

#[test]
fn the_demo_is_labelled_ignores_the_configuration_and_keeps_nothing() {
    let desk = Desk::new()
        .offline()
        .file("other.toml", "nonsense")
        .env("COUNTERSIGN_CONFIG", "other.toml");
    let scratch = tempfile::tempdir().unwrap();
    let desk = desk.env("TMPDIR", scratch.path());
    let mut terminal = Terminal::open(&desk, &["demo"], WIDE);
    terminal.enter("Refund 20 on ORD-2024-001").review().approve().sees("I refunded");
    assert!(terminal.text().contains("DEMO, scripted model"));
    let folders = || scratch.path().read_dir().unwrap().count();
    assert_eq!(folders(), 1);
    terminal.quit();
    assert_eq!((folders(), desk.path("history.db").exists()), (0, false));
}

#[test]
fn with_no_key_the_welcome_screen_offers_the_demo() {
    let desk = Desk::new().offline();
    let mut terminal = Terminal::open(&desk, &[], USUAL);
    assert!(!terminal.sees("Try the demo").contains("DEMO"));
    terminal.press(UP, "› Try the demo").press(ENTER, "DEMO, scripted model").quit();
}

#[test]
fn a_typed_key_is_never_shown_and_is_saved_only_when_asked() {
    let api = MockApi::with(|_| Reply::say("Connected."));
    let desk = Desk::new().offline();
    for save in [false, true] {
        let mut terminal = Terminal::open(&desk, &[], USUAL);
        terminal.press(DOWN, "› Use another").press(ENTER, "The base URL of");
        terminal.press(api.url(), api.url()).press(ENTER, "Paste its key");
        terminal.paste("typed-dummy-key").sees("•••");
        terminal.press(ENTER, "› No, use it");
        if save {
            terminal.press(DOWN, "› Yes");
        }
        terminal.press(ENTER, IN_INPUT).enter("hello").sees("Connected.");
        assert!(!terminal.written().contains("dummy"));
        assert_eq!(desk.path("endpoint.json").exists(), save);
    }
    assert_eq!(api.request(0).header("authorization"), Some("Bearer typed-dummy-key"));
    assert_eq!(desk.path("endpoint.json").metadata().unwrap().permissions().mode() & 0o77, 0);
    Terminal::open(&desk, &[], USUAL).enter("again").sees("Connected.");
}

#[test]
fn a_rejected_key_leads_back_to_the_welcome_screen_and_the_request_is_sent_again() {
    let api = MockApi::start([
        Reply::http_error(401, "authentication_error", "invalid x-api-key"),
        Reply::say("Connected."),
    ]);
    let desk = Desk::new().api(api.url());
    let mut terminal = Terminal::open(&desk, &[], USUAL);
    terminal.enter("/login").sees("Replace the API key");
    terminal.press(ESC, IN_INPUT).enter("hello").sees("The key was rejected");
    terminal
        .press(ENTER, "Replace the API key")
        .press(DOWN, "› Use another")
        .press(ENTER, "The base URL of");
    terminal.press(api.url(), api.url()).press(ENTER, "Paste its key").paste("second-dummy-key");
    terminal.press(ENTER, "› No, use it").press(ENTER, "Connected.");
    assert_eq!(api.request(1).header("authorization"), Some("Bearer second-dummy-key"));
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_chat_comes_to_rest() {
    let (mut terminal, _desk, _api) = chat([Reply::say("Hello.")], USUAL);
    terminal.enter("hi").sees("Hello.");
    let switches = || {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", terminal.id())).unwrap();
        let status =
            tasks.flat_map(|task| std::fs::read_to_string(task.unwrap().path().join("status")));
        status
            .flat_map(|it| it.lines().map(String::from).collect::<Vec<_>>())
            .filter(|it| it.contains("ctxt"))
            .collect::<Vec<_>>()
    };
    wait_until("two seconds with no wake-up", || {
        let before = switches();
        std::thread::sleep(std::time::Duration::from_secs(2));
        before == switches()
    });
}

/// The program has no switch that makes it panic. So this test runs again in a terminal, where it
/// opens the chat through the library and panics beside it.
#[test]
fn a_panic_anywhere_restores_the_terminal_and_ends_the_chat() {
    if let Ok(place) = std::env::var("PANIC_IN") {
        return chat_until_a_panic(&place);
    }
    let name = "chat::starting::a_panic_anywhere_restores_the_terminal_and_ends_the_chat";
    let suite = std::env::current_exe().unwrap();
    for place in ["loop", "task", "thread"] {
        let desk = Desk::new().env("PANIC_IN", place);
        let args = ["--exact", name, "--nocapture"];
        let mut terminal = Terminal::start(&desk, suite.to_str().unwrap(), &args, WIDE);
        terminal.sees(IN_INPUT);
        assert!(!terminal.is_restored());
        desk.write("now", "");
        assert_ne!(terminal.exit_code(), 0);
        assert!(terminal.is_restored() && terminal.text().contains("on purpose"), "{place}");
    }
}

fn chat_until_a_panic(place: &str) {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let fault = async {
        while !std::path::Path::new("now").exists() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        panic!("on purpose");
    };
    tokio::task::LocalSet::new().block_on(&runtime(), async {
        let chat = tui::run_app(
            EngineHandle::start_engine(Home::at(".".as_ref()), Options::default()).unwrap(),
            Start::Demo,
        );
        match place {
            "loop" => return tokio::join!(chat, fault).0.unwrap(),
            "task" => drop(tokio::task::spawn_local(fault)),
            _ => drop(std::thread::spawn(move || runtime().block_on(fault))),
        }
        chat.await.unwrap();
    });
}
