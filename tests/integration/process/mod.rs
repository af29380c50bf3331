//! The process as an operator meets it: starting, failing to start, reporting and stopping.

mod http_port;
mod lifecycle;
mod settings;
mod start_errors;
mod test_broker;
mod warnings;
