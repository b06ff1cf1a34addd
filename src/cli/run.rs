//! `run`: one turn, with no terminal.

use std::{
    io::{self, Read},
    path::PathBuf,
};

use super::{
    exit::{Error, Result},
    options::Common,
    output::note,
    turn::Turn,
};
use crate::{
    engine::{Attached, Command, ConversationHandle, Draft, EngineHandle, Status, TurnEnd},
    model::{Authorship, ConversationId, ConversationMetadata, Origin},
    os,
};

pub const EXAMPLES: &str = "\
Examples:
  countersign run \"Where is ORD-2024-001?\"
  countersign run --json --tool-choice classify - < ticket.txt
  countersign run --attach photo.jpg \"Is this kettle damaged?\"
  countersign run --resume ID \"And the other order?\"";

const PROMPT_LIMIT: u64 = 4_000_000;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to say; `-` reads standard input. With --resume, leave it out to carry on a stopped turn
    #[arg(required_unless_present = "resume")]
    prompt: Option<String>,
    /// Go on in this conversation
    #[arg(short, long, value_name = "ID")]
    resume: Option<String>,
    /// Send a text file, an image or a PDF too; `-` reads standard input. Images and PDFs cannot be masked
    #[arg(short, long, value_name = "FILE", requires = "prompt")]
    attach: Vec<PathBuf>,
    /// Cancel the calls that wait, leave unknown ones unsettled, and go on
    #[arg(long, requires = "resume")]
    go_on: bool,
}

pub async fn run_prompt(engine: &EngineHandle, args: Args, common: &Common) -> Result {
    let draft = args.prompt.map(|prompt| draft(prompt, &args.attach)).transpose()?;
    let handle = match &args.resume {
        Some(id) => resume_conversation(engine, id.as_str().into(), common).await?,
        None => engine.open_conversation(None).await?,
    };
    let has_pending_calls = handle.get_conversation().has_pending_calls();
    let turn = Turn::new(handle, common.json);
    match draft {
        None if args.go_on => turn.run_commands(vec![Command::SkipPendingCalls]).await,
        None => turn.run_commands(vec![Command::Continue]).await,
        Some(draft) if args.go_on => {
            turn.run_commands(vec![Command::Send(draft), Command::SkipPendingCalls]).await
        }
        Some(_) if has_pending_calls => {
            note(
                "Your message was not sent: a call needs a person. Decide it first, or add \
                 --go-on.",
            );
            turn.finish(TurnEnd::without_usage(Status::Waiting))
        }
        Some(draft) => turn.run_commands(vec![Command::Send(draft)]).await,
    }
}

/// Opens a conversation, and reports if its configuration or profile is not the requested one.
pub async fn resume_conversation(
    engine: &EngineHandle,
    id: ConversationId,
    common: &Common,
) -> Result<ConversationHandle> {
    let handle = engine.open_conversation(Some(id)).await?;
    let ConversationMetadata { id, origin, profile, .. } = &handle.get_conversation().metadata;
    if *origin != Origin::Team
        && engine.get_home().choose(common.config.as_deref()).ok().as_ref() != Some(origin)
    {
        note(format_args!("Conversation {id} goes on with its own configuration: {origin}"));
    }
    if common.profile.is_some() && common.profile != *profile {
        let profile = profile.as_deref().unwrap_or("none");
        note(format_args!("Conversation {id} goes on with its own profile: {profile}"));
    }
    Ok(handle)
}

fn draft(prompt: String, files: &[PathBuf]) -> Result<Draft> {
    let is_stdin = |file: &PathBuf| file.as_os_str() == "-" || file.as_os_str() == "/dev/stdin";
    let reader_count = usize::from(prompt == "-") + files.iter().filter(|it| is_stdin(it)).count();
    if reader_count > 1 {
        return Err(Error::usage(
            "standard input can be read only once; give `-` as the prompt or to one --attach",
        ));
    }
    // Reading it would block on an idle pipe, and would consume the input of a `while read` loop.
    if reader_count == 0 && os::is_stdin_redirected() {
        note("warning: standard input is not read. Add `--attach -` to send it with the prompt.");
    }
    let (text, authorship) = if prompt == "-" {
        (standard_input()?, Authorship::Pasted { typed: String::new() })
    } else {
        (prompt, Authorship::Typed)
    };
    if text.trim().is_empty() {
        return Err(Error::usage("the prompt is empty; say what you want done"));
    }
    let read = |file: &PathBuf| {
        let attached = if is_stdin(file) {
            Attached::read_stream("stdin".as_ref(), io::stdin())
        } else {
            Attached::read(file)
        };
        attached.map_err(Error::usage)
    };
    let attachments = files.iter().map(read).collect::<Result<Vec<_>>>()?;
    for file in attachments.iter().filter(|file| !file.can_be_masked()) {
        note(format_args!("{} is sent unmasked: images and scans cannot be masked.", file.name));
    }
    Ok(Draft { text, attachments, authorship })
}

fn standard_input() -> Result<String> {
    let mut bytes = vec![];
    if io::stdin().take(PROMPT_LIMIT + 1).read_to_end(&mut bytes)? as u64 > PROMPT_LIMIT {
        return Err(Error::usage("the prompt is over 4 MB; send only the part that matters"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.trim_end().replace("\r\n", "\n")),
        _ => Err(Error::usage("standard input is not UTF-8 text; convert it, or use --attach")),
    }
}
