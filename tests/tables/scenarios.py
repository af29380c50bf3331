"""Usage: scenarios.py AGENT_URL SCENARIO [ARGUMENT]. Each writes through the agent's API, and asks real readers."""

import base64
import io
import json
import os
import sys
import time
from datetime import UTC, date, datetime
from datetime import time as time_of_day
from decimal import Decimal
from urllib.request import ProxyHandler, Request, build_opener
from uuid import UUID

import fastavro
from pyarrow.fs import S3FileSystem
from readers import Readers, connect_duckdb, same

AGENT = sys.argv[1]
DAY = 86_400_000


def call(method, path, body=None):
    request = Request(AGENT + path, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    request.method = method
    with build_opener(ProxyHandler({})).open(request, timeout=60) as answer:
        return json.loads(answer.read() or "null")


def eventually(what, holds):
    deadline = time.monotonic() + 100
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


class Topic:
    def __init__(self, name, **configs):
        self.name = name
        call("POST", "/virga/v1/topics", {"name": name, "partitions": 1, "configs": {"retention.ms": "-1"}})
        self.configure(**configs)
        call("PATCH", f"/virga/v1/topics/{name}/configs", {"virga.table": "true", "virga.table.commit.ms": "100"})
        call("PUT", f"/config/{name}-value", {"compatibility": "NONE"})

    def configure(self, **configs):
        configs = {f"virga.table.{name.replace('_', '.')}": value for name, value in configs.items()}
        if configs:
            call("PATCH", f"/virga/v1/topics/{self.name}/configs", configs)

    def details(self):
        return call("GET", f"/virga/v1/tables/{self.name}")

    def register(self, kind, schema):
        """Gives what a value of the schema begins with."""
        body = {"schemaType": kind, "schema": schema if isinstance(schema, str) else json.dumps(schema)}
        return b"\0" + call("POST", f"/subjects/{self.name}-value/versions", body)["id"].to_bytes(4)

    def write(self, values, **more):
        records = [{"value": value and {"base64": base64.b64encode(value).decode()}, **more} for value in values]
        call("POST", f"/virga/v1/topics/{self.name}/records", {"records": records})
        eventually("the table has them", lambda: self.details()["lag_records"] == 0)

    def write_avro(self, fields, values, **more):
        schema = record("Value", fields)
        frame, payloads = self.register("AVRO", schema), [io.BytesIO() for _ in values]
        for payload, value in zip(payloads, values, strict=True):
            fastavro.schemaless_writer(payload, schema, value)
        self.write([frame + payload.getvalue() for payload in payloads], **more)


def record(name, fields):
    """A field's name may be followed by an alias."""
    named = [(spelled.split(), kind) for spelled, kind in fields.items()]
    fields = [{"name": names[0], "aliases": names[1:], "type": kind} for names, kind in named]
    return {"type": "record", "name": name, "fields": fields}


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def decimal(precision):
    return logical("bytes", "decimal", precision=precision, scale=2)


def types(readers):
    avro, instant = Topic("avro"), datetime(2024, 2, 29, 1, 2, 3, 456000, UTC)
    eventually("the table is there", lambda: avro.details()["state"] == "on")
    readers.agree("avro", [])
    columns = {
        "boolean": ("boolean", True),
        "int": ("int", -(2**31)),
        "long": ("long", 2**63 - 1),
        "float": ("float", 0.5),
        "double": ("double", -1e300),
        "string": ("string", "naïve 名前 " * 9),
        "bytes": ("bytes", b"\xff" * 99),
        "fixed": ({"type": "fixed", "name": "Three", "size": 3}, b"abc"),
        "enum": ({"type": "enum", "name": "Suit", "symbols": ["HEARTS", "SPADES"]}, "SPADES"),
        "small": (decimal(5), Decimal("-123.45")),
        "medium": (decimal(18), Decimal("1234567890123456.78")),
        "large": (decimal(38), Decimal("-12345678901234567890123.45")),
        "uuid": (logical("string", "uuid"), UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")),
        "date": (logical("int", "date"), date(1969, 12, 31)),
        "time": (logical("int", "time-millis"), time_of_day(23, 59, 59, 999000)),
        "fine_time": (logical("long", "time-micros"), time_of_day(0, 0, 0, 1)),
        "instant": (logical("long", "timestamp-millis"), instant),
        "local": (logical("long", "local-timestamp-micros"), instant.replace(tzinfo=None)),
        "list": ({"type": "array", "items": ["null", record("Item", {"n": "int"})]}, [{"n": 1}, None]),
        "map": ({"type": "map", "values": {"type": "array", "items": "string"}}, {"a": ["x"], "b": []}),
        "nested": (record("Outer", {"inner": record("Inner", {"n": "long"})}), {"inner": {"n": 5}}),
    }
    fields = {name: ["null", kind] for name, (kind, _) in columns.items()} | {"union": ["null", "int", "string"]}
    full = {name: value for name, (_, value) in columns.items()}
    headers = [{"name": "h", "value": "v"}]
    avro.write_avro(fields, [full | {"union": "text"}, dict.fromkeys(fields)], key="k", headers=headers, timestamp=1)
    avro.write([None, b"no schema"])
    rows = readers.agree("avro", [full | {"union": {"string": "text"}}, {}, {}])
    kafka = {"partition": 0, "offset": 0, "timestamp": "utc 1000", "key": "6b"}
    assert rows[0]["_kafka"] == kafka | {"headers": [{"key": "h", "value": "76"}]}, rows[0]
    readers.agree("avro__rejected", [{"value": b"no schema", "reason": avro.details()["last_rejection"]}])

    protobuf = Topic("proto.buf-1")
    schema = "syntax = 'proto3'; message M { uint64 big = 1; map<int32, bool> flags = 2; repeated sint32 list = 3; }"
    protobuf.write([protobuf.register("PROTOBUF", schema) + bytes.fromhex("00 08ffffffffffffffffff01 120408071001")])
    readers.agree(protobuf.name, [{"big": Decimal(2**64 - 1), "flags": {7: True}, "list": []}])

    plain = Topic("json", schema="latest")
    names = {"名前": "名前", 'a "b" --': 'a "b" --', "a.b": "a_b", "ID": "ID", "id": "id_2", "_file": "value_file"}
    plain.register("JSON", {"properties": {name: {"type": "string"} for name in names}})
    plain.write([json.dumps(names | {"more": 1}).encode()])
    readers.agree("json", [{name: name for name in names.values()} | {"_additional": '{"more":1}'}])


def evolution(readers):
    topic, expected, past = Topic("evolving", partition="n"), [], {}

    def step(fields, value, row=None):
        topic.write_avro(fields, [value])
        expected.append(row or value)
        readers.agree(topic.name, expected)
        past[readers.table(topic.name).current_snapshot().snapshot_id] = len(expected)

    def items(fields):
        return {"type": "array", "items": record("Item", fields)}

    first = {"n": "int", "x": "float", "d": decimal(4), "old": "string", "items": items({"a": "int"})}
    value = {"n": 1, "x": 0.5, "d": Decimal("1.25"), "old": "one", "items": [{"a": 1}]}
    step(first, value)
    ids = {column["name"]: column["id"] for column in topic.details()["columns"]}
    # Added, also inside a list; then removed.
    added = {"added": 2, "items": [{"a": 2, "b": "two"}]}
    step(first | {"added": "int", "items": items({"a": "int", "b": "string"})}, value | added)
    step({"n": "int"}, {"n": 1})
    # Widened, also where the table is partitioned.
    wide = {"n": "long", "x": "double", "d": decimal(30), "items": items({"a": "long"})}
    step(wide, {"n": 2**40, "x": 0.1, "d": Decimal(10**20) + Decimal("0.01"), "items": [{"a": 2**40}]})
    # Renamed, which shows in the older rows too, and in later records of the old schema.
    expected[:] = [{("new" if name == "old" else name): row[name] for name in row} for row in expected]
    step({"n": "long", "new old": "string"}, {"n": 1, "new": "five"})
    step(first, value, expected[0])
    # Of a type that the column cannot hold.
    step({"n": "long", "x": "string"}, {"n": 1, "x": "text"}, {"n": 1, "x_string": "text"})
    now = {column["name"]: column["id"] for column in topic.details()["columns"]}
    assert all(now["new" if name == "old" else name] == id for name, id in ids.items()), (ids, now)

    for _ in range(2):
        topic.write_avro(first, [value])
        expected.append(expected[0])
    eventually("the files are joined", lambda: topic.details()["files"] == 2)
    readers.agree(topic.name, expected)
    topic.configure(partition="bucket(4, n), hour(_kafka.timestamp)")
    step({"n": "long"}, {"n": 3})

    for snapshot, count in past.items():
        rows, _ = readers.java(topic.name, snapshot)
        assert [row["n"] for row in rows] == [row["n"] for row in expected[:count]], rows
        same("PyIceberg", readers.pyiceberg(topic.name, snapshot)[0], readers.duckdb(topic.name, snapshot))
        assert len(readers.duckdb(topic.name, snapshot)) == count

    topic.write_avro(first, [value], timestamp=1)
    readers.agree(topic.name, [*expected, expected[0]])
    topic.configure(history_ms="0", retention_ms=str(DAY))
    eventually("the old row is gone", lambda: topic.details()["rows"] == len(expected))
    eventually("the snapshots have expired", lambda: len(readers.table(topic.name).snapshots()) == 1)
    readers.agree(topic.name, expected)


def pruning(readers):
    topic = Topic("pruned", partition="day(_kafka.timestamp), truncate(1, shop), bucket(2, id), paid")
    fields = {"shop": "string", "id": logical("string", "uuid"), "paid": "boolean", "n": "int", "text": "string"}
    values = [
        {"shop": "名b"[n % 2] + "x", "id": UUID(int=7), "paid": n < 3, "n": n, "text": str(n) * 99} for n in range(6)
    ]
    for n, value in enumerate(values):
        topic.write_avro(fields, [value], timestamp=n // 2 * DAY)
    rows = readers.agree(topic.name, values)
    third_day = "1970-01-03T00:00:00+00:00"
    for term, operator, value, where, wanted in [
        ("_kafka.timestamp", "gt-eq", third_day, f"_kafka.timestamp >= '{third_day}'", [4, 5]),
        ("shop", "eq", "名x", "shop = '名x'", [0, 2, 4]),
        ("paid", "eq", False, "paid = false", [3, 4, 5]),
        ("n", "lt", 2, "n < 2", [0, 1]),
        ("text", "eq", "3" * 99, f"text = '{'3' * 99}'", [3]),
        ("_kafka.offset", "eq", 5, "_kafka.offset = 5", [5]),
    ]:
        found = ([rows[n] for n in wanted], len(wanted))
        assert readers.java(topic.name, where={"type": operator, "term": term, "value": value}) == found, where
        assert readers.pyiceberg(topic.name, where=where) == found, where
        assert readers.duckdb(topic.name, where=where) == found[0], where


def bucket(readers, forbidden):
    topic = Topic("kept")
    topic.write([b"hello"])
    rows, _ = readers.pyiceberg(topic.name)
    assert [row["value"] for row in rows] == [b"hello".hex()] and readers.duckdb(topic.name) == rows
    try:
        S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region="us-east-1").open_input_file(forbidden)
    except OSError as error:
        assert "ACCESS_DENIED" in str(error), error
    else:
        raise AssertionError(f"{forbidden} could be read")


def sql(_, statements):
    print(connect_duckdb().execute(statements).fetchall())


globals()[sys.argv[2]](Readers(AGENT), *sys.argv[3:])
