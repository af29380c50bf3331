//! One suite for both stores.

mod inventory;

use std::time::Duration;

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use uuid::Uuid;

use super::*;
use crate::pure::ids::TopicId;
use crate::pure::limits::{PAGE_BYTES, PAGE_ENTRIES};
use crate::runtime::clock;
use inventory::*;

const HOUR: Duration = Duration::from_secs(3600);
const START: Position = Position { number: 0, stamp: 0 };

macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[tokio::test]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&super::Sqlite::open(&folder.path().join("db")).await.unwrap()).await;
            })*
        }

        mod on_postgres {
            $(#[tokio::test]
            #[ignore = "needs PostgreSQL; run tests/run"]
            async fn $test() {
                super::with_postgres(async |store| super::$test(store).await).await;
            })*
        }
    };
}

on_both_stores! {
    the_first_identity_and_bucket_stay,
    entries_are_numbered_without_gaps,
    an_append_from_another_history_or_time_is_refused,
    pages_are_bounded,
    a_checkpoint_follows_only_its_predecessor,
    trimming_keeps_what_the_checkpoint_lacks,
    the_index_is_found_by_offset_time_size_and_stage,
    a_checkpoint_too_large_for_one_statement_is_stored_whole,
    a_swap_is_guarded_and_keeps_the_accounts,
    an_object_without_an_account_does_not_enter_the_index,
    only_what_the_checkpoint_rules_out_is_an_orphan,
    copies_are_no_waste_until_they_are_given_up,
    notes_on_a_partition_go_with_it,
    a_mark_that_is_behind_stays_behind,
    a_turn_is_one_agents_and_is_followed_by_a_rest,
    a_node_id_stays_with_its_address,
    a_lease_lasts_while_its_holder_lives,
}

async fn with_postgres(test: impl AsyncFnOnce(&Postgres)) {
    let url = std::env::var("VIRGA_TEST_POSTGRES").expect("tests/run sets VIRGA_TEST_POSTGRES");
    let schema = format!("test_{}", Uuid::new_v4().simple());
    let open = || Postgres::open(&url, &schema, Password::Fixed);
    let (store, racing) = tokio::join!(open(), open());
    racing.unwrap();
    test(&store.unwrap()).await;
    let mut admin = PgConnection::connect(&url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(format!("DROP SCHEMA {schema} CASCADE"))).execute(&mut admin).await.unwrap();
}

/// Appends an entry whose stamp is its number.
async fn append(store: &dyn Metastore, number: EntryNumber, body: &[u8]) -> Page {
    let entry = NewEntry { stamp: number, body, attachment: &[], clock: clock::now() - HOUR..=clock::now() + HOUR };
    let (appended, page) = store.append(position(number - 1), entry).await.unwrap();
    assert_eq!(appended.number, Some(number));
    page
}

fn position(number: EntryNumber) -> Position {
    Position { number, stamp: number }
}

fn checkpoint(previous: EntryNumber, through: EntryNumber) -> Checkpoint {
    Checkpoint { previous, through: position(through), ..Checkpoint::default() }
}

async fn the_first_identity_and_bucket_stay(store: &dyn Metastore) {
    let [first, second] =
        [1, 2].map(|n| Identity { cluster: Uuid::from_u128(n), peer_key: vec![n as u8], bucket: None, generation: 0 });
    assert!(store.identity(&first).await.unwrap() == first);
    assert_eq!(store.bind_bucket(Uuid::max()).await.unwrap(), Uuid::max());
    assert_eq!(store.bind_bucket(Uuid::nil()).await.unwrap(), Uuid::max());
    assert!(store.identity(&second).await.unwrap() == Identity { bucket: Some(Uuid::max()), ..first });
}

async fn entries_are_numbered_without_gaps(store: &dyn Metastore) {
    assert_eq!(append(store, 1, b"one").await.entries[0].body, b"one");
    append(store, 2, b"two").await;
    let page = store.read(START).await.unwrap();
    assert_eq!((page.head, page.checkpointed, page.anchor), (2, 0, Some(0)));
    let [one, two] = &page.entries[..] else { panic!("{page:?}") };
    assert_eq!((one.stamp, &one.body[..], two.stamp, &two.body[..]), (1, &b"one"[..], 2, &b"two"[..]));
    assert!(clock::now() - HOUR < one.time && one.time <= two.time);
    assert!(store.read(position(2)).await.unwrap().entries.is_empty());
}

async fn an_append_from_another_history_or_time_is_refused(store: &dyn Metastore) {
    append(store, 1, b"").await;
    let now = clock::now();
    for (known, clock, anchor) in [
        (Position { number: 1, stamp: 7 }, now - HOUR..=now + HOUR, Some(1)),
        (position(2), now - HOUR..=now + HOUR, None),
        (position(1), now + HOUR..=now + 2 * HOUR, Some(1)),
        (position(1), now - 2 * HOUR..=now - HOUR, Some(1)),
    ] {
        let (appended, page) =
            store.append(known, NewEntry { stamp: 9, body: b"", attachment: &[], clock }).await.unwrap();
        assert_eq!((appended.number, page.head, page.anchor), (None, 1, anchor));
    }
}

async fn pages_are_bounded(store: &dyn Metastore) {
    let large = vec![0; PAGE_BYTES as usize / 2];
    for number in 1..=3 {
        append(store, number, &large).await;
    }
    assert_eq!(store.read(START).await.unwrap().entries.len(), 2);
    for number in 4..=4 + i64::from(PAGE_ENTRIES) {
        append(store, number, b"").await;
    }
    assert_eq!(store.read(position(3)).await.unwrap().entries.len(), PAGE_ENTRIES as usize);
}

async fn a_checkpoint_follows_only_its_predecessor(store: &dyn Metastore) {
    append(store, 1, b"").await;
    append(store, 2, b"").await;
    let long_key: Vec<u8> = (0..20_000).map(|_| rand::random()).collect();
    let row = |key: &[u8], value: &[u8]| (key.to_vec(), value.to_vec());
    let first = Checkpoint { written: vec![row(b"a", b"1"), row(&long_key, b"1")], ..checkpoint(0, 1) };
    assert!(store.write_checkpoint(&first).await.unwrap());

    let foreign = Checkpoint { through: Position { number: 2, stamp: 7 }, ..checkpoint(1, 2) };
    for refused in [checkpoint(0, 2), checkpoint(1, 3), foreign] {
        assert!(!store.write_checkpoint(&Checkpoint { written: vec![row(b"x", b"x")], ..refused }).await.unwrap());
    }
    let second = Checkpoint { written: vec![row(b"a", b"2")], removed: vec![long_key], ..checkpoint(1, 2) };
    assert!(store.write_checkpoint(&second).await.unwrap());
    assert_eq!(store.load_checkpoint().await.unwrap(), [row(b"a", b"2")]);
}

async fn trimming_keeps_what_the_checkpoint_lacks(store: &dyn Metastore) {
    for number in 1..=3 {
        append(store, number, b"").await;
    }
    assert!(store.write_checkpoint(&checkpoint(0, 2)).await.unwrap());
    store.trim(HOUR).await.unwrap();
    assert_eq!(store.read(position(1)).await.unwrap().entries.len(), 2);
    store.trim(Duration::ZERO).await.unwrap();
    let behind = store.read(position(1)).await.unwrap();
    assert_eq!((behind.anchor, behind.checkpointed, behind.entries.len()), (None, 2, 0));
    assert_eq!(store.read(position(2)).await.unwrap().entries.len(), 1);
}

async fn a_node_id_stays_with_its_address(store: &dyn Metastore) {
    for (address, id) in [("a:1", 1), ("a:1", 1), ("b'; --:1", 2), ("a:1", 1)] {
        assert_eq!(store.node_id(address).await.unwrap(), id);
    }
}

async fn a_lease_lasts_while_its_holder_lives(store: &dyn Metastore) {
    let [a, b] = [1, 2].map(|n| Incarnation(Uuid::from_u128(n)));
    store.heartbeat(a, "old").await.unwrap();
    store.heartbeat(a, "A").await.unwrap();
    assert_eq!(store.agents(HOUR).await.unwrap(), [(a, "A".into())]);
    store.heartbeat(b, "B").await.unwrap();
    assert_eq!(store.agents(Duration::ZERO).await.unwrap(), []);
    for (agent, expiry, holds) in
        [(a, HOUR, true), (b, HOUR, false), (a, HOUR, true), (b, Duration::ZERO, true), (a, HOUR, false)]
    {
        assert_eq!(store.lease("job", agent, expiry).await.unwrap(), holds);
    }
    store.leave(b).await.unwrap();
    assert!(store.lease("job", a, HOUR).await.unwrap());
}
