//! From a tool's `http` table and a call's arguments to a request, each value encoded for its place.

use reqwest::{
    Client, Method, RequestBuilder,
    header::{
        ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderMap, HeaderName, HeaderValue,
        TRANSFER_ENCODING,
    },
};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{
    address::{Address, Variables},
    body::ACCEPTED_CODINGS,
    parameters::{flatten_fields, format_value},
};
use crate::{
    config::{Http, Tool, argument_names, did_you_mean, properties},
    model::Risk,
    template,
    tools::{context::RunContext, report::Report},
};

/// What templates can read besides the arguments, which cannot shadow them.
const BUILT_IN: [&str; 3] = ["approver", "idempotency_key", "_env"];

#[derive(Debug)]
pub struct Template {
    method: Method,
    address: Address,
    http: Http,
    risk: Risk,
    /// The arguments that a template reads, which a default body therefore omits.
    read_arguments: Vec<String>,
    /// Whether a template reads `args`, the object of all arguments.
    reads_args: bool,
}

#[derive(Debug)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
}

impl Template {
    /// Reports each problem with its key, message and hint.
    pub fn new(http: &Http, tool: &Tool, report: &mut Report) -> Option<Self> {
        let arguments: Vec<_> = argument_names(&tool.input_schema).collect();
        let known = [&arguments[..], &BUILT_IN, &["args"]].concat();
        let places: [(&str, Value); 3] = [
            ("url", http.url.as_str().into()),
            ("query", http.query.clone().into()),
            ("headers", http.headers.values().cloned().collect()),
        ];
        let bodies = [("json", http.json.clone().into()), ("form", http.form.clone().into())];
        for (key, source) in places.iter().chain(&bodies) {
            if let Err(message) = template::check_value(source, &known) {
                let hint = "templates can read the arguments, `approver` and `idempotency_key`";
                report(key, message, hint);
            }
        }
        for (name, source) in &http.headers {
            match HeaderName::try_from(name) {
                Ok(CONTENT_LENGTH | TRANSFER_ENCODING) => {
                    report("headers", format!("`{name}` follows from the body"), "remove it");
                }
                Ok(HOST) if template::check_template(source, &["_env"]).is_err() => {
                    let message = "an argument here could change the host".into();
                    report("headers", message, "write the host out, or use `${VARIABLE}`");
                }
                _ => {}
            }
        }
        let method = http.method.parse().expect("the configuration has checked it");
        let address = Address::parse(&http.url, &http.env)
            .map_err(|(message, hint)| report("url", message.into(), hint));
        let sources: Value = places.into_iter().chain(bodies).map(|(_, source)| source).collect();
        let template = Self {
            method,
            address: address.ok()?,
            http: http.clone(),
            risk: tool.guard.risk,
            read_arguments: template::list_read_arguments(&sources, &arguments, &BUILT_IN),
            reads_args: !arguments.contains(&"args") && sources.to_string().contains("args"),
        };
        template.check_arguments_are_sent(&tool.input_schema, report);
        Some(template)
    }

    /// A refund that is sent without its amount refunds everything.
    fn check_arguments_are_sent(&self, schema: &Value, report: &mut Report) {
        let arguments = argument_names(schema);
        for name in &self.http.unsent {
            if !arguments.clone().any(|argument| argument == name) {
                let message = format!("`{name}` is not an argument of this tool");
                report("unsent", message, &did_you_mean(name, arguments.clone()));
            } else if self.read_arguments.contains(name) {
                report(
                    "unsent",
                    format!("a template sends `{name}`"),
                    "remove it from one of them",
                );
            }
        }
        let is_optional_note = |name: &str, property: &Value| {
            let is_required =
                schema["required"].as_array().is_some_and(|it| it.contains(&name.into()));
            let is_constrained = ["enum", "const", "format", "pattern"]
                .iter()
                .any(|key| property.get(key).is_some());
            property["type"] == "string" && !is_required && !is_constrained
        };
        let has_body = self.http.json.is_some() || self.http.form.is_some();
        let dropped: Vec<_> = (properties(schema).into_iter())
            .filter(|(name, property)| {
                self.is_dropped(name) && !(has_body && is_optional_note(name, property))
            })
            .map(|(name, _)| name)
            .collect();
        if !dropped.is_empty() {
            let message =
                format!("this {} request never sends `{}`", self.method, dropped.join("`, `"));
            let hint = format!(
                "{}use each argument in a template, or write unsent = {dropped:?}",
                if has_body { "" } else { "set method = \"POST\", " }
            );
            report("url", message, &hint);
        }
    }

    /// The arguments in `args` that the request omits although `unsent` does not list them.
    pub fn list_dropped_arguments(&self, args: &Value) -> Option<String> {
        let given = args.as_object()?.iter().filter(|(_, value)| !value.is_null());
        let names = given.map(|(name, _)| name.as_str()).filter(|name| self.is_dropped(name));
        Some(names.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
    }

    fn is_dropped(&self, name: &str) -> bool {
        let mut accounted = self.read_arguments.iter().chain(&self.http.unsent);
        self.risk == Risk::High && !self.has_default_body() && !accounted.any(|other| other == name)
    }

    fn has_default_body(&self) -> bool {
        self.http.json.is_none()
            && self.http.form.is_none()
            && matches!(self.method, Method::POST | Method::PUT | Method::PATCH)
    }

    pub fn create_request(&self, args: &Value, run: &RunContext) -> Result<Request, String> {
        let context = self.context(args, &run.approver, &run.idempotency_key, Variables::Filled);
        let url = self.url(&context, Variables::Filled)?;
        let url = Url::parse(&url).map_err(|error| format!("the URL is not valid ({error})"))?;
        let (content_type, body) = self.body(args, &context)?.unzip();

        let mut headers = Request::get_default_headers();
        let mut set = |name: &str, value: &str| {
            let value = HeaderValue::from_bytes(value.as_bytes())
                .map_err(|_| format!("the header {name} cannot hold a line break or control"))?;
            headers.insert(HeaderName::try_from(name).map_err(|error| error.to_string())?, value);
            Ok::<_, String>(())
        };
        if let Some(content_type) = content_type {
            set(CONTENT_TYPE.as_str(), content_type)?;
        }
        if self.risk == Risk::High {
            set("Idempotency-Key", &run.idempotency_key)?;
        }
        for (name, source) in &self.http.headers {
            let value = template::render_value(&source.as_str().into(), &context)?;
            if let Some(value) = value.as_ref().and_then(format_value) {
                set(name, &value)?;
            }
        }
        Ok(Request { method: self.method.clone(), url, headers, body })
    }

    pub fn describe(&self, args: &Value) -> Result<String, String> {
        let context = self.context(args, "APPROVER", "IDEMPOTENCY-KEY", Variables::Named);
        let line = format!("{} {}", self.method, self.url(&context, Variables::Named)?);
        let body = self.body(args, &context)?.map(|(_, body)| body);
        let dropped = self.list_dropped_arguments(args).map(|names| format!("Not sent: {names}"));
        Ok([line].into_iter().chain(body).chain(dropped).collect::<Vec<_>>().join("\n"))
    }

    fn context(&self, args: &Value, approver: &str, key: &str, variables: Variables) -> Value {
        let env = self.http.env.iter().map(|(name, value)| match variables {
            Variables::Filled => (name, value.clone()),
            Variables::Named => (name, format!("${{{name}}}")),
        });
        let mut context = args.as_object().cloned().unwrap_or_default();
        if self.reads_args {
            context.insert("args".into(), args.clone());
        }
        let values = [approver.into(), key.into(), env.collect()];
        context.extend(BUILT_IN.map(String::from).into_iter().zip(values));
        context.into()
    }

    fn url(&self, context: &Value, variables: Variables) -> Result<String, String> {
        let query = flatten_fields(&template::render_fields(&self.http.query, context)?);
        self.address.fill(context, &query, variables)
    }

    /// The content type and the text.
    fn body(
        &self,
        args: &Value,
        context: &Value,
    ) -> Result<Option<(&'static str, String)>, String> {
        if let Some(form) = &self.http.form {
            let pairs = flatten_fields(&template::render_fields(form, context)?);
            let text = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
            return Ok(Some(("application/x-www-form-urlencoded", text)));
        }
        let json = match &self.http.json {
            Some(json) => template::render_value(json, context)?,
            None if self.has_default_body() => {
                let mut rest = args.as_object().cloned().unwrap_or_default();
                rest.retain(|name, _| {
                    !self.read_arguments.contains(name) && !self.http.unsent.contains(name)
                });
                Some(rest.into())
            }
            None => None,
        };
        Ok(json.map(|json| ("application/json", json.to_string())))
    }
}

impl Request {
    pub fn get_default_headers() -> HeaderMap {
        HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static(ACCEPTED_CODINGS))])
    }

    pub fn on(&self, client: &Client) -> RequestBuilder {
        let builder =
            client.request(self.method.clone(), self.url.clone()).headers(self.headers.clone());
        match &self.body {
            Some(body) => builder.body(body.clone()),
            None => builder,
        }
    }
}
