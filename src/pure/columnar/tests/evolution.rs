use proptest::prelude::{any, proptest};

use super::avro::Author;
use super::columns::Content;
use super::*;

/// All files, joined under the last columns.
fn joined(outcome: &Outcome) -> Bytes {
    let Written { columns, files, .. } = &outcome.written;
    let mut rewrite = Rewrite::new(columns.clone(), &files[0], Namer(NAME), MIB).unwrap();
    for file in outcome.files.values() {
        rewrite.open(file.clone().into()).unwrap();
        while rewrite.copy().unwrap() {}
    }
    assert_eq!(rewrite.finish().unwrap().len(), 1);
    rewrite.pieces().into_iter().flat_map(|piece| piece.bytes).collect()
}

fn compacted(outcome: &Outcome) -> Vec<Value> {
    let mut rows = cells::rows(joined(outcome));
    rows.iter_mut().for_each(|row| _ = row.as_object_mut().unwrap().remove("_kafka"));
    rows
}

#[test]
fn a_column_keeps_its_id_when_it_is_widened_or_renamed_and_another_type_gets_its_own() {
    let decimal = |precision| json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": 1});
    let first = record("R", &[("n", "int".into()), ("old", "int".into()), ("d", decimal(3)), ("gone", "int".into())]);
    let mut second = record("R", &[("n", "long".into()), ("new", "int".into()), ("d", decimal(30))]);
    second["fields"][1]["aliases"] = json!(["old"]);
    let third = record("R", &[("n", "double".into()), ("added", json!(["null", "int"]))]);
    let of_first = [longs(&[1, 2]), sized([3]), longs(&[4])].concat();
    let of_second = [longs(&[1 << 40, 6]), sized([7])].concat();
    let values =
        [(1, of_first.clone()), (2, of_second), (3, [&0.5_f64.to_le_bytes()[..], &[2, 2]].concat()), (1, of_first)];
    let outcome = Append::with(Format::Avro, &[first, second, third]).values(values);

    let columns =
        ["10 n: long", "11 new: int", "12 d: decimal(30, 1)", "13 gone: int", "14 n_double: double", "15 added: int"];
    assert_eq!(outcome.columns(), columns);
    let old = json!({"n": 1, "new": 2, "d": "3", "gone": 4});
    let rows =
        [old.clone(), json!({"n": 1_i64 << 40, "new": 6, "d": "7"}), json!({"n_double": "0.5", "added": 1}), old];
    assert_eq!(compacted(&outcome), rows);
}

#[test]
fn protobuf_fields_are_known_by_their_numbers_within_their_message() {
    let schemas = ["int32 a = 1; int32 b = 2;", "int32 b = 1; int32 a = 2; int32 c = 3;"];
    let schemas =
        schemas.map(|fields| format!("syntax = 'proto3'; message M {{ {fields} }} message Other {{ int32 z = 1; }}"));
    let (both, other) = (vec![0, 0x08, 1, 0x10, 2], vec![2, 2, 0x08, 9]);
    let outcome = Append::with(Format::Protobuf, &schemas).values([(1, &both), (2, &both), (1, &both), (2, &other)]);
    assert_eq!(outcome.columns(), ["10 b: int", "11 a: int", "12 c: int", "13 z: int"]);
    let old = json!({"b": 1, "a": 2});
    assert_eq!(compacted(&outcome), [old.clone(), json!({"b": 1, "a": 2, "c": 0}), old, json!({"z": 9})]);
}

#[test]
fn branches_of_one_name_keep_their_columns_whatever_their_order() {
    let event = |name| record(name, &[("n", "int".into())]);
    let [first, second] =
        [json!(["string", event("v1.Event")]), json!(["string", event("v2.Event"), event("v1.Event")])];
    let schemas = [first, second].map(|union| record("R", &[("u", union)]));
    let outcome =
        Append::with(Format::Avro, &schemas).values([(1, longs(&[1, 5])), (2, longs(&[2, 6])), (2, longs(&[1, 7]))]);
    let row = |branch: &str, n: i32| json!({"u": {branch: {"n": n}}});
    assert_eq!(compacted(&outcome), [row("Event", 5), row("Event", 6), row("Event_2", 7)]);
}

#[test]
fn a_name_that_is_used_again_gets_a_column_of_its_own() {
    let schemas = ["int32 name = 1;", "int32 title = 1;", "reserved 1; int32 name = 5;"];
    let schemas = schemas.map(|fields| format!("syntax = 'proto3'; message M {{ {fields} }}"));
    let values = [(1, [0_u8, 0x08, 1]), (2, [0, 0x08, 2]), (3, [0, 0x28, 3]), (1, [0, 0x08, 4])];
    let outcome = Append::with(Format::Protobuf, &schemas).values(values);
    assert_eq!(
        compacted(&outcome),
        [json!({"title": 1}), json!({"title": 2}), json!({"name": 3}), json!({"title": 4})]
    );

    let of = |names: &[&str]| record("R", &Vec::from_iter(names.iter().map(|name| (*name, json!("int")))));
    let mut schemas = [of(&["amount"]), of(&["net"]), of(&["net", "amount"])];
    schemas[1]["fields"][0]["aliases"] = json!(["amount"]);
    let append = || Append::with(Format::Avro, &schemas);
    let first = append().values([(1, longs(&[1])), (2, longs(&[2])), (3, longs(&[3, 30]))]);
    assert_eq!(compacted(&first), [json!({"net": 1}), json!({"net": 2}), json!({"net": 3, "amount": 30})]);
    let later = Append { columns: first.written.columns, ..append() }.values([(1, longs(&[4]))]);
    assert_eq!(later.rows, [Ok(json!({"net": 4}))]);
}

#[test]
fn terms_are_judged_by_the_columns_that_the_table_has() {
    let kinds = [json!("long"), json!({"type": "long", "logicalType": "timestamp-millis"})];
    let append = Append::with(Format::Avro, &kinds.map(|kind| record("R", &[("created", kind)])));
    let latest = append.schemas[1].clone();
    let written = Append { partitioning: "created", ..append }.values([(1, [2_u8]), (2, [2_u8])]).written;
    assert!(written.notices[0].contains("not in the newest schema"), "{:?}", written.notices);

    let is_taken = |schema: Option<&Schema>, text: &str| {
        let configs = Configs::from([("virga.table.partition".into(), text.into())]);
        check_terms(&written.columns, schema, &TableConfig(&configs).partitioning()).is_none()
    };
    let terms = ["day(created_timestamptz)", "day(created)", "created"];
    assert_eq!(terms.map(|text| is_taken(Some(&*latest), text)), [true, false, false]);
    assert_eq!(["bucket(4, value)", "day(nope)"].map(|text| is_taken(None, text)), [true, false]);
}

#[test]
fn the_nulls_of_new_columns_in_old_lists_are_made_a_few_rows_at_a_time() {
    let list = |count: usize| {
        let fields = Vec::from_iter((0..count).map(|number| json!({"name": format!("f{number}"), "type": "long"})));
        json!({"type": "array", "items": {"type": "record", "name": "Item", "fields": fields}})
    };
    let long_list = [longs(&[200]), vec![0; 201]].concat();
    let values = std::iter::repeat_n((1, long_list), 40).chain([(2, vec![0])]);
    let outcome = Append::with(Format::Avro, &[list(1), list(51)]).values(values);
    // They take three times the room, and only what fits in that becomes one row group.
    assert!(row_groups(&joined(&outcome)) >= 3);
}

#[test]
fn a_full_table_rejects_only_the_schemas_that_would_add_to_it() {
    let wide = |prefix: &str| {
        let fields =
            Vec::from_iter((0..900).map(|number| json!({"name": format!("{prefix}{number}"), "type": "null"})));
        json!({"type": "record", "name": "R", "fields": fields})
    };
    let outcome = Append::with(Format::Avro, &["a", "b", "c"].map(wide)).values([1, 2, 3, 1].map(|id| (id, [0_u8; 0])));
    outcome.assert_rejected(2, "more than 2000 columns");
    assert_eq!(outcome.rows[3], Ok(json!({})));
}

proptest! {
    #![proptest_config(cases(30))]

    /// The schemas have nothing to do with each other, as under the compatibility level NONE.
    #[test]
    fn no_sequence_of_schemas_loses_a_record_or_changes_a_column_but_as_iceberg_allows(seed in any::<u64>()) {
        let mut author = Author::new(seed);
        let schemas = Vec::from_iter((0..4).map(|_| author.record(1)));
        let mut before = Columns::default();
        for ids in [[1, 2, 1], [3, 2, 4], [4, 3, 1]] {
            let stored = serde_json::from_str(&serde_json::to_string(&before).unwrap()).unwrap();
            let append = Append { columns: stored, ..Append::with(Format::Avro, &schemas) };
            let outcome = append.values(ids.map(|id| (id, author.payload(&schemas[id as usize - 1]))));
            assert!(outcome.rows.iter().all(Result::is_ok), "{:?}", outcome.rows);
            assert_eq!(Vec::from_iter(compacted(&outcome).into_iter().map(Ok)), outcome.rows);

            let after = outcome.written.columns;
            after.iceberg_schema(0).unwrap();
            for (old, new) in (0..before.count()).map(|index| (&before[index], &after[index])) {
                let is_widened = matches!((old.content, new.content), (Content::Leaf(a), Content::Leaf(b)) if a.holding(b) == Some(b));
                assert!(old.name == new.name && new.children.starts_with(&old.children), "{old:?} {new:?}");
                assert!(old.content == new.content || is_widened, "{old:?} {new:?}");
            }
            before = after;
        }
    }
}
