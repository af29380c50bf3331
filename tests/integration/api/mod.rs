//! The HTTP API.

mod access;
mod decoding;
mod deleted_topics;
mod groups;
mod merging;
mod mistakes;
mod records;
mod resets;
pub mod searching;
mod topics;
mod transactions;

use std::net::SocketAddr;

use serde_json::{Value, json};

use crate::schemas::escaped;
use crate::support::{Agent, eventually_some, http};

/// What could break out of a page, a terminal, a path or a label.
pub const HOSTILE: &str = "<b>\"a/b\\\n\u{1b}[2J\u{9b}\u{202e}%2F?#é";

/// A client of one agent's API. A failure is its status and its body.
pub struct Api {
    address: SocketAddr,
    headers: String,
}

type Answer = Result<Value, (u16, Value)>;

impl Api {
    pub fn of(agent: &Agent) -> Api {
        Api { address: agent.http, headers: "Content-Type: application/json\r\n".into() }
    }

    pub fn as_user(agent: &Agent, user: &str, password: &str) -> Api {
        Api { address: agent.http, headers: Api::of(agent).headers + &http::basic(user, password) }
    }

    /// `line` is a method and a path below `/virga/v1`.
    pub fn send(&self, line: &str, body: impl ToString) -> Answer {
        let (method, path) = line.split_once(' ').unwrap();
        let (status, _, body) = eventually_some("the group has a coordinator", || {
            let answer =
                http::send(self.address, method, &format!("/virga/v1/{path}"), &self.headers, &body.to_string());
            (answer.0 != 503 || !path.starts_with("groups/")).then_some(answer)
        });
        let json = if status == 204 { Value::Null } else { serde_json::from_str(&body).expect(&body) };
        if status < 300 {
            return Ok(json);
        }
        assert!(json["error_code"] == status && json["message"].is_string(), "{status} {json}");
        Err((status, json))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send(&format!("GET {path}"), "").unwrap()
    }

    /// 200 for any success.
    fn status(&self, line: &str, body: impl ToString) -> u16 {
        self.send(line, body).map_or_else(|(status, _)| status, |_| 200)
    }

    #[track_caller]
    fn produce(&self, topic: &str, records: Value) -> Value {
        self.send(&format!("POST topics/{topic}/records"), json!({"records": records})).unwrap()["offsets"].take()
    }

    /// Follows the cursor to the end. `start` is given once, and `always` with every call.
    #[track_caller]
    fn pages(&self, topic: &str, start: &str, always: &str) -> Vec<Value> {
        let (mut pages, mut start) = (Vec::new(), start.to_owned());
        loop {
            let page = self.get(&format!("topics/{topic}/records?{start}&{always}"));
            pages.push(page.clone());
            if page["at_end"] == true {
                return pages;
            }
            // A read in the order of time may learn only whose turn it is.
            assert!(page["scanned"] != 0 || always.contains("order="), "{page}");
            let next = format!("cursor={}", page["cursor"].as_str().unwrap());
            assert_ne!(next, start);
            start = next;
        }
    }

    /// The records of all those pages.
    #[track_caller]
    pub fn read_all(&self, topic: &str, start: &str, always: &str) -> Vec<Value> {
        self.pages(topic, start, always).iter().flat_map(|page| page["records"].as_array().unwrap().clone()).collect()
    }

    #[track_caller]
    fn values(&self, topic: &str, start: &str, always: &str) -> Vec<Value> {
        each(&self.read_all(topic, start, always).into(), "/value/text")
    }
}

/// What a JSON pointer finds in each item of an array.
pub fn each(items: &Value, pointer: &str) -> Vec<Value> {
    items.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}
