//! The trusted certificate authorities: the system's, and those in `ca_file`.

use std::{path::PathBuf, sync::OnceLock};

use rustls::{
    RootCertStore,
    client::{danger::ServerCertVerifier, verify_server_name},
    pki_types::CertificateDer,
};
use rustls_platform_verifier::Verifier;

use super::{
    certificate::{read_certificates, verify_validity},
    error::Error,
    tls::{Presented, ServerCheck, provider},
};

/// The platform's verifier, built when it is first needed.
#[derive(Debug, Default)]
pub(super) struct LazyRoots {
    ca_file: Option<PathBuf>,
    /// A failure is not cached: it can be a temporary lack of file descriptors.
    roots: OnceLock<Roots>,
}

#[derive(Debug)]
pub(super) struct Roots {
    verifier: Verifier,
    ca_certificates: Vec<CertificateDer<'static>>,
}

impl LazyRoots {
    pub fn new(ca_file: Option<PathBuf>) -> Self {
        Self { ca_file, roots: OnceLock::new() }
    }

    pub fn load_roots(&self) -> Result<&Roots, Error> {
        if let Some(roots) = self.roots.get() {
            return Ok(roots);
        }
        let ca_certificates = self.read_ca_file()?;
        let verifier = Verifier::new_with_extra_roots(ca_certificates.clone(), provider());
        let verifier = verifier.map_err(|_| {
            let remedy = "Install the system's, or correct SSL_CERT_FILE or ca_file";
            Error(format!("no root certificates were found. {remedy}"))
        })?;
        Ok(self.roots.get_or_init(|| Roots { verifier, ca_certificates }))
    }

    fn read_ca_file(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        let Some(path) = &self.ca_file else { return Ok(Vec::new()) };
        let certificates = read_certificates(path).and_then(|certificates| {
            // The verifier would report a malformed one without naming the file.
            certificates.iter().try_for_each(|it| RootCertStore::empty().add(it.clone()))?;
            Ok(certificates)
        });
        certificates.map_err(|why| {
            let path = path.display();
            Error(format!("the certificates in {path} cannot be used: {why}. Correct ca_file"))
        })
    }
}

impl ServerCheck for LazyRoots {
    fn check(&self, server: &Presented) -> Result<(), rustls::Error> {
        let &Presented { certificate, intermediates, name, now } = server;
        let Roots { verifier, ca_certificates } = self.load_roots()?;
        // `openssl req -x509` marks a self-signed certificate as an authority, which the verifier
        // rejects in a server. `ca_file` may name that very certificate.
        if ca_certificates.contains(certificate) {
            verify_validity(certificate, now)?;
            return verify_server_name(&certificate.try_into()?, name);
        }
        verifier.verify_server_cert(certificate, intermediates, name, &[], now).map(drop)
    }
}
