//! A short journal with every command, from which the fuzz targets start.

use std::time::Duration;

use uuid::Uuid;

use crate::pure::config::TopicConfig;
use crate::pure::format::Version;
use crate::pure::ids::{Incarnation, PartitionId, Sequenced, TopicId, TransactionResult, TransactionVersion};
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::*;
use crate::testing::fixtures::{NOW, PARTITION};

#[derive(Default)]
struct Recorder {
    harness: Harness,
    journal: Vec<Vec<u8>>,
}

impl Recorder {
    fn run<C: Operation>(&mut self, command: C) -> C::Outcome {
        let entry = self.harness.entry(command);
        self.journal.push(self.harness.ledger.format().encode(&entry));
        C::outcome(self.harness.apply(entry).unwrap().pop().unwrap().unwrap()).unwrap()
    }

    fn claim(&mut self, group: &str) -> Claim {
        let owner = Incarnation(Uuid::max());
        self.run(ClaimGroup { group: group.into(), owner, from: None, may_create: true }).unwrap();
        Claim { group: group.into(), owner, revision: self.harness.ledger.position().number }
    }

    fn write(&mut self, label: Sequenced, transactional: Option<TransactionVersion>) {
        let mut manifest = self.harness.manifest(PARTITION, &[(2, Some(label))]);
        manifest.runs[0].batches[0].transactional = transactional;
        assert_eq!(self.run(Commit { objects: vec![manifest] }).unwrap()[0].extents.len(), 1);
    }
}

pub fn every_command() -> Vec<Vec<u8>> {
    let mut it = Recorder::default();
    it.harness.now = NOW;
    let fields = Fields::from([("retention.ms".into(), "-1".into())]);
    for (id, name) in [(PARTITION.topic, "kept"), (TopicId(Uuid::max()), "deleted")] {
        it.run(CreateTopic { id, name: name.into(), partitions: 1, configs: fields.clone() }).unwrap();
    }
    it.run(GrowTopic { id: PARTITION.topic, partitions: 2 }).unwrap();
    it.run(DeleteTopic { id: TopicId(Uuid::max()) }).unwrap();
    assert!(it.run(SetDocument { key: DocumentKey::ClusterConfig, expected: None, fields }));
    let producer = it.run(IssueProducerId).unwrap();
    it.write(Sequenced { producer, epoch: 0, first_sequence: 0 }, None);
    let summary = it.harness.manifest(PARTITION, &[(1, None)]).runs[0].batches[0];
    it.run(CommitInline { batches: vec![InlineBatch { partition: PARTITION, summary, bytes: "batch".into() }] });
    it.run(AdvanceLogStart { partition: PARTITION, offset: Some(1) }).unwrap();
    it.run(ExpireProducers { horizon: NOW });
    it.run(Reindex { partitions: vec![(PARTITION, Revision { number: 1, shed: 2 })] });
    it.run(Jump { lost_until: NOW });
    it.run(RaiseFormat { to: Version::NEWEST });

    let (expected, head) = (it.harness.ledger.registry_revision(), Fields::from([("next_id".into(), "2".into())]));
    let documents =
        vec![(RegistryKey::Use(1, "subject".into(), 2), Some(Fields::new())), (RegistryKey::Schema(3), None)];
    it.run(EditRegistry { expected, head, documents, issues: Some(1) }).unwrap();
    let expected = it.harness.ledger.registry_revision();
    let edit = EditRegistry { expected, head: Fields::new(), documents: Vec::new(), issues: None };
    it.run(EditRegistryV2 { edit, documents: vec![(RegistryKeyV2::Schema(":.c:".into(), 1), Some(Fields::new()))] })
        .unwrap();

    let claim = it.claim("deleted");
    it.run(DeleteGroup { claim, with_offsets: true }).unwrap();
    let mut claim = it.claim("kept");
    let members = [("member".into(), Some("state".into()))].into();
    claim.revision = it.run(SaveGroup { claim: claim.clone(), head: "head".into(), members }).unwrap();
    let offsets =
        || [(PARTITION, OffsetAndMetadata { offset: 1, leader_epoch: Some(2), metadata: "note".into() })].into();
    it.run(DeleteOffsets { claim: claim.clone(), partitions: vec![PARTITION], committed_by: Some(NOW) }).unwrap();
    it.run(CommitOffsets { claim: claim.clone(), offsets: offsets(), retention: Some(Duration::from_secs(3)) })
        .unwrap();

    let producer = it.run(InitProducer { id: "id".into(), timeout: Duration::from_secs(4), resuming: None }).unwrap();
    let mut sender = Sender { id: "id".into(), producer, version: TransactionVersion::V2 };
    it.write(Sequenced { producer: producer.id, epoch: 0, first_sequence: 0 }, Some(sender.version));
    sender.producer = it.run(EndTransaction { sender: sender.clone(), result: TransactionResult::Abort }).unwrap();
    sender.version = TransactionVersion::V1 { arrived_after: it.harness.ledger.position().number };
    it.run(AddToTransaction { sender: sender.clone(), partitions: [PARTITION].into(), group: Some("kept".into()) })
        .unwrap();
    it.run(StageOffsets { claim: claim.clone(), sender, offsets: offsets() }).unwrap().unwrap();
    it.run(AbortOverdue);
    it.run(ExpireTransactionalIds { horizon: NOW });
    it.run(ReleaseGroups { owner: claim.owner });

    it.run(SetLimit { limit: Limit::Partitions, value: 10 }).unwrap();
    it.run(ExpireProducersV2 { horizon: NOW, producers: vec![(PARTITION, producer.id)] });
    it.run(ReleaseGroupsV2 { owner: claim.owner, groups: vec![claim.group] });
    it.run(AbortOverdueV2 { ids: vec!["id".into()] });
    it.run(ExpireTransactionalIdsV2 { horizon: NOW, ids: vec!["id".into()] });
    let id = TopicId(Uuid::from_u128(2));
    it.run(CreateTopic { id, name: "purged".into(), partitions: 1, configs: Fields::new() }).unwrap();
    it.run(DeleteTopicV2 { id, purge: true }).unwrap();
    it.run(PurgeDeletedTopics);
    it.run(JumpV2 { lost_until: NOW + Duration::from_secs(1), reached: vec![(PARTITION, 3)], gap: 4 });
    it.run(CommitAttached { start: 0, batches: vec![(PARTITION, summary)] });
    let row = SharePartitionRow {
        start: 1,
        runs: vec![(2, RecordState::Available { deliveries: 3 }), (4, RecordState::Finished)],
    };
    let claim = it.claim("shared");
    it.run(SaveSharePartitions { claim, partitions: [(PARTITION, Some(row))].into() }).unwrap();

    let partition = PartitionId { topic: TopicId(Uuid::from_u128(0xc0b1)), index: 0 };
    let topic = CreateTopic { id: partition.topic, name: "copy".into(), partitions: 1, configs: Fields::new() };
    it.run(CreateCopy { topic, import: "old".into(), source_id: Some(Uuid::max()) }).unwrap();
    assert_eq!(it.run(it.harness.copied(partition, 0, 3..8)), [true]);
    it.run(CopyOffsets { group: "copied".into(), offsets: vec![(partition, 5, "note".into())] }).unwrap();
    assert!(it.run(HaltCopy { partition, at: 8, halt: Halt { reason: "why".into(), is_final: true } }));
    it.run(ResumeCopies { partitions: vec![partition] });
    it.run(PromoteCopies { topics: vec![partition.topic] });

    assert!(it.run(it.harness.iceberg_commit(partition.topic, "head", vec![(0, 8)])));
    it.run(SetIcebergBaselines { generation: 1, tables: vec![(partition.topic, Some(2))] });
    assert!(it.run(DropIceberg { topic: partition.topic }));

    let configs = Fields::from([(TopicConfig::UNDELETE_TIME.into(), "5000".into())]);
    let [undeleted, purged, _] = [0xd1, 0xd2, 0xd3].map(|id| {
        let topic = TopicId(Uuid::from_u128(id));
        it.run(CreateTopic { id: topic, name: "retained".into(), partitions: 1, configs: configs.clone() }).unwrap();
        it.run(CommitAttached { start: 0, batches: vec![(PartitionId { topic, index: 0 }, summary)] });
        it.run(DeleteTopicV2 { id: topic, purge: false }).unwrap();
        Deletion { topic, entry: it.harness.ledger.position().number }
    });
    it.run(UndeleteTopic { deletion: undeleted, name: "undeleted".into(), configs: Fields::new() }).unwrap();
    assert_eq!(it.run(PurgeRetainedTopics { deletions: vec![purged] }), [true]);

    let timeout = Duration::from_secs(4);
    let producer = it.run(InitProducer { id: "aborted".into(), timeout, resuming: None }).unwrap();
    let sender = Sender { id: "aborted".into(), producer, version: TransactionVersion::V2 };
    it.run(AddToTransaction { sender, partitions: [PARTITION].into(), group: None }).unwrap();
    let opened = it.harness.ledger.position().number;
    assert!(it.run(AbortTransaction { id: "aborted".into(), opened }));
    it.journal
}

#[test]
fn it_has_every_command() {
    let command = |body: &Vec<u8>| Ledger::default().decode_entry(body, NOW).unwrap().commands.remove(0).command;
    let kinds = std::collections::HashSet::<_>::from_iter(
        every_command().iter().map(|it| std::mem::discriminant(&command(it))),
    );
    assert_eq!(kinds.len(), Command::VERSIONS.len(), "add the new command to `every_command`");
}
