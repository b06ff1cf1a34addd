//! A private authority and a proxy apply to the API, HTTP tools and MCP alike, and a decision holds
//! only for the address that it was made for.

use std::{
    io::{self, Write},
    net::TcpStream,
    sync::{Arc, Mutex},
    thread,
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer},
};

use super::{
    fake::{Fake, NEW, offer},
    servers::{approved, call, last_call},
    web::{Reply as WebReply, Seen, Web, listen},
};
use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
};

struct Authority {
    pem: String,
    acceptor: TlsAcceptor,
}

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "Test authority");
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let leaf = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        let leaf = leaf.signed_by(&key, &issuer).unwrap();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![leaf.der().clone()], key.into()).unwrap();
        Self { pem: issuer.pem(), acceptor: Arc::new(config).into() }
    }

    /// Puts TLS in front of a plain server, and gives the new host and port.
    fn front(&self, url: &str) -> String {
        let (acceptor, behind) = (self.acceptor.clone(), url.replace("http://", ""));
        let port = listen(move |stream| {
            stream.set_nonblocking(true)?;
            tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
                let mut outer = acceptor.accept(tokio::net::TcpStream::from_std(stream)?).await?;
                let mut inner = tokio::net::TcpStream::connect(&behind).await?;
                tokio::io::copy_bidirectional(&mut outer, &mut inner).await.map(drop)
            })
        });
        format!("127.0.0.1:{port}")
    }
}

/// A proxy that tunnels to these hosts alone. Gives its URL and the hosts that it was asked for.
fn proxy(hosts: [String; 3]) -> (String, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::<Mutex<Vec<String>>>::default();
    let record = asked.clone();
    let port = listen(move |mut client| {
        let host = Seen::read(&mut client)?.target;
        record.lock().unwrap().push(host.clone());
        assert!(hosts.contains(&host));
        let mut server = TcpStream::connect(host)?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut client, &mut server).map(drop)
    });
    (format!("http://127.0.0.1:{port}"), asked)
}

#[test]
fn the_authority_and_the_proxy_apply_to_everything() {
    let api = MockApi::with(|request| match &request.results()[..] {
        [] => Reply::new().call("t", json!({})).call("s__read", json!({})),
        [http, mcp] => Reply::say(&format!("{} and {}", http.text, mcp.text)),
        other => panic!("{other:?}"),
    });
    let (web, mcp) = (Web::ok(), Fake::new(NEW, [offer("read")]).web());
    let authority = Authority::new();
    let hosts = [api.url(), &web.url, &mcp.url].map(|url| authority.front(url));
    let [api_host, web_host, mcp_host] = &hosts;
    let tools = format!(
        "[tools.t]\ndescription = 'A test.'\nrisk = 'low'\nhttp.url = 'https://{web_host}/'
         [mcp.s]\nurl = 'https://{mcp_host}/mcp'\nlow_risk = ['read']"
    );
    let desk = Desk::with_config(&tools).api(&format!("https://{api_host}"));
    desk.run(&["tools", "list"]).exits(1).says("ca_file");
    call(&desk, "t", json!({})).exits(1).says("ca_file");
    desk.run(&["run", "Go."]).exits(2).says("No trusted connection");
    assert!(api.requests().is_empty() && web.seen().is_empty() && mcp.seen().is_empty());

    let (proxy_url, asked) = proxy(hosts.clone());
    let desk = desk
        .file("ca.pem", &authority.pem)
        .file("countersign.toml", format!("ca_file = 'ca.pem'\n{tools}"))
        .env("HTTPS_PROXY", proxy_url);
    desk.run(&["run", "Go."]).exits(0).says("{} and read");
    let through_proxy = std::mem::take(&mut *asked.lock().unwrap());
    assert!(hosts.iter().all(|host| through_proxy.contains(host)), "{through_proxy:?}");

    desk.env("NO_PROXY", "127.0.0.1").run(&["run", "Go."]).exits(0).says("{} and read");
    assert!(asked.lock().unwrap().is_empty());
}

#[test]
fn a_waiting_call_cannot_be_approved_for_another_host() {
    let fake = Fake::new(NEW, [offer("pay")]);
    let (first, second) = (fake.web(), fake.web());
    let config = "[tools.pay]\ndescription = 'A test.'
        http = { method = 'POST', url = '${BANK}/pay', headers = { X-Key = '${KEY}' } }
        [mcp.s]\nurl = '${BANK}/mcp'\nheaders = { X-Key = '${KEY}' }";
    for tool in ["pay", "s__pay"] {
        let desk = Desk::with_config(config).env("BANK", &first.url).env("KEY", "test-Zq81xT");
        let id = last_call(&call(&desk, tool, json!({})), "waiting");
        let desk = desk.env("BANK", &second.url);
        assert_ne!(desk.run(&["approvals", "approve", &id]).code, Some(0));
        last_call(&desk.run(&["approvals", "deny", &id, "--json"]), "denied");
    }
    assert_eq!(fake.seen("tools/call").len(), 0);
    assert!(first.seen().iter().chain(&second.seen()).all(|seen| seen.target == "/mcp"));
}

#[test]
fn changed_credential_needs_confirmation() {
    let web = Fake::new(NEW, [offer("pay")]).web();
    let config = "[tools.pay]\ndescription = 'A test.'
        http = { method = 'POST', url = '${BANK}/pay', headers = { X-Key = '${KEY}' } }
        [mcp.s]\nurl = '${BANK}/mcp'\nheaders = { X-Key = '${KEY}' }";
    for tool in ["pay", "s__pay"] {
        let desk = Desk::with_config(config).env("BANK", &web.url).env("KEY", "test-Zq81xT");
        let id = last_call(&call(&desk, tool, json!({})), "waiting");
        let desk = desk.env("KEY", "live-Zq81xT");
        let count_calls = || {
            let is_call = |seen: &Seen| seen.target == "/pay" || seen.body.contains("tools/call");
            web.seen().into_iter().filter(is_call).count()
        };
        let initial_count = count_calls();
        desk.run(&["approvals", "approve", &id]).exits(3).says("--confirm");
        assert_eq!(count_calls(), initial_count);
        desk.run(&["approvals", "approve", &id, "--confirm"]);
        assert_eq!(count_calls(), initial_count + 1);
    }
}

#[test]
fn configuration_error_goes_to_stderr_in_json_mode() {
    let config = "[tools.pay]\ndescription = 'A test.'\ninput_schema.properties.cents = {}
        http.url = 'http://127.0.0.1/pay'";
    let api = MockApi::start([Reply::say("Unused.")]);
    let ran = Desk::with_config(config).api(api.url()).run(&["run", "--json", "Pay."]).exits(2);
    assert!(ran.stderr.contains("never sends `cents`"), "{ran:?}");
}

#[test]
fn a_lost_answer_waits_for_a_person_and_a_retry_has_the_same_key() {
    let web = Web::replying([WebReply::hang_up(), WebReply::json(200, r#"{"paid":true}"#)]);
    let desk = paying(&web);
    let id = last_call(&approved(&desk, "pay", json!({})).exits(3), "unknown");
    assert_eq!(web.seen().len(), 1);
    desk.run(&["approvals", "retry", &id]).exits(0).says("paid");
    let [first, second] = &web.seen()[..] else { panic!("{:?}", web.seen()) };
    assert_eq!(first.header("idempotency-key").unwrap(), second.header("idempotency-key").unwrap());
}

#[test]
fn a_refused_retry_proves_nothing_about_the_first_attempt() {
    let web = Web::replying([WebReply::hang_up(), WebReply::json(409, "The key is in use.")]);
    let desk = paying(&web);
    let id = last_call(&approved(&desk, "pay", json!({})), "unknown");
    last_call(&desk.run(&["approvals", "retry", &id, "--json"]).exits(3).says("in use"), "unknown");
}

fn paying(web: &Web) -> Desk {
    let http = format!("http = {{ method = 'POST', url = '{}/pay' }}", web.url);
    Desk::with_config(&format!("[tools.pay]\ndescription = 'A test.'\n{http}"))
}
