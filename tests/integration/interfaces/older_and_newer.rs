//! The command line, against agents of other releases. A mock gives it the release's recorded answers.

use serde_json::Value;

use super::snapshot::released;
use crate::support::{Launch, Mock};

/// Each command that reads an answer, and the request in `requests.txt` that got such an answer.
pub const COMMANDS: [(&str, &str); 11] = [
    ("status", "GET /virga/v1/status"),
    ("topic list", "GET /virga/v1/topics"),
    ("topic describe orders", "GET /virga/v1/topics/orders"),
    ("group list", "GET /virga/v1/groups"),
    ("group describe modern", "GET /virga/v1/groups/modern"),
    ("group reset idle --to earliest", "POST /virga/v1/groups/idle/reset"),
    ("produce new --json", "POST /virga/v1/topics/new/records"),
    ("consume new", "GET /virga/v1/topics/new/records?time=0&key=a"),
    ("user list", "GET /virga/v1/users"),
    ("acl list", "GET /virga/v1/acls"),
    ("role list", "GET /virga/v1/roles"),
];

fn released_answer(request: &str) -> Value {
    let answers = released("answers.txt");
    let answer = answers.lines().find_map(|line| line.strip_prefix(request)?.strip_prefix(" => "));
    serde_json::from_str(answer.unwrap()).unwrap()
}

fn printed(line: &str, answer: &Value) -> String {
    let agent = Mock::answering(200, answer.to_string().leak());
    Launch::new(&Vec::from_iter(line.split(' '))).flag("--url", agent.url()).run_on("a record\n").success()
}

#[test]
fn every_command_reads_the_answers_of_the_release() {
    for (line, request) in COMMANDS {
        assert_ne!(printed(line, &released_answer(request)), "", "{line}");
    }
}

#[test]
fn json_output_has_the_fields_that_a_newer_agent_adds() {
    fn add_field(json: &mut Value) {
        match json {
            Value::Object(fields) => {
                fields.values_mut().for_each(add_field);
                fields.insert("added_later".into(), true.into());
            }
            Value::Array(items) => items.iter_mut().for_each(add_field),
            _ => {}
        }
    }
    for (line, request) in COMMANDS {
        let mut answer = released_answer(request);
        add_field(&mut answer);
        let line = format!("{} --json", line.trim_end_matches(" --json"));
        assert!(printed(&line, &answer).contains(r#""added_later":true"#), "{line}");
    }
}
