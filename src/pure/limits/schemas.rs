//! Schemas.

use std::time::Duration;

use super::{KIB, MIB};

/// One schema's text, as in Confluent's cloud.
pub const SCHEMA_BYTES: usize = MIB;
/// A request holds a schema as a JSON string, in which every quote takes two bytes.
pub const REGISTRY_REQUEST_BYTES: usize = 2 * SCHEMA_BYTES;
/// A schema's metadata and rule set together, or a config, as JSON. They are parsed while the ledger is locked.
pub const CONTRACT_BYTES: usize = 128 * KIB;
/// One answer that lists schemas with their texts.
pub const REGISTRY_LIST_BYTES: usize = 16 * MIB;
/// A schema's JSON once it is indented for a diff. One that would be longer is compared as it was written.
pub const SCHEMA_DIFF_BYTES: usize = 4 * SCHEMA_BYTES;
/// After this long, a diff settles for a result that is right, but longer than it need be.
pub const SCHEMA_DIFF_TIME: Duration = Duration::from_secs(1);
/// Memory for large requests to the registry while they are served, and for long lists until they are sent.
pub const REGISTRY_MEMORY: usize = 64 * MIB;
/// Every agent holds all schemas in memory.
pub const REGISTRY_SCHEMAS: usize = 50_000;
/// Schemas, versions, indexes and settings together.
pub const REGISTRY_BYTES: usize = 256 * MIB;
/// The versions of one subject. Deleting the subject removes them all in one journal entry, which must stay small.
pub const SUBJECT_VERSIONS: usize = 2_000;
/// Subjects, references, URLs and the names of types. Parsers repeat a name in everything that lies inside it.
pub const SCHEMA_NAME_BYTES: usize = 512;
/// How many schemas a schema may refer to, directly or indirectly. They are all parsed with it.
pub const SCHEMA_IMPORTS: usize = 200;
pub const SCHEMA_IMPORT_BYTES: usize = 2 * SCHEMA_BYTES;
pub const SCHEMA_REFERENCE_DEPTH: usize = 32;
/// Parsed schemas, by an estimate of their size. They lie outside the memory budget.
pub const SCHEMA_CACHE_BYTES: usize = 64 * MIB;
/// A reason may quote what a client sent, and must fit in a Produce response.
pub const SCHEMA_REASON_BYTES: usize = KIB;
/// Comparing a schema with all of a subject's versions: about a second's work.
pub const SCHEMA_STEPS: usize = 20_000_000;
/// Ends a job whose steps are unusually slow, such as those of regular expressions.
pub const SCHEMA_WORK_TIME: Duration = Duration::from_secs(10);
/// Names and references let types nest more deeply than their text does.
pub const SCHEMA_COMPARISON_DEPTH: usize = 256;
/// The stack of a thread that works on schemas. It fits the deepest recursion that these limits allow, in a debug build
/// too. Only the pages that are touched take memory.
pub const SCHEMA_STACK_BYTES: usize = 128 * MIB;
/// The parts of an Avro schema times their depth, which is what its parser copies.
pub const AVRO_NESTED_PARTS: usize = 1_000_000;
pub const PROTOBUF_PARTS: usize = 30_000;
/// The names and brackets of one option, whose parser recurses without a limit.
pub const PROTOBUF_OPTION_PARTS: usize = 64;
/// The schemas and values of a JSON Schema and of all that it refers to.
pub const JSON_PARTS: usize = 100_000;
/// How deeply `$ref`, `allOf` and the like may nest while they apply to one value. The validator's recursion is this
/// deep for each level of the payload.
pub const JSON_IN_PLACE_DEPTH: usize = 32;
/// How many subschemas may apply to one value. With references, a few lines could otherwise apply millions.
pub const JSON_IN_PLACE_SCHEMAS: usize = 10_000;
/// Different regular expressions in one JSON Schema. One that is compiled in pieces counts as several.
pub const JSON_PATTERNS: usize = 128;
/// For one match of a regular expression that looks around or back. Others take linear time.
pub const JSON_BACKTRACKS: usize = 10_000;
/// Steps for finding out why a payload does not match its schema. Each step may keep an error in memory.
pub const JSON_EXPLANATION_STEPS: usize = 100_000;
/// Different schema ids in one batch. Each record's id is compared with all those seen so far. Real batches have one or
/// two.
pub const BATCH_SCHEMA_IDS: usize = 256;
/// What is read of a header that names a schema: a GUID, and the message indexes of Protobuf's deepest nesting.
pub const SCHEMA_HEADER_BYTES: usize = 256;
/// A key or value that is decoded. As a tree, JSON takes many times its size.
pub const PAYLOAD_BYTES: usize = 4 * MIB;
/// Protobuf's own limit. JSON's parser has one of 127.
pub const PAYLOAD_DEPTH: usize = 100;
/// Checking payloads may take this many steps for each byte of the request, on top of `SCHEMA_STEPS`. That is enough
/// for batches that compress a hundredfold.
pub const PAYLOAD_STEPS_PER_BYTE: usize = 200;
/// The versions that are asked of another registry at a time. Confluent's gives no more.
pub const SOURCE_REGISTRY_PAGE: usize = 1000;
/// One answer of another registry. If a page is larger, fewer versions are asked for.
pub const SOURCE_REGISTRY_ANSWER_BYTES: usize = 32 * MIB;
/// One request to another registry, with its answer.
pub const SOURCE_REGISTRY_TIMEOUT: Duration = Duration::from_secs(30);
/// Requests to another registry at a time.
pub const SOURCE_REGISTRY_REQUESTS: usize = 8;
/// Configs take a request for each subject, so a copy that follows another registry reads them only this often.
pub const SOURCE_CONFIG_INTERVAL: Duration = Duration::from_secs(60);
/// How much of another registry goes into one journal entry, which is applied under the ledger's lock.
pub const REGISTRY_COPY_BYTES: usize = MIB;
