"""Times new agents from their launch until `/readyz` passes, and weighs them while idle.

The cluster is first empty. Then each of many partitions gets a record from each of some idempotent producers.
"""

import argparse
import sys
import time
from typing import NamedTuple

import report
from flags import positive
from fleet import Fleet, fleet
from members import write_to_each
from topics import create_topic
from usage import memory

TOPIC = "wide"


class Starts(NamedTuple):
    seconds: list[float]
    peak_mib: float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--partitions", type=positive, default=10_000, help="partitions that hold data")
    add("--producers", type=positive, default=1, help="producers that write to every partition")
    add("--starts", type=positive, default=5, help="agents to start at each stage")
    add("--idle", type=positive, default=15, help="seconds that they then stand idle, in which a checkpoint falls")
    add("--time-limit", type=float, default=1, help="fail if an agent takes this many seconds")
    add("--memory-limit", type=positive, default=50, help="fail if an idle agent ever holds this many MiB")


def run(arguments: argparse.Namespace) -> None:
    with fleet(arguments.binary, arguments.agent_flag) as cluster:
        writer = cluster.start().broker
        stages = {"empty": measure(cluster, arguments.starts, arguments.idle)}
        create_topic(writer, TOPIC, arguments.partitions)
        for _ in range(arguments.producers):
            write_to_each(writer, TOPIC, arguments.partitions)
        stages["just written"] = measure(cluster, arguments.starts, arguments.idle)
        stages["checkpointed"] = measure(cluster, arguments.starts, arguments.idle)

    print(f"\n{arguments.partitions:,} partitions, each written by {arguments.producers} idempotent producer(s).\n")
    report.table({name: cells(starts) for name, starts in stages.items()})
    if any(max(starts.seconds) >= arguments.time_limit for starts in stages.values()):
        sys.exit(f"An agent took {arguments.time_limit:g} s or more to be ready.")
    if any(starts.peak_mib >= arguments.memory_limit for starts in stages.values()):
        sys.exit(f"An idle agent held {arguments.memory_limit} MiB or more.")


def measure(cluster: Fleet, starts: int, idle: int) -> Starts:
    agents, seconds = [], []
    for _ in range(starts):
        launched = time.monotonic()
        agents.append(cluster.start())
        seconds.append(time.monotonic() - launched)
    time.sleep(idle)
    peak_mib = max(memory(agent.process.pid) for agent in agents)
    for agent in agents:
        agent.process.kill()
    return Starts(seconds, peak_mib)


def cells(starts: Starts) -> dict[str, str]:
    return {
        "fastest start, s": f"{min(starts.seconds):.3f}",
        "slowest start, s": f"{max(starts.seconds):.3f}",
        "peak memory, MiB": f"{starts.peak_mib:.0f}",
    }
