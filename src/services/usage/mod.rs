//! What this agent's clients use, kept in its memory, and asking the other agents for theirs.
//!
//! Requests add to one open tally. Every few seconds, and before any question is answered, that goes into the books.

mod bucket;
mod survey;

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::io::peer::{PeerCallKind, Peers};
use crate::pure::format;
use crate::pure::ids::{Incarnation, Timestamp, TopicId};
use crate::pure::limits::{LISTED_PUSH_BYTES, USAGE_PATIENCE, USAGE_STEP, USAGE_SURVEYS};
use crate::pure::usage::{Books, BucketUse, Counts, Question, Report, Tally, TopicSeries, step_of};
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::clients::Clients;
use crate::services::cluster::zones::ZoneRange;
use crate::services::cluster::{Cluster, Condition};
use crate::services::journal::Journal;

pub use bucket::bucket_use;
pub use survey::{Asked, Measured};

pub struct Parts {
    pub journal: Journal,
    pub cluster: Arc<Cluster>,
    pub peers: Arc<Peers>,
    pub clients: Clients,
    pub zone_ranges: Vec<ZoneRange>,
    pub metrics: Arc<Metrics>,
}

pub struct Usage {
    /// What has been counted since the books were last brought up to date. Nothing else is locked while this is.
    pub open: Mutex<Tally>,
    kept: Mutex<Kept>,
    surveys: Semaphore,
    parts: Parts,
}

struct Kept {
    books: Books,
    series: TopicSeries,
    /// When the open tally was begun, and what the bucket's counters showed then.
    opened: Timestamp,
    bucket: BucketUse,
}

impl Usage {
    /// `began` is when the metrics began to count. `topic_metrics` is the number of topics that may have their own.
    pub fn new(parts: Parts, began: Timestamp, topic_metrics: usize) -> Usage {
        let (books, series) = (Books::new(began), TopicSeries::new(topic_metrics));
        let kept = Kept { books, series, opened: began, bucket: BucketUse::default() };
        Usage { open: Mutex::default(), kept: kept.into(), surveys: Semaphore::new(USAGE_SURVEYS), parts }
    }

    pub async fn keep_books(&self) -> Infallible {
        loop {
            let now = clock::now();
            sleep((step_of(now) + USAGE_STEP).since(now)).await;
            drop(self.up_to_date());
        }
    }

    /// The counters of the topics that have their own metrics, and those of all others together.
    pub fn topic_series(&self) -> (Vec<(TopicId, Counts)>, Counts) {
        let kept = self.up_to_date();
        let table = &kept.series.table;
        (table.rows.iter().map(|(id, counts)| (*id, counts.clone())).collect(), table.rest.clone())
    }

    pub fn serve_peer(&self, request: &[u8]) -> Option<Bytes> {
        let (meant, question): (Incarnation, Question) = format::decode(request).ok()?;
        // A restarted agent may be called at its predecessor's address, and must not be counted twice.
        if meant != self.parts.cluster.incarnation {
            return None;
        }
        self.answer(&question)
    }

    /// Leaves the books to another agent, so that a deployment takes nothing out of the cluster's figures. The others
    /// stop asking an agent as soon as it has left, so it does this then, and again with what it counted while draining.
    pub async fn hand_over(&self) {
        let Parts { journal, cluster, peers, .. } = &self.parts;
        let roster = cluster.roster();
        if roster.agents.len() <= 1 || journal.ledger().format().admits(&PeerCallKind::Usage).is_err() {
            return;
        }
        let books = std::mem::replace(&mut self.up_to_date().books, Books::new(clock::now()));
        let question = Question::Inherit(books);
        let offering = async {
            for (agent, registration) in &roster.agents {
                if *agent != cluster.incarnation
                    && let Some(address) = &registration.peer
                    && peers.call(address, PeerCallKind::Usage, request(*agent, &question)).await.is_ok()
                {
                    return true;
                }
            }
            false
        };
        if !timeout(USAGE_PATIENCE, offering).await.unwrap_or(false) {
            tracing::info!("no other agent took this one's usage in time, so the cluster's figures may lack it");
        }
    }

    fn answer(&self, question: &Question) -> Option<Bytes> {
        let Parts { cluster, clients, zone_ranges, .. } = &self.parts;
        let answer = match question {
            Question::Report(window, from) => {
                let (connections, kept) = (clients.count() as u64, self.up_to_date());
                format::encode(&Report { began: kept.books.began, connections, tally: kept.books.sum(*window, *from) })
            }
            Question::History(from) => format::encode(&self.up_to_date().books.history(*from)),
            Question::Connections(filter) => {
                serde_json::to_vec(&clients.list(filter, LISTED_PUSH_BYTES, cluster, zone_ranges)).ok()?
            }
            Question::Inherit(_) if matches!(cluster.condition(), Condition::Draining { .. }) => return None,
            Question::Inherit(books) => {
                self.kept.lock().books.inherit(books);
                Vec::new()
            }
        };
        Some(answer.into())
    }

    /// Moves the open tally into the books. It is not inlined, so that a profile shows what counting costs.
    #[inline(never)]
    fn up_to_date(&self) -> MutexGuard<'_, Kept> {
        let mut guard = self.kept.lock();
        let (kept, now, bucket) = (&mut *guard, clock::now(), bucket_use(&self.parts.metrics));
        let mut tally = std::mem::take(&mut *self.open.lock());
        tally.totals.bucket = bucket.since(kept.bucket);
        kept.books.enter(&tally, kept.opened);
        kept.books.forget(now);
        (kept.opened, kept.bucket) = (now, bucket);
        let ledger = self.parts.journal.ledger();
        kept.series.table.rows.retain(|topic, _| ledger.topic(*topic).is_some());
        drop(ledger);
        kept.series.add(&tally.topics, &kept.books);
        guard
    }
}

fn request(to: Incarnation, question: &Question) -> Bytes {
    format::encode(&(to, question)).into()
}
