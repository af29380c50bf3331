//! The web console, the routes that only it needs, and the guards of the HTTP port.

pub mod browser;
mod groups;
mod guards;
#[cfg(feature = "tables")]
mod long;
mod records;
mod usage;
