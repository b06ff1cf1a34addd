//! Where a low-risk request goes after a redirect, and what it may take along.

use reqwest::{Method, StatusCode, header::CONTENT_TYPE};
use url::Url;

use super::{request::Request, response::Response};
use crate::config::Secrets;

const MAX_REDIRECTS: usize = 5;

/// The request to send next. Another site gets no header, no body and no secret in the URL.
pub fn follow(
    mut request: Request,
    response: &Response,
    count: usize,
    secrets: &Secrets,
) -> Result<Request, String> {
    let stop = |why: &str| {
        format!("HTTP {}: the redirect was not followed, as {why}. Check `url`.", response.status)
    };
    if count > MAX_REDIRECTS {
        return Err(stop(&format!("there were more than {MAX_REDIRECTS}")));
    }
    let url = Some(response.get_header("location"))
        .filter(|location| !location.is_empty())
        .and_then(|location| request.url.join(&location).ok());
    let url = url.ok_or_else(|| stop("it names no address"))?;
    if url.scheme() != "https" && url.scheme() != request.url.scheme() {
        return Err(stop("it leads to a less safe protocol"));
    }
    let becomes_get = match response.status {
        StatusCode::SEE_OTHER => request.method != Method::HEAD,
        StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => request.method == Method::POST,
        _ => false,
    };
    if becomes_get {
        request.method = Method::GET;
        request.body = None;
        request.headers.remove(CONTENT_TYPE);
    }
    if !is_same_site(&request.url, &url) {
        // Only the part that is sent: the host may well be one that a variable names.
        let sent = &url[url::Position::BeforePath..url::Position::AfterQuery];
        if request.body.is_some() || url.password().is_some() || secrets.redact(sent) != sent {
            return Err(stop("it would hand the body or a secret to another host"));
        }
        request.headers = Request::get_default_headers();
    }
    request.url = url;
    Ok(request)
}

/// The same origin, or the same host moving from HTTP to HTTPS on the usual ports.
fn is_same_site(from: &Url, to: &Url) -> bool {
    from.origin() == to.origin()
        || (from.host() == to.host() && from.port().is_none() && to.port().is_none())
}
