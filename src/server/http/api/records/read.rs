//! One read, from its parameters to its answer.

use std::collections::HashMap;

use super::begin::{Position, Start, begin};
use super::cursor::Cursor;
use super::parameters::Parameters;
use super::rounds::Rounds;
use super::{in_turn, merge, show};
use crate::pure::acl::quota::QuotaKind;
use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::Offset;
use crate::server::http::api::types::{Order, RecordPage};
use crate::server::http::api::{Answer, ApiCall};

pub async fn read(call: ApiCall) -> Answer {
    let asked = Parameters::of(&call)?;
    call.require(Operation::Read, Resource::Topic(&call.name))?;
    call.require_quota(QuotaKind::Fetch)?;
    let Start { topic, positions: before, skipped, partitions } = Box::pin(begin(&call, &asked)).await?;

    let mut rounds = Rounds::new(&call, &asked).await?;
    let (page, after) = match asked.order {
        None => Box::pin(in_turn::read(&mut rounds, topic, before.clone())).await?,
        Some(order) => Box::pin(merge::read(&mut rounds, order, before.clone())).await?,
    };
    let records = show::records(&call, page.found, asked.decode, asked.display).await;
    drop(rounds);

    let cursor = |positions: &[Position], order: Option<Order>| {
        let times = order.map(|order| (order, positions.iter().map(|it| it.time).collect()));
        Cursor { topic, positions: positions.iter().map(|it| (it.id.index, it.offset)).collect(), times }.encode()
    };
    let ahead =
        |positions: &[Position], order| positions.iter().map(|it| it.remaining(order)).fold(0, u64::saturating_add);
    let opposite = |order| if order == Order::Oldest { Order::Newest } else { Order::Oldest };
    let first_offsets: HashMap<i32, Offset> = before.iter().map(|it| (it.id.index, it.offset)).collect();
    let remaining = ahead(&after, asked.order.unwrap_or(Order::Oldest));
    call.answer(&RecordPage {
        records,
        cursor: cursor(&after, asked.order),
        at_end: remaining == 0,
        scanned: after.iter().map(|it| it.offset.abs_diff(first_offsets[&it.id.index])).fold(0, u64::saturating_add),
        remaining,
        skipped,
        unsearched: page.unsearched,
        partitions: Some(partitions),
        start_cursor: asked.order.map(|_| cursor(&before, None)),
        behind: asked.order.map(|order| ahead(&before, opposite(order))),
    })
}
