//! Bytes on a connection: reading frames, decoding them safely, and sending responses.

mod frame;
pub mod newer;
mod response;
pub mod transport;

pub use crate::pure::decode::{count_fields, decode};
pub use frame::{Frame, Head};
pub use response::{Response, Splice};

/// Why the agent closes a connection. Kafka has no response for a request that cannot be understood.
#[derive(Debug, thiserror::Error)]
pub enum Hangup {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("it was idle")]
    Idle,
    #[error("the client had given up on its request, which was dropped")]
    Abandoned,
    #[error("a frame stalled halfway")]
    Stalled,
    #[error("a frame claims {0} bytes; if the client uses TLS or HTTP, it has the wrong port or protocol")]
    Size(i32),
    #[error("version {version} of request {key} is not served")]
    Unsupported { key: i16, version: i16 },
    #[error("a request is malformed, or has too many items")]
    Malformed,
    #[error("it sent request {key} before logging in; check its security.protocol")]
    NotLoggedIn { key: i16 },
    #[error("its TLS handshake failed: {0}")]
    Handshake(std::io::Error),
    #[error("it did not log in in time")]
    SlowLogin,
    #[error("its login was refused")]
    LoginRefused,
    #[error("its login has expired, and it did not log in again")]
    Expired,
    #[error("a write without acknowledgement failed")]
    UnacknowledgedFailure,
    #[error("a write failed, and later ones must not overtake it")]
    BehindFailure,
    #[error("its group's offsets cannot be read now, and it has to ask again")]
    NoOffsets,
    #[error("this agent is cut off, and another behind the same address is not")]
    Unhealthy,
    #[error("its user has as many connections as --max-connections-per-user allows")]
    TooManyOfUser,
    #[error("a response cannot be encoded: {0}")]
    Encoding(anyhow::Error),
}

impl Hangup {
    pub fn label(&self) -> &'static str {
        match self {
            Hangup::Io(_) => "io",
            Hangup::Idle => "idle",
            Hangup::Abandoned => "abandoned",
            Hangup::Stalled => "stalled",
            Hangup::Size(_) => "size",
            Hangup::Unsupported { .. } => "unsupported",
            Hangup::Malformed => "malformed",
            Hangup::NotLoggedIn { .. } => "not_logged_in",
            Hangup::Handshake(_) => "tls",
            Hangup::SlowLogin => "slow_login",
            Hangup::LoginRefused => "login_refused",
            Hangup::Expired => "login_expired",
            Hangup::UnacknowledgedFailure => "unacknowledged_failure",
            Hangup::BehindFailure => "behind_failure",
            Hangup::NoOffsets => "no_offsets",
            Hangup::Unhealthy => "ailing",
            Hangup::TooManyOfUser => "too_many_of_user",
            Hangup::Encoding(_) => "encoding",
        }
    }
}
