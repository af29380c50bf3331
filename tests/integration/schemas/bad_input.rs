//! Schemas that are invalid, huge, deep or cyclic.

use std::net::TcpListener;

use super::*;
use crate::support::Dev;

fn nested(open: &str, core: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), core.into(), close.repeat(depth)].concat()
}

/// A JSON Schema of `count` definitions, each made of a reference to the next. The last is `end`.
pub fn chain(count: usize, link: impl Fn(Value) -> Value, end: Value) -> Value {
    let refer = |index: usize| json!({"$ref": format!("#/definitions/{index}")});
    let links = (0..count).map(|index| link(refer(index + 1))).chain([end]);
    with(refer(0), "definitions", Value::from_iter(links.enumerate().map(|(index, it)| (index.to_string(), it))))
}

#[test]
fn a_bad_schema_is_refused_with_its_reason() {
    let dev = Dev::new();
    let agent = dev.start();
    let rest = Rest::of(&agent);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let file = dev.path().join("file");
    std::fs::write(&file, "{}").unwrap();
    let field = |field: Value| json!({"type": "record", "name": "R", "fields": [field]}).to_string();
    let option = |setting: String| {
        format!(
            "import 'google/protobuf/descriptor.proto'; message O {{ optional O o = 1; }}
            extend google.protobuf.FileOptions {{ optional O o = 5000; }} option (o){setting};"
        )
    };
    let wide = Value::from_iter((0..25_000).map(|index| json!({"name": format!("f{index}"), "type": "int"})));
    let wide = json!({"type": "record", "name": "R", "fields": wide}).to_string();
    let cases = [
        ("AVRO", String::new(), "not JSON"),
        ("AVRO", "\"Unknown\"".into(), "Unknown"),
        ("AVRO", r#"["int", "int"]"#.into(), "duplicate"),
        ("AVRO", field(json!({"name": "a", "type": "int", "default": "x"})), "default of R.a"),
        ("AVRO", field(json!({"name": "a", "type": "R", "default": {"a": 1}})), "default of R.a"),
        ("AVRO", field(json!({"name": "a", "type": {"type": "record", "name": "R", "fields": []}})), "defined twice"),
        ("AVRO", field(json!({"name": "a".repeat(600), "type": "int"})), "longer than 512"),
        ("AVRO", field(json!({"name": "a", "type": "int", "doc": "a".repeat(1 << 20)})), "the limit is 1048576"),
        ("AVRO", nested(r#"{"type":"array","items":"#, "\"int\"", "}", 20_000), "nested more than"),
        ("AVRO", nested(r#"{"type":"array","items":"#, &wide, "}", 100), "too many parts"),
        ("PROTOBUF", "message {".into(), "1:9"),
        ("PROTOBUF", "message M { optional Unknown a = 1; }".into(), "Unknown"),
        ("PROTOBUF", "import 'default';".into(), "cycle"),
        ("PROTOBUF", "import 'Cargo.toml';".into(), "not found"),
        ("PROTOBUF", nested("message M {", "", "}", 50_000), "recursion limit"),
        ("PROTOBUF", option(format!(" = {{ {} }}", nested("o <", "", ">", 100_000))), "nested too deeply"),
        ("PROTOBUF", option(format!("{} = {{}}", ".o".repeat(100_000))), "nested too deeply"),
        ("PROTOBUF", format!("package {}a;", "a.".repeat(100_000)), "longer than 512"),
        ("PROTOBUF", "edition = '2077';".into(), "2023 or 2024"),
        ("PROTOBUF", "edition = '2023'; /*".to_owned() + &" /* {".repeat(100_000), "comment"),
        ("PROTOBUF", "option java_package = 1;".into(), "java_package"),
        ("JSON", r#"{"description": 1}"#.into(), "at #/description"),
        ("JSON", r#"{"type": "text"}"#.into(), "at #/type"),
        ("JSON", r#"{"pattern": "("}"#.into(), "regex"),
        ("JSON", r##"{"$ref": "#"}"##.into(), "cycle"),
        ("JSON", r##"{"properties": {"a": {"not": {"$ref": "#/properties/a"}}}}"##.into(), "cycle"),
        ("JSON", json!({"$ref": format!("http://{}/a", listener.local_addr().unwrap())}).to_string(), "names nothing"),
        ("JSON", json!({"$ref": format!("file://{}", file.display())}).to_string(), "names nothing"),
        ("JSON", chain(10_000, |next| next, json!({})).to_string(), "chain of more than"),
        ("JSON", chain(14, |next| json!({"allOf": [next, next]}), json!({})).to_string(), "schemas to one value"),
        ("JSON", nested(r#"{"not":"#, "{}", "}", 50_000), "nested more than"),
        ("XML", "<a/>".into(), "schemaType"),
    ];
    for (format, text, reason) in cases {
        let (code, message) = rest.register("s", &schema(format, &text)).expect_err(reason);
        assert!(code == 42201 && message.contains(reason) && message.len() < 1100, "{reason}: {code} {message}");
    }
    let name = "R".repeat(300);
    let long = json!({"type": "record", "name": name, "namespace": name, "fields": [{"name": "a", "type": [name]}]});
    let (_, message) = rest.post("/subjects/s/versions?normalize=true", &schema("AVRO", long)).unwrap_err();
    assert!(message.contains("in its normal form, a name is longer"), "{message}");

    let remote = json!({"$schema": format!("http://{}/meta", listener.local_addr().unwrap())});
    rest.register("s", &schema("JSON", remote)).unwrap();
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "nothing was fetched");

    let send = |rest: &Rest, body: &str| code(rest.send("POST", "/subjects/t/versions", body));
    let bodies = ["{", r#"{"schema": 1}"#, "{}", r#"{"schema": "\"int\"", "ruleSet": {"domainRules": ["a"]}}"#];
    assert_eq!(bodies.map(|body| send(&rest, body)), [400, 422, 42201, 42201]);
    assert_eq!(send(&rest, &" ".repeat((2 << 20) + 1)), 413);
    assert_eq!(send(&Rest { headers: "Content-Type: text/plain\r\n".into(), ..rest.clone() }, "{}"), 415);
    assert_eq!(rest.get("/subjects"), Ok(json!(["s"])));
    assert!(!agent.log().contains("panicked"));
}

#[test]
fn the_deepest_schemas_are_taken_and_comparing_them_ends() {
    let dev = Dev::new();
    let agent = dev.start();
    let rest = Rest::of(&agent);
    // Each record holds the one before it twice, with defaults that would expand to 2^2000 values.
    let doubling = |doc: &str| {
        let fields = Vec::from_iter((0..2000).map(|index| {
            let held = ["a", "b"].map(|name| json!({"name": name, "type": format!("T{}", index - 1), "default": {}}));
            let kind =
                json!({"type": "record", "name": format!("T{index}"), "fields": held[..2.min(2 * index as usize)]});
            json!({"name": format!("{doc}{index}"), "type": kind, "default": {}})
        }));
        let last = json!({"name": "last", "type": "T1999"});
        json!({"type": "record", "name": "R", "fields": ([fields, vec![last]].concat())}).to_string()
    };
    let arrays = |core| nested(r#"{"type":"array","items":"#, core, "}", 126);
    let properties = |end| chain(2000, |next| json!({"properties": {"a": next}}), end).to_string();
    let items = |core| nested(r#"{"items":"#, core, "}", 126);
    let messages = |core| nested("message M {", core, "}", 31);
    let cases = [
        ("AVRO", arrays("\"int\""), arrays("\"long\""), None),
        ("AVRO", doubling("x"), doubling("y"), Some("TOO_COMPLEX")),
        ("JSON", items("false"), items("true"), None),
        ("JSON", properties(json!(false)), properties(json!(true)), Some("TOO_COMPLEX")),
        ("PROTOBUF", messages(""), messages("optional int32 a = 1;"), None),
    ];
    for (index, (format, old, new, refusal)) in cases.into_iter().enumerate() {
        rest.register(&index.to_string(), &schema(format, old)).unwrap();
        match (rest.register(&index.to_string(), &schema(format, new)), refusal) {
            (Ok(_), None) => {}
            (Err((409, message)), Some(rule)) if message.contains(rule) => {}
            other => panic!("{index}: {other:?}"),
        }
    }

    rest.register("link0", &record("L0", &[])).unwrap();
    let link = |index: usize| {
        let body = referring(record(&format!("L{index}"), &[]), "previous", &format!("link{}", index - 1));
        rest.register(&format!("link{index}"), &body)
    };
    (1..=32).for_each(|index| _ = link(index).unwrap());
    assert!(link(33).unwrap_err().1.contains("chain of more than 32"));
}
