//! Who uses the cluster and what that costs: counts by topic, user and client, their recent history, and the bill.

pub mod bill;
mod books;
mod counts;
mod series;
mod tally;
#[cfg(test)]
mod tests;

pub use crate::pure::format::v2::usage::{
    Books, BucketUse, Client, ConnectionFilter, Counts, History, Latencies, Question, Report, Table, Tally, Totals,
    Window,
};
pub use books::step_of;
pub use counts::{Direction, Locality, Part, Transfer};
pub use series::TopicSeries;
