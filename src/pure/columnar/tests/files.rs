use std::time::Duration;

use iceberg::spec::{Datum, PartitionSpec};

use super::partitions::{PartitionValue, TablePartition};
use super::*;
use crate::pure::limits::{APPEND_FILES, KIB, MAX_SNAPSHOTS, QUIET_PARTITION, SEALED_FILES};

const DAY: i64 = 86_400_000;

#[test]
fn rows_of_many_days_in_any_order_take_little_memory_and_a_bounded_number_of_files() {
    let append = |room| Append { partitioning: "day(_kafka.timestamp)", room, ..Append::with(Format::Avro, &[""; 0]) };
    let mixed = append(200 * KIB).records((0..3000).map(|number| (number % 5 * DAY + number, vec![7; 1000])));
    assert!(mixed.rows.len() == 3000 && mixed.written.files.len() > 5);
    for file in &mixed.written.files {
        let rows = cells::rows(mixed.files[&file.name].clone().into());
        let day =
            |row: &Value| [Some(PartitionValue::Number(row["_kafka"]["timestamp"].as_i64().unwrap() / 1000 / DAY))];
        assert!(rows.iter().all(|row| file.partition.values == day(row)));
        assert_eq!((file.rows as usize, file.bytes as usize), (rows.len(), mixed.files[&file.name].len()));
    }
    let crowded = append(KIB).records((0..2000).map(|number| (number / 3 * DAY, vec![7; 1000])));
    assert!(crowded.rows.len() < 2000 && (APPEND_FILES..2 * APPEND_FILES).contains(&crowded.written.files.len()));
}

#[test]
fn rows_of_hundreds_of_partitions_share_one_commit() {
    let append =
        Append { partitioning: "day(_kafka.timestamp)", room: 16 * MIB, ..Append::with(Format::Avro, &[""; 0]) };
    let outcome = append.records((0..3000).map(|number| (number % 300 * DAY, vec![7; 1000])));
    assert_eq!((outcome.rows.len(), outcome.written.files.len()), (3000, 300));
}

#[test]
fn a_files_bounds_span_all_its_row_groups() {
    let byte = |number: i64| [(1500, 7_u8), (2200, 200)].into_iter().find(|it| it.0 == number).map_or(100, |it| it.1);
    let append = Append { room: 200 * KIB, ..Append::with(Format::Avro, &[""; 0]) };
    let outcome = append.records((0..3500_i64).map(|number| (number, vec![byte(number); 1000])));
    let [file] = &outcome.written.files[..] else { panic!("{:?}", outcome.written.files) };
    assert!(row_groups(&Bytes::from(outcome.files[&file.name].clone())) > 2);
    let bounds = |id| file.statistics[&id].bounds.clone().unwrap();
    assert_eq!(bounds(3), (Datum::long(0_i64), Datum::long(3499_i64)));
    assert!(bounds(10).0 <= Datum::binary([7; 1000]) && bounds(10).1 >= Datum::binary([200; 1000]));
}

#[test]
fn a_manifest_gives_back_partitions_and_bounds_that_hold_every_value() {
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 0});
    let at = json!({"type": "long", "logicalType": "timestamp-millis"});
    let schema = record("R", &[("text", "string".into()), ("d", decimal), ("at", at), ("n", "int".into())]);
    let value = |text: &str, byte| (1, [sized(text), sized([byte]), longs(&[-DAY - 500, 34])].concat());
    let partitioning = "day(at), bucket(16, n), truncate(1, text), missing";
    let append = Append { partitioning, ..Append::with(Format::Avro, &[schema]) };
    let Written { columns, by, notices, files } =
        append.values([value("ab", 0xff), value(&"az".repeat(99), 2)]).written;
    assert_eq!(notices, ["there is no column \"missing\" to partition by"]);

    // Iceberg's specification gives 2017239379 as the hash of 34.
    let values =
        [PartitionValue::Number(-2), PartitionValue::Number(2_017_239_379 % 16), PartitionValue::Text("a".into())];
    assert_eq!(files[0].partition.values, values.map(Some));
    let bounds = |id| files[0].statistics[&id].bounds.clone().unwrap();
    assert!(bounds(10).0 == Datum::string("ab") && bounds(10).1 > Datum::string("az".repeat(99)));
    assert_eq!([bounds(11).0, bounds(11).1].map(|bound| bound.to_string()), ["-1", "2"]);

    let schema = columns.iceberg_schema(0).unwrap();
    let fields = by.iter().zip(1000..).map(|(division, id)| division.field(id).into_unbound());
    let spec = PartitionSpec::builder(schema.clone()).add_unbound_fields(fields).unwrap().build().unwrap();
    let writer =
        manifest::Writer { columns: &columns, schema: &schema, location: "s3://b/t", snapshot: 8, sequence: 9 };
    let read = |are_removed| manifest::read(&writer.write(NAME, &spec, &files, are_removed).unwrap().0).unwrap();
    assert_eq!([read(false), read(true)], [vec![DataFile { added: Some((8, 9)), ..files[0].clone() }], Vec::new()]);
}

fn file(day: i64, time: Timestamp, bytes: u64) -> DataFile {
    let partition = TablePartition { by: Vec::new(), values: vec![Some(PartitionValue::Number(day))] };
    DataFile { name: FileName { time, ..NAME }, partition, rows: 1, bytes, statistics: BTreeMap::new(), added: None }
}

#[test]
fn a_steady_load_leaves_few_files_for_each_day_and_rewrites_a_byte_a_few_times() {
    const SETTLED: u64 = 32 << 20;
    for bytes in [2_000, 100_000, 3_000_000] {
        let (mut files, mut rewritten, mut most_small) = (Vec::new(), 0, 0);
        for minute in 0..2 * 1440 + 100 {
            let now = Timestamp(minute * 60_000);
            files.push(file(minute / 1440, now, bytes));
            if minute % 8 == 7 {
                let (groups, rest) = tidy::groups(files, SETTLED, now);
                files = rest;
                for group in groups {
                    let (time, size) =
                        (group.iter().map(|it| it.name.time).max().unwrap(), group.iter().map(|it| it.bytes).sum());
                    files.push(DataFile { name: FileName { time, ..NAME }, bytes: size, ..group[0].clone() });
                    rewritten += size;
                }
                most_small = most_small.max(files.iter().filter(|file| file.bytes <= SETTLED).count());
            }
        }
        let of_first_day =
            files.iter().filter(|it| it.partition == file(0, Timestamp(0), 0).partition && it.bytes <= SETTLED);
        assert!(of_first_day.count() <= 1 && most_small <= 32, "{bytes}: {most_small}");
        assert!(rewritten <= 7 * files.iter().map(|file| file.bytes).sum::<u64>(), "{bytes}: {rewritten}");
    }
}

#[test]
fn only_files_that_compaction_is_done_with_are_sealed() {
    let (old, now) = (Timestamp(0), Timestamp(0) + QUIET_PARTITION);
    let files = (0..130).map(|day| file(day, old, 1)).chain((0..130).map(|_| file(999, now, 1)));
    let manifests = tidy::manifests(files.collect(), 100, now, true);
    assert_eq!(Vec::from_iter(manifests.iter().map(Vec::len)), [SEALED_FILES, SEALED_FILES - 1, 5]);
    assert!(manifests[0].iter().all(|file| file.name.time == old));
}

#[test]
fn more_small_files_than_can_be_read_at_once_get_sealed() {
    let now = Timestamp(0);
    let manifests = tidy::manifests((0..2000).map(|number| file(number % 500, now, 1)).collect(), 100, now, true);
    assert_eq!([false, true].map(|is_partial| tidy::is_tidier(&manifests, 4, is_partial)), [false, true]);
}

#[test]
fn a_snapshot_stays_while_it_was_current_within_the_history() {
    let (times, second) = ([0, 1000, 2000].map(Timestamp), Duration::from_secs(1));
    assert_eq!([1999, 2000, 9999].map(|now| tidy::expired_snapshots(&times, second, Timestamp(now))), [0, 1, 2]);
    assert_eq!(tidy::expired_snapshots(&[Timestamp(0); MAX_SNAPSHOTS + 3], second, Timestamp(0)), 3);
}

#[test]
fn only_names_of_our_own_spelling_are_recognized() {
    assert_eq!(FileName::of(&NAME.metadata_key("tables/a.b/c")), Some(NAME));
    for other in ["t/data/0-1-5-0.parquet", "t/data/0-1-5-0000000000000000.parquet#1", "t/version-hint.text", "t/"] {
        assert_eq!(FileName::of(other), None);
    }
}
