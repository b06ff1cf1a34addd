//! The credentials of every provider: keys, commands, OAuth profiles and cloud credential chains.

mod aws;
mod cache;
mod command;
mod context;
mod environment;
mod google;
mod profile;
mod profile_token;
mod token;

pub(super) use self::{
    aws::{AwsSigner, find_aws_region},
    cache::{Credential, TokenSource},
    context::create_context,
    environment::get_variable,
    google::GoogleCredentials,
    profile::Profile,
};
