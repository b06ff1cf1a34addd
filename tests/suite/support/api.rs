//! A strict loopback Messages API, on its own thread, usable from sync and async tests.
//!
//! ```ignore
//! let gate = Gate::new();
//! let api = MockApi::start([
//!     Reply::new().thinking("Look first.").call("query_order_status", json!({"order_id": "A1"})),
//!     Reply::new().text("It has shipped.").midway().hold(&gate),
//! ]);
//! // Run the program with ANTHROPIC_BASE_URL = api.url().
//! assert!(api.request(1).results()[0].text.contains("shipped"));
//! gate.release();
//! ```
//!
//! A request that the real service would refuse gets a 400, uses up no reply, and fails the test
//! when the server is dropped. So does a request for which no reply is left.

mod history;
mod models;
mod providers;
mod reply;
mod request;
mod rules;

use std::{
    collections::{HashSet, VecDeque},
    net::SocketAddr,
    sync::{Arc, Condvar, LazyLock, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    extract::{ConnectInfo, DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode, Uri},
    response::Response,
    routing::{get, post},
    serve::ListenerExt,
};
use tokio::sync::oneshot;

pub use self::{
    providers::encode_aws_frame,
    reply::{Gate, Reply},
    request::Request,
};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct MockApi {
    url: String,
    shared: Arc<Shared>,
    _stop: oneshot::Sender<()>,
}

type Responder = Box<dyn FnMut(&Request) -> Reply + Send>;

#[derive(Default)]
struct Shared {
    log: Mutex<Log>,
    arrived: Condvar,
    responder: Mutex<Option<Responder>>,
    other_path_responder: Mutex<Option<Responder>>,
}

#[derive(Default)]
struct Log {
    queue: VecDeque<Reply>,
    pages: VecDeque<Reply>,
    requests: Vec<Request>,
    other_requests: Vec<Request>,
    violations: Vec<String>,
    /// The turns that were paused, and so may be sent back without a user message.
    paused: HashSet<String>,
}

impl MockApi {
    /// Gives these replies in order.
    pub fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let shared = Arc::new(Shared::default());
        shared.log.lock().unwrap().queue.extend(replies);
        let app = Router::new()
            .route("/v1/messages", post(messages))
            .route("/gateway/v1/messages", post(messages))
            .route("/anthropic/v1/messages", post(messages))
            .route("/model/{model}/invoke-with-response-stream", post(messages))
            .route("/v1/projects/{*rest}", post(messages))
            .route("/v1/models", get(list))
            .fallback(serve_other_path);
        let (url, stop) =
            spawn_server(app.layer(DefaultBodyLimit::max(32 << 20)).with_state(shared.clone()));
        Self { url, shared, _stop: stop }
    }

    /// Answers requests to any other path, such as a token endpoint or instance metadata.
    pub fn serve_other_paths(
        self,
        responder: impl FnMut(&Request) -> Reply + Send + 'static,
    ) -> Self {
        *self.shared.other_path_responder.lock().unwrap() = Some(Box::new(responder));
        self
    }

    pub fn list_other_requests(&self) -> Vec<Request> {
        self.shared.log.lock().unwrap().other_requests.clone()
    }

    /// Works out each reply from its request. Replies given to `push` come first.
    pub fn with(responder: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let api = Self::start([]);
        *api.shared.responder.lock().unwrap() = Some(Box::new(responder));
        api
    }

    /// Gives these, made with `Reply::raw`, in place of the next pages of the model list.
    pub fn listing(self, pages: impl IntoIterator<Item = Reply>) -> Self {
        self.shared.log.lock().unwrap().pages.extend(pages);
        self
    }

    /// The base URL. Messages are also served under `/gateway`.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn push(&self, reply: Reply) {
        self.shared.log.lock().unwrap().queue.push_back(reply);
    }

    /// Every request for a message so far, refused ones too.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.log.lock().unwrap().requests.clone()
    }

    /// Waits for the request with this index, from 0.
    pub fn request(&self, index: usize) -> Request {
        let log = self.shared.log.lock().unwrap();
        let missing = |log: &mut Log| log.requests.len() <= index;
        let (log, _) = self.shared.arrived.wait_timeout_while(log, PATIENCE, missing).unwrap();
        let (request, count) = (log.requests.get(index).cloned(), log.requests.len());
        drop(log);
        request.unwrap_or_else(|| panic!("request {index} never came; there were {count}"))
    }

    /// What was refused so far. Taking it keeps it from failing the test.
    pub fn take_violations(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.log.lock().unwrap().violations)
    }
}

impl Drop for MockApi {
    fn drop(&mut self) {
        let violations = self.take_violations();
        if !std::thread::panicking() {
            assert!(violations.is_empty(), "the API refused requests: {violations:#?}");
        } else if !violations.is_empty() {
            #[expect(clippy::print_stderr, reason = "the likely cause of the test's own panic")]
            {
                eprintln!("the API refused requests: {violations:#?}");
            }
        }
    }
}

/// A base URL whose every request fails at once. A refused connection would be retried for a minute.
pub fn get_unavailable_url() -> &'static str {
    static SERVER: LazyLock<(String, oneshot::Sender<()>)> = LazyLock::new(|| {
        let respond = async |_: Bytes| {
            let headers = [("x-should-retry", "false")];
            (StatusCode::SERVICE_UNAVAILABLE, headers, "this test has no API")
        };
        spawn_server(Router::new().fallback(respond))
    });
    &SERVER.0
}

/// Returns the base URL, and a sender that stops the server when it is dropped.
fn spawn_server(app: Router) -> (String, oneshot::Sender<()>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (stop, stopped) = oneshot::channel();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.unwrap().block_on(async {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
            let app = app.into_make_service_with_connect_info::<SocketAddr>();
            tokio::spawn(axum::serve(listener, app).into_future());
            stopped.await.ok();
        });
    });
    (url, stop)
}

async fn serve_other_path(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request = Request::new(&uri, headers, body, peer);
    shared.log.lock().unwrap().other_requests.push(request.clone());
    let reply = shared.other_path_responder.lock().unwrap().as_mut().map(|it| it(&request));
    reply.unwrap_or_else(|| Reply::raw(404, "text/plain", "")).respond(&request.body).await
}

async fn list(State(shared): State<Arc<Shared>>, uri: Uri) -> Response {
    let scripted = shared.log.lock().unwrap().pages.pop_front();
    let usual = || Reply::raw(200, "application/json", models::page(uri.query()).to_string());
    scripted.unwrap_or_else(usual).respond(&serde_json::Value::Null).await
}

async fn messages(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let received = Request::new(&uri, headers, body, peer);
    let request = providers::normalize_request(&received);
    let mut reply = shared.answer_request(received, &request);
    if reply.pauses() {
        shared.log.lock().unwrap().paused.insert(history::turn(&request.body));
    }
    reply.is_aws_event_stream = providers::is_bedrock_invoke(&request);
    reply.respond(&request.body).await
}

impl Shared {
    fn answer_request(&self, received: Request, request: &Request) -> Reply {
        let mut log = self.log.lock().unwrap();
        let provider_check = providers::check_request(&received);
        log.requests.push(received);
        self.arrived.notify_all();
        let name = request.body["model"].as_str().unwrap_or_default();
        let Some(model) = models::find(name) else {
            return Reply::http_error(404, "not_found_error", &format!("model: {name}"));
        };
        let resumes = !log.paused.is_empty() && log.paused.contains(&history::turn(&request.body));
        if let Err(violation) = provider_check.and_then(|()| rules::check(request, &model, resumes))
        {
            return log.refuse(violation);
        }
        if let Some(reply) = log.queue.pop_front() {
            return reply;
        }
        drop(log);
        match self.responder.lock().unwrap().as_mut() {
            Some(responder) => responder(request),
            None => self.log.lock().unwrap().refuse("the script has no reply left".into()),
        }
    }
}

impl Log {
    fn refuse(&mut self, violation: String) -> Reply {
        let reply = Reply::http_error(400, "invalid_request_error", &violation);
        self.violations.push(violation);
        reply
    }
}
