//! TLS with the meanings that libpq gives to `sslmode`, `sslrootcert` and related parameters.

use std::{
    error::Error,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    ClientConfig, RootCertStore, SupportedProtocolVersion,
    client::verify_server_cert_signed_by_trust_anchor,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use tokio_postgres::config::SslMode;

use super::parameters::{GetVariable, Parameters, get_user_file};
use crate::net::{
    certificate::{parse_version_1, read_certificates, verify_name, verify_validity},
    client::Net,
    tls::{self, Presented, ServerCheck, provider},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verification {
    /// `prefer` and `require` only encrypt.
    None,
    Authority,
    AuthorityAndName,
}

pub struct TlsSettings {
    pub mode: SslMode,
    verification: Verification,
    root_file: Option<PathBuf>,
    /// Whether the authorities of every other connection are trusted, besides `root_file`.
    trusts_system: bool,
    /// The client's certificate and key.
    identity_files: Option<(PathBuf, PathBuf)>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_server_name: bool,
}

impl TlsSettings {
    /// Removes the parameters that it reads. Relative paths start at `directory`.
    pub fn from_parameters(
        parameters: &mut Parameters,
        is_local: bool,
        directory: &Path,
        get_variable: GetVariable,
    ) -> Result<Self, String> {
        let find_default_file = |name: &str| {
            get_user_file(&format!(".postgresql/{name}"), name, get_variable)
                .filter(|it| it.exists())
        };
        let root = parameters.remove("sslrootcert");
        let named_root = root.as_ref().filter(|it| *it != "system").map(|it| directory.join(it));
        let (mode, verification) = match (parameters.remove("sslmode").as_deref(), &root) {
            (Some("disable"), _) => (SslMode::Disable, Verification::None),
            // The password and the rows cross a network only to an authenticated server.
            (None, None) if !is_local => (SslMode::Require, Verification::AuthorityAndName),
            (None | Some("allow" | "prefer"), None) => (SslMode::Prefer, Verification::None),
            (Some("require"), None) => (SslMode::Require, Verification::None),
            // Whoever names an authority means the server to be checked against it.
            (None | Some("allow" | "prefer" | "require" | "verify-ca"), _) => {
                (SslMode::Require, Verification::Authority)
            }
            (Some("verify-full"), _) => (SslMode::Require, Verification::AuthorityAndName),
            _ => {
                return Err(
                    "sslmode must be disable, prefer, require, verify-ca or verify-full".into()
                );
            }
        };

        let mut take_file = |key: &str| parameters.remove(key).map(|path| directory.join(path));
        let (certificate, key) = (take_file("sslcert"), take_file("sslkey"));
        let identity_files = match certificate {
            Some(certificate) => Some((certificate.clone(), key.unwrap_or(certificate))),
            None => find_default_file("postgresql.crt")
                .zip(key.or_else(|| find_default_file("postgresql.key"))),
        };
        let sends_certificate = parameters.remove("sslcertmode").as_deref() != Some("disable");

        let mut take_version = |key: &str| {
            let Some(version) = parameters.remove(key) else { return Ok(None) };
            let names = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
            let minor = names.iter().position(|name| name.eq_ignore_ascii_case(&version));
            minor.map(Some).ok_or_else(|| format!("{key} must be TLSv1.2 or TLSv1.3"))
        };
        let minor_versions = take_version("ssl_min_protocol_version")?.unwrap_or(0)
            ..=take_version("ssl_max_protocol_version")?.unwrap_or(3);
        let versions = [(3, &TLS13), (2, &TLS12)].into_iter();
        let versions =
            versions.filter_map(|(minor, it)| minor_versions.contains(&minor).then_some(it));
        let versions: Vec<_> = versions.collect();
        if versions.is_empty() {
            return Err("ssl_max_protocol_version must allow TLSv1.2 or TLSv1.3".into());
        }
        Ok(Self {
            mode,
            verification,
            trusts_system: named_root.is_none(),
            root_file: if root.is_some() { named_root } else { find_default_file("root.crt") },
            identity_files: identity_files
                .filter(|_| sends_certificate && mode != SslMode::Disable),
            versions,
            sends_server_name: parameters.remove("sslsni").as_deref() != Some("0"),
        })
    }

    pub fn build_client_config(&self, net: &Net) -> Result<ClientConfig, String> {
        let mut verifier = ServerVerifier {
            verification: self.verification,
            certificates: Vec::new(),
            roots: RootCertStore::empty(),
            system: self.trusts_system.then(|| net.get_server_check()),
        };
        if let Some(path) =
            self.root_file.as_ref().filter(|_| self.verification != Verification::None)
        {
            verifier.certificates = (read_certificates(path))
                .map_err(|why| describe_unusable_file("sslrootcert", path, &*why))?;
            verifier.roots.add_parsable_certificates(verifier.certificates.clone());
        }
        let config = tls::build_client_config(Arc::new(verifier), &self.versions);
        let mut config = config.map_err(|error| error.to_string())?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        config.enable_sni = self.sends_server_name;
        if let Some((certificate_path, key_path)) = &self.identity_files {
            let chain = read_certificates(certificate_path)
                .map_err(|why| describe_unusable_file("sslcert", certificate_path, &*why))?;
            let key = PrivateKeyDer::from_pem_file(key_path)
                .map_err(|why| describe_unusable_file("sslkey", key_path, &why))?;
            let key = (provider().key_provider.load_private_key(key))
                .map_err(|why| describe_unusable_file("sslkey", key_path, &why))?;
            // `CertifiedKey::from_der` would reject a version 1 certificate.
            let identity = SingleCertAndKey::from(CertifiedKey::new(chain, key));
            config.client_auth_cert_resolver = Arc::new(identity);
        }
        Ok(config)
    }
}

fn describe_unusable_file(key: &str, path: &Path, why: &dyn Error) -> String {
    let path = path.display();
    format!("{path} cannot be used: {why}. Correct {key}, which names an unencrypted PEM file.")
}

#[derive(Debug)]
struct ServerVerifier {
    verification: Verification,
    /// The contents of the root file, and the same as trust anchors.
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    system: Option<Arc<dyn ServerCheck>>,
}

impl ServerVerifier {
    fn check_against_root_file(&self, server: &Presented) -> Result<(), rustls::Error> {
        let &Presented { certificate, intermediates, name, now } = server;
        if self.certificates.contains(certificate) {
            verify_validity(certificate, now)?;
        } else {
            let algorithms = provider().signature_verification_algorithms.all;
            let parsed = certificate.try_into()?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        if self.verification == Verification::AuthorityAndName {
            verify_name(certificate, name)?;
        }
        Ok(())
    }
}

impl ServerCheck for ServerVerifier {
    fn check(&self, server: &Presented) -> Result<(), rustls::Error> {
        if self.verification == Verification::None {
            return Ok(());
        }
        let result = self.check_against_root_file(server);
        // Anyone can get a certificate from a public authority, so there the name must match too.
        let result = result.or_else(|error| self.system.as_ref().ok_or(error)?.check(server));
        result.map_err(|error| match parse_version_1(server.certificate) {
            Some(_) if !self.certificates.contains(server.certificate) => rustls::Error::General(
                "the server's certificate is X.509 version 1, whose issuer cannot be verified; \
                 reissue it with a subjectAltName, or add that certificate itself to sslrootcert"
                    .into(),
            ),
            _ => error,
        })
    }
}
