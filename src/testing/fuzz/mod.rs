//! Fuzz targets. `tests/fuzz` runs them under libFuzzer, and the ordinary tests run them on damaged examples.
//!
//! A target takes any bytes, and panics only if the code under test is wrong. A target that needs a module's private
//! items lives in that module's `fuzz.rs`.

mod apply;
mod configs;
#[cfg(fuzzing)]
mod engine;
mod journal;
mod offsets;
pub mod samples;
mod schemas;
mod searches;
mod shares;
mod stored;
mod tests;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::io::peer;
use crate::pure::format;
use crate::pure::limits::SCHEMA_STACK_BYTES;
use crate::pure::record;
use crate::pure::telemetry;
use crate::server::kafka;
use crate::services::coordinator;
use crate::services::import;
use crate::services::login;

pub struct Target {
    pub name: &'static str,
    /// Says whether the input got past the parser.
    pub run: fn(&[u8]) -> bool,
    /// Well-formed inputs to start from.
    pub examples: fn() -> Vec<Vec<u8>>,
}

const TARGETS: &[Target] = &[
    kafka::fuzz::FRAMES,
    login::fuzz::LOGINS,
    record::fuzz::BATCHES,
    telemetry::fuzz::PUSHES,
    stored::FOOTERS,
    stored::ENTRIES,
    stored::CHECKPOINTS,
    peer::fuzz::PEERS,
    coordinator::fuzz::CALLS,
    apply::APPLY,
    import::fuzz::SOURCES,
    import::fuzz::COPIES,
    shares::SHARES,
    offsets::OFFSETS,
    configs::CONFIGS,
    configs::PATTERNS,
    schemas::SCHEMAS,
    schemas::PAYLOADS,
    schemas::CONTRACTS,
    searches::SEARCHES,
    #[cfg(feature = "tables")]
    crate::pure::columnar::fuzz::ROWS,
];

/// The values that lie back to back at the front of `input`.
pub fn sequence<T: DeserializeOwned>(mut input: &[u8]) -> Vec<T> {
    let mut values = Vec::new();
    while let Ok((value, rest)) = postcard::take_from_bytes(input) {
        values.push(value);
        input = rest;
    }
    values
}

pub fn concatenate<T: Serialize>(values: impl IntoIterator<Item = T>) -> Vec<u8> {
    values.into_iter().flat_map(|value| format::encode(&value)).collect()
}

/// Checks that a value which was read is written in a form that reads back the same.
pub fn assert_round_trip<T: Serialize + DeserializeOwned>(value: &T) {
    let written = format::encode(value);
    assert_eq!(format::decode::<T>(&written).map(|read| format::encode(&read)), Ok(written));
}

/// Runs `work` with the stack that an agent gives to work on schemas.
pub fn on_deep_stack(work: impl FnOnce() -> bool + Send) -> bool {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(SCHEMA_STACK_BYTES).spawn_scoped(scope, work).unwrap();
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    thread_local! {
        static RUNTIME: tokio::runtime::Runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    }
    RUNTIME.with(|runtime| runtime.block_on(work))
}
