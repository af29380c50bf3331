"""Copies a topic from Apache Kafka into Virga, with `virga import` and with MirrorMaker 2 as the manual tunes it.

Each is measured from its first records to its last, so MirrorMaker's start does not count. The import's CPU is that of
the agent and PostgreSQL. MirrorMaker's is that of its own process alone, although the agent works for it too.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import api
import brokers
import report
import storage
from brokers import Broker
from flags import positive
from storage import PATIENCE_SECONDS, TOPIC
from units import MIB
from usage import cpu_seconds, memory

RECORD_BYTES = 1024
MEMORY_MIB = 512
IMPORT, MIRROR = "virga import", "MirrorMaker 2"

Copier = Callable[[Broker, Broker, Path], AbstractContextManager[dict[str, int]]]
"""Takes the source, the agent and a folder. It gives the processes that it starts, by name."""


class Result(NamedTuple):
    mib_per_second: float
    cpu_per_gib: dict[str, float]
    peak_mib: dict[str, float]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--size", type=positive, default=2048, help="MiB to copy")
    add("--partitions", type=positive, default=16, help="partitions of the topic")


def run(arguments: argparse.Namespace) -> None:
    if not Path(os.environ["VIRGA_TOOLS"], "mirror-maker/libs").is_dir():
        sys.exit("MirrorMaker is not installed; run tests/run --install --long")
    records = arguments.size * MIB // RECORD_BYTES
    with brokers.kafka() as kafka:
        storage.create_topic(kafka, arguments.partitions, {})
        values = [random.randbytes(RECORD_BYTES) for _ in range(1000)]
        storage.Writer(kafka).write((n // 100 % arguments.partitions, None, values[n % 1000]) for n in range(records))
        copiers: dict[str, Copier] = {IMPORT: importing, MIRROR: mirroring}
        results = {name: measure(copier, kafka, records, arguments) for name, copier in copiers.items()}

    print(f"{arguments.size} MiB in {arguments.partitions} partitions, as records of {RECORD_BYTES} bytes.\n")
    report.table({name: cells(result) for name, result in results.items()})
    ours, theirs, targets = results[IMPORT], results[MIRROR], report.Targets()
    targets.at_least("speed, to MirrorMaker's", ours.mib_per_second / theirs.mib_per_second, 2)
    cpu = ours.cpu_per_gib["agent"] + ours.cpu_per_gib["PostgreSQL"]
    targets.at_most("CPU per GiB, to MirrorMaker's", cpu / theirs.cpu_per_gib["MirrorMaker"], 0.25)
    targets.at_most("the agent's peak memory, to its budget", ours.peak_mib["agent"] / MEMORY_MIB, 1)
    targets.judge()


def measure(copier: Copier, kafka: Broker, records: int, arguments: argparse.Namespace) -> Result:
    with TemporaryDirectory() as folder:
        source = Path(folder, "source.properties")
        source.write_text(f"bootstrap.servers={kafka.address}\n")
        flags = [f"--source=old={source}", f"--memory={MEMORY_MIB}MiB", "--merge-after=1h", *arguments.agent_flag]
        os.sync()
        with brokers.virga(arguments.binary, flags) as agent, copier(kafka, agent, Path(folder)) as own:
            pids = own | {"agent" if name == "broker" else name: pid for name, pid in agent.pids.items()}
            pids["Kafka"] = kafka.pids["broker"]
            first, began = await_records(agent, 1), time.monotonic()
            before = {name: cpu_seconds(pid) for name, pid in pids.items()}
            last, ended = await_records(agent, records), time.monotonic()
            if last != records or first == last:
                sys.exit(f"{first} records came at once, and {last} of {records} in the end.")
            mib = (last - first) * RECORD_BYTES / MIB
            cpu = {name: (cpu_seconds(pid) - before[name]) * 1024 / mib for name, pid in pids.items()}
            return Result(mib / (ended - began), cpu, {name: memory(pids[name]) for name in ["agent", *own]})


@contextmanager
def importing(_kafka: Broker, agent: Broker, _folder: Path) -> Iterator[dict[str, int]]:
    api.call(agent, "POST", "/virga/v1/imports/old/start", {})
    yield {}


@contextmanager
def mirroring(kafka: Broker, agent: Broker, folder: Path) -> Iterator[dict[str, int]]:
    [settings] = re.findall(
        r"```properties\n(clusters = .*?)```", (brokers.ROOT / "docs/migrating.md").read_text(), re.S
    )
    settings = settings.replace("kafka.example:9092", kafka.address).replace("virga.example:9092", agent.address)
    # The manual has every record's offset translated, which is exact but costs CPU.
    (folder / "mm2.properties").write_text(f"{settings}offset.lag.max = 100000\nplugin.discovery = service_load\n")
    jvm = ["java", "-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    command = [*jvm, "-cp", f"{os.environ['VIRGA_TOOLS']}/mirror-maker/libs/*"]
    command += ["org.apache.kafka.connect.mirror.MirrorMaker", "mm2.properties", "--clusters", "virga"]
    with subprocess.Popen(command, cwd=folder, stdout=sys.stderr) as process:
        try:
            yield {"MirrorMaker": process.pid}
        finally:
            process.kill()


def await_records(agent: Broker, wanted: int) -> int:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        listed = api.call(agent, "GET", "/virga/v1/topics")["topics"]
        found: int = sum(topic["records"] for topic in listed if topic["name"] == TOPIC)
        if found >= wanted:
            return found
        time.sleep(0.05)
    sys.exit(f"Gave up waiting for {wanted} records.")


def cells(result: Result) -> dict[str, str]:
    column = {"MiB/s": f"{result.mib_per_second:.0f}"}
    column |= {f"{name} CPU, s per GiB": f"{seconds:.2f}" for name, seconds in result.cpu_per_gib.items()}
    return column | {f"{name} peak memory, MiB": f"{mib:.0f}" for name, mib in result.peak_mib.items()}
