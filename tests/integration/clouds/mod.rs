//! Buckets as people have them: other services and servers, their limits, addresses and credentials.

mod addresses;
mod azure;
mod credentials;
mod limits;
mod long;
mod renewal;
mod steps;
