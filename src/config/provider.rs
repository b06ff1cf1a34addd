//! The service through which Claude is reached.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    #[default]
    Anthropic,
    Bedrock,
    Vertex,
    Foundry,
}

impl Provider {
    /// The largest image that it accepts, measured in base64.
    pub const fn get_max_image_bytes(self) -> usize {
        match self {
            Self::Anthropic | Self::Foundry => 10 << 20,
            Self::Bedrock | Self::Vertex => 5 << 20,
        }
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Anthropic => "Anthropic",
            Self::Bedrock => "Amazon Bedrock",
            Self::Vertex => "Vertex AI",
            Self::Foundry => "Microsoft Foundry",
        })
    }
}
