//! A loopback web server that shows requests as they were on the wire and can answer badly.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::Value;
use tokio::net::TcpSocket;

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Seen {
    pub fn read(stream: &mut impl Read) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines();
        let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let mut words = first.split(' ').map(String::from);
        let headers = lines.map_while(|line| {
            let (name, value) = line.as_ref().ok()?.split_once(':')?;
            Some((name.to_lowercase(), value.trim().to_owned()))
        });
        let mut seen = Self {
            method: words.next().unwrap_or_default(),
            target: words.next().unwrap_or_default(),
            headers: headers.collect(),
            body: String::new(),
        };
        let length = seen.header("content-length").map_or(0, |length| length.parse().unwrap());
        reader.take(length).read_to_string(&mut seen.body)?;
        Ok(seen)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

#[derive(Clone)]
pub enum Reply {
    /// These bytes, and then the connection is closed.
    Raw(Vec<u8>),
    /// Nothing, until the client gives up.
    Silence,
}

impl Reply {
    pub fn new(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Self {
        let body = body.as_ref();
        let length = format!("content-length: {}", body.len());
        let head = [&[length.as_str(), "connection: close"], headers].concat().join("\r\n");
        Self::Raw([format!("HTTP/1.1 {status} X\r\n{head}\r\n\r\n").as_bytes(), body].concat())
    }

    pub fn json(status: u16, body: &str) -> Self {
        Self::new(status, &["content-type: application/json"], body)
    }

    pub fn redirect(status: u16, location: &str) -> Self {
        Self::new(status, &[&format!("location: {location}")], "")
    }

    pub fn hang_up() -> Self {
        Self::Raw(Vec::new())
    }

    pub fn write(&self, stream: &mut (impl Read + Write)) -> io::Result<()> {
        match self {
            Self::Raw(bytes) => stream.write_all(bytes).and_then(|()| stream.flush()),
            Self::Silence => io::copy(stream, &mut io::sink()).map(drop),
        }
    }
}

pub struct Web {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Web {
    pub fn start(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let seen = Arc::<Mutex<Vec<Seen>>>::default();
        let record = seen.clone();
        let port = listen(move |mut stream| {
            let request = Seen::read(&mut stream)?;
            record.lock().unwrap().push(request.clone());
            answer(&request).write(&mut stream)
        });
        Self { url: format!("http://127.0.0.1:{port}"), seen }
    }

    /// Gives these replies in turn, and then the last one again and again.
    pub fn replying(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(Vec::from_iter(replies));
        Self::start(move |_| match &mut *replies.lock().unwrap() {
            replies if replies.len() > 1 => replies.remove(0),
            replies => replies[0].clone(),
        })
    }

    pub fn ok() -> Self {
        Self::replying([Reply::json(200, "{}")])
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn last(&self) -> Seen {
        self.seen().pop().unwrap()
    }
}

/// Serves each connection to a new loopback port on a thread of its own.
pub fn listen(serve: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = Arc::new(serve);
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream));
        }
    });
    port
}

/// A port that is ours for as long as the socket is kept, and refuses every connection.
pub fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    (socket, url)
}
