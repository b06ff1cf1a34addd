//! The I/O and cryptography that reqsign's credential chains run on.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    time::Duration,
};

use aws_lc_rs::{digest, hmac, rand::SystemRandom, signature};
use bytes::Bytes;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Env, Error, FileRead, HttpSend, Result, Sleep,
    crypto::CryptoProvider,
};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};

use super::{
    command::capture_output,
    environment::{MAX_FILE_BYTES, get_variable},
};
use crate::{
    api::error::{self as api_error, ErrorKind, excerpt},
    config::read_text,
    net::{self, Net},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Outside a cloud, a connection to the instance metadata address never completes.
const METADATA_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_RESPONSE_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
struct Runtime(Net);

pub fn create_context(net: &Net) -> Context {
    let runtime = Runtime(net.clone());
    Context::new()
        .with_env(runtime.clone())
        .with_file_read(runtime.clone())
        .with_http_send(runtime.clone())
        .with_command_execute(runtime.clone())
        .with_sleep(runtime.clone())
        .with_crypto(runtime)
}

/// A transient error is `ErrorKind::Other`, so that the request is retried.
pub fn convert_error(source: &str, error: &Error, remedy: &str) -> api_error::Error {
    let (outer, inner) = (error.to_string(), net::describe_cause(error));
    let reason = if outer == inner { outer } else { format!("{outer}: {inner}") };
    let kind = if error.is_retryable() { ErrorKind::Other } else { ErrorKind::Setup };
    let message =
        format!("No credential could be loaded from {source}: {}. {remedy}", excerpt(&reason));
    api_error::Error::new(kind, message)
}

impl Env for Runtime {
    fn var(&self, name: &str) -> Option<String> {
        get_variable(name)
    }

    fn vars(&self) -> HashMap<String, String> {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names.filter_map(|name| get_variable(&name).map(|value| (name, value))).collect()
    }

    fn home_dir(&self) -> Option<PathBuf> {
        std::env::home_dir()
    }
}

impl FileRead for Runtime {
    /// Never pending, which `find_aws_region` relies on.
    fn file_read(&self, path: &str) -> impl Future<Output = Result<Vec<u8>>> + Send {
        let result = read_text(Path::new(path), MAX_FILE_BYTES).map(String::into_bytes);
        let message = format!("cannot read {path}");
        std::future::ready(
            result.map_err(|error| Error::config_invalid(message).with_source(error)),
        )
    }
}

impl HttpSend for Runtime {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let convert = |error: reqwest::Error| {
            Error::unexpected(net::describe_cause(&error.without_url())).set_retryable(true)
        };
        let builder = self
            .0
            .create_http_builder()
            .map_err(|error| Error::config_invalid(error.to_string()))?;
        // Metadata services use plain HTTP. A proxy would answer with its own identity, or read ours.
        let builder = match request.uri().scheme_str() {
            Some("http") => builder.no_proxy().connect_timeout(METADATA_CONNECT_TIMEOUT),
            _ => builder,
        };
        let client = builder.timeout(REQUEST_TIMEOUT).build().map_err(convert)?;
        let response =
            client.execute(request.try_into().map_err(convert)?).await.map_err(convert)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = net::read_body(response, MAX_RESPONSE_BYTES).await.map_err(convert)?;
        let mut response = http::Response::new(body.into());
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

impl CommandExecute for Runtime {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        args: &'a [&'a str],
    ) -> Result<CommandOutput> {
        let output = capture_output(tokio::process::Command::new(program).args(args)).await;
        let output =
            output.map_err(|reason| Error::config_invalid(format!("the command {reason}")))?;
        let status = output.status.code().unwrap_or(-1);
        Ok(CommandOutput { status, stdout: output.stdout, stderr: output.stderr })
    }
}

impl Sleep for Runtime {
    async fn sleep(&self, duration: Duration) -> Result<()> {
        tokio::time::sleep(duration).await;
        Ok(())
    }
}

impl CryptoProvider for Runtime {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        copy_to_array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        copy_to_array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        copy_to_array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        copy_to_array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    fn rsa_pkcs1v15_sha256_sign(&self, private_key_pem: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        let key = match PrivateKeyDer::from_pem_slice(private_key_pem) {
            Ok(PrivateKeyDer::Pkcs1(key)) => {
                signature::RsaKeyPair::from_der(key.secret_pkcs1_der()).ok()
            }
            Ok(key) => signature::RsaKeyPair::from_pkcs8(key.secret_der()).ok(),
            Err(_) => None,
        };
        let key = key.ok_or_else(|| Error::credential_invalid("private_key is not an RSA key"))?;
        let mut output = vec![0; key.public_modulus_len()];
        key.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut output)
            .map_err(|_| Error::unexpected("RSA signing failed"))?;
        Ok(output)
    }
}

fn copy_to_array<const LENGTH: usize>(bytes: impl AsRef<[u8]>) -> Result<[u8; LENGTH]> {
    bytes.as_ref().try_into().map_err(|_| Error::unexpected("a digest has the wrong length"))
}
