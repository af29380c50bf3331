//! `/transactions`.

use serde::Serialize;

use super::listing::Listing;
use super::types::Place;
use super::{Answer, ApiCall};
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

pub async fn list(call: ApiCall) -> Answer {
    let listing = Listing::of(&call).await?;
    let ledger = call.broker.journal.ledger();
    let open =
        ledger.transactional_ids().filter_map(|(id, it)| Some((&**id, (it, ledger.open_transaction(it.producer.id)?))));
    let seen = open.filter(|(id, _)| call.sees(Resource::TransactionalId(id)));
    call.answer(&listing.page("transactions", seen, |transactional_id, (metadata, transaction)| Open {
        transactional_id,
        producer_id: metadata.producer.id,
        producer_epoch: metadata.producer.epoch,
        began: metadata.began,
        timeout_ms: millis(metadata.timeout),
        partitions: call.places(transaction.partitions.keys(), &ledger),
    }))
}
