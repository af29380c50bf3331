"""Times inline writes through many agents at once, while every commit waits for a standby that is 5 ms away.

Each agent has one writer, which sends records of 1 KiB one at a time.
"""

import argparse
import asyncio
from contextlib import ExitStack
from statistics import median, quantiles

import pinned
import report
import wire
from flags import positive
from fleet import Agent, Fleet, await_roster, fleet
from standby import synchronous_standby

ROUND_TRIP_SECONDS = 0.005
BATCH = wire.batch(bytes(1024))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--agents", type=positive, default=12, help="those of the large cluster")
    add("--clusters", type=positive, default=4, help="clusters of one agent that share the server")
    add("--rate", type=positive, default=20, help="records a second of each writer that is paced")
    add("--seconds", type=positive, default=6, help="how long each case is measured")


def run(arguments: argparse.Namespace) -> None:
    paces = {f"{arguments.rate} a second": arguments.rate, "back to back": None}
    shapes = {
        "one agent": (1, 1),
        f"{arguments.agents} agents": (1, arguments.agents),
        f"{arguments.clusters} clusters": (arguments.clusters, 1),
    }
    columns: dict[str, dict[str, str]] = {name: {} for name in shapes}
    p50: dict[tuple[str, str], float] = {}
    with synchronous_standby(ROUND_TRIP_SECONDS):
        for name, (clusters, size) in shapes.items():
            with ExitStack() as stack:
                fleets = [stack.enter_context(fleet(arguments.binary, arguments.agent_flag)) for _ in range(clusters)]
                agents = [agent for cluster in fleets for agent in start(cluster, size)]
                asyncio.run(measure(agents, 1, None))
                for pace, rate in paces.items():
                    latencies = asyncio.run(measure(agents, arguments.seconds, rate))
                    p50[name, pace], p99 = median(latencies), quantiles(latencies, n=100)[-1]
                    columns[name][f"{pace}: produce p50 / p99, ms"] = f"{p50[name, pace]:.1f} / {p99:.1f}"
                    columns[name][f"{pace}: appends a second"] = f"{len(latencies) / arguments.seconds:.0f}"
                pinned.check_all_went_inline(agents)
    report.table(columns)

    targets, (alone, *others) = report.Targets(), shapes
    for name, limit in zip(others, (3, 1.5), strict=True):
        for pace in paces:
            targets.at_most(f"p50 of {name} to one agent's, {pace}", p50[name, pace] / p50[alone, pace], limit)
    targets.judge()


def start(cluster: Fleet, size: int) -> list[Agent]:
    agents = [cluster.start() for _ in range(size)]
    await_roster(agents)
    pinned.create_topic(agents[0])
    return agents


async def measure(agents: list[Agent], seconds: int, rate: int | None) -> list[float]:
    writers = await asyncio.gather(*(pinned.write(agent, BATCH, seconds, rate) for agent in agents))
    return [latency for latencies in writers for latency in latencies]
