//! Other people's serializers and checkers, unchanged.

use std::process::Command;

use super::validation::VALUES;
use super::*;
use crate::api::Api;
use crate::support::{Batch, Dev, java, repository, run, run_with_input, tool};

const TOPICS: [&str; 3] = ["avro", "json", "protobuf"];

fn start(dev: &Dev, levels: [&str; 3]) -> Agent {
    let agent = dev.start();
    TOPICS.iter().zip(levels).for_each(|(topic, level)| agent.client().create_topic_with(topic, 1, &[(VALUES, level)]));
    agent
}

fn order() -> Value {
    json!({"item": "tea", "buyer": {"name": "Zoë"}})
}

/// Runs a command of a script, and gives the JSON that it prints.
#[track_caller]
fn drive(mut program: Command, script: &str, command: &str, agent: &Agent) -> Vec<Value> {
    program.arg(repository("tests/clients/schemas").join(script));
    let output = run(program.args([command, &agent.kafka.to_string(), &format!("http://{}", agent.http)])).success();
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn python(command: &str, agent: &Agent) -> Vec<Value> {
    drive(Command::new(tool("schemas-python/bin/python")), "serializers.py", command, agent)
}

#[track_caller]
fn node(command: &str, agent: &Agent) -> Vec<Value> {
    let mut node = Command::new("node");
    node.env("NODE_PATH", tool("schemas-node/node_modules"));
    drive(node, "serializers.js", command, agent)
}

fn java_source(file: &str) -> Command {
    let mut command = java(&[tool("schemas-java/libs/*")]);
    command.arg(repository("tests/clients/schemas").join(file));
    command
}

#[test]
#[ignore = "needs confluent-kafka; run tests/run"]
fn python_writes_and_manages_and_its_records_decode_after_an_import() {
    let devs = [Dev::new(), Dev::new()];
    let [old, new] = devs.each_ref().map(|dev| start(dev, ["payload"; 3]));
    // Its schemas are deleted again, so the ids that follow are not those of a new registry.
    python("manage", &old);
    python("write", &old);
    assert_eq!(python("read", &old), [order(), order(), order()]);

    let (source, target) = (Rest::of(&old), Rest::of(&new));
    let exported = source.get("/schemas?deleted=true").unwrap();
    let mut versions = exported.as_array().unwrap().clone();
    versions.sort_by_key(|version| version["id"].as_i64());
    assert_eq!(Vec::from_iter(versions.iter().map(|version| &version["id"])), [3, 4, 5, 6, 7, 8]);
    target.put("/mode", json!({"mode": "IMPORT"})).unwrap();
    versions.iter().for_each(|version| _ = target.register(version["subject"].as_str().unwrap(), version).unwrap());
    target.put("/mode", json!({"mode": "READWRITE"})).unwrap();
    assert_eq!(target.get("/schemas"), Ok(exported.clone()));
    for topic in TOPICS {
        new.client().produce(topic, 0, Batch::new(old.client().fetch_all(topic, 0))).unwrap();
    }
    old.kill();
    python("write", &new);
    assert_eq!((python("read", &new), target.get("/schemas")), (vec![order(); 6], Ok(exported)));
}

#[test]
#[ignore = "needs confluent-kafka; run tests/run"]
fn python_uses_contexts_guids_in_headers_contracts_and_editions() {
    let dev = Dev::new();
    let agent = start(&dev, ["payload"; 3]);
    agent.client().create_topic_with("editions", 1, &[(VALUES, "payload")]);
    python("modern", &agent);
    assert_eq!(python("read", &agent), [order(), order(), order()]);
    let shown = |topic| Api::of(&agent).read_all(topic, "", "")[0]["value"]["json"].take();
    assert_eq!(TOPICS.map(shown), [order(), order(), order()]);
    let stock = shown("editions");
    assert_eq!([&stock["count"], &stock["place"]["shelf"], &stock["seen"]["year"]], [1, 2, 2026]);
}

#[test]
#[ignore = "needs @kafkajs/confluent-schema-registry; run tests/run"]
fn kafkajs_writes_and_reads_each_format() {
    let dev = Dev::new();
    // Its Protobuf records lack the message indexes that other serializers write.
    let agent = start(&dev, ["payload", "payload", "id"]);
    node("write", &agent);
    assert_eq!(node("read", &agent), [order(), order(), order()]);
}

#[test]
#[ignore = "needs Flink's serializer and confluent-kafka; run tests/run"]
fn java_reads_what_python_wrote_and_the_other_way_round() {
    let dev = Dev::new();
    let agent = start(&dev, ["payload"; 3]);
    python("write", &agent);
    let written = agent.client().fetch_all("avro", 0).remove(0).value.unwrap();
    let hex = String::from_iter(written.iter().map(|byte| format!("{byte:02x}")));
    let output = run(java_source("Serializers.java").args([format!("http://{}", agent.http), hex])).success();
    let (read, hex) = output.trim().split_once('\n').unwrap();
    assert_eq!(read, r#"{"item": "tea", "count": 1}"#);
    let value = Vec::from_iter((0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()));
    assert_eq!(agent.client().produce("avro", 0, Batch::of([value])), Ok(1));
    assert_eq!(python("read", &agent)[1], json!({"item": "milk", "count": 2}));
}

/// Every schema of the table, as the reader of every other.
#[test]
#[ignore = "needs Avro's Java library; run tests/run"]
fn avro_verdicts_agree_with_the_java_library() {
    let mut schemas = Vec::from_iter(changes::avro().into_iter().flat_map(|change| [change.old, change.new]));
    schemas.sort();
    schemas.dedup();
    let pairs =
        Vec::from_iter(schemas.iter().flat_map(|reader| schemas.iter().enumerate().map(move |it| (reader, it))));
    let input = String::from_iter(pairs.iter().map(|(reader, (_, writer))| format!("{reader}\t{writer}\n")));
    let verdicts = run_with_input(&mut java_source("Checker.java"), input.as_bytes()).success();
    assert_eq!(verdicts.lines().count(), pairs.len());

    let dev = Dev::new();
    let agent = dev.start();
    let rest = Rest::of(&agent);
    schemas
        .iter()
        .enumerate()
        .for_each(|(subject, it)| _ = rest.register(&subject.to_string(), &schema("AVRO", it)).unwrap());
    for ((reader, (subject, writer)), rules) in pairs.iter().zip(verdicts.lines()) {
        let path = format!("/compatibility/subjects/{subject}/versions/1?verbose=true");
        let answer = rest.post(&path, &schema("AVRO", reader)).unwrap();
        assert_eq!(answer["is_compatible"], rules.is_empty(), "{reader} reading {writer}: {rules}, {answer}");
        // Java calls a missing field a mismatch of types if it is an enum with a default.
        let is_lenient = reader.contains(r#""default":"X""#) && !writer.contains(r#""name":"a""#);
        let rules = if is_lenient { "READER_FIELD_MISSING_DEFAULT_VALUE" } else { rules };
        let is_named = |rule| answer["messages"].to_string().contains(rule);
        assert!(rules.split(' ').any(is_named), "{reader} reading {writer}: {rules}, {answer}");
    }
    println!("{} pairs, {} compatible", pairs.len(), verdicts.lines().filter(|rules| rules.is_empty()).count());
}
