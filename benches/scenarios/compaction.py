"""Compacts one partition in which every key was written twice, and checks the result and the agent's memory."""

import argparse
import sys
import time

import brokers
import report
import storage
import stores
from counters import metrics
from flags import positive
from units import MIB
from usage import cpu_seconds, memory

OLD, NEW = b"old value", b"new value"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--keys", type=positive, default=10_000_000, help="different keys")
    add("--memory", type=positive, default=512, help="fail if the agent ever holds more MiB than this")


def run(arguments: argparse.Namespace) -> None:
    keys = arguments.keys
    flags = ["--upkeep-interval=5s", "--delete-after=5s", "--backup=false"]
    with brokers.virga(arguments.binary, [*flags, *arguments.agent_flag]) as agent:
        storage.create_topic(agent, 1, {})
        storage.Writer(agent).write((0, b"key %012d" % key, value) for value in (OLD, NEW) for key in range(keys))
        pid, began = agent.pids["broker"], time.monotonic()
        cpu = cpu_seconds(pid)
        storage.set_configs(agent, {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0"})
        compacted = "SELECT max(compacted) FROM virga.partitions"
        storage.wait_until("all is compacted", lambda: stores.number(agent, compacted) == 2 * keys)
        seconds, cpu, peak, counts = time.monotonic() - began, cpu_seconds(pid) - cpu, memory(pid), metrics(agent)

        right = total = 0
        for message in storage.read(agent, 0):
            right += (message.offset(), message.key(), message.value()) == (keys + total, b"key %012d" % total, NEW)
            total += 1

    downloaded = counts['virga_upkeep_read_bytes_total{job="compaction"}']
    cells = {
        "records before": f"{2 * keys:,}",
        "records after": f"{total:,}",
        "MiB before": f"{counts['virga_produced_bytes_total'] / MIB:.0f}",
        "passes": f"{counts['virga_compaction_passes_total']}",
        "MiB downloaded": f"{downloaded / MIB:.0f}",
        "seconds": f"{seconds:.0f}",
        "agent CPU seconds": f"{cpu:.0f}",
        "agent peak memory, MiB": f"{peak:.0f}",
    }
    report.table({"Virga": cells})
    if not right == total == keys:
        sys.exit(f"{right} of {total} records are the expected ones.")
    if peak > arguments.memory:
        sys.exit("The memory target was missed.")
