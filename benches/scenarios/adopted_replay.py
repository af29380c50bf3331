"""Times a cold replay of one partition on modelled S3 Standard, from adopted objects and from merged segments.

The merged topic is a compacted one, which is never adopted. Its records are too young to be compacted.
"""

import argparse
import os
import sys
import time
from statistics import median

import report
import storage
from counters import metrics
from flags import positive
from fleet import fleet
from modelled import modelled_s3
from scenarios.cpu import GETS, PROMPT, await_merged
from storage import MIB

PARTITIONS, RECORD_BYTES = 16, 1 << 16
CONFIGS = {"adopted": {}, "merged": {"cleanup.policy": "compact", "min.compaction.lag.ms": "86400000"}}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--size", type=positive, default=1024, help="MiB to write")
    add("--rounds", type=positive, default=9, help="partitions to replay, one after another")


def run(arguments: argparse.Namespace) -> None:
    value, each = os.urandom(RECORD_BYTES), arguments.size * MIB // RECORD_BYTES // PARTITIONS
    columns, seconds = {}, {}
    for name, configs in CONFIGS.items():
        with modelled_s3() as s3, fleet(arguments.binary, arguments.agent_flag) as cluster:
            writer = cluster.start(*PROMPT)
            storage.create_topic(writer.broker, PARTITIONS, configs)
            storage.Writer(writer.broker).write((n % PARTITIONS, b"key", value) for n in range(each * PARTITIONS))
            await_merged(writer.broker)
            counts = metrics(writer.broker)
            writer.process.terminate()
            writer.process.wait()

            reader, rounds = cluster.start("--upkeep-interval=1h", s3=s3.url).broker, []
            for partition in range(min(arguments.rounds, PARTITIONS)):
                began = time.monotonic()
                if sum(message.value() == value for message in storage.read(reader, partition)) != each:
                    sys.exit("Records are missing.")
                rounds.append(time.monotonic() - began)
            gets = metrics(reader)[GETS] / len(rounds)
        seconds[name], adopted = (
            median(rounds),
            counts["virga_adopted_bytes_total"] / counts["virga_produced_bytes_total"],
        )
        columns[name] = {
            "share of the bytes that was adopted": f"{adopted:.2f}",
            f"seconds for {each * RECORD_BYTES // MIB} MiB": report.spread(rounds),
            "GETs": f"{gets:.0f}",
        }
        if name == "adopted" and adopted < 1 / 2:
            sys.exit("Too little was adopted to tell.")
    report.table(columns)
    targets = report.Targets()
    targets.at_most("time from adopted objects, to that from segments", seconds["adopted"] / seconds["merged"], 1)
    targets.judge()
