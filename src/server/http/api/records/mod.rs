//! `/topics/NAME/records`.

mod begin;
mod cursor;
mod displayer;
mod filter;
mod in_turn;
mod merge;
mod parameters;
mod produce;
mod read;
mod rounds;
mod scan;
mod schemas;
mod show;

pub use produce::produce;
pub use read::read;
