//! Reads forwards, one partition after another. Each has its turn, and the order of time is not kept between them.

use std::collections::HashMap;

use super::begin::Position;
use super::rounds::{Page, Rounds};
use super::scan::{Scanner, Visible};
use crate::pure::ids::TopicId;
use crate::pure::limits::{API_FETCH_BYTES, API_FETCH_PARTITIONS, EXTENT_BYTES, KIB};
use crate::pure::record::Damaged;
use crate::runtime::budget::Reservation;
use crate::server::http::api::ApiError;
use crate::server::http::api::types::{Order, count_unsearched};
use crate::server::kafka::local::{Fetched, Wanted};

/// Gives the page, and the positions after it.
pub async fn read(
    rounds: &mut Rounds<'_>,
    topic: TopicId,
    mut positions: Vec<Position>,
) -> Result<(Page, Vec<Position>), ApiError> {
    let asked = rounds.asked;
    let mut page = Page::new(asked.limit);
    // A search that waits for new records must not hold a turn meanwhile.
    let is_one_fetch = !asked.is_search() || unfinished(&positions).next().is_none();
    loop {
        let (fetched, held) = if is_one_fetch {
            fetch(rounds, topic, &positions).await?
        } else {
            let ranges = Vec::from_iter(
                unfinished(&positions).take(API_FETCH_PARTITIONS).map(|it| (it.id, it.ahead(Order::Oldest))),
            );
            rounds.fetch(&ranges).await?
        };
        let scan =
            move |scanner: &mut Scanner| pass(scanner, &fetched, &mut positions, &mut page).map(|()| (page, positions));
        (page, positions) = rounds.scan(held, scan).await?;
        rounds.hold(page.bytes)?;
        if is_one_fetch || page.room.is_spent() || rounds.are_over() || unfinished(&positions).next().is_none() {
            return Ok((page, positions));
        }
    }
}

fn unfinished(positions: &[Position]) -> impl Iterator<Item = &Position> {
    positions.iter().filter(|it| it.remaining(Order::Oldest) > 0)
}

/// Fetches as a Kafka consumer does, which can wait for records.
async fn fetch(
    rounds: &Rounds<'_>,
    topic: TopicId,
    positions: &[Position],
) -> Result<(Vec<Fetched>, Reservation), ApiError> {
    let asked = rounds.asked;
    let wanted = Wanted {
        topic,
        positions: &Vec::from_iter(positions.iter().map(|it| (it.id.index, it.offset))),
        max_bytes: (asked.limit * KIB).clamp(EXTENT_BYTES, API_FETCH_BYTES),
        wait: asked.wait(),
        read_committed: asked.read_committed,
    };
    Ok(rounds.call.local().fetch(wanted).await?)
}

/// Scans what was fetched. The partitions that moved then go last.
fn pass(
    scanner: &mut Scanner,
    fetched: &[Fetched],
    positions: &mut [Position],
    page: &mut Page,
) -> Result<(), Damaged> {
    let before: HashMap<i32, _> =
        positions.iter().enumerate().map(|(place, it)| (it.id.index, (place, it.offset))).collect();
    for fetched in fetched {
        let Some(&(place, offset)) = before.get(&fetched.partition) else { continue };
        let passed = scanner.forwards(&Visible::of(fetched)?, offset, &mut { page.room })?;
        (positions[place].offset, positions[place].log.end) = (passed.offset, fetched.end);
        passed.found.into_iter().for_each(|found| page.add(found));
        count_unsearched(&mut page.unsearched, passed.unsearched);
    }
    positions.sort_by_key(|it| it.offset != before[&it.id.index].1);
    Ok(())
}
