//! Virga, a diskless Kafka-compatible broker.
//!
//! The folders are layers, and each imports only from those before it: `pure`, `runtime`, `io`, `services`, `server`
//! and `app`. `docs/architecture.md` maps their modules.

#![forbid(unsafe_code)]
#![cfg_attr(all(test, fuzzing), no_main)]
// What only tables use is compiled in any case, so that the feature needs few attributes.
#![cfg_attr(not(feature = "tables"), allow(dead_code, unused_imports))]

mod app;
mod io;
mod pure;
mod runtime;
mod server;
mod services;
#[cfg(any(test, feature = "bench"))]
mod testing;

pub use app::cli::main;
#[cfg(feature = "bench")]
#[doc(hidden)]
pub use testing::ledger_load::ledger_load;
