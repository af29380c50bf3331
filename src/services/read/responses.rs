//! Shares out the memory for records on their way to consumers.
//!
//! A response holds its memory until a socket has taken it, which a slow consumer drags out for many seconds. So a
//! fetch does not queue for all that it wants. It takes a part of what is free, and is answered with fewer records.
//! Replays together may hold only two thirds, and a small response needs no room at all.

use crate::pure::limits::{RESPONSE_SHARE_DIVISOR, SMALL_FRAME};
use crate::runtime::budget::{Budget, Reservation};

pub struct Responses {
    all: Budget,
    /// A replay reserves its bytes here first, and then in `all`.
    replays: Budget,
}

impl Responses {
    pub fn new(all: Budget) -> Responses {
        Responses { replays: Budget::new(all.capacity() / 3 * 2), all }
    }

    /// The most that one fetch may plan to send, from memory and files together.
    pub fn largest(&self) -> usize {
        self.all.capacity() / 2
    }

    /// Gives between `least` and `most` bytes. It waits only if not even `least` are free.
    pub async fn reserve(&self, least: usize, most: usize, is_replay: bool) -> (usize, Reservation) {
        let free = self.all.available().min(if is_replay { self.replays.available() } else { usize::MAX });
        let bytes = (free / RESPONSE_SHARE_DIVISOR).max(SMALL_FRAME).min(most).max(least);
        let mut reservation = Reservation::default();
        if bytes > SMALL_FRAME {
            if is_replay {
                reservation.absorb(self.replays.reserve(bytes).await);
            }
            reservation.absorb(self.all.reserve(bytes).await);
        }
        (bytes, reservation)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::pure::limits::{KIB, MIB};

    #[test]
    fn consumers_that_do_not_read_hold_up_neither_the_next_replays_nor_the_tail() {
        let responses = Responses::new(Budget::new(60 * MIB));
        let fetch = |least, is_replay| responses.reserve(least, 50 * MIB, is_replay).now_or_never();
        let replays = Vec::from_iter(std::iter::from_fn(|| fetch(MIB, true)));
        assert!(replays.len() > 10 && replays[0].0 == 10 * MIB, "{} replays", replays.len());

        let tails = Vec::from_iter(std::iter::from_fn(|| fetch(MIB, false)));
        assert!(tails.len() > 5 && tails[0].0 >= 5 * MIB);
        assert!(responses.all.used() > 59 * MIB);
        let _rest = responses.all.try_reserve(responses.all.available());
        assert_eq!(fetch(KIB, false).map(|(bytes, _)| bytes), Some(SMALL_FRAME));
    }
}
