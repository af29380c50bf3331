//! `/topics/NAME/records`.

mod cursor;
mod produce;
mod read;
mod scan;
mod show;

pub use produce::produce;
pub use read::read;
