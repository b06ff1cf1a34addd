//! The loopback listener that receives the browser's redirect (RFC 8252, section 7.3).

use std::{convert::Infallible, future::ready};

use hyper::{
    Request, Response, StatusCode,
    header::{CONTENT_TYPE, HeaderValue},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, sync::mpsc};
use url::{Host, Url, form_urlencoded};

use super::error::{Error, Result};

pub struct RedirectListener {
    listener: TcpListener,
    pub url: String,
}

impl RedirectListener {
    /// With no `configured_url`, the operating system chooses the port.
    pub async fn bind_socket(configured_url: Option<&str>) -> Result<Self> {
        let address = configured_url.and_then(find_socket_address).unwrap_or("127.0.0.1:0".into());
        let bind = async {
            let listener = TcpListener::bind(&address).await?;
            let url = match configured_url {
                Some(url) => url.into(),
                None => format!("http://{}/callback", listener.local_addr()?),
            };
            Ok(Self { listener, url })
        };
        bind.await.map_err(|source| Error::Listen { address: address.clone(), source })
    }

    /// Returns the query of the first request that has `state`. Other requests get status 400.
    pub async fn receive_query(&self, state: &str) -> Result<String> {
        let (sender, mut queries) = mpsc::channel(1);
        loop {
            let accepted = tokio::select! {
                Some(query) = queries.recv() => return Ok(query),
                accepted = self.listener.accept() => accepted,
            };
            let (stream, _) =
                accepted.map_err(|source| Error::Listen { address: self.url.clone(), source })?;
            let (sender, state) = (sender.clone(), state.to_owned());
            let service = service_fn(move |request: Request<_>| {
                let query = request.uri().query().unwrap_or_default();
                let is_expected = find_parameter(query, "state").as_ref() == Some(&state);
                if is_expected {
                    let _ = sender.try_send(query.to_owned());
                }
                ready(Ok::<_, Infallible>(make_response(is_expected)))
            });
            // Browsers open connections that they never use, so each has its own task.
            let builder = http1::Builder::new().keep_alive(false).clone();
            tokio::spawn(builder.serve_connection(TokioIo::new(stream), service));
        }
    }
}

pub fn find_parameter(query: &str, name: &str) -> Option<String> {
    form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|pair| pair.1.into())
}

fn find_socket_address(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let port = url.port_or_known_default()?;
    Some(match url.host()? {
        // The configuration admits no domain but `localhost`.
        Host::Domain(_) => format!("127.0.0.1:{port}"),
        address => format!("{address}:{port}"),
    })
}

fn make_response(is_expected: bool) -> Response<String> {
    let (status, text) = if is_expected {
        (StatusCode::OK, "Countersign has received the response. Return to the terminal.\n")
    } else {
        (StatusCode::BAD_REQUEST, "This request does not belong to the login in progress.\n")
    };
    let mut response = Response::new(text.to_owned());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}
