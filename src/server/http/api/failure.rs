//! The API's errors.

use std::fmt::Display;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::pure::acl::role::Objection;
use crate::pure::group::GroupError;
use crate::pure::schema::Invalid;
use crate::server::kafka::local::{Declined, Reason};
use crate::services::access::EditError;
use crate::services::coordinator;
use crate::services::journal::Stale;

pub struct Failure {
    status: StatusCode,
    body: Value,
    retry_after: Option<Duration>,
}

impl Failure {
    /// The message may quote the request, so it is cut to a length.
    pub fn new(status: StatusCode, message: impl Display) -> Failure {
        let body = json!({"error_code": status.as_u16(), "message": Invalid::new(message).to_string()});
        Failure { status, body, retry_after: None }
    }

    pub fn invalid(message: impl Display) -> Failure {
        Failure::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub fn missing(what: &str) -> Failure {
        Failure::new(StatusCode::NOT_FOUND, format!("the {what} does not exist"))
    }

    pub fn unavailable(message: impl Display) -> Failure {
        Failure::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub fn throttled(pause: Duration) -> Failure {
        Failure {
            retry_after: Some(pause),
            ..Failure::new(StatusCode::TOO_MANY_REQUESTS, "the quota is spent for now")
        }
    }

    /// Adds a field to the body.
    pub fn with(mut self, name: &str, value: Value) -> Failure {
        self.body[name] = value;
        self
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let retry_after = self.retry_after.map(|pause| [(RETRY_AFTER, pause.as_secs() + 1)]);
        (self.status, retry_after, Json(self.body)).into_response()
    }
}

impl From<Declined> for Failure {
    fn from(Declined { reason, message }: Declined) -> Failure {
        let status = match reason {
            Reason::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            Reason::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Reason::Denied => StatusCode::FORBIDDEN,
            Reason::Missing => StatusCode::NOT_FOUND,
            Reason::Conflict => StatusCode::CONFLICT,
            Reason::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Reason::Unconfirmed => StatusCode::GATEWAY_TIMEOUT,
        };
        Failure::new(status, message)
    }
}

impl From<Stale> for Failure {
    fn from(stale: Stale) -> Failure {
        Failure::unavailable(stale)
    }
}

impl From<coordinator::Failure> for Failure {
    fn from(failure: coordinator::Failure) -> Failure {
        match failure {
            coordinator::Failure::Group(GroupError::NotFound) => Failure::missing("group"),
            coordinator::Failure::InvalidGroupId => Failure::invalid(failure),
            _ => Failure::unavailable(failure),
        }
    }
}

impl From<Objection> for Failure {
    fn from(objection: Objection) -> Failure {
        match objection {
            Objection::Invalid(why) => Failure::invalid(why),
            Objection::NoSuchRole | Objection::NotInRole(_) => Failure::new(StatusCode::NOT_FOUND, objection),
        }
    }
}

impl From<EditError> for Failure {
    fn from(error: EditError) -> Failure {
        match error {
            EditError::Full => Failure::new(StatusCode::CONFLICT, error),
            EditError::Unconfirmed => Failure::new(StatusCode::GATEWAY_TIMEOUT, error),
        }
    }
}
