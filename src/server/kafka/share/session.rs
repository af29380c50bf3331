//! Share sessions: which partitions a member fetches from this agent, and the epoch that its next request must have.
//!
//! As in Kafka, any connection may use a session, and it ends with the connection that opened it. What it holds is
//! released then.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kafka_protocol::ResponseError::{
    InvalidRequest, InvalidShareSessionEpoch, ShareSessionLimitReached, ShareSessionNotFound,
};
use kafka_protocol::protocol::StrBytes;
use parking_lot::Mutex;

use crate::pure::ids::PartitionId;
use crate::pure::limits::{GROUP_NAME_BYTES, SHARE_MEMBER_ID_BYTES, SHARE_SESSION_PARTITION_BYTES, SHARE_SESSIONS};
use crate::pure::share::Holder;
use crate::runtime::budget::Reservation;
use crate::server::kafka::Broker;
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::refusal::Refusal;

/// The epochs with which a request opens a session, and closes it.
pub const OPENING: i32 = 0;
pub const CLOSING: i32 = -1;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub group: String,
    pub member: String,
}

/// One life of a session. A member that opens its session again gets another number.
#[derive(Clone)]
pub struct Session {
    pub key: Key,
    number: u64,
}

#[derive(Default)]
pub struct Sessions(Mutex<Table>);

#[derive(Default)]
struct Table {
    open: HashMap<Key, State>,
    last_number: u64,
}

struct State {
    number: u64,
    next_epoch: i32,
    partitions: BTreeSet<PartitionId>,
    memory: Reservation,
}

/// The sessions that one connection has opened.
#[derive(Default)]
pub struct OwnSessions(Option<(Arc<Broker>, Vec<Session>)>);

impl Key {
    pub fn new(group: Option<&StrBytes>, member: Option<&StrBytes>) -> Result<Key, Refusal> {
        let fitting = |id: Option<&StrBytes>, what: &str, most: usize| {
            let id = id.filter(|id| (1..=most).contains(&id.len())).map(StrBytes::to_string);
            id.ok_or_else(|| Refusal::new(InvalidRequest, format!("The {what} id must have from 1 to {most} bytes.")))
        };
        Ok(Key {
            group: fitting(group, "group", GROUP_NAME_BYTES)?,
            member: fitting(member, "member", SHARE_MEMBER_ID_BYTES)?,
        })
    }
}

impl Sessions {
    pub fn count(&self) -> usize {
        self.0.lock().open.len()
    }
}

impl Session {
    /// Opens a session, in place of any that the member had.
    pub async fn open(call: &mut Call<'_>, key: Key) -> Result<Session, Refusal> {
        let broker = call.broker;
        let (session, replaced) = {
            let mut table = broker.share_sessions.0.lock();
            if table.open.len() >= SHARE_SESSIONS && !table.open.contains_key(&key) {
                return Err(Refusal::new(ShareSessionLimitReached, "This agent has as many share sessions as it may."));
            }
            table.last_number += 1;
            let session = Session { key: key.clone(), number: table.last_number };
            let state = State {
                number: session.number,
                next_epoch: 1,
                partitions: BTreeSet::new(),
                memory: Reservation::default(),
            };
            let replaced = table.open.insert(key.clone(), state).map(|old| Session { key, number: old.number });
            let (_, own) = call.connection.share_sessions.0.get_or_insert_with(|| (broker.clone(), Vec::new()));
            own.retain(|it| table.open.get(&it.key).is_some_and(|state| state.number == it.number));
            own.push(session.clone());
            (session, replaced)
        };
        if let Some(replaced) = replaced {
            replaced.release(broker, None).await;
        }
        Ok(session)
    }

    /// Finds the session for a request that does not open one, and counts its epoch on.
    pub fn resume(broker: &Broker, key: Key, epoch: i32) -> Result<Session, Refusal> {
        let wrong_epoch = || Refusal::new(InvalidShareSessionEpoch, "The share session is at another epoch.");
        if epoch == OPENING {
            return Err(wrong_epoch());
        }
        let mut table = broker.share_sessions.0.lock();
        let state = table.open.get_mut(&key).ok_or_else(not_found)?;
        if epoch != CLOSING && epoch != state.next_epoch {
            return Err(wrong_epoch());
        }
        state.next_epoch = state.next_epoch.checked_add(1).unwrap_or(1);
        Ok(Session { key, number: state.number })
    }

    /// Adds and removes partitions, and gives those that the session has then. It fails if there is no memory for them.
    pub fn update(
        &self,
        broker: &Broker,
        added: &[PartitionId],
        forgotten: &[PartitionId],
    ) -> Result<Vec<PartitionId>, Refusal> {
        let mut table = broker.share_sessions.0.lock();
        let state = table.open.get_mut(&self.key).filter(|state| state.number == self.number).ok_or_else(not_found)?;
        let before = state.partitions.len();
        state.partitions.extend(added);
        forgotten.iter().for_each(|id| _ = state.partitions.remove(id));
        if state.partitions.len() != before {
            state.memory = Reservation::default();
            let memory =
                broker.memory.fetch_sessions.try_reserve(state.partitions.len() * SHARE_SESSION_PARTITION_BYTES);
            state.memory = memory.ok_or_else(|| {
                state.partitions.clear();
                Refusal::new(ShareSessionLimitReached, "This agent has no memory for the session's partitions.")
            })?;
        }
        Ok(state.partitions.iter().copied().collect())
    }

    pub fn holder(&self, broker: &Broker) -> Holder {
        Holder { member: self.key.member.clone(), agent: broker.cluster.incarnation, session: self.number }
    }

    /// Releases the records that it holds in some partitions, or in all.
    pub async fn release(&self, broker: &Broker, partitions: Option<Vec<PartitionId>>) {
        broker.coordinator.release(&self.key.group, self.holder(broker), partitions).await;
    }

    pub async fn close(&self, broker: &Broker) {
        if self.remove(broker) {
            self.release(broker, None).await;
        }
    }

    /// Whether it was still open.
    fn remove(&self, broker: &Broker) -> bool {
        let mut table = broker.share_sessions.0.lock();
        table.open.get(&self.key).is_some_and(|state| state.number == self.number)
            && table.open.remove(&self.key).is_some()
    }
}

impl Drop for OwnSessions {
    fn drop(&mut self) {
        let Some((broker, sessions)) = self.0.take() else { return };
        for session in sessions.into_iter().filter(|session| session.remove(&broker)) {
            let broker = broker.clone();
            tokio::spawn(async move { session.release(&broker, None).await });
        }
    }
}

fn not_found() -> Refusal {
    Refusal::new(ShareSessionNotFound, "The member has no share session on this agent.")
}
