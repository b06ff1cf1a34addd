//! Where each provider takes a message, and which fields of the body that moves.

use serde_json::{Value, json};

use crate::net::encode_component;

#[derive(Clone)]
pub(super) enum Route {
    /// `/v1/messages`: Anthropic, gateways, Foundry and Bedrock Mantle.
    Messages,
    /// Bedrock's InvokeModel, which reads the `anthropic-beta` flags from the body.
    BedrockInvoke {
        betas: Vec<String>,
    },
    Vertex {
        project: String,
        region: String,
    },
}

impl Route {
    pub fn get_path(&self, model: &str) -> String {
        match self {
            Self::Messages => "/v1/messages".into(),
            Self::BedrockInvoke { .. } => {
                let model = encode_component(model).replace("%3A", ":");
                format!("/model/{model}/invoke-with-response-stream")
            }
            Self::Vertex { project, region } => {
                let [project, region, model] = [project, region, model]
                    .map(|part| encode_component(part).replace("%3A", ":").replace("%40", "@"));
                format!(
                    "/projects/{project}/locations/{region}/publishers/anthropic/models/\
                     {model}:streamRawPredict"
                )
            }
        }
    }

    pub fn get_body_fields(&self, model: &str, api_version: &str) -> Value {
        match self {
            Self::Messages => json!({"model": model, "stream": true}),
            Self::BedrockInvoke { betas } if betas.is_empty() => {
                json!({"anthropic_version": api_version})
            }
            Self::BedrockInvoke { betas } => {
                json!({"anthropic_version": api_version, "anthropic_beta": betas})
            }
            Self::Vertex { .. } => json!({"anthropic_version": api_version, "stream": true}),
        }
    }
}
