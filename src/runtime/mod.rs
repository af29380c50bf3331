//! What a running process has, whatever it does: a clock, a memory budget, duties, metrics, and text from and for
//! people.

pub mod budget;
pub mod clock;
pub mod duties;
pub mod log_limit;
pub mod metrics;
pub mod mistakes;
pub mod pretend;
pub mod text;
