//! Files that serializers import without registering them, beyond those of `google/protobuf`.

pub fn source(name: &str) -> Option<String> {
    let (folder, _) = name.rsplit_once('/')?;
    let declarations = match name.strip_suffix(".proto")? {
        "confluent/meta" => {
            "import 'google/protobuf/descriptor.proto';
            message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
            extend google.protobuf.FileOptions { Meta file_meta = 1088; }
            extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
            extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
            extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
            extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"
        }
        "confluent/type/decimal" => "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
        "google/type/date" => "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }",
        "google/type/decimal" => "message Decimal { string value = 1; }",
        "google/type/latlng" => "message LatLng { double latitude = 1; double longitude = 2; }",
        "google/type/money" => "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
        "google/type/timeofday" => {
            "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }"
        }
        _ => return None,
    };
    Some(format!("syntax = 'proto3'; package {}; {declarations}", folder.replace('/', ".")))
}
