use std::io;
use std::sync::Arc;

use object_store::client::HttpRequestBody;
use parking_lot::Mutex;

use super::*;

type Outcome = Result<HttpResponse, HttpError>;

/// A service that refuses until `recovery`, and notes when it is asked.
#[derive(Debug)]
struct Service {
    refusal: fn() -> Outcome,
    recovery: Instant,
    asked: Arc<Mutex<Vec<Instant>>>,
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, _: HttpRequest) -> Outcome {
        self.asked.lock().push(Instant::now());
        if Instant::now() < self.recovery { (self.refusal)() } else { answer(204, "") }
    }
}

fn answer(status: u16, code: &str) -> Outcome {
    let mut response = HttpResponse::new(format!("<Error><Code>{code}</Code></Error>").into());
    *response.status_mut() = status.try_into().unwrap();
    Ok(response)
}

fn failure(kind: HttpErrorKind, cause: &str) -> Outcome {
    Err(HttpError::new(kind, io::Error::other(cause)))
}

/// Gives the last status, and the milliseconds at which attempts were made.
async fn post(refusal: fn() -> Outcome, for_seconds: u64) -> (Option<u16>, Vec<u128>) {
    let (began, asked) = (Instant::now(), Arc::<Mutex<Vec<Instant>>>::default());
    let service = Service { refusal, recovery: began + Duration::from_secs(for_seconds), asked: asked.clone() };
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    *request.method_mut() = Method::POST;
    let status = Retrying(HttpClient::new(service)).call(request).await.ok().map(|it| it.status().as_u16());
    (status, asked.lock().iter().map(|time| (*time - began).as_millis()).collect())
}

#[tokio::test(start_paused = true)]
async fn what_may_pass_is_waited_out_with_few_requests() {
    let refusals: [fn() -> Outcome; 14] = [
        || answer(503, "SlowDown"),
        || answer(429, ""),
        || answer(408, ""),
        || answer(500, ""),
        || answer(502, ""),
        || answer(504, ""),
        || answer(400, "RequestTimeout"),
        || answer(400, "KMS.ThrottlingException"),
        || answer(409, "ConditionalRequestConflict"),
        || answer(200, "SlowDown"),
        || answer(200, "InternalError"),
        || failure(HttpErrorKind::Connect, "Connection refused"),
        || failure(HttpErrorKind::Interrupted, "Connection reset by peer"),
        || failure(HttpErrorKind::Timeout, "timed out"),
    ];
    for (index, refusal) in refusals.into_iter().enumerate() {
        let (status, attempts) = post(refusal, 3).await;
        assert!(status == Some(204) && attempts.len() <= 12, "{index}: {status:?} {attempts:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_will_not_pass_is_not_repeated() {
    let refusals: [fn() -> Outcome; 7] = [
        || answer(400, "InvalidRequest"),
        || answer(403, "AccessDenied"),
        || answer(404, "NoSuchKey"),
        || answer(409, "BlobAlreadyExists"),
        || answer(412, "PreconditionFailed"),
        || answer(501, "NotImplemented"),
        || failure(HttpErrorKind::Connect, "invalid peer certificate: UnknownIssuer"),
    ];
    for refusal in refusals {
        assert_eq!(post(refusal, 3).await.1, [0]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_time_allowed_is_used_and_the_last_refusal_is_the_answer() {
    let (status, attempts) = post(|| answer(503, "SlowDown"), 60).await;
    assert_eq!((status, attempts.last()), (Some(503), Some(&9000)));
    assert_eq!(allowing(Duration::from_secs(40), post(|| answer(503, "SlowDown"), 30)).await.0, Some(204));
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_honoured_within_the_time_allowed() {
    fn after_four_seconds() -> Outcome {
        let mut response = answer(429, "")?;
        response.headers_mut().insert(RETRY_AFTER, 4.into());
        Ok(response)
    }
    assert_eq!(post(after_four_seconds, 60).await, (Some(429), vec![0, 4000, 8000, 9000]));
}
