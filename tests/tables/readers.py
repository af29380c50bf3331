"""Three readers of one catalog, whose rows are made comparable. None of them downloads anything."""

import json
import os
import subprocess
import sysconfig
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit
from uuid import UUID

import duckdb
from pyiceberg.catalog.rest import RestCatalog

EPOCH = datetime(1970, 1, 1)


def plain(value):
    """A value as JSON. A struct or a map leaves out its nulls."""
    match value:
        case dict():
            return {str(plain(key)): plain(item) for key, item in value.items() if item is not None}
        case list():
            return [plain(item) for item in value]
        case bytes():
            return value.hex()
        case Decimal() | UUID():
            return str(value)
        case datetime(tzinfo=None):
            return f"local {(value - EPOCH) // timedelta(microseconds=1)}"
        case datetime():
            return f"utc {(value - EPOCH.replace(tzinfo=UTC)) // timedelta(microseconds=1)}"
        case date():
            return f"day {(value - EPOCH.date()).days}"
        case time():
            return f"time {(datetime.combine(EPOCH, value) - EPOCH) // timedelta(microseconds=1)}"
    return value


def in_order(rows):
    return sorted(map(plain, rows), key=lambda row: (row["_kafka"]["partition"], row["_kafka"]["offset"]))


def connect_duckdb():
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
    database = duckdb.connect(config=settings)
    for name in ("avro", "httpfs", "iceberg"):
        [file] = Path(sysconfig.get_path("purelib")).glob(f"duckdb_extension_{name}/**/{name}.duckdb_extension")
        database.execute(f"LOAD '{file}'")
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        keys = [os.environ[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")]
        secret = "TYPE s3, KEY_ID ?, SECRET ?, SESSION_TOKEN ?, ENDPOINT ?, URL_STYLE 'path', USE_SSL false"
        database.execute(f"CREATE SECRET ({secret})", [*keys, urlsplit(endpoint).netloc])
    return database


class Readers:
    def __init__(self, agent):
        self.url = f"{agent}/iceberg"
        bucket = {"s3.endpoint": os.environ.get("AWS_ENDPOINT_URL"), "s3.region": "us-east-1"}
        self.catalog = RestCatalog("virga", uri=self.url, **(bucket if bucket["s3.endpoint"] else {}))
        self.database = connect_duckdb()

    @cached_property
    def judge(self):
        """It ends with its input."""
        libraries = Path(os.environ["VIRGA_TOOLS"], "tables-java/libs/*")
        frugal = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
        command = ["java", *frugal, "-cp", libraries, Path(__file__).with_name("Judge.java"), self.url]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")

    def java(self, table, snapshot=None, where=None):
        """The rows, and the number of files planned."""
        print(json.dumps({"table": table, "snapshot": snapshot, "filter": where}), file=self.judge.stdin, flush=True)
        answer = json.loads(self.judge.stdout.readline())
        return in_order(answer["rows"]), answer["files"]

    def table(self, name):
        return self.catalog.load_table(("virga", name))

    def pyiceberg(self, table, snapshot=None, where="true"):
        scan = self.table(table).scan(snapshot_id=snapshot, row_filter=where)
        return in_order(scan.to_arrow().to_pylist(maps_as_pydicts="strict")), len(list(scan.plan_files()))

    def duckdb(self, table, snapshot=None, where="true"):
        self.database.execute(f"ATTACH 'virga' AS lake (TYPE iceberg, ENDPOINT '{self.url}', AUTHORIZATION_TYPE none)")
        at = f"AT (VERSION => {snapshot})" if snapshot else ""
        result = self.database.execute(f'SELECT * FROM lake.virga."{table}" {at} WHERE {where}')
        names = [column[0] for column in result.description]
        rows = in_order(dict(zip(names, row, strict=True)) for row in result.fetchall())
        self.database.execute("DETACH lake")
        return rows

    def agree(self, table, expected):
        """Java reads the values expected, and the others read what Java does. Gives the whole rows."""
        rows, _ = self.java(table)
        same("Java", [{name: row[name] for name in row if name != "_kafka"} for row in rows], plain(expected))
        same("PyIceberg", self.pyiceberg(table)[0], rows)
        same("DuckDB", self.duckdb(table), rows)
        return rows


def same(reader, rows, expected):
    if reader == "PyIceberg":
        # It reads a null list of structs as an empty one, whoever wrote it: https://github.com/apache/arrow/issues/38809
        rows, expected = (
            [{name: it for name, it in row.items() if it != []} for row in all] for all in (rows, expected)
        )
    assert len(rows) == len(expected), f"{reader} read {len(rows)} rows, not {len(expected)}"
    for row, wanted in zip(rows, expected, strict=True):
        assert row == wanted, f"{reader} read\n{row}\nand not\n{wanted}"
