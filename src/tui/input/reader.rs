//! Reads the terminal on a dedicated thread, so that a slow frame cannot alter the gaps between keys.

use std::{io, sync::mpsc, thread, time::Instant};

use crossterm::event::{Event, MouseEvent, MouseEventKind};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{
    actions::Action,
    decoder::{Decoded, Decoder},
    keys::Context,
    strokes::{GAP, Stroke, Strokes},
};
use crate::os::terminal::{InputSource, RawInput};

pub enum Input {
    /// The instant is when the key was read.
    Stroke(Stroke, Instant),
    /// The key that starts the external editor. Reading pauses until the sender is dropped.
    Handover(mpsc::Sender<()>),
    Mouse(MouseEvent),
    Resize,
    /// Whether the terminal window has focus.
    Focus(bool),
    Closed,
    Background {
        light: bool,
    },
}

pub fn spawn_reader(source: InputSource) -> io::Result<UnboundedReceiver<Input>> {
    let (sender, receiver) = unbounded_channel();
    thread::Builder::new().name("terminal".into()).spawn(move || {
        forward_inputs(source, &sender);
        sender.send(Input::Closed).ok()
    })?;
    Ok(receiver)
}

/// Returns when the terminal or the channel closes.
fn forward_inputs(mut source: InputSource, sender: &UnboundedSender<Input>) -> Option<()> {
    let (mut decoder, mut classifier) = (Decoder::default(), Strokes::default());
    let mut pressed_at = Instant::now();
    loop {
        let mut strokes = vec![];
        let timeout = if classifier.in_burst() { Some(GAP) } else { decoder.get_timeout() };
        let events = match source.read_input(timeout).ok()? {
            RawInput::Bytes(bytes) => decoder.decode_bytes(bytes),
            RawInput::Event(event) => vec![Decoded::Event(event)],
            RawInput::Timeout if classifier.in_burst() => {
                classifier.quiet(Instant::now(), &mut strokes);
                vec![]
            }
            RawInput::Timeout => decoder.flush_pending().into_iter().collect(),
        };
        let read_at = Instant::now();
        for event in events {
            let input = match event {
                Decoded::Event(Event::Key(key)) => {
                    pressed_at = read_at;
                    classifier.key(key, &mut strokes);
                    continue;
                }
                Decoded::Event(Event::Paste(text)) => {
                    pressed_at = read_at;
                    classifier.paste(text, &mut strokes);
                    continue;
                }
                Decoded::Event(Event::Mouse(mouse)) if mouse.kind != MouseEventKind::Moved => {
                    Input::Mouse(mouse)
                }
                Decoded::Event(Event::Resize(..)) => Input::Resize,
                Decoded::Event(Event::FocusGained) => Input::Focus(true),
                Decoded::Event(Event::FocusLost) => Input::Focus(false),
                Decoded::Background { is_light } => Input::Background { light: is_light },
                Decoded::Event(_) => continue,
            };
            send_strokes(std::mem::take(&mut strokes), pressed_at, sender)?;
            sender.send(input).ok()?;
        }
        send_strokes(strokes, pressed_at, sender)?;
    }
}

fn send_strokes(
    strokes: Vec<Stroke>,
    pressed_at: Instant,
    sender: &UnboundedSender<Input>,
) -> Option<()> {
    for stroke in strokes {
        if stroke.key().and_then(|key| Context::Input.action(key)) == Some(Action::ExternalEditor) {
            let (pause, resumed) = mpsc::channel();
            sender.send(Input::Handover(pause)).ok()?;
            resumed.recv().ok();
        } else {
            sender.send(Input::Stroke(stroke, pressed_at)).ok()?;
        }
    }
    Some(())
}
