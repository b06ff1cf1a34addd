//! Work whose cost grows with a call's size. For a large call it runs on a worker thread.

use std::sync::{Arc, LazyLock, mpsc};

use serde_json::Value;

use crate::model::Call;

/// The size up to which a value is laid out within a frame.
const MAX_INLINE_BYTES: usize = 32_000;
/// The size that each JSON node counts as, since each takes at least one row.
const NODE_BYTES: usize = 50;

type Job = Box<dyn FnOnce() + Send>;

static WORKER: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::channel::<Job>();
    let builder = std::thread::Builder::new().name("layout".into());
    builder.spawn(move || jobs.into_iter().for_each(|job| job())).ok();
    sender
});

/// If the worker thread could not start, `job` runs on the caller's.
fn submit_job(job: impl FnOnce() + Send + 'static) {
    if let Err(mpsc::SendError(job)) = WORKER.send(Box::new(job)) {
        job();
    }
}

/// Whether `value` exceeds `MAX_INLINE_BYTES`. It visits no more of `value` than that.
pub fn is_large(value: &Value) -> bool {
    fn subtract_size(budget: usize, value: &Value) -> Option<usize> {
        let budget = budget.checked_sub(NODE_BYTES)?;
        match value {
            Value::String(text) => budget.checked_sub(text.len()),
            Value::Array(items) => items.iter().try_fold(budget, subtract_size),
            Value::Object(fields) => fields.iter().try_fold(budget, |budget, (name, value)| {
                subtract_size(budget.checked_sub(name.len())?, value)
            }),
            _ => Some(budget),
        }
    }
    subtract_size(MAX_INLINE_BYTES, value).is_none()
}

pub fn is_large_call(call: &Call) -> bool {
    is_large(&call.args) || is_large(&call.proposed) || call.result.iter().any(is_large)
}

/// Runs `job` on another thread if `is_large`, and otherwise when the future is first polled.
pub async fn run_if_large<T: Send + 'static>(
    is_large: bool,
    job: impl FnOnce() -> T + Send + 'static,
) -> T {
    if !is_large {
        return job();
    }
    tokio::task::spawn_blocking(job).await.expect("the job neither panics nor is cancelled")
}

/// Frees `value` on the worker thread.
pub fn drop_in_background(value: impl Send + 'static) {
    submit_job(move || drop(value));
}

/// A value that is computed, and later freed, on the worker thread if its input is large.
pub struct Deferred<T: Send + 'static> {
    value: Option<T>,
    /// For a large input: the result's channel, and a token whose drop cancels a queued job.
    job: Option<(mpsc::Receiver<T>, Arc<()>)>,
}

impl<T: Send + 'static> Deferred<T> {
    pub fn compute_value(is_large: bool, compute: impl FnOnce() -> T + Send + 'static) -> Self {
        if !is_large {
            return Self { value: Some(compute()), job: None };
        }
        let ((sender, receiver), token) = (mpsc::channel(), Arc::new(()));
        let weak_token = Arc::downgrade(&token);
        submit_job(move || {
            if weak_token.strong_count() > 0 {
                sender.send(compute()).ok();
            }
        });
        Self { value: None, job: Some((receiver, token)) }
    }

    /// `None` until the worker has finished.
    pub fn poll_value(&mut self) -> Option<&mut T> {
        if self.value.is_none() {
            self.value = self.job.as_ref()?.0.try_recv().ok();
        }
        self.value.as_mut()
    }

    pub fn is_pending(&self) -> bool {
        self.value.is_none()
    }
}

impl<T: Send + 'static> Drop for Deferred<T> {
    fn drop(&mut self) {
        if let Some((receiver, _)) = self.job.take() {
            drop_in_background((receiver, self.value.take()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use serde_json::json;

    use super::*;

    #[test]
    fn size_counts_text_names_and_nodes() {
        let text = "x".repeat(MAX_INLINE_BYTES);
        let values =
            [json!({"a": [1, "b"]}), json!([text]), json!({text: 1}), json!(vec![0; 9000])];
        assert_eq!(values.each_ref().map(is_large), [false, true, true, true]);
    }

    #[test]
    fn only_a_large_input_is_computed_on_another_thread() {
        for is_large in [false, true] {
            let mut deferred = Deferred::compute_value(is_large, || thread::current().id());
            while deferred.poll_value().is_none() {
                thread::yield_now();
            }
            assert_eq!(deferred.poll_value() != Some(&mut thread::current().id()), is_large);
        }
    }
}
