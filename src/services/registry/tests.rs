use super::*;
use crate::pure::ids::{SchemaId, Timestamp};
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::{EditRegistry, Jump, RegistryKey};
use crate::pure::limits::{REGISTRY_BYTES, REGISTRY_SCHEMAS};
use crate::pure::schema::Format;
use crate::services::journal::testing;

const SECOND: Duration = Duration::from_secs(1);

fn harness() -> Harness {
    let mut harness = Harness::default();
    harness.now = Timestamp(1_800_000_000_000);
    harness
}

fn plan(harness: &Harness, subject: &str) -> Result<(SchemaId, EditRegistry), Error> {
    let mut edit = Edit::on(View::of(&harness.ledger));
    let key = edit.issue_id("")?;
    let id = key.id;
    let references = vec![Reference { name: "a".into(), subject: "other".into(), version: 1 }];
    let (fingerprint, contract) = (id.to_string(), Default::default());
    let schema =
        Stored { format: Format::Avro, text: "text".into(), references, fingerprint, contract, imported_guid: None };
    edit.add_version(subject, Version { number: 1, id, is_deleted: false }, &key, &schema)?;
    Ok((id, finish(edit)?))
}

fn finish(edit: Edit<'_>) -> Result<EditRegistry, Error> {
    let Some(Planned::V1(command)) = edit.finish()? else { panic!("this fits format 1") };
    Ok(command)
}

fn issue(harness: &mut Harness, subject: &str) -> Result<SchemaId, RegistryRefusal> {
    let (id, command) = plan(harness, subject).unwrap();
    harness.run(command).map(|()| id)
}

fn jump(harness: &mut Harness) {
    harness.run(Jump { lost_until: harness.now - SECOND });
}

#[test]
fn an_edit_fails_after_another_and_after_a_jump() {
    let mut harness = harness();
    let (_, overtaken) = plan(&harness, "a").unwrap();
    assert_eq!(issue(&mut harness, "b"), Ok(1));
    assert_eq!(harness.run(overtaken), Err(RegistryRefusal::Changed));
    let (_, of_a_lost_history) = plan(&harness, "a").unwrap();
    jump(&mut harness);
    assert_eq!(harness.run(of_a_lost_history), Err(RegistryRefusal::Changed));
}

#[test]
fn a_second_jump_clears_every_id_that_could_follow_a_first() {
    let (mut lost, mut kept) = (harness(), harness());
    jump(&mut lost);
    lost.now = lost.now + 10 * SECOND;
    let issued = Vec::from_iter((0..100).map_while(|subject| issue(&mut lost, &subject.to_string()).ok()));
    assert_eq!((issued.len(), issue(&mut lost, "late")), (20, Err(RegistryRefusal::TooSoon)));

    kept.now = lost.now;
    jump(&mut kept);
    kept.restart();
    kept.now = kept.now + SECOND;
    assert_eq!(issue(&mut kept, "new"), Ok(issued[19] + 1));
}

#[test]
fn a_full_registry_refuses_schemas_and_removing_one_frees_all_that_it_took() {
    for (counter, limit) in [("schemas", REGISTRY_SCHEMAS), ("bytes", REGISTRY_BYTES)] {
        let mut harness = harness();
        let (id, mut command) = plan(&harness, "a").unwrap();
        let taken: usize = command.head.insert(counter.into(), limit.to_string()).unwrap().parse().unwrap();
        harness.run(command).unwrap();
        assert!(plan(&harness, "b").unwrap_err().to_string().contains(&format!("{limit} {counter}")));

        let mut edit = Edit::on(View::of(&harness.ledger));
        edit.remove_version("a", Version { number: 1, id, is_deleted: true }).unwrap();
        let command = finish(edit).unwrap();
        harness.run(command).unwrap();
        assert_eq!(View::of(&harness.ledger).fields(RegistryKey::Head)[counter], (limit - taken).to_string());
        let first = crate::pure::ledger::DocumentKey::Registry(RegistryKey::Head);
        assert_eq!(harness.ledger.documents_from(&first).count(), 1);
        assert_eq!(issue(&mut harness, "b"), Ok(id + 1));
    }
}

#[tokio::test]
async fn of_two_agents_that_register_one_schema_at_once_only_one_added_it() {
    let (store, _folder) = testing::store().await;
    let agents =
        [testing::journal(&store).await, testing::journal(&store).await].map(|it| Registry::new(it, 1).unwrap());
    let body = || serde_json::from_str::<SubmissionBody>(r#"{"schema": "\"int\""}"#).unwrap().read(false).unwrap();
    // The first agent has found the subject empty, and waits for its turn, when the second registers.
    let turn = agents[0].turn.lock().await;
    let mut late = std::pin::pin!(agents[0].register("s", body()));
    assert!(timeout(Duration::from_millis(300), &mut late).await.is_err());
    let (version, is_new) = agents[1].register("s", body()).await.unwrap();
    drop(turn);
    assert_eq!((is_new, late.await), (true, Ok((version, false))));
}
