use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use proptest::prelude::{any, proptest};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

/// Makes up schemas, and payloads for them.
pub struct Author {
    random: Xoshiro256PlusPlus,
    names: usize,
}

impl Author {
    pub fn new(seed: u64) -> Author {
        Author { random: Xoshiro256PlusPlus::seed_from_u64(seed), names: 0 }
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("T{}", self.names)
    }

    /// Fields have few names, so that two schemas disagree about them.
    pub fn record(&mut self, depth: usize) -> Value {
        let names =
            Vec::from_iter(["a", "b", "c", "d", "e"].into_iter().filter(|it| *it == "a" || self.random.random()));
        let fields = Vec::from_iter(names.into_iter().map(|name| (name, self.schema(depth + 1, true))));
        record(&self.name(), &fields)
    }

    fn schema(&mut self, depth: usize, may_be_union: bool) -> Value {
        let logical = |kind: &str, name: &str| json!({"type": kind, "logicalType": name});
        match self.random.random_range(0..if depth > 3 { 18 } else { 30 }) {
            number @ 0..8 => ["null", "boolean", "int", "long", "float", "double", "bytes", "string"][number].into(),
            8 => logical("int", "date"),
            9 => logical("int", "time-millis"),
            10 => logical("long", "time-micros"),
            11 => logical("long", "timestamp-millis"),
            12 => logical("long", "local-timestamp-micros"),
            13 => logical("long", "timestamp-nanos"),
            14 => logical("string", "uuid"),
            15 => {
                let precision = [5, 15, 30].choose(&mut self.random);
                json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": 2})
            }
            16 => json!({"type": "enum", "name": self.name(), "symbols": ["X", "Y"]}),
            17 => json!({"type": "fixed", "name": self.name(), "size": 3}),
            18..21 => json!({"type": "array", "items": self.schema(depth + 1, true)}),
            21..23 => json!({"type": "map", "values": self.schema(depth + 1, true)}),
            23..25 if may_be_union => json!(["int", "null", "string", self.record(depth)]),
            25..28 if may_be_union => match self.schema(depth, false) {
                null if null == "null" => null,
                other => json!(["null", other]),
            },
            _ => self.record(depth),
        }
    }

    pub fn payload(&mut self, schema: &Value) -> Vec<u8> {
        let random = &mut self.random;
        if let Some(branches) = schema.as_array() {
            let branch = random.random_range(0..branches.len());
            return [longs(&[branch as i64]), self.payload(&branches[branch])].concat();
        }
        let text = *["", "plain", "naïve 名前", "a string that is longer than the bounds of a manifest"]
            .choose(random)
            .unwrap();
        match schema["logicalType"].as_str().or(schema["type"].as_str()).or(schema.as_str()).unwrap() {
            "null" => Vec::new(),
            "boolean" => vec![random.random_range(0..2)],
            "enum" => longs(&[random.random_range(0..2)]),
            "int" => longs(&[random.random::<i32>().into()]),
            "long" | "timestamp-nanos" => longs(&[random.random()]),
            "date" => longs(&[random.random_range(-30_000..30_000)]),
            "time-millis" | "time-micros" => longs(&[random.random_range(0..86_400_000)]),
            "timestamp-millis" | "local-timestamp-micros" => longs(&[random.random_range(-1 << 44..1 << 44)]),
            "float" => random.random::<[u8; 4]>().into(),
            "double" => random.random::<[u8; 8]>().into(),
            "fixed" => random.random::<[u8; 3]>().into(),
            "decimal" => sized(random.random::<[u8; 2]>()),
            "bytes" => sized(random.random::<[u8; 5]>()),
            "uuid" => sized(uuid::Uuid::from_u128(random.random()).to_string()),
            "string" => sized(text),
            "record" => schema["fields"].as_array().unwrap().iter().flat_map(|it| self.payload(&it["type"])).collect(),
            list_or_map => {
                let (mut bytes, mut keys) = (Vec::new(), 0..);
                for _ in 0..random.random_range(0..3) {
                    let item = |key: i32| match list_or_map {
                        "map" => [sized(key.to_string()), self.payload(&schema["values"])].concat(),
                        _ => self.payload(&schema["items"]),
                    };
                    let block = Vec::from_iter(keys.by_ref().take(2).flat_map(item));
                    bytes.extend(if self.random.random() { longs(&[2]) } else { longs(&[-2, block.len() as i64]) });
                    bytes.extend(block);
                }
                [bytes, vec![0]].concat()
            }
        }
    }
}

/// What the manual says that a value becomes.
fn expected(schema: &Value, value: Avro) -> Value {
    match value {
        Avro::Null => Value::Null,
        Avro::Boolean(it) => it.into(),
        Avro::Int(it) | Avro::Date(it) => it.into(),
        Avro::Long(it) | Avro::TimeMicros(it) | Avro::LocalTimestampMicros(it) | Avro::TimestampNanos(it) => it.into(),
        Avro::TimeMillis(it) => (i64::from(it) * 1000).into(),
        Avro::TimestampMillis(it) => (it * 1000).into(),
        Avro::Float(it) => cells::real(it),
        Avro::Double(it) => cells::real(it),
        Avro::Bytes(it) | Avro::Fixed(_, it) => cells::bytes(&it),
        Avro::Uuid(it) => cells::bytes(it.as_bytes()),
        Avro::String(it) | Avro::Enum(_, it) => it.into(),
        Avro::Decimal(it) => apache_avro::BigDecimal::new(it.into(), 0).to_string().into(),
        Avro::Array(items) => items.into_iter().map(|item| expected(&schema["items"], item)).collect(),
        Avro::Map(entries) => entries.into_iter().map(|(key, it)| (key, expected(&schema["values"], it))).collect(),
        Avro::Record(fields) => {
            let fields = fields.into_iter().zip(schema["fields"].as_array().unwrap());
            fields
                .map(|((name, it), field)| (name, expected(&field["type"], it)))
                .filter(|it| !it.1.is_null())
                .collect()
        }
        Avro::Union(branch, value) => match (&schema[branch as usize], expected(&schema[branch as usize], *value)) {
            (_, value) if value.is_null() || schema[2].is_null() => value,
            (kind, value) => json!({kind.as_str().or(kind["name"].as_str()).unwrap(): value}),
        },
        other => panic!("{other:?}"),
    }
}

proptest! {
    #![proptest_config(cases(100))]

    /// A third of the payloads are damaged. One of those may be rejected, and must then leave no trace in the others.
    #[test]
    fn avro_rows_are_what_an_independent_decoder_reads(seed in any::<u64>()) {
        let mut author = Author::new(seed);
        let schema = author.record(0);
        let mut payloads = Vec::from_iter((0..30).map(|_| author.payload(&schema)));
        for payload in payloads.iter_mut().step_by(3).filter(|payload| !payload.is_empty()) {
            let place = author.random.random_range(0..payload.len());
            payload[place] = author.random.random_range(0..128);
        }
        let outcome = Append::with(Format::Avro, &[&schema]).values(payloads.iter().map(|payload| (1, payload)));

        let parsed = apache_avro::Schema::parse_str(&schema.to_string()).unwrap();
        let reader = GenericDatumReader::builder(&parsed).build().unwrap();
        assert_eq!(outcome.rows.len(), payloads.len());
        for (place, (payload, row)) in payloads.iter().zip(outcome.rows).enumerate() {
            let is_damaged = place % 3 == 0;
            if is_damaged && row.is_err() {
                continue;
            }
            let value = reader.read_value(&mut &payload[..]).unwrap();
            assert_eq!(row, Ok(expected(&schema, value)), "{schema}");
        }
    }
}

#[test]
fn a_type_inside_itself_becomes_json_and_a_value_without_fields_is_a_column() {
    let list = record("Link", &[("n", "int".into()), ("next", json!(["null", "Link"]))]);
    let outcome = Append::with(Format::Avro, &[list, json!("string")]).values([
        (1, longs(&[1, 1, 2, 1, 3, 0])),
        (1, longs(&[4, 0])),
        (2, sized("alone")),
        (1, longs(&[1; 999])),
    ]);
    let rows =
        [json!({"n": 1, "next": r#"{"n":2,"next":{"n":3,"next":null}}"#}), json!({"n": 4}), json!({"value": "alone"})];
    assert_eq!(outcome.rows[..3], rows.map(Ok));
    outcome.assert_rejected(3, "in field next, it is nested too deeply");
}

#[test]
fn a_batch_that_cannot_be_read_is_set_aside_from_where_it_fails() {
    let append = Append { is_malformed: true, ..Append::with(Format::Avro, &[json!("int")]) };
    let outcome = append.values([(1, [2_u8]), (1, [4_u8])]);
    assert_eq!(outcome.rows[0], Ok(json!({"value": 1})));
    outcome.assert_rejected(1, "from here to offset 1 cannot be read");
}

#[test]
fn interleaved_schemas_are_each_made_ready_once_and_unknown_ids_displace_few() {
    let schemas = vec![json!("int"); 40];
    let outcome = Append::with(Format::Avro, &schemas).values((0..120).map(|number| (number % 40 + 1, [2_u8])));
    assert_eq!(outcome.lookups, 40);
    let outcome = Append::with(Format::Avro, &schemas).values((100..200).flat_map(|id| [(1, [2_u8]), (id, [2_u8])]));
    assert_eq!(outcome.lookups, 102);
}

#[test]
fn hostile_schemas_and_payloads_are_rejected_with_their_reasons() {
    let doubling = (0..12).fold(record("T0", &[("a", "int".into())]), |inner, level| {
        let name = inner["name"].clone();
        record(&format!("T{}", level + 1), &[("a", inner), ("b", name)])
    });
    let wide =
        record("Wide", &Vec::from_iter(["a", "b", "c", "d", "e", "f", "g", "h"].map(|name| (name, "null".into()))));
    let schemas = [
        doubling,
        json!({"type": "array", "items": wide}),
        json!({"type": "map", "values": "int"}),
        json!({"type": "long", "logicalType": "timestamp-millis"}),
        json!({"type": "bytes", "logicalType": "decimal", "precision": 2}),
    ];
    let twice = [longs(&[2]), sized("k"), longs(&[1]), sized("k"), longs(&[2, 0])].concat();
    let values =
        [(1, vec![0]), (2, longs(&[1 << 60, 0])), (3, twice), (4, longs(&[i64::MAX])), (5, vec![100]), (9, vec![])];
    let outcome = Append::with(Format::Avro, &schemas).values(values.into_iter().chain([(5, vec![99])]));
    let reasons =
        ["more than 1000 fields", "too large as a row", "same key twice", "out of range", "more digits", "unknown"];
    reasons.iter().enumerate().for_each(|(offset, reason)| outcome.assert_rejected(offset, reason));
    assert_eq!(outcome.rows[6], Ok(json!({"value_decimal": "99"})));
}
