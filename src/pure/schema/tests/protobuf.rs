use super::*;

fn proto3(rest: &str) -> Schema {
    parse(Protobuf, &format!("syntax = 'proto3'; {rest}"))
}

/// Its normal form and its descriptor must be the same schema again.
#[track_caller]
fn assert_survives(schema: &Schema) {
    assert_eq!(parse(Protobuf, &schema.normal).normal, schema.normal);
    assert_eq!(parse(Protobuf, &schema.serialized().unwrap()).identity, schema.identity);
}

#[test]
fn options_need_not_resolve_and_still_tell_schemas_apart() {
    let with = |option: &str| proto3(&format!("package org.confluent.a; message M {{ int32 a = 1 [{option}]; }}"));
    for (option, printed) in [
        ("(confluent.field_meta) = { tags: ['PII'] }", r#"[(.confluent.field_meta) = { tags: "PII" }]"#),
        ("(confluent.field_meta) = { rules: { name: 'r' } }", r#"{ rules: { name: "r" } }]"#),
        (
            "(confluent.field_meta) = { other: -1 }, deprecated = true",
            "[deprecated = true, (confluent.field_meta) = { o",
        ),
        ("(z).y.(x) = 'é', (a) = -1, (b) = 1.5, (a) = B", r#"[(a) = -1, (a) = B, (b) = 1.5, (z).y.(x) = "\xc3\xa9"]"#),
        ("unknown = 1", "[unknown = 1]"),
    ] {
        let schema = with(option);
        assert!(schema.normal.contains(printed) && schema.since == Version::V2, "{}", schema.normal);
        assert_survives(&schema);
    }
    assert_ne!(with("(a) = 1").identity, with("(a) = 2").identity);
}

/// Fingerprints of these texts are stored, so they can never change.
#[test]
fn an_identity_is_what_format_1_printed() {
    let schema = proto3(
        "package org.confluent.depot; import 'confluent/meta.proto';
        message M { int32 b = 2 [(.confluent.field_meta).doc = 'd']; M a = 1; }",
    );
    let expected = "syntax = \"proto3\";\npackage org.confluent.depot;\nimport \"confluent/meta.proto\";\nmessage M {\n  \
        int32 b = 2 [(confluent.field_meta) = { doc: \"d\" }];\n  .org.confluent.depot.M a = 1;\n}\n";
    assert_eq!((schema.identity.as_str(), schema.since), (expected, Version::V1));
    assert_survives(&schema);
    assert_eq!(parse(Protobuf, &schema.serialized().unwrap()).since, Version::V1);
}

#[test]
fn the_normal_form_sorts_all_but_what_a_payload_depends_on() {
    let one = proto3(
        "message M {
            map<int32, M> z = 9; message N { bool n = 1; } oneof o { bool c = 3; bool a = 1; } map<bool, M> y = 8;
            bool b = 2; reserved 21, 20; reserved 's', 'r'; enum F { F0 = 0; F2 = 2; F1 = 1; } enum E { E0 = 0; }
        }",
    );
    let other = proto3(
        "message M {
            bool b = 2; map<bool, M> y = 8; message N { bool n = 1; } map<int32, M> z = 9; oneof o { bool a = 1; bool c = 3; }
            reserved 20, 21; reserved 'r', 's'; enum E { E0 = 0; } enum F { F0 = 0; F1 = 1; F2 = 2; }
        }",
    );
    assert!(one.normal == other.normal && one.identity != other.identity, "{}{}", one.normal, other.normal);
    let second_nested = parse(Protobuf, &one.normal).render(b"\x04\x00\x02\x08\x01", 100, &mut Effort::of(1000));
    assert_eq!(second_nested.unwrap(), r#"{"n":true}"#);
    assert_survives(&parse(Protobuf, PROTO2));
}

#[test]
fn an_edition_decodes_by_its_features() {
    for (edition, visibility, import) in [("2023", "", "import"), ("2024", "export", "import option")] {
        let schema = parse(
            Protobuf,
            &format!(
                "// A comment; {{\n edition = \"{edition}\"; {import} 'google/protobuf/java_features.proto';
                option features.message_encoding = DELIMITED; option features.(pb.java).legacy_closed_enum = true;
                {visibility} message M {{
                    option (note) = {{ a: ';' b {{ c: [1] }} }};
                    int32 id = 1 [features.field_presence = LEGACY_REQUIRED];
                    /* }} */ .M.N inner = 2; N plain = 3 [features = {{ message_encoding: LENGTH_PREFIXED }}];
                    map<string, N> all = 4; repeated int32 list = 5; E kind = 6 [default = B];
                    oneof choice {{ string name = 7; }}
                    message N {{ bool flag = 1; }} enum E {{ A = 0; B = 1; }}
                    reserved old, older; reserved 9 to 10; extensions 100 to 200;
                }}
                extend M {{ int32 more = 100; }}"
            ),
        );
        assert!(schema.normal.starts_with(&format!("edition = \"{edition}\";")) && schema.since == Version::V2);
        assert!(!schema.normal.contains("optional") && schema.normal.contains("reserved old;"), "{}", schema.normal);
        assert_survives(&schema);
        for schema in [&schema, &parse(Protobuf, &schema.normal)] {
            let cases: [(&[u8], _); 3] = [
                (b"\x00\x08\x01\x13\x08\x01\x14\x1a\x00\x22\x02\x12\x00\x2a\x01\x01\x30\x01", "ok"),
                (b"\x00\x30\x01", "M.id, a required value is missing"),
                (b"\x00\x08\x01\x12\x00", "M.inner, the wire type"),
            ];
            assert_decodes(schema, &cases);
        }
    }
}

#[test]
fn every_file_that_serializers_take_for_built_in_can_be_imported() {
    let google = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng localized_text \
        money month phone_number postal_address quaternion timeofday";
    let confluent = ["meta", "type/decimal", "type/variant", "types/decimal"].map(|it| format!("confluent/{it}"));
    let files = google.split(' ').map(|name| format!("google/type/{name}")).chain(confluent);
    let imports = String::from_iter(files.map(|file| format!("import '{file}.proto';")));
    proto3(&format!("{imports} message M {{ google.type.DateTime a = 1; confluent.type.Variant b = 2; }}"));
    proto3("import 'confluent/types/decimal.proto'; message M { confluent.type.Decimal a = 1; }");
}

#[test]
fn an_imported_message_may_move_to_another_package() {
    let using = |package: &str, fields: &str| {
        let text = format!("syntax = 'proto3'; package {package}; message P {{ {fields} }}");
        let root = format!("syntax = 'proto3'; import 'p.proto'; message M {{ {package}.P p = 1; }}");
        Schema::parse(Protobuf, &root, &[Import { name: "p.proto".into(), text }]).unwrap()
    };
    let reads = |fields| using("v2", fields).reads(&using("v1", "int32 a = 1;"), &mut Effort::of(1000));
    assert_eq!(reads("int32 a = 1; int32 b = 2;"), Ok(()));
    assert_eq!(reads("string a = 1;").unwrap_err().rule, "FIELD_SCALAR_KIND_CHANGED");
}
