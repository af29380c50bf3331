//! Records as the rows of an Iceberg table, and the files that hold them.
//!
//! A schema has a `shape`, which is bound to the table's `columns` and may add to them. The decoders in `values` then
//! write each value straight into `rows`, and a `sink` turns those into Parquet files, one for each partition.
//!
//! All of it needs a stack of `limits::SCHEMA_STACK_BYTES`.

mod columns;
mod convert;
mod files;
#[cfg(test)]
pub mod fuzz;
mod layout;
pub mod manifest;
mod partitions;
mod rewrite;
mod rows;
mod shape;
mod sink;
mod target;
#[cfg(test)]
mod tests;
pub mod tidy;
mod values;

pub use columns::Columns;
pub use convert::{Converter, Fetched, check_terms};
pub use files::{DataFile, FileName, Namer};
pub use partitions::Division;
pub use rewrite::Rewrite;
pub use sink::Piece;

/// The error says what is wrong with a value.
type Step<T = ()> = Result<T, &'static str>;
