//! One request across its attempts, and what follows each failure.

use std::time::Duration;

use tokio::time::Instant;

use super::{
    catalogue::Catalogue,
    error::{Error, ErrorKind},
    exchange::{Exchange, Failure},
    optional_field::{OptionalField, find_named_fields},
    request::{EncodedRequest, Request, RequestFormat},
    retry::{MIN_ATTEMPTS, RetrySchedule},
    throttle::Throttle,
};
use crate::model::Charge;

const MAX_REQUEST_BYTES: usize = 32 << 20;

pub(super) struct PendingRequest<'a> {
    pub request: &'a Request<'a>,
    pub format: RequestFormat<'a>,
    pub encoded: EncodedRequest,
    pub attempt_count: u32,
    /// What the attempts so far have reported.
    pub charge: Charge,
    schedule: RetrySchedule,
    has_refreshed_credential: bool,
}

impl<'a> PendingRequest<'a> {
    pub fn new(
        request: &'a Request<'a>,
        format: RequestFormat<'a>,
        retry_timeout: Duration,
    ) -> Result<Self, Error> {
        let encoded = request.encode_request(&format);
        if encoded.body.len() > MAX_REQUEST_BYTES {
            let message = "The request is over the API's limit of 32 MB. \
                           Use /compact, send less at once, or start a new conversation.";
            return Err(Error::new(ErrorKind::TooLong, message));
        }
        Ok(Self {
            request,
            format,
            encoded,
            attempt_count: 0,
            charge: Charge::default(),
            schedule: RetrySchedule::new(retry_timeout),
            has_refreshed_credential: false,
        })
    }

    /// The delay before the next attempt, or `None` if `failure` is final.
    pub async fn plan_retry(
        &mut self,
        failure: &mut Failure,
        exchange: &Exchange<'_>,
        catalogue: &Catalogue,
        throttle: &Throttle,
    ) -> Option<Duration> {
        if failure.kind == ErrorKind::Unauthenticated
            && !std::mem::replace(&mut self.has_refreshed_credential, true)
            && exchange.endpoint.invalidate_credential(&exchange.sent_headers).await
        {
            return Some(Duration::ZERO);
        }
        if failure.kind == ErrorKind::Invalid {
            for (field, name) in find_named_fields(&failure.server_text) {
                let is_forced = self.request.forces_a_call(&self.format.abilities);
                if field == OptionalField::ToolChoice && is_forced {
                    catalogue.forbid_forced_choice(self.request.model);
                    failure.kind = ErrorKind::ChoiceRefused;
                    return None;
                }
                if self.omit_field(field) {
                    failure.cause = format!("The endpoint rejects {name}, so it is omitted");
                    return Some(Duration::ZERO);
                }
            }
        }
        let delay = self.schedule.get_next_delay(failure.requested_delay);
        let min_attempts = if failure.status == Some(429) && failure.kind == ErrorKind::Other {
            throttle.record_rate_limit(delay)
        } else {
            MIN_ATTEMPTS
        };
        let policy = failure.retry_policy;
        self.schedule.record_failure(policy, min_attempts, Instant::now()).then_some(delay)
    }

    /// Returns false, and changes nothing, if the request does not have `field`.
    fn omit_field(&mut self, field: OptionalField) -> bool {
        let mut format = self.format.clone();
        format.omitted_fields.insert(field);
        let encoded = self.request.encode_request(&format);
        let has_changed = encoded != self.encoded;
        if has_changed {
            (self.format, self.encoded) = (format, encoded);
        }
        has_changed
    }
}
