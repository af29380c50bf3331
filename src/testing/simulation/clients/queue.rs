//! The members of a share group. They stall past their locks, release records, and crash on poison ones.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Duty, FOREVER, OUTPUT, OUTPUTS, raise_format, writers};
use crate::pure::group::Epoch;
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::ledger::{CreateTopic, DocumentKey, SetDocument};
use crate::pure::share::{AcknowledgeType, Acquire, DeadLetterQueue, DeadLetters, Holder, ShareHeartbeat};
use crate::services::coordinator::{CoordinatorError, Log, ShareError};
use crate::testing::simulation::deliveries::{Deliveries, Place};
use crate::testing::simulation::dice::Dice;
use crate::testing::simulation::network::{Arrival, PATIENCE, To};
use crate::testing::simulation::{Plant, TICK, World};

const GROUP: &str = "workers";
const OWNER: To = To::OwnerOf(GROUP);
const DELIVERY_LIMIT: i16 = 3;

/// Each record that a fetch got, with its number of deliveries.
type Held = Vec<(Place, i16)>;

/// Stands in for the dead-letter topic.
pub struct Letters {
    pub deliveries: Arc<Mutex<Deliveries>>,
    pub dice: Arc<Dice>,
    pub plant: Option<Plant>,
}

#[async_trait]
impl Log for Letters {
    async fn offset_at(&self, _: PartitionId, _: Timestamp) -> anyhow::Result<Offset> {
        anyhow::bail!("simulated records have no times")
    }

    async fn write_dead_letters(
        &self,
        _: &str,
        _: &DeadLetterQueue,
        records: Vec<(PartitionId, DeadLetters)>,
    ) -> anyhow::Result<Vec<(PartitionId, DeadLetters)>> {
        if !self.dice.mishap_times(4, "dead letters refused") {
            let places = records.iter().flat_map(|(id, it)| it.offsets.clone().map(move |offset| (id.index, offset)));
            places.for_each(|place| self.deliveries.lock().found_letter(place));
        } else if self.plant != Some(Plant::FailedLettersCount) {
            anyhow::bail!("the write failed");
        }
        Ok(records)
    }
}

pub fn start(world: &Rc<World>) {
    let it = world.clone();
    world.tasks.spawn(None, async move {
        raise_format(it.clone(), 0..1).await;
        let create =
            CreateTopic { id: OUTPUT, name: "output".into(), partitions: OUTPUTS.len() as u32, configs: [].into() };
        it.insist(To::Anyone, FOREVER, async move |at| at.propose(create.clone()).await.ok()).await;
        let fields = [
            ("share.auto.offset.reset", "earliest".into()),
            ("share.session.timeout.ms", "2000".into()),
            ("share.record.lock.duration.ms", "1500".into()),
            ("share.delivery.count.limit", DELIVERY_LIMIT.to_string()),
            ("errors.deadletterqueue.topic.name", "dlq.output".into()),
        ];
        let fields = fields.map(|(name, value): (&str, String)| (name.to_owned(), value)).into();
        let configure = SetDocument { key: DocumentKey::GroupConfig(GROUP.into()), expected: None, fields };
        it.insist(To::Anyone, FOREVER, async move |at| at.propose(configure.clone()).await.ok()).await;
        it.tasks.spawn(None, writers::write_plainly(it.clone()));
        (0..4).for_each(|number| it.tasks.spawn(None, work(it.clone(), number)));
        watch(it).await;
    });
}

fn is_poison((_, offset): Place) -> bool {
    offset % 11 == 5
}

async fn work(world: Rc<World>, number: usize) {
    for life in 0.. {
        let member = format!("{number}.{life}");
        let mut epoch = ShareHeartbeat::JOIN;
        loop {
            epoch = heartbeat(&world, &member, epoch).await;
            let Some((holder, mut held)) = fetch(&world, &member, &member).await else { continue };
            if world.plant == Some(Plant::FetchesAheadUnderAnotherId) {
                held.extend(fetch(&world, &member, &format!("{member}+")).await.into_iter().flat_map(|(_, held)| held));
            }
            if held.iter().any(|(place, _)| is_poison(*place)) {
                let doomed = held.iter().filter(|(place, count)| !is_poison(*place) && *count >= DELIVERY_LIMIT);
                world.deliveries.lock().crashed_with(doomed.map(|(place, _)| *place));
                let close = async move |at: Arrival| {
                    at.agent.coordinator.release(GROUP, holder.clone(), None).await;
                    Some(())
                };
                world.call(OWNER, PATIENCE, close).await;
                break;
            }
            if !held.is_empty() {
                world.dice.sleep(if world.dice.mishap_times(2, "members stalled") { 15..40 } else { 0..2 }).await;
                acknowledge(&world, &member, held).await;
            }
        }
    }
}

/// The id by which the group knows a member.
fn id_of(world: &World, member: &str) -> String {
    if world.plant == Some(Plant::MembersHaveOneId) { "all".into() } else { member.into() }
}

/// Gives the epoch for the next one.
async fn heartbeat(world: &Rc<World>, member: &str, epoch: Epoch) -> Epoch {
    let topics = (epoch == ShareHeartbeat::JOIN).then(|| ["output".to_owned()].into());
    let beat = ShareHeartbeat { member: id_of(world, member), epoch, topics, ..ShareHeartbeat::default() };
    let answer = world.call(OWNER, PATIENCE, async move |at| {
        match at.agent.coordinator.share_heartbeat(GROUP, beat.clone()).await {
            Ok(assigned) => Some(assigned.epoch),
            Err(ShareError::Coordinator(CoordinatorError::Group(_))) => Some(ShareHeartbeat::JOIN),
            Err(_) => None,
        }
    });
    answer.await.unwrap_or(epoch)
}

async fn fetch(world: &Rc<World>, member: &str, id: &str) -> Option<(Holder, Held)> {
    let (member, id, max_records) = (member.to_owned(), id_of(world, id), world.dice.within(1..9));
    let fetching = world.call(OWNER, PATIENCE, async move |at| {
        let holder = Holder { member: id.clone(), agent: at.agent.id, session: 0 };
        let acquire = Acquire { holder: holder.clone(), partitions: OUTPUTS.into(), max_records, wait: 4 * TICK };
        let asked = at.world.deliveries.lock().now();
        let mut held = Held::new();
        for (partition, ranges) in at.agent.coordinator.acquire(GROUP, acquire).await.ok()?.partitions {
            for range in ranges {
                held.extend(range.offsets.map(|offset| ((partition.index, offset), range.deliveries)));
            }
        }
        held.iter().for_each(|(place, _)| at.world.deliveries.lock().got(&member, *place, asked));
        Some((holder, held))
    });
    fetching.await
}

async fn acknowledge(world: &Rc<World>, member: &str, held: Held) {
    let choose = |(place, _): (Place, i16)| {
        if world.dice.chance(10) {
            return (place, AcknowledgeType::Release);
        }
        world.deliveries.lock().processed(place);
        (place, AcknowledgeType::Accept)
    };
    let (member, verdicts) = (member.to_owned(), Vec::from_iter(held.into_iter().map(choose)));
    let acknowledging = world.call(OWNER, PATIENCE, async move |at| {
        let runs = Vec::from_iter(verdicts.chunk_by(|((a, _), _), ((b, _), _)| a == b));
        let partitions = runs.iter().map(|run| {
            let ranges = run.iter().map(|((_, offset), kind)| (*offset..offset + 1, *kind));
            (OUTPUTS[run[0].0.0 as usize], ranges.collect())
        });
        let asked = at.world.deliveries.lock().now();
        let results =
            match at.agent.coordinator.acknowledge(GROUP, id_of(&at.world, &member), partitions.collect()).await {
                Err(_) if at.world.plant == Some(Plant::FailedAcceptancesCount) => vec![Ok(()); runs.len()],
                results => results.ok()?,
            };
        for (run, result) in runs.into_iter().zip(results) {
            at.world.dice.count(if result.is_ok() { "acknowledgements confirmed" } else { "acknowledgements refused" });
            for (place, kind) in run.iter().filter(|_| result.is_ok()) {
                at.world.deliveries.lock().confirmed(&member, *place, asked, *kind == AcknowledgeType::Accept);
            }
        }
        Some(())
    });
    acknowledging.await;
}

/// Checks each record that a start offset passes. After the storm, they must pass all that was written by then.
async fn watch(world: Rc<World>) {
    let (mut checked, mut goals) = ([0; OUTPUTS.len()], None);
    loop {
        world.dice.sleep(1..4).await;
        let left: [Range<Offset>; OUTPUTS.len()] = OUTPUTS.map(|id| {
            let tables = world.database.tables();
            let start =
                tables.reference.group(GROUP).and_then(|group| group.share_partition(id)).map_or(0, |row| row.start);
            start..tables.reference.partition(id).map_or(0, |partition| partition.high_watermark)
        });
        let mut deliveries = world.deliveries.lock();
        for ((id, left), checked) in OUTPUTS.iter().zip(&left).zip(&mut checked) {
            (std::mem::replace(checked, left.start)..left.start)
                .for_each(|offset| deliveries.finished((id.index, offset)));
        }
        let mut model = world.model.borrow_mut();
        deliveries.violations.drain(..).for_each(|violation| model.fail(violation));
        if model.laggards().contains(&Duty::Work) {
            let goals: &[Offset; OUTPUTS.len()] = goals.get_or_insert(left.clone().map(|left| left.end));
            if left.iter().zip(goals).all(|(left, goal)| left.start >= *goal) {
                model.progressed(Duty::Work);
                deliveries
                    .counts()
                    .into_iter()
                    .for_each(|(name, count)| (0..count).for_each(|_| world.dice.count(name)));
            }
        }
    }
}
