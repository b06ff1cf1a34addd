//! The AWS credential chain and Signature Version 4.

use futures_util::FutureExt;
use reqsign_aws_v4::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider,
    ECSCredentialProvider, IMDSv2CredentialProvider, PayloadChecksumMode, PayloadHash,
    PercentEncodingMode, ProcessCredentialProvider, RequestSigner, SharedConfig,
};
use reqsign_core::{
    Context, ProvideCredential, ProvideCredentialDyn, SignRequest, SigningCredential,
};
use reqwest::{Request, header::HOST};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use super::{context::convert_error, environment::get_variable};
use crate::api::error::Error;

const SOURCE: &str = "the AWS credential chain";
const REMEDY: &str = "Set AWS_BEARER_TOKEN_BEDROCK, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or \
                      AWS_PROFILE; for SSO, run `aws sso login`.";

pub struct AwsSigner {
    context: Context,
    signer: RequestSigner,
    credential: Mutex<Option<Credential>>,
}

/// From `AWS_REGION`, `AWS_DEFAULT_REGION` or the AWS profile.
pub fn find_aws_region(context: &Context) -> Result<Option<String>, Error> {
    let result = SharedConfig::new().resolve_region(context).now_or_never().unwrap_or(Ok(None));
    result.map_err(|error| Error::setup(format!("The AWS profile cannot be read: {error}.")))
}

impl AwsSigner {
    pub fn new(context: Context, service: &str, region: &str) -> Self {
        // The crate's defaults are those of S3.
        let signer = RequestSigner::new(service, region)
            .with_percent_encoding_mode(PercentEncodingMode::Double)
            .with_payload_checksum_mode(PayloadChecksumMode::NoHeader);
        Self { context, signer, credential: Mutex::default() }
    }

    pub async fn sign_request(&self, request: &mut Request) -> Result<(), Error> {
        let result = self.add_signature(request).await;
        result.map_err(|error| convert_error(SOURCE, &error, REMEDY))
    }

    pub async fn clear_cache(&self) {
        *self.credential.lock().await = None;
    }

    async fn add_signature(&self, request: &mut Request) -> reqsign_core::Result<()> {
        let mut credential = self.credential.lock().await;
        if !credential.is_valid() {
            *credential = Some(load_credential(&self.context).await?);
        }
        let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
        let (mut head, ()) = http::Request::builder()
            .method(request.method())
            .uri(request.url().as_str())
            .extension(PayloadHash::new(hex::encode(Sha256::digest(body)))?)
            .body(())?
            .into_parts();
        head.headers.clone_from(request.headers());
        self.signer.sign_request(&self.context, &mut head, credential.as_ref(), None).await?;
        // The HTTP client sends the same value, as `:authority` in HTTP/2.
        head.headers.remove(HOST);
        for name in ["authorization", "x-amz-security-token"] {
            if let Some(value) = head.headers.get_mut(name) {
                value.set_sensitive(true);
            }
        }
        *request.headers_mut() = head.headers;
        Ok(())
    }
}

/// The crate's chain skips a source that fails, and so could fall back to the instance's role.
/// Here, as in botocore, the first configured source decides.
async fn load_credential(context: &Context) -> reqsign_core::Result<Credential> {
    let profile = SharedConfig::new().load(context).await?;
    let mut first = DefaultCredentialProvider::builder();
    // A role's source may be any of these, and the crate does stop at an error there.
    if profile.get("role_arn").is_none() {
        first = first.no_web_identity().no_process().no_ecs().no_imds();
    }
    let providers: [&dyn ProvideCredentialDyn<Credential = Credential>; _] = [
        &first.build(),
        &AssumeRoleWithWebIdentityCredentialProvider::new(),
        &ProcessCredentialProvider::new(),
        &ECSCredentialProvider::new(),
    ];
    for provider in providers {
        if let Some(credential) = provider.provide_credential_dyn(context).await? {
            return Ok(credential);
        }
    }
    // A misspelt profile must not select the instance's role, as one with only a region does.
    if let Some(name) = get_variable("AWS_PROFILE")
        && profile.get("region").is_none()
    {
        let reason = format!("AWS_PROFILE names {name}, which has no credentials");
        return Err(reqsign_core::Error::config_invalid(reason));
    }
    let mut reason = String::from("no source is configured");
    match IMDSv2CredentialProvider::new().provide_credential(context).await {
        Ok(Some(credential)) => return Ok(credential),
        Ok(None) => {}
        Err(error) => reason = format!("{reason}, and instance metadata gave none ({error})"),
    }
    Err(reqsign_core::Error::config_invalid(reason))
}
