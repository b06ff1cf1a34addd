//! Running the lookups of a call, each as soon as those that it reads have finished.

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, FuturesUnordered},
};
use serde_json::{Map, Value, json};

use super::{lookup_result::ResultSize, tool::Tool};
use crate::{
    config::{Guard, Lookup, LookupName, argument_names},
    model::{Evidence, LookupFailure},
    template,
    text::{first_chars, one_line},
};

/// The longest list that `for_each` accepts.
const MAX_ELEMENTS: usize = 100;
/// How many calls of one `for_each` lookup run at a time.
const MAX_CONCURRENT_ELEMENTS: usize = 8;
const MAX_ERROR_CHARS: usize = 300;

/// One call of a lookup's tool.
#[derive(Clone, Debug, PartialEq)]
pub struct LookupRequest {
    pub tool: String,
    pub args: Value,
}

impl Tool {
    pub fn has_lookups(&self) -> bool {
        self.guard.list_lookups().next().is_some()
    }

    /// Fills `preview`, `lookups` and `failures`. `fetch` authorises and runs one request, and
    /// returns its whole result.
    pub async fn run_lookups(
        &self,
        args: &Value,
        fetch: &impl AsyncFn(LookupRequest) -> Result<Value, String>,
    ) -> Evidence {
        let mut evidence = Evidence::default();
        let mut pending: Vec<_> = self.guard.list_lookups().collect();
        let (mut running, mut finished) = (FuturesUnordered::new(), vec![]);
        loop {
            let is_ready = |(_, lookup): &mut (_, &Lookup)| {
                lookup.dependencies.iter().all(|dependency| finished.contains(dependency))
            };
            for (name, lookup) in pending.extract_if(.., is_ready) {
                let requests = self.render_requests(lookup, args, &evidence);
                running.push(async move { (name, fetch_lookup(lookup, requests, fetch).await) });
            }
            let Some((name, result)) = running.next().await else { break };
            match (result, &name) {
                (Ok(value), LookupName::Preview) => evidence.preview = Some(value),
                (Ok(value), LookupName::Named(name)) => {
                    evidence.lookups.get_or_insert_with(|| json!({}))[name] = value;
                }
                (Err(error), _) => evidence.failures.push(LookupFailure {
                    lookup: name.to_string(),
                    error: first_chars(&one_line(&error), MAX_ERROR_CHARS).into(),
                }),
            }
            finished.push(name);
        }
        // The order of completion varies between runs.
        evidence.failures.sort_by(|a, b| b.lookup.cmp(&a.lookup));
        evidence
    }

    /// Equal for two versions of a call's arguments if they lead to the same preview.
    pub fn describe_preview_request(&self, args: &Value) -> String {
        let preview = self.guard.preview.as_ref().filter(|it| it.lookup.dependencies.is_empty());
        match preview.map(|preview| self.render_requests(&preview.lookup, args, &Evidence::EMPTY)) {
            Some(Ok(requests)) => requests.iter().map(|request| request.args.to_string()).collect(),
            _ => args.to_string(),
        }
    }

    /// The configured one-line summary, if there is one.
    pub fn render_summary(&self, args: &Value, evidence: &Evidence) -> Option<String> {
        let source = self.guard.summary.as_ref()?;
        let mut context = self.create_template_context(args, evidence);
        // An optional argument that was left out should not cost the person the whole line.
        let rendered = template::render_template(source, &context).or_else(|_| {
            for name in argument_names(&self.input_schema).filter(|name| args.get(name).is_none()) {
                context[name] = "(not given)".into();
                if let Some(fields) = context["args"].as_object_mut() {
                    fields.insert(name.into(), "(not given)".into());
                }
            }
            template::render_template(source, &context)
        });
        Some(rendered.unwrap_or_else(|error| match evidence.failures.first() {
            Some(failure) => format!("No summary: {} failed", failure.lookup),
            None => format!("No summary: {error}"),
        }))
    }

    /// The variables of `summary` and of a lookup's templates. An argument that the schema declares
    /// hides a lookup of the same name, and one that it does not declare cannot imitate a lookup.
    fn create_template_context(&self, args: &Value, evidence: &Evidence) -> Value {
        let args = self.normalize_arguments(args);
        let mut context = args.as_object().cloned().unwrap_or_default();
        for (name, result) in [("preview", &evidence.preview), ("lookups", &evidence.lookups)] {
            if !argument_names(&self.input_schema).any(|argument| argument == name) {
                context.shift_remove(name);
                context.extend(result.clone().map(|result| (name.to_owned(), result)));
            }
        }
        if !argument_names(&self.input_schema).any(|argument| argument == "args") {
            context.insert("args".into(), args.into_owned());
        }
        context.into()
    }

    fn render_requests(
        &self,
        lookup: &Lookup,
        args: &Value,
        evidence: &Evidence,
    ) -> Result<Vec<LookupRequest>, String> {
        let mut failed = evidence.failures.iter().map(|failure| &failure.lookup);
        if let Some(name) =
            failed.find(|name| lookup.dependencies.iter().any(|it| it.to_string() == **name))
        {
            return Err(format!("it needs {name}"));
        }
        let mut context = self.create_template_context(args, evidence);
        let Some(list) = &lookup.for_each else {
            return Ok(vec![render_request(lookup, &context)?]);
        };
        let Some(Value::Array(items)) = template::render_value(&list.as_str().into(), &context)?
        else {
            return Err(format!("`for_each`, {list}, is not a list"));
        };
        if items.len() > MAX_ELEMENTS {
            let item_count = items.len();
            return Err(format!(
                "`for_each` has {item_count} elements; the maximum is {MAX_ELEMENTS}"
            ));
        }
        let requests = items.into_iter().map(|item| {
            context["item"] = item;
            render_request(lookup, &context)
        });
        requests.collect()
    }
}

/// The names that a template of `guard` may read besides the arguments.
pub(super) fn list_template_variables(guard: &Guard) -> Vec<&'static str> {
    let variables = [
        ("args", true),
        ("preview", guard.preview.is_some()),
        ("lookups", !guard.lookups.is_empty()),
    ];
    variables.into_iter().filter_map(|(name, is_declared)| is_declared.then_some(name)).collect()
}

fn render_request(lookup: &Lookup, context: &Value) -> Result<LookupRequest, String> {
    let mut args = Map::new();
    for (name, source) in &lookup.args {
        // An optional argument of the call may be absent. A field of another result may not,
        // since the lookup would then run unfiltered.
        let reads_result = |source: &str| {
            (lookup.for_each.is_some() && source.contains("item"))
                || lookup.dependencies.iter().any(|it| source.contains(&it.to_string()))
        };
        match template::render_value(source, context)? {
            None if source.as_str().is_some_and(reads_result) => {
                return Err(format!("its argument `{name}`, {source}, has no value"));
            }
            value => args.extend(value.map(|value| (name.clone(), value))),
        }
    }
    Ok(LookupRequest { tool: lookup.tool.clone(), args: args.into() })
}

async fn fetch_lookup(
    lookup: &Lookup,
    requests: Result<Vec<LookupRequest>, String>,
    fetch: &impl AsyncFn(LookupRequest) -> Result<Value, String>,
) -> Result<Value, String> {
    let results =
        stream::iter(requests?).map(|request| fetch(request)).buffered(MAX_CONCURRENT_ELEMENTS);
    // The limits of one result also apply to the list that `for_each` collects.
    let mut size = ResultSize::default();
    let results = results.map(|result| {
        let value = result?;
        size.add_value(&value, 0).map(|()| value)
    });
    let mut results: Vec<_> = results.try_collect().await?;
    Ok(if lookup.for_each.is_some() { results.into() } else { results.swap_remove(0) })
}
