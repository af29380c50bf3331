"""Apache Iceberg's sink for Kafka Connect, as one standalone worker that writes a table into a folder."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import brokers
from brokers import Broker


class Sink(NamedTuple):
    pid: int
    metadata: Path

    def rows(self) -> int:
        try:
            version = (self.metadata / "version-hint.text").read_text().strip()
            snapshots = json.loads((self.metadata / f"v{version}.metadata.json").read_text())["snapshots"]
        except FileNotFoundError:
            return 0
        return max((int(snapshot["summary"]["total-records"]) for snapshot in snapshots), default=0)


@contextmanager
def running(source: Broker, topic: str, schema: str, commit_ms: int) -> Iterator[Sink]:
    tools = Path(os.environ.get("VIRGA_TOOLS", brokers.ROOT / ".tools"))
    if not (tools / "tables-java").exists():
        sys.exit("The sink is not installed. Run `tests/run --long tables::` once.")
    (port,) = brokers.free_ports(1)
    with TemporaryDirectory() as folder:
        # MirrorMaker's Connect is 4.1. The sink needs a class that Kafka 4.4 has moved.
        libraries = f"{folder}:{tools}/tables-java/libs/*:{tools}/mirror-maker/libs/*"
        converter = brokers.ROOT / "benches/connect/AvroValues.java"
        subprocess.run(["javac", "-proc:none", "-cp", libraries, "-d", folder, str(converter)], check=True)
        worker = {
            "bootstrap.servers": source.address,
            "listeners": f"http://127.0.0.1:{port}",
            "offset.storage.file.filename": f"{folder}/offsets",
            # An idle task looks for the order to commit only so often.
            "offset.flush.interval.ms": "1000",
            "plugin.discovery": "service_load",
            "key.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
            "value.converter": "AvroValues",
            "value.converter.schema": schema,
        }
        connector = {
            "name": "sink",
            "connector.class": "org.apache.iceberg.connect.IcebergSinkConnector",
            "topics": topic,
            "iceberg.tables": "bench.events",
            "iceberg.tables.auto-create-enabled": "true",
            "iceberg.catalog.type": "hadoop",
            "iceberg.catalog.warehouse": f"file://{folder}/warehouse",
            "iceberg.kafka.bootstrap.servers": source.address,
            "iceberg.kafka.auto.offset.reset": "earliest",
            "iceberg.control.commit.interval-ms": str(commit_ms),
        }
        files = [Path(folder, name) for name in ("worker.properties", "sink.properties")]
        for file, settings in zip(files, (worker, connector), strict=True):
            file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        services = Path(folder, "META-INF/services")
        services.mkdir(parents=True)
        (services / "org.apache.kafka.connect.storage.Converter").write_text("AvroValues\n")
        (services / "org.apache.kafka.connect.sink.SinkConnector").write_text(f"{connector['connector.class']}\n")
        command = ["java", "-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-cp", libraries]
        command += ["org.apache.kafka.connect.cli.ConnectStandalone", *map(str, files)]
        with brokers.server(command, os.environ, port, Path(folder)) as pid:
            yield Sink(pid, Path(folder, "warehouse/bench/events/metadata"))
