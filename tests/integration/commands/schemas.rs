//! `virga schema`.

use std::fs;

use tempfile::TempDir;

use super::{assert_exit, json, virga, words};
use crate::api::{HOSTILE, each};
use crate::schemas::{Rest, schema};
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Agent, Dev, Exit, Launch};

const MONEY: &str = "syntax = \"proto3\";\n// Prix en €\nmessage Money {\n\tint64 cents = 1;\n}\n";

fn command(agent: &Agent, line: &str) -> Launch {
    virga(agent, &format!("schema {line}"))
}

/// Runs a command on a file with this name and content.
fn with_file(agent: &Agent, line: &str, name: &str, content: impl AsRef<[u8]>) -> Exit {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, content).unwrap();
    command(agent, line).arg(path.to_str().unwrap()).run()
}

fn order(fields: &str) -> String {
    format!(r#"{{"type": "record", "name": "Order", "fields": [{fields}]}}"#)
}

#[test]
fn a_schema_is_checked_registered_compared_and_deleted() {
    let agent = Dev::new().start();
    let run = |line: &str| command(&agent, line).run();
    let (first, second) = (order(r#"{"name": "id", "type": "int"}"#), order(r#"{"type":"long","name":"id"}"#));
    assert_eq!(with_file(&agent, "check Orders", "a.avsc", &first).success(), "compatible\n");
    assert_eq!(words(&with_file(&agent, "register Orders", "a.avsc", &first).success()), ["id 1"]);
    assert_eq!(words(&command(&agent, "register Orders - --format avro").run_on(&second).success()), ["id 2"]);
    let broken = order(r#"{"name": "id", "type": "string"}"#);
    assert_exit(with_file(&agent, "check Orders", "a.avsc", &broken), 5, "TYPE_MISMATCH at /id");
    assert_exit(with_file(&agent, "register Orders", "a.avsc", &broken), 5, "TYPE_MISMATCH at /id");

    assert_eq!(words(&run("list oRD").success()), ["SUBJECT FORMAT VERSION ID", "Orders AVRO 2 2"]);
    assert_eq!(run("list other").success(), "");
    let described = words(&run("describe Orders 1").success());
    assert!(["all versions 1, 2", r#""type": "int""#].iter().all(|line| described.contains(&line.to_string())));
    let changes = |line: &str| {
        Vec::from_iter(words(&run(line).success()).into_iter().filter(|line| line.starts_with(['-', '+'])))
    };
    assert_eq!(changes("diff Orders"), ["--- version 1", "+++ version 2", r#"- "type": "int""#, r#"+ "type": "long""#]);
    assert_eq!(changes("diff Orders --from 2 --to 1")[2..], [r#"- "type": "long""#, r#"+ "type": "int""#]);
    assert_eq!(changes("diff Orders --to 1")[..3], ["--- nothing", "+++ version 1", "+{"]);
    assert_exit(run("diff Orders --from 7"), 3, "7");
    assert_exit(run("diff Orders --from first"), 1, "not a valid version");

    assert_exit(run("compatibility Orders --set sideways"), 1, "Invalid compatibility level");
    run("compatibility Orders --set none").success();
    assert_eq!([run("compatibility Orders").success(), run("compatibility").success()], ["NONE\n", "BACKWARD\n"]);
    with_file(&agent, "register Orders", "a.avsc", &broken).success();
    run("delete Orders 2").success();
    assert_eq!(changes("diff Orders")[..2], ["--- version 1", "+++ version 3"]);
    assert_eq!(agent.status("/schemas/ids/2"), 200);
    run("delete Orders 2 --permanent").success();
    assert_eq!(agent.status("/schemas/ids/2"), 404);
    run("delete Orders --permanent").success();
    assert_eq!(agent.get("/subjects?deleted=true").1, "[]");
    assert_exit(run("describe Orders"), 3, "not found");
    assert_exit(run("delete Orders --permanent"), 3, "not found");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved_or_the_cause_is_named() {
    let agent = Dev::new().start();
    let windows = format!("\u{feff}{}", MONEY.replace('\n', "\r\n"));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    for (name, content) in [("MONEY.PROTO", utf16), ("a.proto", windows.into()), ("a.proto", MONEY.into())] {
        assert_eq!(words(&with_file(&agent, "register money", name, content).success()), ["id 1"]);
    }
    assert_eq!(json(command(&agent, "describe money"))["schema"], MONEY);

    assert_exit(with_file(&agent, "register s", "a.proto", b"// caf\xe9\n"), 1, "save it as UTF-8");
    assert_exit(with_file(&agent, "register s", "a.avsc", "\u{feff}\r\n"), 1, "the schema is empty");
    assert_exit(with_file(&agent, "register s", "a.json", "{}"), 1, "add --format");
    assert_exit(with_file(&agent, "register s", "a.avsc", "{\r\n\"type\": \"int\",\r\n}"), 1, "line 3");
    assert_exit(command(&agent, "register s missing.avsc").run(), 1, "No such file");
}

#[test]
fn references_are_sent_and_their_changes_are_shown() {
    let agent = Dev::new().start();
    let bill = "syntax = \"proto3\";\nimport \"money.proto\";\nmessage Bill { Money total = 1; }\n";
    for money in [MONEY.to_owned(), MONEY.replace('}', "string currency = 2;\n}")] {
        with_file(&agent, "register :.shop:money", "a.proto", money).success();
        with_file(&agent, "register :.shop:bill --reference money.proto=:.shop:money:latest", "a.proto", bill)
            .success();
    }
    let diff = command(&agent, "diff :.shop:bill").run().success();
    let changed = Vec::from_iter(diff.lines().filter(|line| line.contains("reference money.proto")));
    let is_shown = |sign: char, end: &str| changed.iter().any(|line| line.starts_with(sign) && line.ends_with(end));
    assert!(is_shown('-', "money, version 1") && is_shown('+', "money, version 2"), "{diff}");
    assert_exit(with_file(&agent, "check s --reference money", "a.proto", bill), 2, "NAME=SUBJECT:VERSION");
}

#[test]
fn a_schema_stays_text_on_a_terminal_and_indenting_it_is_bounded() {
    let agent = Dev::new().start();
    let comment = HOSTILE.replace('\n', "");
    Rest::of(&agent).register("s", &schema("PROTOBUF", format!("// {comment}\n{MONEY}"))).unwrap();
    for line in ["describe s", "diff s"] {
        let shown = command(&agent, line).run().success();
        assert!(shown.contains(r"\u{1b}[2J") && !shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{shown}");
    }
    // Indented, this would take 5 MB.
    let deep = (0..50).fold(json!(vec![0; 50_000]), |inner, _| json!([inner]));
    Rest::of(&agent).register("deep", &schema("AVRO", json!({"type": "int", "extra": deep}))).unwrap();
    assert!(command(&agent, "diff deep").run().success().len() < 200_000);
}

#[test]
fn lists_and_diffs_show_only_what_the_acls_allow() {
    let agent = Dev::new().launch().with_acls().start();
    let run_as =
        |user: &str, line: &str| command(&agent, line).env("VIRGA_USER", user).env("VIRGA_PASSWORD", ADMIN_PASSWORD);
    agent.admin().create_user("ann", ADMIN_PASSWORD);
    agent.admin().create_acls(&["allow User:ann read topic orders"]);
    for subject in ["orders-value", "salaries-value"] {
        run_as(ADMIN, &format!("register {subject} - --format protobuf")).run_on(MONEY).success();
    }
    assert_eq!(each(&json(run_as("ann", "list")), "/subject"), ["orders-value"]);
    run_as("ann", "diff orders-value").run().success();
    assert_exit(run_as("ann", "diff salaries-value").run(), 4, "Describe on topic 'salaries'");
}
