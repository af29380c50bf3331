//! `/transactions`.

use serde::Serialize;

use super::listing::{Listing, Place};
use super::{Answer, Call};
use crate::pure::acl::Resource;
use crate::pure::ids::{ProducerId, Timestamp, millis};

#[derive(Serialize)]
struct Open<'a> {
    transactional_id: &'a str,
    producer_id: ProducerId,
    producer_epoch: i16,
    began: Option<Timestamp>,
    timeout_ms: i64,
    partitions: Vec<Place>,
}

pub async fn list(call: Call) -> Answer {
    let listing = Listing::of(&call).await?;
    let ledger = call.broker.journal.ledger();
    let open = ledger.transactors().filter_map(|(id, it)| Some((&**id, (it, ledger.open_transaction(it.holder.id)?))));
    let seen = open.filter(|(id, _)| call.sees(Resource::TransactionalId(id)));
    call.answer(&listing.page("transactions", seen, |transactional_id, (transactor, transaction)| Open {
        transactional_id,
        producer_id: transactor.holder.id,
        producer_epoch: transactor.holder.epoch,
        began: transactor.began,
        timeout_ms: millis(transactor.timeout),
        partitions: call.places(transaction.partitions.keys(), &ledger),
    }))
}
