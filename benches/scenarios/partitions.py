"""Writes batches of one size to more and more partitions, and measures CPU and the time of a commit.

Five small batches in flight to few partitions cannot carry the load, so the producer is idempotent only in a last run.
"""

import argparse
import re
from collections import Counter
from pathlib import Path
from statistics import median

import brokers
import plot
import report
from counters import metrics
from flags import positive
from load import BATCH_RECORDS, FULL_BATCHES, UNHELD, Load, Result, client


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--counts", type=positive, nargs="+", default=[16, 100, 1000, 10_000], help="partitions")
    add("--rate", type=positive, default=40, help="MiB/s offered")
    add("--size", type=positive, default=440, help="MiB written in each round")
    add("--rounds", type=positive, default=3, help="rounds that are measured, after one of warm-up")
    add("--plots", type=Path, help="a folder for plots of latency and cost")


def run(arguments: argparse.Namespace) -> None:
    columns, cpu, commits, results = {}, {}, {}, {}
    # Records go to one partition until its batch is full, so batches are alike however many partitions there are.
    fewest, most = min(arguments.counts), max(arguments.counts)
    cases = {f"{count:,}": (count, UNHELD | FULL_BATCHES) for count in arguments.counts}
    for name, (count, producer) in (cases | {f"{most:,}, idempotent": (most, FULL_BATCHES)}).items():
        # With thousands of partitions, each Java client takes most of a core.
        load = Load(arguments.rate, arguments.size, 0, partitions=count, readers=1)
        load = load._replace(stride=BATCH_RECORDS, producer=producer)
        with (
            brokers.virga(arguments.binary, ["--merge-after=1h", *arguments.agent_flag]) as agent,
            client(load, agent) as running,
        ):
            running.phase(load.size)
            before = metrics(agent)
            results[name] = rounds = [running.phase(load.size) for _ in range(arguments.rounds)]
            counted = metrics(agent) - before
        cpu[name], commits[name] = [result.billed_cpu for result in rounds], commit_p99(counted)
        batches = counted['virga_batches_total{outcome="appended"}']
        columns[name] = {
            "MiB/s written": report.spread([result.mib_per_second for result in rounds], 0),
            "KiB in a batch": f"{counted['virga_produced_bytes_total'] / batches / 1024:.1f}",
            "agent and PostgreSQL CPU, s per GiB": report.spread(cpu[name]),
            "of which PostgreSQL": f"{median(result.cpu_per_gib['PostgreSQL'] for result in rounds):.2f}",
            "produce p50 / p99, ms": " / ".join(f"{produce_ms(rounds, rank):.0f}" for rank in ("p50", "p99")),
            "commit p99 is within, ms": f"{commits[name]:g}",
            "agent's peak memory, MiB": f"{rounds[-1].broker_mib:.0f}",
        }
    report.table(columns)
    if arguments.plots:
        names = {count: name for name, (count, _) in cases.items()}
        lines = {f"produce {p}": {n: produce_ms(results[it], p) for n, it in names.items()} for p in ("p99", "p50")}
        lines["commit p99"] = {count: commits[name] for count, name in names.items()}
        plot.against_partitions(arguments.plots / "latency.png", "milliseconds", lines)
        costs = {"agent and PostgreSQL": {count: median(cpu[name]) for count, name in names.items()}}
        plot.against_partitions(arguments.plots / "cost.png", "CPU seconds per GiB", costs)
    targets, least = report.Targets(), median(cpu[f"{fewest:,}"])
    for name in (f"{most:,}", f"{most:,}, idempotent"):
        targets.at_most(f"{name}: CPU, to that at {fewest} partitions", median(cpu[name]) / least, 1.5)
        targets.at_most(f"{name}: commit p99, ms", commits[name], 20)
    targets.judge()


def produce_ms(rounds: list[Result], rank: str) -> float:
    return median(result.latencies["produce"][rank] for result in rounds)


def commit_p99(counted: Counter[str]) -> float:
    """The upper bound of the histogram's bucket."""
    buckets = (
        (re.fullmatch(r'virga_journal_append_seconds_bucket{le="(.*)"}', name), n) for name, n in counted.items()
    )
    enough = 0.99 * counted["virga_journal_append_seconds_count"]
    return 1000 * min(float(bucket[1]) for bucket, count in buckets if bucket and count >= enough)
