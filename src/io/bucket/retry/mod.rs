//! Repeating HTTP requests that the service asks to have repeated, for as long as the operation may take.
//!
//! This sits below object_store, so it covers every kind of request to every service. The library's own retries do not
//! suffice: their pauses hardly grow, and they ignore `Retry-After` and the refusals that come with status 400 or 409.
//!
//! Every request of Virga's is safe to repeat. A PUT carries the same bytes again, and whoever creates a file on
//! condition that it is new reads it back to see who won.

use std::time::Duration;

use async_trait::async_trait;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use reqwest::Method;
use reqwest::header::RETRY_AFTER;
use tokio::time::{Instant, sleep};

use super::root_cause;
use crate::pure::limits::BUCKET_TIMEOUT;

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Retries end this long before the time is up, so that the caller gets the service's answer instead of a timeout.
const LAST_ATTEMPT: Duration = Duration::from_secs(1);

/// The error codes that mean "try again" although their status does not.
const PASSING_CODES: [&str; 8] = [
    "ConditionalRequestConflict",
    "InternalError",
    "KMS.ThrottlingException",
    "OperationAborted",
    "RequestTimeout",
    "SlowDown",
    "Throttling",
    "ThrottlingException",
];

tokio::task_local! {
    static TIME_ALLOWED: Duration;
}

/// Lets the requests that `work` makes be repeated for `time` instead of `BUCKET_TIMEOUT`.
pub(super) async fn allowing<T>(time: Duration, work: impl Future<Output = T>) -> T {
    TIME_ALLOWED.scope(time, work).await
}

/// The library's own retries are left to resume a download that breaks off. They never follow a full round of ours.
pub(super) fn library_retries() -> RetryConfig {
    let backoff = BackoffConfig { init_backoff: FIRST_PAUSE, max_backoff: LONGEST_PAUSE, base: 2.0 };
    RetryConfig { backoff, max_retries: 6, retry_timeout: BUCKET_TIMEOUT / 2 }
}

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Retrying(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Retrying(HttpClient);

#[async_trait]
impl HttpService for Retrying {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let allowed = TIME_ALLOWED.try_with(|time| *time).unwrap_or(BUCKET_TIMEOUT);
        let (last_attempt, mut pause) = (Instant::now() + (allowed - LAST_ATTEMPT), FIRST_PAUSE);
        loop {
            let (outcome, may_pass) = match self.attempt(request.clone()).await {
                Ok((response, may_pass)) => (Ok(response), may_pass),
                Err(error) => {
                    let may_pass = is_passing_failure(&error);
                    (Err(error), may_pass)
                }
            };
            let time_left = last_attempt.saturating_duration_since(Instant::now());
            if !may_pass || time_left.is_zero() {
                return outcome;
            }
            let asked_for = outcome.ok().and_then(|response| retry_after(&response)).unwrap_or_default();
            // The random share keeps requests that were refused together from coming back together.
            sleep(pause.mul_f64(rand::random_range(0.5..1.0)).max(asked_for).min(time_left)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

impl Retrying {
    /// Gives the response, and whether it is a refusal that may pass.
    async fn attempt(&self, request: HttpRequest) -> Result<(HttpResponse, bool), HttpError> {
        let is_post = request.method() == Method::POST;
        let response = self.0.execute(request).await?;
        match response.status().as_u16() {
            408 | 429 | 500 | 502..=504 => Ok((response, true)),
            // S3 sends 200 before it has completed an upload or a deletion, so their errors are in the body.
            status if matches!(status, 400 | 409) || (status == 200 && is_post) => {
                let (head, body) = response.into_parts();
                let body = body.bytes().await?;
                let may_pass = has_passing_code(&String::from_utf8_lossy(&body));
                Ok((HttpResponse::from_parts(head, body.into()), may_pass))
            }
            _ => Ok((response, false)),
        }
    }
}

fn has_passing_code(document: &str) -> bool {
    let mut codes = document.split("<Code>").skip(1).filter_map(|rest| rest.split('<').next());
    codes.any(|code| PASSING_CODES.contains(&code))
}

fn is_passing_failure(error: &HttpError) -> bool {
    match error.kind() {
        HttpErrorKind::Connect => !root_cause(error).contains("certificate"),
        HttpErrorKind::Request | HttpErrorKind::Timeout | HttpErrorKind::Interrupted => true,
        _ => false,
    }
}

fn retry_after(response: &HttpResponse) -> Option<Duration> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

#[cfg(test)]
mod tests;
