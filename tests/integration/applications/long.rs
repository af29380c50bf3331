use super::scenario::Scenario;
use crate::support::{Kafka, PrivatePostgres, free_address};

/// State is then restored from objects that upkeep has rewritten, as it is in a cluster that has run for long.
const EAGER_UPKEEP: &[&str] = &["--upkeep-interval=1s", "--merge-after=3s", "--delete-after=10s"];

#[test]
#[ignore = "needs Kafka Streams, PostgreSQL and MinIO; run tests/run --long"]
fn streams_is_exact_while_agents_and_instances_are_killed() {
    Scenario::new("streams.py").on_agents_with(EAGER_UPKEEP).run();
}

#[test]
#[ignore = "needs Debezium, PostgreSQL and MinIO; run tests/run --long"]
fn debezium_delivers_every_row_across_kills() {
    let source = PrivatePostgres::new(&["wal_level=logical"]);
    Scenario::new("debezium.py")
        .on_agents_with(EAGER_UPKEEP)
        .given(source.database().url())
        .given(free_address())
        .run();
}

#[test]
#[ignore = "needs MirrorMaker, Apache Kafka, PostgreSQL and MinIO; run tests/run --long"]
fn mirror_maker_moves_a_live_group_with_nothing_missed() {
    // MirrorMaker looks at every topic and group, so it gets a broker of its own.
    let kafka = Kafka::start(&[]);
    Scenario::new("mirror_maker.py").given(kafka.address).run();
}

#[test]
#[ignore = "needs Kafka Streams, Apache Kafka, PostgreSQL and MinIO; run tests/run --long"]
fn a_group_a_job_and_streams_move_by_changing_only_their_address() {
    let (kafka, file) = (Kafka::start(&[]), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, format!("bootstrap.servers={}", kafka.address)).unwrap();
    let source = format!("--source=old={}", file.path().display());
    Scenario::new("moving.py").on_agents_with(EAGER_UPKEEP).on_agents_with(&[&source]).given(kafka.address).run();
}

#[test]
#[ignore = "needs Spring, PostgreSQL and MinIO; run tests/run --long"]
fn spring_retries_a_failing_record_into_the_dead_letter_topic() {
    Scenario::new("spring.py").run();
}

#[test]
#[ignore = "needs Go, PostgreSQL and MinIO; run tests/run --long"]
fn franz_gos_own_tests_end_as_listed() {
    // Some make thousands of small writes, each waiting for the last, which at four PUTs a second takes many minutes.
    Scenario::new("franz_go.py").on_agents_with(&["--put-budget=0"]).run();
}
