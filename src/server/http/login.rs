//! Finds out who sent a request, and hands that to its handler as `Extension<Arc<Caller>>`.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::time::Instant;

use super::port::Visitor;
use crate::pure::acl::Caller;
use crate::server::kafka::Broker;
use crate::services::login::{Attempt, Gate, LoginError, Logins, Mechanism, Proven};

pub async fn identify(
    State((broker, gate)): State<(Arc<Broker>, Gate)>,
    Extension(visitor): Extension<Visitor>,
    mut request: Request,
    next: Next,
) -> Response {
    let logins = &broker.logins;
    let host = visitor.address.ip().to_canonical();
    let caller = if gate.is_open() {
        Some(Caller::anonymous(host))
    } else if gate.goes_by_certificate() {
        visitor.subject.as_deref().and_then(|subject| logins.by_certificate(subject, host).ok())
    } else {
        log_in(logins, request.headers(), host).await.map(|proven| proven.at(host))
    };
    let Some(caller) = caller else { return unauthorized() };
    request.headers_mut().remove(header::AUTHORIZATION);
    request.extensions_mut().insert(Arc::new(caller));
    next.run(request).await
}

async fn log_in(logins: &Logins, headers: &HeaderMap, host: IpAddr) -> Option<Proven> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let attempt = |mechanism| Attempt { host, mechanism, arrived: Instant::now() };
    let offered = &logins.policy.mechanisms;
    let outcome = if scheme.eq_ignore_ascii_case("Bearer") && offered.contains(&Mechanism::OAuthBearer) {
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
    outcome.ok()
}

/// In the form that clients of a schema registry can read.
fn unauthorized() -> Response {
    let body = Json(serde_json::json!({ "error_code": 401, "message": "Unauthorized" }));
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Basic realm="virga", charset="UTF-8""#)], body)
        .into_response()
}
