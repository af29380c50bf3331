//! The requests that manage client quotas.

mod alter_client_quotas;
mod describe_client_quotas;
