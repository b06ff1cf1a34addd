//! A private authority and a proxy, both on loopback.

use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};
use tokio_rustls::TlsAcceptor;

use crate::support::{
    api::{MockApi, Reply},
    desk::Desk,
};

/// The mock API behind TLS, and a proxy that leads only there.
struct Gateway {
    api: MockApi,
    url: String,
    proxy: String,
    /// The head of each request that the proxy got.
    tunnels: Arc<Mutex<Vec<String>>>,
    _stop: tokio::sync::oneshot::Sender<()>,
}

impl Gateway {
    fn start(certificate: &rcgen::Certificate, key: &KeyPair) -> Self {
        let api = MockApi::with(|_| Reply::say("Over TLS."));
        let tls = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let tls = tls.with_single_cert(vec![certificate.der().clone()], key).unwrap();
        let acceptor = TlsAcceptor::from(Arc::new(tls));

        let runtime: Runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let [front, proxy] =
            [(); 2].map(|()| runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap());
        let [front_at, proxy_at] = [&front, &proxy].map(|listener| listener.local_addr().unwrap());
        let (behind, tunnels) = (api.url().replace("http://", ""), Arc::new(Mutex::new(vec![])));
        runtime.spawn(async move {
            while let Ok((socket, _)) = front.accept().await {
                if let Ok(mut socket) = acceptor.accept(socket).await {
                    let mut api = TcpStream::connect(&behind).await.unwrap();
                    tokio::spawn(async move { copy_bidirectional(&mut socket, &mut api).await });
                }
            }
        });
        let heads = tunnels.clone();
        runtime.spawn(async move {
            while let Ok((mut socket, _)) = proxy.accept().await {
                let mut head = String::new();
                while !head.ends_with("\r\n\r\n") {
                    head.push(socket.read_u8().await.unwrap().into());
                }
                heads.lock().unwrap().push(head);
                socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                let mut front = TcpStream::connect(front_at).await.unwrap();
                tokio::spawn(async move { copy_bidirectional(&mut socket, &mut front).await });
            }
        });
        let (stop, stopped) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || runtime.block_on(stopped));
        let (url, proxy) = (format!("https://{front_at}"), format!("http://me:pass@{proxy_at}"));
        Self { api, url, proxy, tunnels, _stop: stop }
    }

    /// With a certificate from a private authority, whose PEM comes along.
    fn private() -> (Self, String) {
        let authority = authority("authority.example");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let (server, key) =
            (CertificateParams::new(["127.0.0.1".into()]), KeyPair::generate().unwrap());
        (Self::start(&server.unwrap().signed_by(&key, &authority).unwrap(), &key), authority.pem())
    }

    /// With the authority's own certificate, as `openssl req -x509` makes it.
    fn self_signed(params: &CertificateParams) -> (Self, String) {
        let key = KeyPair::generate().unwrap();
        let certificate = params.self_signed(&key).unwrap();
        (Self::start(&certificate, &key), certificate.pem())
    }

    fn trusting(&self, pem: &str) -> Desk {
        Desk::with_config("ca_file = 'ca.pem'").file("ca.pem", pem).api(&self.url)
    }
}

fn authority(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, "Made-up authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

#[test]
fn a_private_authority_is_trusted_only_when_it_is_named() {
    let (gateway, pem) = Gateway::private();
    let desk = Desk::new().api(&gateway.url).file("roots.pem", &pem);
    desk.run(&["run", "Hi"]).exits(2).says("No trusted connection").says("ca_file");
    gateway.trusting(&Gateway::private().1).run(&["run", "Hi"]).exits(2);
    assert!(gateway.api.requests().is_empty());

    desk.env("SSL_CERT_FILE", "roots.pem").run(&["run", "Hi"]).exits(0);
    let as_saved = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
    gateway.trusting(&as_saved).run(&["run", "Hi"]).exits(0).says("Over TLS.");
    gateway.trusting("not a certificate").run(&["run", "Hi"]).exits(2).says("no PEM certificate");
}

#[test]
fn a_self_signed_certificate_is_trusted_when_it_is_named_current_and_for_this_host() {
    let (gateway, pem) = Gateway::self_signed(&authority("127.0.0.1"));
    gateway.trusting(&pem).run(&["run", "Hi"]).exits(0);

    let mut expired = authority("127.0.0.1");
    expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
    for params in [expired, authority("other.example")] {
        let (refused, its_own) = Gateway::self_signed(&params);
        refused.trusting(&its_own).run(&["run", "Hi"]).exits(2).says("No trusted connection");
        gateway.trusting(&its_own).run(&["run", "Hi"]).exits(2).says("No trusted connection");
    }
}

#[test]
fn the_proxy_is_used_unless_the_host_is_exempt() {
    let (gateway, pem) = Gateway::private();
    let tunnels = || std::mem::take(&mut *gateway.tunnels.lock().unwrap());
    for variable in ["HTTPS_PROXY", "https_proxy", "ALL_PROXY"] {
        let desk = gateway.trusting(&pem).env(variable, &gateway.proxy);
        desk.run(&["run", "Hi"]).exits(0);
        let head = tunnels().concat();
        assert!(head.starts_with(&gateway.url.replace("https://", "CONNECT ")), "{head}");
        assert!(head.contains("Basic bWU6cGFzcw==") && !head.contains("Bearer"), "{head}");

        desk.env("NO_PROXY", "other.example, 127.0.0.1").run(&["run", "Hi"]).exits(0);
        assert_eq!(tunnels().len(), 0);
    }
    // A local server without TLS is reached directly, so that no proxy reads the key.
    Desk::new()
        .api(gateway.api.url())
        .env("HTTP_PROXY", &gateway.proxy)
        .run(&["run", "Hi"])
        .exits(0);
    assert_eq!(tunnels().len(), 0);
}

#[test]
fn https_to_a_plain_server_is_named() {
    let api = MockApi::start([]);
    let desk = Desk::new().api(&api.url().replace("http:", "https:"));
    desk.run(&["run", "Hi"]).exits(2).says("does not speak TLS");
}
