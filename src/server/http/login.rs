//! Finds out who sent a request, and hands that to its handler as `Extension<Arc<Caller>>` and `Extension<Proof>`.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use tokio::time::Instant;

use super::port::Visitor;
use crate::pure::acl::Caller;
use crate::server::kafka::Broker;
use crate::services::login::{Attempt, Gate, LoginError, Logins, Mechanism, Proven};

/// What a browser sends once it has logged out: the Basic login `virga-logged-out:-`.
const LOGGED_OUT: &str = "Basic dmlyZ2EtbG9nZ2VkLW91dDot";

/// How a caller showed who it is.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Proof {
    None,
    Certificate,
    Password,
    Token,
}

pub async fn identify(
    State((broker, gate)): State<(Arc<Broker>, Gate)>,
    Extension(visitor): Extension<Visitor>,
    mut request: Request,
    next: Next,
) -> Response {
    let logins = &broker.logins;
    let host = visitor.address.ip().to_canonical();
    let caller = if gate.is_open() {
        Some((Caller::anonymous(host), Proof::None))
    } else if gate.goes_by_certificate() {
        let caller = visitor.subject.as_deref().and_then(|subject| logins.by_certificate(subject, host).ok());
        caller.map(|caller| (caller, Proof::Certificate))
    } else if is_logged_out(request.headers()) {
        // This is no attempt to log in, so it must not count as a failed one.
        None
    } else {
        log_in(logins, request.headers(), host).await.map(|(proven, proof)| (proven.at(host), proof))
    };
    let Some((caller, proof)) = caller else { return unauthorized() };
    request.headers_mut().remove(header::AUTHORIZATION);
    request.extensions_mut().insert(Arc::new(caller));
    request.extensions_mut().insert(proof);
    next.run(request).await
}

/// A browser has no way to forget a Basic login, but it keeps only the last one that worked. So the console logs in here
/// with one that works nowhere else, and the browser has to ask its user at the next request.
pub async fn log_out(headers: HeaderMap) -> Response {
    if is_logged_out(&headers) { StatusCode::NO_CONTENT.into_response() } else { unauthorized() }
}

fn is_logged_out(headers: &HeaderMap) -> bool {
    headers.get(header::AUTHORIZATION).is_some_and(|login| login == LOGGED_OUT)
}

async fn log_in(logins: &Logins, headers: &HeaderMap, host: IpAddr) -> Option<(Proven, Proof)> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let attempt = |mechanism| Attempt { host, mechanism, arrived: Instant::now() };
    let offered = &logins.policy.mechanisms;
    let is_token = scheme.eq_ignore_ascii_case("Bearer");
    let outcome = if is_token && offered.contains(&Mechanism::OAuthBearer) {
        logins.by_token(attempt(Mechanism::OAuthBearer), secret.trim()).await
    } else if scheme.eq_ignore_ascii_case("Basic") && offered.iter().any(|mechanism| mechanism.is_by_password()) {
        let pair = BASE64_STANDARD.decode(secret.trim()).ok().and_then(|pair| String::from_utf8(pair).ok());
        match pair.as_ref().and_then(|pair| pair.split_once(':')) {
            Some((user, password)) => {
                logins.by_repeated_password(attempt(Mechanism::Plain), user, password.as_bytes()).await
            }
            None => Err(logins.refuse(attempt(Mechanism::Plain), LoginError::malformed()).await),
        }
    } else {
        return None;
    };
    Some((outcome.ok()?, if is_token { Proof::Token } else { Proof::Password }))
}

/// In the form that clients of a schema registry can read.
fn unauthorized() -> Response {
    let body = Json(serde_json::json!({ "error_code": 401, "message": "Unauthorized" }));
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Basic realm="virga", charset="UTF-8""#)], body)
        .into_response()
}
