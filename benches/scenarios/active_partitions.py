"""Gives each of very many partitions a small record every ten seconds, and measures PostgreSQL's WAL by the minute.

Settings are the defaults, and the records go through objects. WAL rises until the first minutes are merged again, so
judge whether it levels off with `--minutes 20`.
"""

import argparse
from statistics import mean

import brokers
import report
import storage
import stores
import wide
from counters import metrics, upkeep_errors
from flags import positive
from units import MIB
from usage import memory

WRITES_A_MINUTE = 6
WAL = "SELECT pg_current_wal_lsn() - '0/0'"
LEVEL_MINUTES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--partitions", type=positive, default=100_000, help="partitions to write to")
    add("--minutes", type=positive, default=4, help="how long to run")


def run(arguments: argparse.Namespace) -> None:
    columns, wal = {}, []
    with brokers.virga(arguments.binary, arguments.agent_flag) as agent:
        storage.create_topic(agent, arguments.partitions, {})
        writes = wide.requests(storage.TOPIC, range(arguments.partitions)) * WRITES_A_MINUTE
        for minute in range(1, arguments.minutes + 1):
            before, counted = stores.number(agent, WAL), metrics(agent)
            wide.write(agent, writes, seconds=60)
            wal.append((stores.number(agent, WAL) - before) / MIB)
            counts = metrics(agent)
            columns[f"minute {minute}"] = {
                "WAL, MiB": f"{wal[-1]:.0f}",
                "records, MiB": f"{(counts - counted)['virga_produced_bytes_total'] / MIB:.0f}",
                "checkpoints": f"{(counts - counted)['virga_checkpoints_total']}",
                "merge lag, s": f"{counts['virga_merge_lag_seconds']}",
                "index rows": f"{stores.number(agent, 'SELECT count(*) FROM virga.extents'):,}",
                "agent peak memory, MiB": f"{memory(agent.pids['broker']):.0f}",
            }
    report.table(columns)
    targets, half = report.Targets(), len(wal) // 2
    targets.at_most("MiB of WAL a minute, in the second half", mean(wal[half:]), 100)
    if len(wal) >= LEVEL_MINUTES:
        # Each stretch holds one merge of eight minutes' rows.
        targets.at_most("WAL of the last eight minutes, to the eight before", sum(wal[-8:]) / sum(wal[-16:-8]), 1.2)
    targets.at_most("pieces of upkeep that failed", upkeep_errors(counts), 0)
    targets.judge()
