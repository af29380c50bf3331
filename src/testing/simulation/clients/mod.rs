//! The clients. They ask of an agent's services what its Kafka port would.

mod member;
mod pipelines;
mod processor;
pub mod queue;
mod writers;

use std::collections::BTreeSet;
use std::future::ready;
use std::ops::Range;
use std::rc::Rc;

use uuid::Uuid;

use super::model::ToolCommit;
use super::network::{Arrival, PATIENCE, To};
use super::view::View;
use super::{Workload, World};
use crate::pure::format::Version;
use crate::pure::group::Committer;
use crate::pure::group::testing::{ORDERS, caller};
use crate::pure::ids::{Offset, PartitionId, TopicId};
use crate::pure::ledger::{CreateTopic, OffsetAndMetadata, RaiseFormat};

/// The partitions of `orders`, which is imagined to hold records without end.
pub const INPUTS: i32 = 3;
const OUTPUT: TopicId = TopicId(Uuid::from_u128(2));
pub const OUTPUTS: [PartitionId; 2] =
    [PartitionId { topic: OUTPUT, index: 0 }, PartitionId { topic: OUTPUT, index: 1 }];
pub const GROUP: &str = "processors";
/// A group without members.
pub const TOOL: &str = "tool";
const FOREVER: usize = usize::MAX;

/// What must go on after the storm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Duty {
    WritePlainly,
    WriteIdempotently,
    CommitOffset,
    Process(i32),
    Read,
    /// A share group finishes with all that was written.
    Work,
}

impl Duty {
    pub fn of(workload: Workload) -> BTreeSet<Duty> {
        let others = [Duty::WritePlainly, Duty::WriteIdempotently, Duty::CommitOffset, Duty::Read];
        match workload {
            Workload::Streams => (0..INPUTS).map(Duty::Process).chain(others).collect(),
            Workload::Queue => [Duty::WritePlainly, Duty::Work].into(),
        }
    }
}

pub fn start(world: &Rc<World>) {
    let it = world.clone();
    world.tasks.spawn(None, async move {
        for (id, name, partitions) in [(ORDERS, "orders", INPUTS as u32), (OUTPUT, "output", OUTPUTS.len() as u32)] {
            let create = CreateTopic { id, name: name.into(), partitions, configs: [].into() };
            it.insist(To::Anyone, FOREVER, async move |at| at.propose(create.clone()).await.ok()).await;
        }
        match it.dice.within(0..4) {
            0 => {}
            1 => it.tasks.spawn(None, raise_format(it.clone(), 20..60)),
            _ => raise_format(it.clone(), 0..1).await,
        }
        it.tasks.spawn(None, writers::write_plainly(it.clone()));
        it.tasks.spawn(None, writers::write_idempotently(it.clone()));
        it.tasks.spawn(None, commit_offsets(it.clone()));
        if it.dice.chance(25) {
            it.tasks.spawn(None, pipelines::run(it.clone()));
        }
        let styles = it.dice.pick(member::MIXES);
        (0..3).for_each(|number| it.tasks.spawn(None, processor::run(it.clone(), number, styles)));
        read(it).await;
    });
}

async fn raise_format(world: Rc<World>, after_ticks: Range<u32>) {
    world.dice.sleep(after_ticks).await;
    let raise = async |at: Arrival| at.propose(RaiseFormat { to: Version::NEWEST }).await.ok();
    world.insist(To::Anyone, FOREVER, raise).await;
}

fn offset_and_metadata(offset: Offset) -> OffsetAndMetadata {
    OffsetAndMetadata { offset, leader_epoch: None, metadata: String::new() }
}

async fn commit_offsets(world: Rc<World>) {
    for offset in 0.. {
        let committed = world.insist(To::OwnerOf(TOOL), FOREVER, async move |at| {
            let (model, committer) = (&at.world.model, Committer { caller: caller("", -1), knows_epochs: true });
            let (place, began) = (model.borrow().tool_commits.len(), model.borrow().now());
            model.borrow_mut().tool_commits.push(ToolCommit { offset, began, acknowledged: None });
            let offsets = [(PartitionId { topic: ORDERS, index: 0 }, offset_and_metadata(offset))].into();
            at.agent.coordinator.commit(TOOL, committer, offsets, None, ready(())).await.ok()?;
            let moment = model.borrow_mut().promise();
            model.borrow_mut().tool_commits[place].acknowledged = Some(moment);
            Some(())
        });
        committed.await;
        world.model.borrow_mut().progressed(Duty::CommitOffset);
        world.dice.sleep(0..20).await;
    }
}

async fn read(world: Rc<World>) {
    loop {
        let barrier = world.model.borrow().now();
        let checked = world.call(To::Anyone, PATIENCE, async move |at| {
            at.agent.journal.barrier().await.ok()?;
            match View::read(&at.agent, &at.world.database).await {
                Ok(view) => at.world.model.borrow_mut().check(&view?, barrier),
                Err(violation) => at.world.model.borrow_mut().fail(violation),
            }
            at.world.dice.count("views checked");
            Some(())
        });
        if checked.await.is_some() {
            world.model.borrow_mut().progressed(Duty::Read);
        }
        world.dice.sleep(0..15).await;
    }
}
