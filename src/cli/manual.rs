//! What is generated from the types: shell completions, the manual page and the schema.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_mangen::Man;

use super::{
    args::Cli,
    exit::{Exit, Result},
    output,
};
use crate::config::json_schema;

pub fn completions(shell: clap_complete::Shell) -> Result {
    // The generator panics if its sink fails, so it gets one that cannot.
    let mut script = vec![];
    clap_complete::generate(shell, &mut Cli::command(), "countersign", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Done)
}

pub fn schema(on_one_line: bool) -> Result {
    let schema = json_schema();
    if on_one_line { output::json(&schema) } else { output::line(format_args!("{schema:#}")) }?;
    Ok(Exit::Done)
}

/// One page, with a section for each command.
pub fn man() -> Result {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let mut page = io::BufWriter::new(io::stdout().lock());
    let man = Man::new(root.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    examples(&mut page, &root)?;
    writeln!(page, ".SH COMMANDS")?;
    for command in root.get_subcommands() {
        section(&mut page, command)?;
    }
    page.flush()?;
    Ok(Exit::Done)
}

fn section(page: &mut impl Write, command: &clap::Command) -> io::Result<()> {
    if command.has_subcommands() {
        command.get_subcommands().try_for_each(|command| section(page, command))?;
        return examples(page, command);
    }
    writeln!(page, ".SS {}", command.get_bin_name().unwrap_or(command.get_name()))?;
    let hide_common = |arg: clap::Arg| {
        let common = arg.is_global_set() || arg.get_id() == "help";
        arg.hide(common)
    };
    let mut command = command.clone().mut_args(hide_common).term_width(72);
    verbatim(page, &command.render_help().to_string())
}

fn examples(page: &mut impl Write, command: &clap::Command) -> io::Result<()> {
    command.get_after_help().map_or(Ok(()), |text| verbatim(page, &text.to_string()))
}

fn verbatim(page: &mut impl Write, text: &str) -> io::Result<()> {
    writeln!(page, ".PP\n.nf")?;
    for line in text.lines() {
        writeln!(page, "\\&{}", line.replace('\\', "\\e").replace('-', "\\-"))?;
    }
    writeln!(page, ".fi")
}
