//! Share groups (KIP-932) as pure state machines. `docs/queues.md` has the user's view.
//!
//! A [`ShareGroup`] is the membership, and says which member fetches from which partition. A [`Queue`] holds the state
//! of the group's records, and deals only in offsets. The agent that a member fetches from reads the records, and
//! works out with [`Delivery`] what to send of them.

mod acknowledgements;
mod assign;
mod delivery;
mod group;
mod letter;
mod partition;
mod queue;
mod rules;
mod runs;
#[cfg(test)]
mod tests;

pub use self::acknowledgements::parse_acknowledgements;
pub use self::delivery::{Delivery, Wanted};
pub use self::group::{ShareGroup, Turn};
pub use self::letter::Letter;
pub use self::partition::{DeadLetters, Tally};
pub use self::queue::{Queue, Supply};
pub use self::rules::{DeadLetterQueue, Reset, Rules};
pub use crate::pure::format::v2::share_calls::*;
pub use crate::pure::format::v2::shares::{Cause, ShareMember};
