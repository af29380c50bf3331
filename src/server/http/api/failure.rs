//! The API's errors.

use std::fmt::Display;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};

use super::types::{ErrorBody, Written};
use crate::pure::acl::role::Objection;
use crate::pure::group::GroupError;
use crate::pure::schema::Invalid;
use crate::runtime::mistakes::JsonMistake;
use crate::server::kafka::local::{Declined, Reason};
use crate::services::access::EditError;
use crate::services::coordinator;
use crate::services::journal::{Stale, Undecided};

pub struct ApiError {
    status: StatusCode,
    body: ErrorBody,
    retry_after: Option<Duration>,
}

impl ApiError {
    /// The message may quote the request, so it is cut to a length.
    pub fn new(status: StatusCode, message: impl Display) -> ApiError {
        let message = Invalid::new(message).to_string();
        let body = ErrorBody { error_code: status.as_u16(), message, offsets: None, record: None };
        ApiError { status, body, retry_after: None }
    }

    pub fn invalid(message: impl Display) -> ApiError {
        ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub fn missing(what: &str) -> ApiError {
        ApiError::new(StatusCode::NOT_FOUND, format!("the {what} does not exist"))
    }

    pub fn unavailable(message: impl Display) -> ApiError {
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub fn throttled(pause: Duration) -> ApiError {
        ApiError {
            retry_after: Some(pause),
            ..ApiError::new(StatusCode::TOO_MANY_REQUESTS, "the quota is spent for now")
        }
    }

    pub fn into_parts(self) -> (StatusCode, String) {
        (self.status, self.body.message)
    }

    /// Names the record of a write that is to blame, if one is.
    pub fn blaming(mut self, record: Option<usize>) -> ApiError {
        self.body.record = record;
        self
    }

    /// Says which records of a failed write were written all the same.
    pub fn despite(mut self, offsets: Vec<Option<Written>>) -> ApiError {
        self.body.offsets = Some(offsets);
        self
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let retry_after = self.retry_after.map(|pause| [(RETRY_AFTER, pause.as_secs() + 1)]);
        (self.status, retry_after, Json(self.body)).into_response()
    }
}

impl From<Declined> for ApiError {
    fn from(Declined { reason, message }: Declined) -> ApiError {
        let status = match reason {
            Reason::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            Reason::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Reason::Denied => StatusCode::FORBIDDEN,
            Reason::Missing => StatusCode::NOT_FOUND,
            Reason::Conflict => StatusCode::CONFLICT,
            Reason::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Reason::Unconfirmed => StatusCode::GATEWAY_TIMEOUT,
        };
        ApiError::new(status, message)
    }
}

impl From<Undecided> for ApiError {
    fn from(undecided: Undecided) -> ApiError {
        let status = match undecided {
            Undecided::NotApplied => StatusCode::SERVICE_UNAVAILABLE,
            Undecided::Unknown => StatusCode::GATEWAY_TIMEOUT,
            Undecided::NeedsFormat(_) => StatusCode::CONFLICT,
        };
        ApiError::new(status, undecided)
    }
}

impl From<JsonMistake> for ApiError {
    fn from(mistake: JsonMistake) -> ApiError {
        match mistake {
            JsonMistake::NotJson(_) => ApiError::new(StatusCode::BAD_REQUEST, mistake),
            JsonMistake::WrongForm(_) => ApiError::invalid(mistake),
        }
    }
}

impl From<Stale> for ApiError {
    fn from(stale: Stale) -> ApiError {
        ApiError::unavailable(stale)
    }
}

impl From<coordinator::CoordinatorError> for ApiError {
    fn from(failure: coordinator::CoordinatorError) -> ApiError {
        match failure {
            coordinator::CoordinatorError::Group(GroupError::NotFound) => ApiError::missing("group"),
            coordinator::CoordinatorError::InvalidGroupId => ApiError::invalid(failure),
            _ => ApiError::unavailable(failure),
        }
    }
}

impl From<Objection> for ApiError {
    fn from(objection: Objection) -> ApiError {
        match objection {
            Objection::Invalid(why) => ApiError::invalid(why),
            Objection::NoSuchRole | Objection::NotInRole(_) => ApiError::new(StatusCode::NOT_FOUND, objection),
        }
    }
}

impl From<EditError> for ApiError {
    fn from(error: EditError) -> ApiError {
        match error {
            EditError::Full | EditError::NeedsFormat(_) => ApiError::new(StatusCode::CONFLICT, error),
            EditError::Unconfirmed => ApiError::new(StatusCode::GATEWAY_TIMEOUT, error),
        }
    }
}
