//! `tools`: see and try tools with no model.

use serde_json::{Value, json};

use super::{
    exit::{Exit, Result, until_signal},
    import,
    options::parse_json_object,
    output::{self, Table, note},
    review::Prompt,
    turn::Turn,
};
use crate::{
    engine::{Command, EngineHandle, ServerState},
    model::Risk,
    text::one_line,
};

pub const EXAMPLES: &str = "\
Examples:
  countersign tools list
  countersign tools call query_order_status --args '{\"order_id\": \"ORD-2024-001\"}'
  countersign tools call refund_order --args '{\"order_id\": \"ORD-2024-001\", \"amount\": 5}' --explain
  countersign tools import openapi.yaml --operation 'getOrder*' >> countersign.toml";

#[derive(Debug, clap::Subcommand)]
pub enum Action {
    /// List the tools that the model is offered, with their risk and source
    List,
    /// Call a tool through the same rules as the model's calls. It waits if it needs a person
    Call {
        /// The tool
        name: String,
        /// Its arguments, as a JSON object
        #[arg(long, value_name = "JSON", value_parser = parse_json_object, default_value = "{}")]
        args: Value,
        /// Only show the verdict and its reasons; run nothing
        #[arg(long)]
        explain: bool,
        /// If its MCP server asks a question, answer with these values, as a JSON object
        #[arg(long, value_name = "JSON", value_parser = parse_json_object)]
        answer: Option<Value>,
    },
    /// Print operations of an OpenAPI or Swagger file as tools, in TOML
    Import(import::Args),
}

pub async fn run_tools(engine: &EngineHandle, action: Action, json: bool) -> Result {
    match action {
        Action::Import(args) => import::run_import(&args, json),
        Action::List => until_signal(list_tools(engine, json)).await,
        Action::Call { name, args, explain: true, .. } => {
            until_signal(explain_call(engine, &name, &args, json)).await
        }
        Action::Call { name, args, explain: false, answer } => {
            call_tool(engine, name, args, answer, json).await
        }
    }
}

async fn list_tools(engine: &EngineHandle, json: bool) -> Result {
    let list = engine.list_tools().await?;
    let mut table = Table::new(["name", "risk", "source", "description"]);
    for tool in list.tools {
        let risk = if tool.risk == Risk::High { "high" } else { "low" };
        let source = tool.source;
        if json {
            output::json(&json!({
                "type": "tool",
                "name": tool.name,
                "risk": risk,
                "source": source,
                "description": tool.description,
                "input_schema": tool.input_schema,
            }))?;
        } else {
            let description = one_line(&tool.description);
            table.row([&tool.name, risk, &source, &description]);
        }
    }
    if !json {
        table.print("There are no tools.")?;
    }
    for warning in list.warnings {
        note(format_args!("warning: {warning}"));
    }
    let mut exit = Exit::Done;
    for server in list.servers {
        if let ServerState::Failed(why) = server.state {
            note(format_args!("error: the tools of server {} are missing: {why}", server.name));
            exit = Exit::Failed;
        }
    }
    Ok(exit)
}

async fn explain_call(engine: &EngineHandle, name: &str, args: &Value, json: bool) -> Result {
    let review = engine.explain_call(name.into(), args.clone()).await?;
    let mut prompt = Prompt::of_trial(name, args);
    prompt.add_review(&review);
    prompt.print(json)?;
    Ok(Exit::Done)
}

async fn call_tool(
    engine: &EngineHandle,
    tool: String,
    args: Value,
    answer: Option<Value>,
    json: bool,
) -> Result {
    let mut turn = Turn::new(engine.open_conversation(None).await?, json);
    let mut end =
        turn.follow_with_answer(vec![Command::CallTool { tool, args }], None, answer).await?;
    turn.report_manual_call(&mut end);
    turn.finish(end)
}
