//! The ports that clients talk to. They turn requests into calls of the services.

pub mod http;
pub mod kafka;
