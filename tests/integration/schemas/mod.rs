//! The schema registry, and topics that validate their records.

mod access;
mod api;
mod bad_input;
mod changes;
mod clients;
mod cluster;
mod compatibility;
mod contexts;
mod contracts;
mod headers;
mod long;
mod upgrading;
mod validation;

use std::net::SocketAddr;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::{Agent, http};

/// A client of one agent's registry. A failure is its error code and its message.
#[derive(Clone)]
pub struct Rest {
    address: SocketAddr,
    headers: String,
}

type Answer = Result<Value, (u64, String)>;

impl Rest {
    pub fn of(agent: &Agent) -> Rest {
        Rest { address: agent.http, headers: "Content-Type: application/vnd.schemaregistry.v1+json\r\n".into() }
    }

    fn send(&self, method: &str, path: &str, body: &str) -> Answer {
        let (status, head, body) = http::send(self.address, method, path, &self.headers, body);
        assert!(status == 401 || head.contains("application/vnd.schemaregistry.v1+json"), "{head}");
        let json = serde_json::from_str(&body).unwrap_or_else(|_| Value::from(body.as_str()));
        if status == 200 {
            return Ok(json);
        }
        assert!(json["error_code"].to_string().starts_with(&status.to_string()), "{status} {body}");
        Err((json["error_code"].as_u64().unwrap(), json["message"].as_str().unwrap().into()))
    }

    fn get(&self, path: &str) -> Answer {
        self.send("GET", path, "")
    }

    fn delete(&self, path: &str) -> Answer {
        self.send("DELETE", path, "")
    }

    fn post(&self, path: &str, body: &Value) -> Answer {
        self.send("POST", path, &body.to_string())
    }

    fn put(&self, path: &str, body: Value) -> Answer {
        self.send("PUT", path, &body.to_string())
    }

    pub fn register(&self, subject: &str, body: &Value) -> Result<i64, (u64, String)> {
        self.post(&format!("/subjects/{}/versions", escaped(subject)), body).map(|it| it["id"].as_i64().unwrap())
    }

    #[track_caller]
    fn set_level(&self, subject: &str, level: &str) {
        self.put(&format!("/config/{subject}"), json!({"compatibility": level})).unwrap();
    }
}

pub fn escaped(subject: &str) -> String {
    utf8_percent_encode(subject, NON_ALPHANUMERIC).to_string()
}

/// The error code of a request that must fail.
#[track_caller]
fn code<T: std::fmt::Debug>(answer: Result<T, (u64, String)>) -> u64 {
    answer.unwrap_err().0
}

/// A request's body.
pub fn schema(format: &str, text: impl ToString) -> Value {
    json!({"schemaType": format, "schema": text.to_string()})
}

/// An Avro record of ints with the given names, and no defaults.
fn record(name: &str, fields: &[&str]) -> Value {
    let fields = Vec::from_iter(fields.iter().map(|name| json!({"name": name, "type": "int"})));
    schema("AVRO", json!({"type": "record", "name": name, "fields": fields}))
}

fn with(mut body: Value, key: &str, value: impl Into<Value>) -> Value {
    body[key] = value.into();
    body
}

/// `body`, referring to the first version of `subject`.
fn referring(body: Value, name: &str, subject: &str) -> Value {
    with(body, "references", json!([{"name": name, "subject": subject, "version": 1}]))
}

/// A key or a value as serializers write it.
pub fn framed(id: i64, payload: &[u8]) -> Vec<u8> {
    [&[0][..], &(id as i32).to_be_bytes(), payload].concat()
}
