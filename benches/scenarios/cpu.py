"""Compares the CPU and memory that brokers need for the same load: one write and three reads.

Virga counts with its PostgreSQL. Its round ends only once all that was written is adopted or merged.
"""

import argparse
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from statistics import median

import bare
import brokers
import report
from brokers import Broker
from comparison import cpu_cells
from counters import GETS, metrics, uploads
from flags import positive
from load import Load, Result, client
from upkeep import PROMPT, await_merged

ONE, THREE, VIRGA = "Kafka, 1 broker", "Kafka, 3 brokers", "Virga"
UPLOADED = "GiB uploaded per GiB"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--codecs", nargs="+", default=["none", "lz4"], help="compression.type")
    add("--rate", type=positive, default=64, help="MiB/s offered")
    add("--size", type=positive, default=768, help="MiB written in each round")
    add("--rounds", type=positive, default=3, help="rounds that are measured")
    add("--warm-up", type=positive, default=2, help="rounds before those, for Kafka's JVM; Virga gets one")


def run(arguments: argparse.Namespace) -> None:
    contenders: dict[str, Callable[[], AbstractContextManager[Broker]]] = {
        ONE: brokers.kafka,
        THREE: brokers.three_kafkas,
        VIRGA: partial(brokers.virga, arguments.binary, [*PROMPT, *arguments.agent_flag]),
    }
    targets = report.Targets()
    for codec in arguments.codecs:
        load = Load(arguments.rate, arguments.size, 0, codec=codec)
        results, puts = {}, {}
        for name, start in contenders.items():
            print(f"Running {codec} on {name}", file=sys.stderr)
            with start() as broker:
                results[name], puts[name] = measure(load, broker, arguments)
        print(f"\nCompression {codec}: {arguments.rounds} rounds of {load.size} MiB, offered at {load.rate} MiB/s.\n")
        report.table({name: cpu_cells(rounds) | puts[name] for name, rounds in results.items()})
        cpu = {name: median(result.billed_cpu for result in rounds) for name, rounds in results.items()}
        targets.at_most(f"{codec}: CPU, to one broker's", cpu[VIRGA] / cpu[ONE], 0.4)
        peak = {name: rounds[-1].broker_mib for name, rounds in results.items()}
        targets.at_most(f"{codec}: memory, to one broker's", peak[VIRGA] / peak[ONE], 0.3)
        targets.at_most(f"{codec}: bytes uploaded for each written", float(puts[VIRGA][UPLOADED]), 1.1)
        if codec == "none":
            least = [bare.cpu_per_gib(load.size // 2, load.rate, load.readers) for _ in range(arguments.rounds)]
            print(f"\nA bare receive, upload and three sends: {report.spread(least)} CPU s per GiB.")
            targets.at_most("none: CPU, to bare", cpu[VIRGA] / median(least), 1.8)
    targets.judge()


def measure(load: Load, broker: Broker, arguments: argparse.Namespace) -> tuple[list[Result], dict[str, str]]:
    settle = partial(await_merged, broker) if broker.http else None
    with client(load, broker) as running:
        for _ in range(1 if broker.http else arguments.warm_up):
            running.phase(load.size, settle)
        if not broker.http:
            return [running.phase(load.size) for _ in range(arguments.rounds)], {}
        before, gets = uploads(broker), metrics(broker)[GETS]
        rounds = [running.phase(load.size, settle) for _ in range(arguments.rounds)]
        gib = arguments.rounds * load.size / 1024
        requests, sent = (now - then for now, then in zip(uploads(broker), before, strict=True))
        return rounds, {
            "PUTs per GiB": f"{requests / gib:.0f}",
            "GETs per GiB": f"{(metrics(broker)[GETS] - gets) / gib:.0f}",
            UPLOADED: f"{sent / 2**30 / gib:.2f}",
        }
