//! The input of `virga user import`: a line of JSON for each user, or what Kafka's own tools print of its users.
//!
//! The lines hold secrets, so an error gives only a line's number.

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::server::http::api_types::{NewUser, StoredCredential};

/// By their numbers in Kafka's metadata log, from 1.
const MECHANISMS: [&str; 2] = ["SCRAM-SHA-256", "SCRAM-SHA-512"];

/// Each user's password and credentials, as the last line that is about them left them.
type Users = BTreeMap<String, (Option<String>, BTreeMap<String, StoredCredential>)>;

pub fn parse(text: &str) -> anyhow::Result<Vec<NewUser>> {
    let mut users = Users::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        // In the output of kafka-dump-log, a record's JSON comes after its offset and other fields.
        let json = line.split_once(" payload: ").filter(|_| line.starts_with('|')).map_or(line, |(_, json)| json);
        let taken = serde_json::from_str(json).ok().and_then(|json| take(&mut users, &json));
        taken.with_context(|| format!("line {number} is not a user; docs/migrating.md shows the forms"))?;
    }
    users.retain(|_, (password, credentials)| password.is_some() || !credentials.is_empty());
    ensure!(!users.is_empty(), "the input holds no user");
    let user = |(name, (password, credentials)): (String, (_, BTreeMap<_, _>))| NewUser {
        name,
        password,
        credentials: credentials.into_values().collect(),
    };
    Ok(users.into_iter().map(user).collect())
}

fn take(users: &mut Users, json: &Value) -> Option<()> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let data = json.get("data").unwrap_or(json);
    let (password, credentials) = users.entry(text(&data["name"])?).or_default();
    let mechanism = || MECHANISMS.get(usize::try_from(data["mechanism"].as_u64()?).ok()?.checked_sub(1)?);
    match (json["type"].as_str(), json["config"].as_object()) {
        (Some("USER_SCRAM_CREDENTIAL_RECORD"), _) => {
            let [salt, stored_key, server_key] = ["salt", "storedKey", "serverKey"].map(|field| text(&data[field]));
            let credential = StoredCredential {
                mechanism: mechanism()?.to_string(),
                iterations: data["iterations"].as_u64()?.try_into().ok()?,
                salt: salt?,
                stored_key: stored_key?,
                server_key: server_key?,
            };
            credentials.insert(credential.mechanism.clone(), credential);
        }
        (Some("REMOVE_USER_SCRAM_CREDENTIAL_RECORD"), _) => _ = credentials.remove(*mechanism()?),
        // A user's node in ZooKeeper, which may hold quotas too.
        (None, Some(config)) => {
            for mechanism in MECHANISMS.into_iter().filter(|mechanism| config.contains_key(*mechanism)) {
                credentials.insert(mechanism.into(), from_zookeeper(mechanism, config[mechanism].as_str()?)?);
            }
        }
        (None, None) => *password = Some(text(&json["password"])?),
        (Some(_), _) => return None,
    }
    Some(())
}

fn from_zookeeper(mechanism: &str, text: &str) -> Option<StoredCredential> {
    let fields: BTreeMap<_, _> = text.split(',').filter_map(|field| field.trim().split_once('=')).collect();
    let field = |name| fields.get(name).map(ToString::to_string);
    Some(StoredCredential {
        mechanism: mechanism.into(),
        iterations: field("iterations")?.parse().ok()?,
        salt: field("salt")?,
        stored_key: field("stored_key")?,
        server_key: field("server_key")?,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_form_is_read_and_a_removal_counts() {
        let record = |name: &str, kind: &str| {
            let data = json!({"name": name, "mechanism": 2, "salt": "s", "storedKey": "a", "serverKey": "b", "iterations": 8192});
            format!("| offset: 9 keySize: -1 payload: {}", json!({"type": kind, "version": 0, "data": data}))
        };
        let lines = [
            r#"{"name": "ann", "password": "x payload: y"}"#.into(),
            String::new(),
            r#"{"name": "bob", "config": {"SCRAM-SHA-512": "salt=s,stored_key=a,server_key=b,iterations=8192"}}"#
                .into(),
            record("cy", "USER_SCRAM_CREDENTIAL_RECORD"),
            record("gone", "USER_SCRAM_CREDENTIAL_RECORD"),
            record("gone", "REMOVE_USER_SCRAM_CREDENTIAL_RECORD"),
        ];
        let stored = json!([{"mechanism": "SCRAM-SHA-512", "iterations": 8192, "salt": "s", "stored_key": "a", "server_key": "b"}]);
        let expected = json!([
            {"name": "ann", "password": "x payload: y", "credentials": []},
            {"name": "bob", "password": null, "credentials": stored},
            {"name": "cy", "password": null, "credentials": stored},
        ]);
        assert_eq!(json!(parse(&lines.join("\r\n")).unwrap()), expected);
        let error = parse("\nann:swordfish").err().unwrap().to_string();
        assert!(error.starts_with("line 2 is not a user") && !error.contains("swordfish"), "{error}");
    }
}
