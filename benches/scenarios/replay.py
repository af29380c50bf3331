"""Writes evenly to many partitions, waits for merging, and counts what a cold replay of one costs."""

import argparse
import os
import sys

import brokers
import report
import storage
import stores
from counters import metrics
from flags import positive
from units import MIB
from usage import memory

RECORD_BYTES = 16 * 1024
MIN_MIB_PER_GET = 2
MAX_DOWNLOAD_RATIO = 1.2
MAX_INDEX_MIB_PER_GIB = 0.25
CHECKPOINTED = "SELECT number - through FROM virga.head, virga.checkpoint"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--size", type=positive, default=2048, help="MiB to write")
    add("--partitions", type=positive, default=100, help="partitions to write to")


def run(arguments: argparse.Namespace) -> None:
    partitions, value = arguments.partitions, os.urandom(RECORD_BYTES)
    each = arguments.size * MIB // RECORD_BYTES // partitions
    with brokers.virga(arguments.binary, ["--delete-after=1s", "--backup=false", *arguments.agent_flag]) as agent:
        storage.create_topic(agent, partitions, {})
        storage.Writer(agent).write((index, None, value) for _ in range(each) for index in range(partitions))
        storage.wait_until("all is checkpointed", lambda: not stores.number(agent, CHECKPOINTED))
        unmerged = "SELECT count(*) FROM virga.extents WHERE level < 2"
        storage.wait_until("all is merged", lambda: not stores.number(agent, unmerged))
        unused = "SELECT count(*) FROM virga.objects WHERE used = 0"
        storage.wait_until("the merged objects are deleted", lambda: not stores.number(agent, unused))

        # Caches know records by their object, so they hold nothing of a new segment.
        before = metrics(agent)
        records = sum(message.value() == value for message in storage.read(agent, partitions // 2))
        replay = metrics(agent) - before
        index, peak = stores.live_index_bytes(agent), memory(agent.pids["broker"])

    gib, returned = arguments.size / 1024, records * RECORD_BYTES
    gets = replay['virga_bucket_requests_total{operation="get"}'] + replay['virga_bucket_hedges_total{operation="get"}']
    mib_per_get = returned / MIB / max(gets, 1)
    ratio = replay['virga_bucket_bytes_total{operation="get"}'] / returned
    per_gib = {
        name: before[f'virga_bucket_requests_total{{operation="{name}"}}'] / gib
        for name in ("put", "put_segment", "get")
    }
    rewritten = before['virga_upkeep_written_bytes_total{job="merge"}'] / before["virga_produced_bytes_total"]
    cells = {
        "replayed, MiB": f"{returned / MIB:.1f}",
        "GETs of the replay": f"{gets}",
        "MiB per GET": f"{mib_per_get:.1f}",
        "downloaded / returned": f"{ratio:.3f}",
        "index, MiB per GiB": f"{index / MIB / gib:.3f}",
        "PUTs of ingest objects per GiB": f"{per_gib['put']:.0f}",
        "upload requests of merging per GiB": f"{per_gib['put_segment']:.0f}",
        "GETs of merging per GiB": f"{per_gib['get']:.0f}",
        "times that merging wrote each byte": f"{rewritten:.2f}",
        "agent peak memory, MiB": f"{peak:.0f}",
    }
    report.table({"Virga": cells})
    if records != each or not gets:
        sys.exit(f"Read {records} of {each} records, in {gets} requests.")
    if mib_per_get < MIN_MIB_PER_GET or ratio > MAX_DOWNLOAD_RATIO or index / MIB / gib > MAX_INDEX_MIB_PER_GIB:
        sys.exit("A target was missed.")
