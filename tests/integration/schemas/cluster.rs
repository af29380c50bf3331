//! Several agents, and a database that fails.

use std::collections::BTreeMap;
use std::sync::Barrier;
use std::thread;

use kafka_protocol::ResponseError::{InvalidRecord, KafkaStorageError, NotLeaderOrFollower};

use super::validation::VALUES;
use super::*;
use crate::backup::{await_backup, successor};
use crate::support::{Batch, Cluster, eventually, eventually_some};

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn agents_that_register_at_once_share_no_id_and_admit_no_clash() {
    const ROUNDS: usize = 25;
    let cluster = Cluster::new();
    let agents = [cluster.start(), cluster.start()];
    let rests = [0, 1, 0, 1].map(|index| Rest::of(&agents[index]));
    // Each may follow the empty record, and none may follow another.
    let rival = |round: usize, kind: &str| {
        let field = json!({"name": "a", "type": ["null", kind], "default": null});
        schema("AVRO", json!({"type": "record", "name": format!("R{round}"), "fields": [field]}))
    };
    let mut meanings = BTreeMap::new();
    for round in 0..ROUNDS {
        let (contested, start) = (format!("contested{round}"), Barrier::new(rests.len()));
        rests[0].register(&contested, &record(&format!("R{round}"), &[])).unwrap();
        let outcomes = thread::scope(|scope| {
            let racers =
                rests.iter().zip(["int", "string", "boolean", "int"]).enumerate().map(|(index, (rest, kind))| {
                    let (contested, start) = (&contested, &start);
                    let own = (format!("own{round}-{index}"), record(&format!("Own{round}_{index}"), &[]));
                    scope.spawn(move || {
                        [(contested.clone(), rival(round, kind)), own].map(|(subject, body)| {
                            start.wait();
                            (rest.register(&subject, &body), body)
                        })
                    })
                });
            Vec::from_iter(Vec::from_iter(racers).into_iter().map(|racer| racer.join().unwrap()))
        });
        let winner = outcomes.iter().find_map(|[(id, body), _]| Some((id.clone().ok()?, body.clone()))).unwrap();
        for [(contested, body), (own, own_body)] in outcomes {
            assert_eq!(contested.map_err(|(code, _)| code), if body == winner.1 { Ok(winner.0) } else { Err(409) });
            assert_eq!(meanings.insert(own.unwrap(), own_body), None);
        }
        assert_eq!(meanings.insert(winner.0, winner.1), None);
        assert_eq!(rests[1].get(&format!("/subjects/{contested}/versions")), Ok(json!([1, 2])));
    }
    for (id, body) in meanings {
        assert!(
            rests[..2].iter().all(|rest| rest.get(&format!("/schemas/ids/{id}")).unwrap()["schema"] == body["schema"])
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_schema_is_known_everywhere_at_once_and_then_without_the_database() {
    let cluster = Cluster::new();
    let postgres = cluster.postgres_proxy();
    let (agent, other) =
        (cluster.launch().flag("--metadata", cluster.database.url_via(&postgres)).start(), cluster.start());
    let (rest, mut client) = (Rest::of(&agent), agent.client());
    client.create_topic_with("t", 1, &[(VALUES, "payload")]);
    Rest::of(&other).set_level("t-value", "NONE");
    let register = |name: String| Rest::of(&other).register("t-value", &record(&name, &[])).unwrap();
    for round in 0..5 {
        assert!(rest.get(&format!("/schemas/ids/{}", register(format!("A{round}")))).is_ok());
        assert_eq!(client.produce("t", 0, Batch::of([framed(register(format!("B{round}")), b"")])), Ok(round));
    }
    assert_eq!(client.produce("t", 0, Batch::of([framed(11, b"")])), Err(InvalidRecord));

    // A query would get no answer now, and the request that made it would fail.
    postgres.black_hole();
    assert!((1..=10).all(|id| rest.get(&format!("/schemas/ids/{id}")).is_ok()));
    postgres.refuse();
    postgres.cut();
    assert_eq!(register("Unheard".into()), 11);
    assert_eq!([rest.get("/schemas/ids/11"), rest.get("/subjects/t-value/versions/latest")].map(code), [50001; 2]);
    assert_eq!(rest.get("/subjects/t-value/versions/3").unwrap()["id"], 3);
    // While another agent can serve, one that is cut off may send producers there instead.
    other.kill();
    let produce =
        || Some(client.produce("t", 0, Batch::of([framed(11, b"")]))).filter(|it| *it != Err(NotLeaderOrFollower));
    assert_eq!(eventually_some("it is not redirected", produce), Err(KafkaStorageError));
    postgres.heal();
    eventually("the agent has caught up", || rest.get("/schemas/ids/11").is_ok());
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_id_that_a_failover_lost_is_not_issued_again() {
    let cluster = Cluster::new();
    let agent = cluster.launch().flag("--upkeep-interval", "1h").flag("--backup", false).start();
    let rest = Rest::of(&agent);
    assert_eq!(rest.register("kept", &record("Kept", &[])), Ok(1));
    let head = cluster.number("SELECT number FROM virga.head");
    let mut issued = rest.register("first", &record("First", &[])).unwrap();
    // The second time, the first jump is lost as well.
    for name in ["Second", "Third"] {
        cluster.sql(&format!("DELETE FROM virga.journal WHERE number > {head}"));
        let id = eventually_some("registering works again", || rest.register(name, &record(name, &[])).ok());
        assert!(id > issued, "{id} after {issued}");
        assert_eq!(code(rest.get(&format!("/schemas/ids/{issued}"))), 40403);
        assert_eq!(rest.get("/subjects"), Ok(json!([name, "kept"])));
        issued = id;
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_restore_brings_schemas_back_and_skips_the_ids_that_it_lost() {
    let cluster = Cluster::new();
    let agent = cluster.launch().flag("--upkeep-interval", "200ms").start();
    assert_eq!(Rest::of(&agent).register("s", &record("R", &["a", "b"])), Ok(1));
    await_backup(&cluster);
    agent.kill();
    let agent = cluster.launch().flag("--backup", false).start();
    assert_eq!(Rest::of(&agent).register("s", &record("R", &["b"])), Ok(2));
    agent.kill();

    let successor = successor(&cluster);
    successor.restore().run().success();
    let agent = successor.start();
    let rest = Rest::of(&agent);
    assert!(rest.register("s", &record("R", &["a"])).unwrap() > 2);
    assert_eq!((rest.register("s", &record("R", &["a", "b"])), code(rest.get("/schemas/ids/2"))), (Ok(1), 40403));
}
