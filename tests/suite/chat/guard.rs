//! Typing never decides, for any order and timing of keys, pastes, repeats and changes of the prompt.

use std::time::{Duration, Instant};

use countersign::tui::input::{
    actions::{Action, Intent},
    confirmation::{Answer, CountConfirmation},
    guard::{DisplayedPrompt, Effect, Focus, Guard},
    key::Key,
    keys::Context,
    strokes::{Stroke, Strokes},
};
use crossterm::event::{KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use proptest::{prelude::*, test_runner::RngSeed};

#[derive(Clone, Debug, PartialEq)]
enum InputEvent {
    /// One key, with quiet on both sides.
    Alone(KeyCode),
    /// Two or more keys with no gap.
    Burst(Vec<KeyCode>),
    /// The terminal says that the key is being held.
    Repeat(KeyCode),
    Paste(String),
    /// What the prompt says changes.
    Revised,
    NextCall,
    /// A resize, which leaves room for the prompt or not.
    Resized {
        fits: bool,
    },
}

use InputEvent::{Alone, Burst, NextCall, Paste, Repeat, Resized, Revised};

const SELECTED_COUNT: usize = 2;

/// The guard, wired as the chat wires it.
struct Fixture {
    strokes: Strokes,
    guard: Guard,
    now: Instant,
    prompt: DisplayedPrompt,
    input: String,
    bulk_confirmation: Option<CountConfirmation>,
}

impl Fixture {
    fn new() -> Self {
        let now = Instant::now();
        let prompt = DisplayedPrompt {
            call_id: "c".into(),
            revision: 0,
            drawn_at: Some(now),
            context: Context::Waiting,
            available: Context::Waiting.intents().collect(),
            has_warning: false,
            is_refreshing: false,
        };
        let mut guard = Guard::default();
        guard.set_prompt(Some(prompt.clone()));
        Self {
            strokes: Strokes::default(),
            guard,
            now,
            prompt,
            input: String::new(),
            bulk_confirmation: None,
        }
    }

    /// Returns whether a call was approved.
    fn apply_event(&mut self, event: &InputEvent) -> bool {
        self.now += Duration::from_millis(300);
        let mut strokes = vec![];
        let mut key = |code, kind| {
            self.strokes.key(KeyEvent::new_with_kind(code, KeyModifiers::NONE, kind), &mut strokes);
        };
        match event {
            Alone(code) => {
                key(*code, KeyEventKind::Press);
                key(*code, KeyEventKind::Release);
            }
            Burst(codes) => codes.iter().for_each(|code| key(*code, KeyEventKind::Press)),
            Repeat(code) => key(*code, KeyEventKind::Repeat),
            Paste(text) => self.strokes.paste(text.clone(), &mut strokes),
            Revised => self.prompt.revision += 1,
            NextCall => self.prompt.call_id.push('c'),
            Resized { fits } => {
                self.prompt.available = vec![Intent::Deny];
                self.guard.set_prompt(Some(self.prompt.clone()));
                if *fits {
                    self.prompt.available = Context::Waiting.intents().collect();
                }
            }
        }
        self.strokes.quiet(self.now, &mut strokes);
        let mut approved = false;
        for stroke in &strokes {
            approved |= self.stroke(stroke);
        }
        if let Effect::InsertText(text) = self.guard.set_prompt(Some(self.prompt.clone())) {
            self.input += &text;
        }
        approved
    }

    fn stroke(&mut self, stroke: &Stroke) -> bool {
        if let Some(mut confirmation) = self.bulk_confirmation.take() {
            match confirmation.handle_stroke(stroke, Some(SELECTED_COUNT)) {
                Answer::Pending => self.bulk_confirmation = Some(confirmation),
                Answer::Typing(text) => _ = self.guard.redirect_text(&text),
                answer => return answer == Answer::Confirmed,
            }
            return false;
        }
        match self.guard.handle_stroke(stroke, self.now) {
            Effect::Navigate(key) if self.guard.get_focus() != Focus::Panel => match Context::Inbox
                .action(key)
            {
                Some(Action::SelectAll | Action::ToggleSelection) => {
                    self.guard.set_focus(Focus::Inbox { has_selection: true })
                }
                Some(Action::Back) => self.guard.set_focus(Focus::Inbox { has_selection: false }),
                _ => {}
            },
            Effect::ConfirmSelection(Intent::Approve) => {
                self.bulk_confirmation = Some(CountConfirmation::default())
            }
            Effect::ForwardToInput if *stroke == Stroke::Key(Key::TAB) => {
                self.guard.set_focus(Focus::Panel)
            }
            Effect::ForwardToInput => self.input += &stroke.typed().unwrap_or_default(),
            Effect::InsertText(text) => self.input += &text,
            Effect::Navigate(Key::ESC | Key::TAB) => self.input += &self.guard.release_focus(),
            Effect::Decide { intent, .. } => {
                self.prompt.call_id.push('c');
                return intent.starts_call();
            }
            _ => {}
        }
        false
    }
}

fn letter() -> impl Strategy<Value = KeyCode> + Clone {
    prop::sample::select(&b"yyyyneADo "[..]).prop_map(|byte| KeyCode::Char(byte.into()))
}

fn any_key() -> impl Strategy<Value = KeyCode> + Clone {
    use KeyCode::{Backspace, Down, Enter, Esc, Tab};
    prop_oneof![
        letter(),
        prop::sample::select(vec![Enter, Enter, Enter, Tab, Tab, Esc, Down, Backspace])
    ]
}

fn select_key(letters: &str) -> impl Strategy<Value = KeyCode> + Clone + use<> {
    use KeyCode::{Backspace, Char, Down, Enter, Esc, Tab};
    let keys = letters.chars().map(Char).chain([Enter, Enter, Enter, Tab, Esc, Down, Backspace]);
    prop::sample::select(keys.collect::<Vec<_>>())
}

fn generate_events(
    key: impl Strategy<Value = KeyCode> + Clone,
) -> impl Strategy<Value = Vec<InputEvent>> {
    let event = prop_oneof![
        16 => key.clone().prop_map(Alone),
        2 => prop::collection::vec(key.clone(), 2..5).prop_map(Burst),
        1 => key.prop_map(Repeat),
        1 => "[yn2\r\t]{1,3}".prop_map(Paste),
        1 => prop::sample::select(vec![Revised, NextCall, Resized { fits: true }, Resized { fits: false }]),
    ];
    prop::collection::vec(event, 0..120)
}

#[test]
fn tab_y_enter_approves() {
    let mut fixture = Fixture::new();
    let approved = [KeyCode::Tab, KeyCode::Char('y'), KeyCode::Enter]
        .map(|it| fixture.apply_event(&Alone(it)));
    assert_eq!(approved, [false, false, true]);
}

#[test]
fn a_selection_is_approved_by_its_count_and_by_no_word() {
    for (text, expected) in [
        ("ay2", true),
        (" y2", true),
        ("ay3", false),
        ("ay", false),
        ("by", false),
        ("okay 2", false),
    ] {
        let mut fixture = Fixture::new();
        fixture.guard.set_focus(Focus::Inbox { has_selection: false });
        let keys = text.chars().map(KeyCode::Char).chain([KeyCode::Enter]);
        assert_eq!(
            keys.filter(|key| fixture.apply_event(&Alone(*key))).count() == 1,
            expected,
            "{text}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn only_a_lone_y_and_then_a_lone_enter_approve(events in generate_events(any_key())) {
        let mut fixture = Fixture::new();
        // What happened last, and whether the panel had focus and the call was in view then.
        let mut before = None;
        for event in &events {
            let was_ready = fixture.guard.has_focus() && fixture.prompt.available.contains(&Intent::Approve);
            if fixture.apply_event(event) {
                prop_assert_eq!(event, &Alone(KeyCode::Enter));
                prop_assert_eq!(before, Some((&Alone(KeyCode::Char('y')), true)));
            }
            // A held Enter or Tab is dropped unseen.
            if !matches!(event, Repeat(KeyCode::Enter | KeyCode::Tab)) {
                before = Some((event, was_ready));
            }
        }
    }

    #[test]
    fn a_warning_is_approved_only_with_its_own_key(events in generate_events(select_key("yyccn"))) {
        let mut fixture = Fixture::new();
        fixture.prompt.has_warning = true;
        fixture.apply_event(&Revised);
        let mut previous = None;
        for event in events.iter().filter(|event| !matches!(event, Repeat(KeyCode::Enter | KeyCode::Tab))) {
            if fixture.apply_event(event) {
                prop_assert_eq!(previous, Some(&Alone(KeyCode::Char('c'))));
            }
            previous = Some(event);
        }
    }

    #[test]
    fn in_the_inbox_only_a_typed_count_decides_a_selection_and_no_text_leaves(events in generate_events(select_key("yyyaa j2222nex"))) {
        let mut fixture = Fixture::new();
        fixture.guard.set_focus(Focus::Inbox { has_selection: false });
        let mut keys = vec![];
        for event in &events {
            let has_selection = fixture.guard.get_focus() == Focus::Inbox { has_selection: true };
            if fixture.apply_event(event) {
                // Backspace may have corrected the count.
                let expected = Alone(KeyCode::Char(if has_selection { '2' } else { 'y' }));
                let is_corrected = has_selection && matches!(keys.last(), Some(Alone(KeyCode::Backspace) | Burst(_) | Repeat(KeyCode::Backspace)));
                prop_assert_eq!(event, &Alone(KeyCode::Enter));
                prop_assert!(keys.last() == Some(&expected) || (is_corrected && keys.contains(&expected)));
            }
            if !matches!(event, Repeat(KeyCode::Enter | KeyCode::Tab) | Revised | NextCall | Resized { .. }) {
                keys.push(event.clone());
            }
        }
        prop_assert_eq!(fixture.input + &fixture.guard.release_focus(), "");
    }

    #[test]
    fn nothing_typed_after_a_stray_tab_is_lost(events in generate_events(letter())) {
        let mut fixture = Fixture::new();
        fixture.apply_event(&Alone(KeyCode::Tab));
        let mut typed = String::new();
        for event in &events {
            prop_assert!(!fixture.apply_event(event));
            match event {
                Alone(code) | Repeat(code) => typed.extend(code.as_char()),
                Burst(codes) => typed.extend(codes.iter().filter_map(KeyCode::as_char)),
                Paste(text) => typed += text,
                Revised | NextCall | Resized { .. } => {}
            }
        }
        let kept = fixture.input.clone() + &fixture.guard.release_focus();
        prop_assert_eq!(kept.replace('\r', "\n"), typed.replace('\r', "\n"));
    }
}
