//! Confluent's error codes. The first three digits of each are the HTTP status.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::Reply;
use crate::pure::schema::Invalid;
use crate::services::journal::Undecided;
use crate::services::registry::Error;

pub const BAD_REQUEST: u16 = 400;
pub const DENIED: u16 = 40301;
pub const NO_SCHEMA: u16 = 40403;
pub const NO_CONFIG: u16 = 40408;
pub const NO_MODE: u16 = 40409;
pub const INVALID_VERSION: u16 = 42202;
pub const INVALID_LEVEL: u16 = 42203;
pub const INVALID_MODE: u16 = 42204;
pub const NOT_PERMITTED: u16 = 42205;
pub const INVALID_SUBJECT: u16 = 42208;
pub const STORE_FAILED: u16 = 50001;

pub struct Refusal {
    code: u16,
    message: String,
}

impl Refusal {
    /// The message may quote the request, so it is cut to a length.
    pub fn new(code: u16, message: impl Display) -> Refusal {
        Refusal { code, message: Invalid::new(message).to_string() }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        let code = match error {
            Error::NoSubject(_) => 40401,
            Error::NoVersion(_) => 40402,
            Error::NoSchema => NO_SCHEMA,
            Error::SubjectDeleted(_) => 40404,
            Error::SubjectNotDeleted(_) => 40405,
            Error::VersionDeleted(..) => 40406,
            Error::VersionNotDeleted(..) => 40407,
            Error::Incompatible(_) => 409,
            Error::Invalid(_) => 42201,
            Error::NotPermitted(_) | Error::Undecided(Undecided::NeedsFormat(_)) => NOT_PERMITTED,
            Error::Referenced { .. } => 42206,
            Error::Stale(_) | Error::Undecided(Undecided::NotApplied) => STORE_FAILED,
            Error::Undecided(Undecided::Unknown) => 50002,
        };
        Refusal { code, message: error.to_string() }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(if self.code < 1000 { self.code } else { self.code / 100 });
        let body = Reply::from(json!({"error_code": self.code, "message": self.message}));
        (status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), body).into_response()
    }
}
