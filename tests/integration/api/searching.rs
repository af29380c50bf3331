//! Finding records by what is displayed of them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Api, HOSTILE, each, escaped};
use crate::schemas::{Rest, framed, schema};
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Agent, Batch, Cluster, Codec, Dev, Record, eventually, http, request};

/// Avro's encoding of a number.
pub fn long(number: i64) -> Vec<u8> {
    let (mut rest, mut bytes) = (((number << 1) ^ (number >> 63)) as u64, Vec::new());
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    [bytes, vec![rest as u8]].concat()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&long(bytes.len() as i64), bytes].concat()
}

pub fn order_schema() -> Value {
    let fields = json!([
        {"name": "number", "type": "long"},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "placed", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "note", "type": "string"},
    ]);
    schema("AVRO", json!({"type": "record", "name": "Order", "fields": fields}))
}

/// It was placed at 2024-05-01T00:00:00.250Z.
pub fn order(id: i64, number: i64, cents: i16, note: &str) -> Vec<u8> {
    framed(id, &[long(number), sized(&cents.to_be_bytes()), long(1_714_521_600_250), sized(note.as_bytes())].concat())
}

fn register(agent: &Agent, subject: &str, schema: &Value) -> i64 {
    Rest::of(agent).register(subject, schema).unwrap()
}

/// The offsets that have the text, which must be the same in each order.
#[track_caller]
fn find(api: &Api, text: &str, more: &str) -> Vec<i64> {
    let offsets = |order: &str| {
        let records = api.read_all("t", "", &format!("contains={}&{more}&{order}", escaped(text)));
        Vec::from_iter(records.iter().map(|record| record["offset"].as_i64().unwrap()))
    };
    let found = offsets("");
    assert_eq!(offsets("order=oldest"), found, "{text}");
    assert_eq!(Vec::from_iter(offsets("order=newest").into_iter().rev()), found, "{text}");
    found
}

#[test]
fn text_and_bytes_are_found_in_keys_values_and_headers() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 1);
    let records = [
        Record::new("value of Müller").key("a.c"),
        Record::new("abc").header("trace-id", None).header("", Some("span 7")),
        Record::new(b"\xff\x00\xfeorder-9").key(HOSTILE),
        Record::null(),
    ];
    client.produce("t", 0, Batch::new(records)).unwrap();
    for (text, offsets) in [
        ("Müller", &[0][..]),
        ("MÜLLER", &[]),
        ("a.c", &[0]),
        ("trace-", &[1]),
        ("span 7", &[1]),
        (HOSTILE, &[2]),
        ("order-9", &[2]),
        ("/wD+", &[2]),
        ("ff 00 fe", &[2]),
        (" 00 fe ", &[2]),
        // Text is displayed neither in Base64 nor in hexadecimal, and a match does not run from one part into the next.
        ("YWJj", &[]),
        ("61 62", &[]),
        ("cvalue", &[]),
        ("null", &[]),
    ] {
        assert_eq!(find(&api, text, ""), offsets, "{text}");
    }
    assert_eq!(find(&api, "MÜLLER", "ignore_case=true"), [0]);
    assert_eq!(find(&api, "a", "key=a.c"), [0]);
    for refused in ["contains=".into(), format!("contains={}", "k".repeat(1025)), "order=newest&wait_ms=1".to_owned()] {
        assert_eq!(api.status(&format!("GET topics/t/records?{refused}"), ""), 422, "{refused}");
    }
    assert_eq!(find(&api, &"k".repeat(1024), "ignore_case=true"), [0; 0]);
}

#[test]
fn a_match_is_found_wherever_it_lies_in_a_batch_of_any_codec() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 1);
    // Batches are decompressed in pieces of 64 KiB, so many of these records lie in two.
    let value = |n: i64| format!("{}{}", "x".repeat(9000), if n % 3 == 0 { "needle" } else { "" });
    for codec in Codec::ALL {
        let records = (0..30).map(|n| Record::new(value(n)).header("last", Some("one")));
        client.produce("t", 0, Batch::new(records).codec(codec)).unwrap();
    }
    assert_eq!(find(&api, "needle", "limit=7&clip=5"), Vec::from_iter((0..150).step_by(3)));
    for record in api.read_all("t", "", "contains=needle") {
        assert_eq!([&record["value"]["text"], &record["headers"][0]["value"]["text"]], [value(0).as_str(), "one"]);
    }
}

#[test]
fn each_format_is_searched_as_it_is_displayed() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 1);
    let avro = register(&agent, "t-value", &order_schema());
    let key = register(&agent, "t-key", &schema("AVRO", r#""string""#));
    let proto = register(&agent, "proto", &schema("PROTOBUF", r#"syntax = "proto3"; message M { int32 age = 1; }"#));
    let plain = register(&agent, "json", &schema("JSON", json!({})));
    let records = [
        Record::new(order(avro, 48_151_623, 1999, r"C:\dir")).key(framed(key, &sized(b"ann"))),
        Record::new(order(avro, 5, -5, "")).key(framed(key, &sized(b"anna"))),
        Record::new(framed(proto, b"\0\x08\xb9\x60")),
        Record::new(framed(plain, br#" {"2": 1.50, "1": "M\u00fcller \"\\"} "#)),
        Record::new(&order(avro, 777, 0, "")[5..]).header("__value_schema_id", str::from_utf8(&framed(avro, b"")).ok()),
    ];
    client.produce("t", 0, Batch::new(records)).unwrap();

    let shown = json!(api.read_all("t", "", "display=true"));
    assert_eq!(
        each(&shown, "/value/display")[..4],
        [
            r#"{"number":48151623,"price":19.99,"placed":"2024-05-01T00:00:00.250Z","note":"C:\\dir"}"#,
            r#"{"number":5,"price":-0.05,"placed":"2024-05-01T00:00:00.250Z","note":""}"#,
            r#"{"age":12345}"#,
            r#"{"2":1.50,"1":"Müller \"\\"}"#,
        ]
    );
    let beneath = json!({"number": 48_151_623, "price": "B88=", "placed": 1_714_521_600_250_i64, "note": r"C:\dir"});
    assert_eq!(shown[0]["value"]["json"], beneath);
    assert!(api.read_all("t", "", "")[0]["value"]["display"].is_null());

    for (text, offsets) in [
        ("48151623", &[0][..]),
        ("19.99", &[0]),
        (r#""price": -0.05"#, &[1]),
        ("2024-05-01T", &[0, 1, 4]),
        (r"C:\dir", &[0]),
        (r"C:\\dir", &[0]),
        (r#""ann""#, &[0]),
        ("12345", &[2]),
        ("Müller", &[3]),
        (":777,", &[4]),
        ("B88=", &[]),
    ] {
        assert_eq!(find(&api, text, ""), offsets, "{text}");
    }
    assert_eq!(find(&api, "48151623", "decode=false"), [0; 0]);
    for (query, count) in [("key=ann", 0), ("key=ann&display=true", 1), ("key=%22ann%22&display=true", 1)] {
        assert_eq!(api.read_all("t", "", query).len(), count, "{query}");
    }
}

#[test]
fn what_is_copied_from_indented_json_is_found() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 1);
    let fields = json!([{"name": "shop", "type": "string"}, {"name": "till", "type": "long"}]);
    let id = register(&agent, "t-key", &schema("AVRO", json!({"type": "record", "name": "Key", "fields": fields})));
    let record = |shop: &str| Record::new("sale").key(framed(id, &[sized(shop.as_bytes()), long(7)].concat()));
    client.produce("t", 0, Batch::new([record("MillLane"), record("Mill Lane")])).unwrap();

    // A field of a form drops the line ends of what is pasted into it, or turns them into spaces.
    for line_end in ["\n", "", " "] {
        let whole = ["{", r#"  "shop": "Mill Lane","#, r#"  "till": 7"#, "}"].join(line_end);
        for text in [whole.as_str(), &whole[whole.find("hop").unwrap()..]] {
            assert_eq!(find(&api, text, ""), [1], "{text}");
        }
        let found = api.read_all("t", "", &format!("display=true&key={}", escaped(&whole)));
        assert_eq!(each(&json!(found), "/offset"), [1], "{whole}");
    }
    assert_eq!(find(&api, "Mill Lane", ""), [1]);
}

#[test]
fn records_are_found_among_more_schemas_than_a_search_remembers() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 1);
    let ids = Vec::from_iter((0..70).map(|n| {
        let kind = json!({"type": "record", "name": format!("R{n}"), "fields": [{"name": "a", "type": "long"}]});
        register(&agent, &format!("case-{n}"), &schema("AVRO", kind))
    }));
    let values = [5, 4711].into_iter().flat_map(|number| ids.iter().map(move |id| framed(*id, &long(number))));
    client.produce("t", 0, Batch::of(values)).unwrap();
    assert_eq!(find(&api, "4711", ""), Vec::from_iter(70_i64..140));
}

#[test]
fn every_avro_type_is_displayed_as_what_it_means_and_found_by_any_part_of_that() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 1);
    let of = |beneath: &str, logical: &str| json!({"type": beneath, "logicalType": logical});
    fn fixed(size: usize, logical: &str, scale: u8) -> Value {
        json!({"type": "fixed", "name": "F", "size": size, "logicalType": logical, "precision": 40, "scale": scale})
    }
    let cases = [
        (of("int", "date"), long(-1), r#""1969-12-31""#),
        (of("int", "time-millis"), long(3_723_004), r#""01:02:03.004""#),
        (of("long", "time-micros"), long(1), r#""00:00:00.000001""#),
        (of("long", "timestamp-micros"), long(-1), r#""1969-12-31T23:59:59.999999Z""#),
        (of("long", "timestamp-nanos"), long(1), r#""1970-01-01T00:00:00.000000001Z""#),
        (of("long", "local-timestamp-millis"), long(0), r#""1970-01-01T00:00:00""#),
        (json!(["null", of("int", "date")]), [long(1), long(1)].concat(), r#""1970-01-02""#),
        (fixed(17, "decimal", 0), [&[1][..], &[0; 16]].concat(), "340282366920938463463374607431768211456"),
        (fixed(17, "decimal", 3), vec![0; 17], "0.000"),
        (fixed(17, "decimal", 3), vec![0xff; 17], "-0.001"),
        (fixed(8, "decimal", 19), i64::MIN.to_be_bytes().into(), "-0.9223372036854775808"),
        (fixed(1, "decimal", 21), vec![7], "0.000000000000000000007"),
        (fixed(1, "decimal", 0), vec![0x80], "-128"),
        (of("long", "timestamp-millis"), long(3_093_527_980_800_000), r#""+100000-01-01T00:00:00Z""#),
        (json!("double"), 1e300_f64.to_le_bytes().into(), "1e+300"),
        (json!("bytes"), vec![0xfb, 0xff], r#""+/8=""#),
        (json!({"type": "enum", "name": "E", "symbols": ["RED", "GREEN"]}), long(1), r#""GREEN""#),
        (
            json!({"type": "map", "values": "boolean"}),
            [long(1), sized(b"a: b"), vec![1, 0]].concat(),
            r#"{"a: b":true}"#,
        ),
        (fixed(16, "uuid", 0), vec![0xab; 16], r#""abababab-abab-abab-abab-abababababab""#),
        // These cannot mean what their types say.
        (of("int", "time-millis"), long(86_400_000), "86400000"),
        (of("long", "timestamp-millis"), long(i64::MAX), "9223372036854775807"),
        (of("string", "date"), sized(b"soon"), r#""soon""#),
    ];
    for (place, (kind, payload, _)) in cases.iter().enumerate() {
        let id = register(&agent, &format!("case-{place}"), &schema("AVRO", kind));
        client.produce("t", 0, Batch::of([framed(id, payload)])).unwrap();
    }
    let displays = cases.map(|case| case.2);
    assert_eq!(each(&json!(api.read_all("t", "", "display=true")), "/value/display"), displays);

    // Most records are ruled out without being displayed, which must lose none.
    let mut texts = BTreeSet::new();
    for display in displays {
        let middle = display.len() / 2;
        texts.extend([display, &display[..middle], &display[middle..], &display[1..display.len() - 1]]);
        texts.extend(display.split(|char: char| !char.is_alphanumeric()).filter(|word| !word.is_empty()));
    }
    for text in texts {
        let expected = displays.into_iter().filter(|display| display.contains(text));
        let found = api.read_all("t", "", &format!("display=true&contains={}", escaped(text)));
        assert_eq!(each(&json!(found), "/value/display"), Vec::from_iter(expected), "{text}");
    }
}

#[test]
fn what_cannot_be_searched_as_displayed_is_counted_once_in_every_order() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 2);
    let id = register(&agent, "t-value", &order_schema());
    let broken = framed(id, b"\x01");
    for partition in [0, 1, 0, 1] {
        let value = |n: i64| if n % 3 == 1 { order(id, 0, 1999, "") } else { broken.clone() };
        client.produce("t", partition, Batch::new((0..9).map(|n| Record::new(value(n)).at(n)))).unwrap();
    }
    let large = [order(id, 0, 1999, &"x".repeat(300_000)), [vec![b'x'; 9 << 20], b"19.99".to_vec()].concat()];
    client.produce("t", 1, Batch::of(large).codec(Codec::Zstd)).unwrap();

    for query in ["", "limit=1", "order=oldest&limit=1", "order=newest&limit=1", "order=newest&limit=5"] {
        let pages = api.pages("t", "", &format!("contains=19.99&{query}"));
        let all = |field: &str| Vec::from_iter(pages.iter().flat_map(|page| page[field].as_array().unwrap().clone()));
        let count = |reason: &str| -> u64 {
            all("unsearched").iter().filter(|it| it["reason"] == reason).map(|it| it["records"].as_u64().unwrap()).sum()
        };
        assert_eq!((all("records").len(), count("undecodable"), count("too_large")), (12, 24, 2), "{query}");
        let example = all("unsearched").into_iter().find(|it| it["reason"] == "too_large").unwrap();
        assert!(example["partition"] == 1 && example["offset"].as_i64() >= Some(18), "{example}");
    }
    assert_eq!(api.read_all("t", "", "contains=xxx").len(), 2);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_search_goes_on_at_any_agent_and_uses_only_the_schemas_that_its_caller_may_read() {
    let cluster = Cluster::new();
    let agents = [(); 3].map(|()| cluster.launch().with_acls().start());
    let mut admin = agents[0].admin();
    admin.create_topic("t", 3);
    admin.create_topic("salaries", 1);
    admin.create_user("ann", "hers");
    admin.create_acls(&["allow User:ann read topic t"]);
    let login = Api::as_user(&agents[0], ADMIN, ADMIN_PASSWORD);
    let register = |subject: &str, schema: Value| {
        let path = format!("/subjects/{subject}/versions");
        let (_, _, body) = http::send(login.address, "POST", &path, &login.headers, &schema.to_string());
        serde_json::from_str::<Value>(&body).unwrap()["id"].as_i64().unwrap()
    };
    let own = register("t-value", order_schema());
    let fields = json!([{"name": "secret_bonus", "type": "long"}]);
    let secret = register("salaries-value", schema("AVRO", json!({"type": "record", "name": "S", "fields": fields})));
    for partition in 0..3 {
        let value = |n: i64| if n == 50 { framed(secret, &long(1)) } else { order(own, n, n as i16 % 10 + 1990, "") };
        admin.produce("t", partition, Batch::of((0..100).map(value))).unwrap();
    }

    let anns = agents.each_ref().map(|agent| Api::as_user(agent, "ann", "hers"));
    for ann in &anns {
        eventually("the agent knows her rights", || ann.status("GET topics/t/records", "") == 200);
    }
    for order in ["", "order=newest"] {
        let (mut found, mut start) = (Vec::new(), String::new());
        for ann in anns.iter().cycle() {
            let page = ann.get(&format!("topics/t/records?contains=19.99&limit=4&{order}&{start}"));
            let records = page["records"].as_array().unwrap().iter();
            found.extend(records.map(|it| (it["partition"].as_i64().unwrap(), it["offset"].as_i64().unwrap())));
            if page["at_end"] == true {
                break;
            }
            start = format!("cursor={}", page["cursor"].as_str().unwrap());
        }
        found.sort_unstable();
        let expected = (0..3).flat_map(|partition| (9..100).step_by(10).map(move |offset| (partition, offset)));
        assert_eq!(found, Vec::from_iter(expected), "{order}");
    }
    assert_eq!(login.read_all("t", "", "contains=secret_bonus").len(), 3);
    let hidden = anns[1].get("topics/t/records?contains=secret_bonus");
    assert_eq!([&hidden["records"], &hidden["unsearched"]], [&json!([]); 2]);
    assert_eq!(anns[2].status("GET topics/salaries/records?contains=a", ""), 403);
}

#[test]
fn a_search_counts_against_the_quota_for_fetching() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 1);
    for _ in 0..3 {
        client.produce("t", 0, Batch::of(["x".repeat(500_000)])).unwrap();
    }
    let quota = request!(AlterClientQuotasRequest {
        entries: [{
            entity: [{ entity_type: "client-id", entity_name: "virga-http" }],
            ops: [{ key: "consumer_byte_rate", value: 1000.0 }]
        }]
    });
    client.call(1, &quota);
    assert_eq!(api.get("topics/t/records?contains=y")["scanned"], 1);
    assert_eq!(api.status("GET topics/t/records?contains=y", ""), 429);
}
