//! What is wrong with a body or a query is said in a sentence that names the field.

use serde_json::{Value, json};

use super::Api;
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Dev, http};

/// A request, its body, the status and the whole message.
const MISTAKES: &str = r#"
POST topics | {"name": "u", "partitions": 99999999999} | 422 | partitions is too large: 99999999999
POST topics | {"name": "u", "partitions": -99999999999} | 422 | partitions is too small: -99999999999
POST topics | {"name": "u", "partitions": 100000000000000000000} | 422 | partitions is too large: 1e+20
POST topics | {"name": "u", "partitions": 1e999} | 422 | partitions is out of range
POST topics | {"name": "u", "partitions": 1.5} | 422 | partitions must be a whole number
POST topics | {"name": "u", "partitions": "3"} | 422 | partitions must be a whole number, without quotes
POST topics | {"name": "u", "partitions": ", expected a map at line 1"} | 422 | partitions must be a whole number, without quotes
POST topics | {"name": 7} | 422 | name must be a string, in quotes
POST topics | {"partitions": 1} | 422 | the body needs the field name
POST topics | {"name": "u", "name": "v"} | 422 | the field name is given twice
POST topics | {"name": "u", "partitons": 1} | 422 | there is no field partitons; use one of name, partitions, configs
POST topics | {"name": "u", "configs": []} | 422 | configs must be an object
POST topics | {"name": "u", "configs": {"retention.ms": 1}} | 422 | configs.retention.ms must be a string, in quotes
POST topics | [] | 422 | the body must be an object
POST topics | {"name": "u"} {} | 400 | the body is not JSON: trailing characters at line 1 column 15
POST topics | {"name": 7, | 400 | the body is not JSON: EOF while parsing an object at line 1 column 11
PUT topics/t/partitions | {"count": null} | 422 | count must be a whole number
PUT limits/partitions | {"limit": -1} | 422 | limit cannot be negative: -1
POST topics/t/records | {"records": {}} | 422 | records must be a list
POST topics/t/records | {"records": [7]} | 422 | a record must be an object
POST topics/t/records | {"records": [{"headers": [{}]}]} | 422 | headers[0] needs the field name
POST groups/g/reset | {"to": "first"} | 422 | to must be one of earliest, latest, offset, time
POST groups/g/reset | {"to": 5} | 422 | to must name one of its choices
POST groups/g/reset | {"to": "offset"} | 422 | to.offset must be given a value, as in {"CHOICE": VALUE}
POST groups/g/reset | {"to": {"offset": -1}} | 422 | to.offset cannot be negative: -1
POST groups/g/reset | {"to": "latest", "dry_run": "yes"} | 422 | dry_run must be true or false
POST groups/g/reset?dry_run=true | {"topic": "t", "to": "latest"} | 400 | there is no parameter dry_run; none is taken
DELETE groups/g?dry_run=true |  | 400 | there is no parameter dry_run; none is taken
DELETE topics/t?dryRun=1 |  | 400 | there is no parameter dryRun; use purge or id
DELETE topics/t?purge=true&idd=1 |  | 400 | there is no parameter idd; use purge or id
POST groups/g/reset?topic=t | {"to": "latest"} | 400 | there is no parameter topic; none is taken
POST imports/old/promote?topics=t | {} | 400 | there is no parameter topics; none is taken
PUT groups/g/offsets?trace=1 | {"offsets": []} | 400 | there is no parameter trace; none is taken
PATCH quotas?trace=1 | {} | 400 | there is no parameter trace; none is taken
POST transactions/x/abort?trace=1 | {"serial": 1} | 400 | there is no parameter trace; none is taken
POST deleted-topics/t/undelete?name=u | {} | 400 | there is no parameter name; none is taken
PATCH acls | {"add": [{"permission": "grant"}]} | 422 | add[0].permission must be deny or allow
PUT users/ann | {"password": 8675309} | 422 | password must be a string, in quotes
POST users | {"users": ["a password"]} | 422 | users[0] must be an object
POST users | {"users": [{"credentials": [{"iterations": -1}]}]} | 422 | users[0].credentials[0].iterations cannot be negative: -1
GET topics?limit=many |  | 400 | limit must be a whole number
GET topics?limit= |  | 400 | limit must be a whole number
GET topics?limit=-1 |  | 400 | limit cannot be negative
GET topics?limit=99999999999999999999 |  | 400 | limit is too large
GET topics?limit=1&limit=2 |  | 400 | the parameter limit is given twice
GET groups?serch=a |  | 400 | there is no parameter serch; use one of search, after, limit
GET topics/t/records?read_committed=1 |  | 400 | read_committed must be true or false
GET cost?gib_stored=cheap |  | 400 | gib_stored must be a number
"#;

#[test]
fn the_api_names_the_field_and_changes_nothing() {
    let agent = Dev::new().launch().with_acls().flag("--create-topic", "t").start();
    let api = Api::as_user(&agent, ADMIN, ADMIN_PASSWORD);
    let unexpected = MISTAKES.trim().lines().filter_map(|line| {
        let [request, body, status, message]: [&str; 4] = Vec::from_iter(line.split(" | ")).try_into().unwrap();
        let (found, error) = api.send(request, body).expect_err(line);
        (found.to_string() != status || error["message"] != message).then(|| format!("{line}\n  got {error}\n"))
    });
    let unexpected = String::from_iter(unexpected);
    assert!(unexpected.is_empty(), "{unexpected}");
    let status = api.get("status");
    assert_eq!([&status["topics"], &status["groups"]], [1, 0]);
}

#[test]
fn changes_that_have_always_ignored_unknown_parameters_still_do() {
    let agent = Dev::new().launch().with_acls().start();
    let api = Api::as_user(&agent, ADMIN, ADMIN_PASSWORD);
    for (request, body) in [
        ("POST topics", r#"{"name": "t"}"#),
        ("PUT topics/t/partitions", r#"{"count": 50}"#),
        ("POST topics/t/records", r#"{"records": [{"value": "v"}]}"#),
        ("POST groups/g/reset", r#"{"topic": "t", "to": "latest"}"#),
        ("DELETE groups/g", ""),
        ("PUT users/ann", r#"{"password": "a password of some length"}"#),
        ("DELETE users/ann", ""),
        ("DELETE topics/t", ""),
    ] {
        api.send(&format!("{request}?idempotency_key=7&dry_run=false"), body).expect(request);
    }
    assert_eq!(api.status("GET topics/t", ""), 404);
}

#[test]
fn the_registry_names_the_field() {
    let agent = Dev::new().start();
    for (request, body, message) in [
        ("POST /subjects/s/versions", json!({"schema": {"type": "int"}}), "schema must be a string, in quotes"),
        ("POST /subjects/s/versions", json!({"schema": "\"int\"", "id": 99999999999_u64}), "id is too large"),
        ("POST /subjects/s", json!({"schema": "\"int\"", "metadata": {"sensitive": 1}}), "sensitive must be a list"),
        ("PUT /mode", json!({}), "the body needs the field mode"),
    ] {
        let (method, path) = request.split_once(' ').unwrap();
        let (status, _, answer) =
            http::send(agent.http, method, path, "Content-Type: application/json\r\n", &body.to_string());
        let error: Value = serde_json::from_str(&answer).unwrap();
        assert!(status >= 400 && error["message"].as_str().unwrap().contains(message), "{request} {body}: {error}");
    }
}
