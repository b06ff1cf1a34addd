//! X.509 certificates that OpenSSL accepts and rustls-webpki does not: version 1, self-signed with
//! the CA flag, or with the host only in the common name.

use std::{error::Error, fs, path::Path};

use rustls::{
    CertificateError,
    client::verify_server_name,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use x509_cert::{Certificate, Version, der::Decode, ext::pkix::SubjectAltName};

pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Box<dyn Error>> {
    let pem = fs::read(path)?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    let certificates = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
    if certificates.is_empty() {
        return Err("it holds no PEM certificate".into());
    }
    Ok(certificates)
}

/// `Some` only for a version 1 certificate, which `openssl x509 -req` writes before OpenSSL 3.2.
pub fn parse_version_1(certificate: &CertificateDer) -> Option<Certificate> {
    let certificate = Certificate::from_der(certificate).ok()?;
    (certificate.tbs_certificate().version() == Version::V1).then_some(certificate)
}

/// Checks only the dates, for a certificate that the user has named as trusted.
pub fn verify_validity(certificate: &CertificateDer, now: UnixTime) -> Result<(), rustls::Error> {
    let certificate = Certificate::from_der(certificate).or(Err(CertificateError::BadEncoding))?;
    let validity = certificate.tbs_certificate().validity();
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet.into())
    } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired.into())
    } else {
        Ok(())
    }
}

/// As libpq does, matches the common name if the certificate has no subject alternative names.
pub fn verify_name(certificate: &CertificateDer, name: &ServerName) -> Result<(), rustls::Error> {
    let Some(common_name) = get_fallback_name(certificate) else {
        return verify_server_name(&certificate.try_into()?, name);
    };
    let host = name.to_str();
    let is_match = match (common_name.strip_prefix("*."), host.split_once('.'), name) {
        (Some(domain), Some((_, parent)), ServerName::DnsName(_)) => {
            domain.eq_ignore_ascii_case(parent)
        }
        _ => common_name.eq_ignore_ascii_case(&host),
    };
    if is_match { Ok(()) } else { Err(CertificateError::NotValidForName.into()) }
}

fn get_fallback_name(certificate: &CertificateDer) -> Option<String> {
    let certificate = Certificate::from_der(certificate).ok()?;
    let fields = certificate.tbs_certificate();
    let has_alternative_names = fields.get_extension::<SubjectAltName>().ok()?.is_some();
    let common_name = fields.subject().common_name().ok()??;
    (!has_alternative_names).then(|| common_name.value().into())
}
