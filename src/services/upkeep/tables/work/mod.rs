//! Finds the tables that have work to do, and shares out memory and turns among them.

mod append;
mod commit;
mod gauges;
mod metadata;
mod tidy;
mod unused;
mod uploads;

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;

use anyhow::Context;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::time::{Instant, MissedTickBehavior, interval_at, timeout};

use super::{JOB, TableKeeper};
use crate::io::bucket::Bucket;
use crate::pure::columnar::{self, Columns};
use crate::pure::config::{TableConfig, TableSchema};
use crate::pure::ids::TopicId;
use crate::pure::ledger::IcebergHead;
use crate::pure::limits::{MIN_APPEND_MEMORY, TABLE_POLL, TABLE_RETRY, TABLE_SHARDS, TIDY_INTERVAL, TIDY_SLOTS};
use crate::pure::tables::{Lag, TopicTable};
use crate::runtime::budget::{Budget, Reservation};
use crate::services::registry::Registry;
use crate::services::upkeep::pace::Pace;
use gauges::Gauges;

/// Refuses a partitioning that the table's columns and the topic's latest schema do not allow. While a schema is awaited,
/// nothing can be said yet.
pub async fn check_table(
    registry: &Registry,
    bucket: &Bucket,
    topic: &str,
    head: Option<&IcebergHead>,
    [old, new]: [TableConfig<'_>; 2],
) -> Result<(), String> {
    let terms = new.partitioning();
    let is_unchanged = old.is_on() && old.partitioning() == terms && old.schema() == new.schema();
    if !new.is_on() || is_unchanged || terms.iter().all(|term| term.column.starts_with("_kafka.")) {
        return Ok(());
    }
    let columns = match head {
        Some(head) => bucket.get_table_file(&head.key).await.ok().and_then(|json| metadata::columns_in(&json)),
        None => Some(Columns::default()),
    };
    // A bucket that is away must not hold up a change of configs. A term that is wrong then gets a notice.
    let Some(columns) = columns else { return Ok(()) };
    let why = if new.schema() == TableSchema::None {
        columnar::check_terms(&columns, None, &terms)
    } else {
        registry
            .judge_latest(topic, move |schema| columnar::check_terms(&columns, Some(&*schema), &terms))
            .await
            .flatten()
    };
    why.map_or(Ok(()), |why| Err(format!("virga.table.partition does not suit the values of {topic}: {why}")))
}

/// Appending and tidying have half of the memory each.
struct Shares {
    appends: Budget,
    /// Large appends reserve their memory here first, which keeps a third of it for the small ones.
    large_appends: Budget,
    tidy_slots: Budget,
    pace: Pace,
}

impl Shares {
    fn of(memory: usize) -> Shares {
        let (appends, large_appends) = (Budget::new(memory / 2), Budget::new(memory / 3));
        Shares { appends, large_appends, tidy_slots: Budget::new(TIDY_SLOTS), pace: Pace::default() }
    }

    /// Rows take a few times the size of their batches. If they take more, their row groups are only smaller.
    async fn for_append(&self, lag: Lag) -> (usize, Reservation) {
        let wanted = usize::try_from(lag.bytes.saturating_mul(8)).unwrap_or(usize::MAX);
        let (bytes, mut reservation) =
            (wanted.min(self.appends.capacity() / 3).max(MIN_APPEND_MEMORY), Reservation::default());
        if bytes > MIN_APPEND_MEMORY {
            reservation.absorb(self.large_appends.reserve(bytes).await);
        }
        reservation.absorb(self.appends.reserve(bytes).await);
        (bytes, reservation)
    }
}

/// How the work on a table ended.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    /// It is finished, there was nothing to do after all, or another agent does it.
    Done,
    /// It was cut short to keep it bounded, and the rest should follow at once.
    HasMore,
    Failed,
}

impl TableKeeper<'_> {
    pub async fn keep_tables(&self) -> Infallible {
        let (shares, period) = (Shares::of(self.tuning.memory), self.scheduler.interval(TABLE_POLL));
        let mut ticks = interval_at(Instant::now() + period, period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut gauges, mut work, mut busy) = (Gauges::default(), FuturesUnordered::new(), HashSet::new());
        let mut failed = HashMap::<TopicId, Instant>::new();
        loop {
            tokio::select! {
                _ = ticks.tick() => {
                    failed.retain(|_, when| when.elapsed() < self.scheduler.interval(TABLE_RETRY));
                    for topic in self.survey(&mut gauges) {
                        if !failed.contains_key(&topic) && busy.insert(topic) {
                            work.push(self.attend(topic, &shares).map(move |turn| (topic, turn)).boxed());
                        }
                    }
                }
                Some((topic, turn)) = work.next() => match turn {
                    Turn::HasMore => work.push(self.attend(topic, &shares).map(move |turn| (topic, turn)).boxed()),
                    _ => {
                        busy.remove(&topic);
                        failed.extend((turn == Turn::Failed).then(|| (topic, Instant::now())));
                    }
                },
            }
        }
    }

    /// The tables that are due. It takes the ledger anew for each, so that entries are applied in between.
    fn survey(&self, gauges: &mut Gauges) -> Vec<TopicId> {
        let Ok(now) = self.cluster.journal_time() else { return Vec::new() };
        let named =
            Vec::from_iter(TopicTable::named(&self.journal.ledger()).into_iter().map(|(name, it)| (name, it.topic.id)));
        let (mut due, mut readings) = (Vec::new(), Vec::new());
        for (name, topic) in named {
            let lag = self.journal.table_lag(topic);
            if let Some(table) = TopicTable::of(&self.journal.ledger(), topic).filter(|table| table.config.is_on()) {
                readings.push(gauges.read(name, &table, lag, now));
            }
            if self.journal.is_connected() && (self.is_due_to_append(topic, lag) || self.is_due_to_tidy(topic)) {
                due.push(topic);
            }
        }
        gauges.show(readings, self.metrics);
        due
    }

    /// Appends and then tidies, as far as each is due. They follow each other, so that neither overtakes the other.
    async fn attend(&self, topic: TopicId, shares: &Shares) -> Turn {
        let (lag, mut appended) = (self.journal.table_lag(topic), Turn::Done);
        if self.is_due_to_append(topic, lag) {
            let (memory, _reserved) = shares.for_append(lag).await;
            appended = self.in_turn(topic, self.append(topic, memory, &shares.pace).boxed()).await;
        }
        // While other tables take long to tidy, this one must not miss its next append.
        let slot = if self.is_due_to_tidy(topic) {
            timeout(TABLE_POLL, shares.tidy_slots.reserve(1)).await.ok()
        } else {
            None
        };
        let tidied = match slot {
            Some(_) => {
                self.in_turn(topic, self.tidy(topic, self.tuning.memory / 2 / TIDY_SLOTS, &shares.pace).boxed()).await
            }
            None => Turn::Done,
        };
        [Turn::Failed, Turn::HasMore].into_iter().find(|turn| [appended, tidied].contains(turn)).unwrap_or(Turn::Done)
    }

    fn is_due_to_append(&self, topic: TopicId, lag: Lag) -> bool {
        let (Ok(now), ledger) = (self.cluster.journal_time(), self.journal.ledger()) else { return false };
        TopicTable::of(&ledger, topic).is_some_and(|it| it.is_due_to_append(lag, now))
    }

    fn is_due_to_tidy(&self, topic: TopicId) -> bool {
        let (Ok(now), ledger) = (self.cluster.journal_time(), self.journal.ledger()) else { return false };
        TopicTable::of(&ledger, topic).is_some_and(|it| it.is_due_to_tidy(self.scheduler.interval(TIDY_INTERVAL), now))
    }

    async fn in_turn(&self, topic: TopicId, work: impl Future<Output = anyhow::Result<Turn>>) -> Turn {
        let mut turn = Turn::Done;
        let noted = async {
            let outcome = work.await;
            turn = outcome.as_ref().map_or(Turn::Failed, |turn| *turn);
            outcome.map(drop).with_context(|| self.describe(topic))
        };
        self.scheduler.take_turn((JOB, topic.0.as_u64_pair().1 % TABLE_SHARDS), Default::default(), noted).await;
        turn
    }

    fn describe(&self, topic: TopicId) -> String {
        let ledger = self.journal.ledger();
        format!(
            "the table of the topic {}",
            ledger.topic(topic).map_or_else(|| topic.0.to_string(), |it| it.name.clone())
        )
    }

    /// Runs what takes long, or recurses deeply, on the threads for tables.
    async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        self.workers.run(0, |_| work()).await.ok().context("a bug has made the work on it panic")?
    }
}
