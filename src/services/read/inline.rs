//! Gets the inline batches that lie beside their journal entries.
//!
//! Their writer keeps them in memory. An agent in the writer's zone asks it directly. In every other zone one agent
//! asks it for all, so the bytes cross to a zone once. If a peer is slow, gone or lacks them, the database has them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{self, Either, Shared, join_all};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::ReadError;
use crate::io::peer::{PeerCallKind, Peers};
use crate::pure::ids::Incarnation;
use crate::pure::ledger::{Attached, Extent, InlineBytes, Position, Source};
use crate::pure::limits::{ATTACHED_PEER_WAIT, ATTACHED_SERVING_BYTES};
use crate::pure::object::ByteRange;
use crate::pure::{format, record};
use crate::runtime::budget::Budget;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::{Cluster, Roster, placement};
use crate::services::journal::{Journal, attached_sets};

type Loaded = Result<Bytes, ReadError>;
type Loading = Shared<oneshot::Receiver<Loaded>>;

pub struct InlineReader {
    journal: Journal,
    cluster: Arc<Cluster>,
    peers: Arc<Peers>,
    loading: Mutex<HashMap<(Position, ByteRange), Loading>>,
    serving: Budget,
    metrics: Arc<Metrics>,
}

/// Who wants the batches.
#[derive(Clone, Copy, PartialEq)]
enum Asker {
    Client,
    /// Its call is passed on to the writer only, so calls cannot go round in a circle.
    Peer,
}

impl InlineReader {
    pub fn new(journal: Journal, cluster: Arc<Cluster>, peers: Arc<Peers>, metrics: Arc<Metrics>) -> InlineReader {
        let serving = Budget::new(ATTACHED_SERVING_BYTES);
        InlineReader { journal, cluster, peers, loading: Mutex::default(), serving, metrics }
    }

    /// The batch of each inline extent. It is missing if it has been spilled since the extent was looked up.
    pub async fn read(self: &Arc<Self>, extents: &[Extent]) -> Vec<Loaded> {
        let places: Vec<Result<InlineBytes, ReadError>> = {
            let ledger = self.journal.ledger();
            let locate = |extent: &Extent| {
                let Source::Inline { entry, place, .. } = extent.source else { return Err(ReadError::Gone) };
                ledger.inlined().get(entry, place).map(|batch| batch.bytes.clone()).ok_or_else(|| missing(entry))
            };
            extents.iter().map(locate).collect()
        };
        let attached = Vec::from_iter(places.iter().flatten().filter_map(InlineBytes::attached));
        let mut loaded = self.load(&attached, Asker::Client).await.into_iter();
        let bytes = |place: Result<InlineBytes, ReadError>| match place? {
            InlineBytes::Held(bytes) => Ok(bytes),
            InlineBytes::Attached(_) => loaded.next().unwrap_or(Err(ReadError::Gone)),
        };
        places.into_iter().map(bytes).collect()
    }

    /// Answers another agent's call with all of its batches, or not at all.
    pub async fn serve_peer(self: &Arc<Self>, request: &[u8]) -> Option<Bytes> {
        let batches: Vec<Attached> =
            format::decode(request).ok().filter(|it: &Vec<_>| attached_sets(it).count() == 1)?;
        // After this long the caller has turned to the database.
        let _room = timeout(ATTACHED_PEER_WAIT, self.serving.reserve(size(&batches))).await.ok()?;
        let loaded: Result<Vec<Bytes>, _> = self.load(&batches, Asker::Peer).await.into_iter().collect();
        Some(loaded.ok()?.concat().into())
    }

    async fn load(self: &Arc<Self>, batches: &[Attached], asker: Asker) -> Vec<Loaded> {
        // Batches that nobody else is loading are claimed, and loaded together with the others of their writer.
        let mut ours: BTreeMap<Incarnation, Vec<_>> = BTreeMap::new();
        let mut wait_for = |batch: &Attached| {
            let mut loading = self.loading.lock();
            if let Some(cached) = self.journal.attached_cache().get(batch) {
                self.metrics.inline_read_bytes.add("memory", cached.len());
                return Either::Left(future::ready(Ok(cached)));
            }
            let load = loading.entry((batch.entry, batch.range)).or_insert_with(|| {
                let (sender, loaded) = oneshot::channel();
                ours.entry(batch.writer).or_default().push((*batch, sender));
                loaded.shared()
            });
            Either::Right(load.clone().map(|loaded| loaded.unwrap_or(Err(ReadError::Gone))))
        };
        let loads: Vec<_> = batches.iter().map(&mut wait_for).collect();
        for (writer, claims) in ours {
            let (roster, own) = (self.cluster.roster(), self.cluster.incarnation);
            let peer = peer_to_ask(&roster, own, writer, asker).and_then(|peer| roster.agents.get(&peer)?.peer.clone());
            // The download runs in its own task, because other readers may wait for it after this one has gone away.
            tokio::spawn(self.clone().download(peer, claims));
        }
        join_all(loads).await
    }

    async fn download(self: Arc<Self>, mut peer: Option<String>, claims: Vec<(Attached, oneshot::Sender<Loaded>)>) {
        let (batches, waiters): (Vec<_>, Vec<_>) = claims.into_iter().unzip();
        let mut loaded: Vec<Loaded> = Vec::with_capacity(batches.len());
        for set in Vec::from_iter(attached_sets(&batches)) {
            match self.ask_peer(peer.as_deref(), set).await {
                Some(answered) => loaded.extend(answered.into_iter().map(Ok)),
                None => {
                    peer = None;
                    loaded.extend(self.ask_database(set).await);
                }
            }
        }
        for ((batch, waiters), loaded) in batches.iter().zip(waiters).zip(loaded) {
            if let Ok(bytes) = &loaded {
                self.journal.attached_cache().insert(batch.entry.stamp, batch.range, bytes.clone());
            }
            self.loading.lock().remove(&(batch.entry, batch.range));
            _ = waiters.send(loaded);
        }
    }

    async fn ask_peer(&self, address: Option<&str>, set: &[Attached]) -> Option<Vec<Bytes>> {
        let call = self.peers.call(address?, PeerCallKind::Attached, format::encode(&set).into());
        let mut answer = timeout(ATTACHED_PEER_WAIT, call).await.ok()?.ok()?;
        if answer.len() != size(set) || record::verify(&answer).is_err() {
            return None;
        }
        self.metrics.inline_read_bytes.add("peer", answer.len());
        Some(set.iter().map(|batch| answer.split_to(batch.range.len as usize)).collect())
    }

    async fn ask_database(&self, set: &[Attached]) -> Vec<Loaded> {
        match self.journal.read_attached(set).await {
            Ok(found) => {
                self.metrics.inline_read_bytes.add("database", found.iter().flatten().map(Bytes::len).sum());
                set.iter().zip(found).map(|(batch, bytes)| bytes.ok_or_else(|| missing(batch.entry))).collect()
            }
            Err(error) => vec![Err(ReadError::Inline(error.to_string())); set.len()],
        }
    }
}

/// The agent that `own` asks for the batches of `writer`. It is `None` if only the database is left.
fn peer_to_ask(roster: &Roster, own: Incarnation, writer: Incarnation, asker: Asker) -> Option<Incarnation> {
    let zone_of = |agent| roster.agents.get(&agent).map(|registration| registration.zone.as_deref());
    let goes_to_writer = asker == Asker::Peer || zone_of(writer) == zone_of(own);
    let neighbours = roster.healthy_in(zone_of(own)?).map(|(agent, _)| agent);
    let owner = placement::owner(writer.0.as_bytes(), neighbours).filter(|owner| !goes_to_writer && *owner != own);
    owner.or(Some(writer).filter(|writer| *writer != own && roster.agents.contains_key(writer)))
}

fn size(batches: &[Attached]) -> usize {
    batches.iter().map(|batch| batch.range.len as usize).sum()
}

fn missing(entry: Position) -> ReadError {
    ReadError::Missing { key: format!("in journal entry {}", entry.number) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use uuid::Uuid;

    use super::*;

    #[test]
    fn one_agent_of_a_zone_asks_a_writer_in_another_or_else_the_database() {
        let agent = |number| Incarnation(Uuid::from_u128(number));
        let registration = |zone| {
            serde_json::from_value(serde_json::json!({ "endpoints": {}, "zone": zone, "is_fit": true })).unwrap()
        };
        let agents = (0..6).map(|number| (agent(number), registration(if number < 2 { "a" } else { "b" })));
        let roster = Roster { agents: agents.collect() };
        let asked = |own, writer, asker| peer_to_ask(&roster, agent(own), agent(writer), asker);
        assert_eq!([0, 1].map(|own| asked(own, 0, Asker::Client)), [None, Some(agent(0))]);

        for (writer, source) in [(0, Some(agent(0))), (99, None)] {
            let owners = Vec::from_iter((2..6).filter(|own| asked(*own, writer, Asker::Client) == source));
            let [owner] = owners[..] else { panic!("{owners:?} go outside the zone") };
            let sources = BTreeSet::from_iter((2..6).map(|own| asked(own, writer, Asker::Client)));
            assert_eq!(sources, [source, Some(agent(owner))].into());
            assert!((2..6).all(|own| asked(own, writer, Asker::Peer) == source));
        }
    }
}
