"""Puts a steady load on a broker with the client in `client/`, and measures what it costs."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from brokers import Broker
from units import MIB
from usage import cpu_seconds, peak_memory

PRODUCER_MEMORY = 256 * MIB
# A producer that never waits for itself: neither for one of five requests in flight, nor for memory for its batches.
UNHELD: dict[str, object] = {
    "enable.idempotence": "false",
    "max.in.flight.requests.per.connection": 1000,
    "batch.size": 65536,
}
BATCH_RECORDS = 15
FULL_BATCHES: dict[str, object] = {"batch.size": 16384, "linger.ms": 50}


class Load(NamedTuple):
    """`benches/run --help` gives the units."""

    rate: int
    size: int
    warm_up: int
    record_size: int = 1024
    partitions: int = 16
    readers: int = 3
    codec: str = "none"
    linger: int = 50
    remote_readers: int = 0
    """They name the zone `remote`."""
    stride: int = 1
    """Records that go to one partition before the next has its turn."""
    topic: Mapping[str, str] = {}
    producer: Mapping[str, object] = {}

    def producer_settings(self) -> dict[str, object]:
        """An idempotent producer has five requests in flight, so to outlast a 250 ms flush they must be large."""
        return {
            "acks": "all",
            "enable.idempotence": "true",
            "compression.type": self.codec,
            "linger.ms": self.linger,
            # Every open or unacknowledged batch takes its full size out of the producer's memory.
            "batch.size": min(1_000_000, PRODUCER_MEMORY // (8 * self.partitions)),
            "buffer.memory": PRODUCER_MEMORY,
            "max.request.size": 8 * MIB,
            "send.buffer.bytes": -1,
            **self.producer,
        }

    def consumer_settings(self) -> dict[str, object]:
        return {"auto.offset.reset": "none", "receive.buffer.bytes": -1, "max.poll.records": 100_000}


class Result(NamedTuple):
    records: int
    mib_per_second: float
    latencies: dict[str, dict[str, float]]
    """Milliseconds, by kind and percentile."""
    cpu_per_gib: dict[str, float]
    peak_mib: dict[str, float]

    @property
    def billed_cpu(self) -> float:
        """MinIO stands for S3, which is billed by the request."""
        return sum(seconds for name, seconds in self.cpu_per_gib.items() if name not in ("MinIO", "client"))

    @property
    def broker_mib(self) -> float:
        return sum(mib for name, mib in self.peak_mib.items() if name.startswith("broker"))

    def cells(self) -> dict[str, str]:
        column = {"records written and checked": f"{self.records:,}", "MiB/s written": f"{self.mib_per_second:.1f}"}
        for kind, percentiles in self.latencies.items():
            column[f"{kind} {' / '.join(percentiles)}, ms"] = " / ".join(f"{ms:.1f}" for ms in percentiles.values())
        return column


class Client(NamedTuple):
    load: Load
    broker: Broker
    process: subprocess.Popen[bytes]

    def phase(self, mebibytes: int, settle: Callable[[], None] | None = None) -> Result:
        """Writes and reads so much. What the broker does until `settle` returns is counted too."""
        assert self.process.stdin and self.process.stdout
        pids = self.broker.pids | {"client": self.process.pid}
        with peak_memory(self.broker.pids) as peaks:
            before = {name: cpu_seconds(pid) for name, pid in pids.items()}
            self.process.stdin.write(b"%d\n" % (mebibytes * MIB // self.load.record_size))
            self.process.stdin.flush()
            phase = json.loads(self.process.stdout.readline() or sys.exit("The client failed."))
            if settle:
                settle()
            spent = {name: cpu_seconds(pid) - before[name] for name, pid in pids.items()}

        mib = phase["records"] * self.load.record_size / MIB
        cpu_per_gib = {name: seconds * 1024 / mib for name, seconds in spent.items()}
        return Result(phase["records"], mib / phase["seconds"], phase["latencies"], cpu_per_gib, peaks)


@contextmanager
def client(load: Load, broker: Broker, security: Mapping[str, str] = {}) -> Iterator[Client]:
    """`security` holds the settings with which every client connects."""
    # Earlier runs must not leave their writing to this one.
    os.sync()
    command = client_command(load, broker, security)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Client(load, broker, process)


def measure(load: Load, broker: Broker, security: Mapping[str, str] = {}) -> Result:
    with client(load, broker, security) as running:
        running.phase(load.warm_up)
        return running.phase(load.size)


def client_command(load: Load, broker: Broker, security: Mapping[str, str] = {}) -> list[str]:
    plan = {
        "broker": broker.address,
        "recordsPerSecond": load.rate * MIB / load.record_size,
        "recordSize": load.record_size,
        "partitions": load.partitions,
        "stride": load.stride,
        "replicas": broker.replicas,
        "topic": load.topic,
        "readers": load.readers,
        "remoteReaders": load.remote_readers,
        "security": security,
        "producer": load.producer_settings(),
        "consumer": load.consumer_settings(),
    }
    jvm = ["-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    return ["java", *jvm, "-cp", compiled_client(), "SteadyLoad", json.dumps(plan)]


@cache
def compiled_client() -> str:
    """Gives the class path. `tests/run` removes the temporary folder."""
    classes, libraries = mkdtemp(), f"{os.environ['VIRGA_TOOLS']}/kafka/libs/*"
    sources = Path(__file__).parent.glob("client/*.java")
    subprocess.run(["javac", "-proc:none", "-cp", libraries, "-d", classes, *sources], check=True)
    return f"{classes}:{libraries}"
