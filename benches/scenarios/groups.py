"""Holds many groups of real consumers on one agent, and measures its memory and its writes to the database.

Each member owns a partition, reads and commits a record, and then only sends heartbeats and fetches.
"""

import argparse
import sys
import time
from collections import Counter
from typing import NamedTuple

import brokers
import report
from brokers import Broker
from counters import metrics, requests, rows_written
from flags import positive
from members import Members, members, write_to_each
from topics import create_topic
from usage import cpu_seconds, memory

TOPIC = "shared"
PROTOCOLS = {"classic": [], "KIP-848": ["group.protocol=consumer"]}
# Checkpointing and trimming what the groups wrote as they formed then takes seconds, rather than over a minute.
BRISK_UPKEEP = "--upkeep-interval=1s"
STATISTICS_LAG_SECONDS = 11
STILL_SECONDS = 8 + STATISTICS_LAG_SECONDS


class Result(NamedTuple):
    peak_mib: float
    connections: int
    cpu_share: float
    heartbeats: int
    reassignments: int
    rows_while_forming: int
    rows_while_holding: Counter[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--protocols", nargs="+", choices=PROTOCOLS, default=list(PROTOCOLS), help="each runs on an agent of its own")
    add("--groups", type=positive, default=1000, help="consumer groups")
    add("--members", type=positive, default=3, help="members of each")
    add("--seconds", type=positive, default=60, help="how long to hold them once they have settled")
    add("--memory-limit", type=positive, default=300, help="fail if the agent ever holds this many MiB")


def run(arguments: argparse.Namespace) -> None:
    results = {}
    for protocol in arguments.protocols:
        print(f"Running {protocol} groups", file=sys.stderr)
        flags = [BRISK_UPKEEP, *arguments.agent_flag]
        with brokers.virga(arguments.binary, flags) as agent, members(agent) as clients:
            form(agent, clients, arguments.groups, arguments.members, PROTOCOLS[protocol])
            results[protocol] = hold(agent, clients, arguments.seconds)

    print(f"\n{arguments.groups:,} groups of {arguments.members} franz-go consumers on one agent.\n")
    report.table({protocol: cells(result) for protocol, result in results.items()})
    missed = [f"{name}: {miss}" for name, result in results.items() for miss in misses(result, arguments)]
    if missed:
        sys.exit("\n".join(missed))


def form(agent: Broker, clients: Members, groups: int, size: int, settings: list[str]) -> None:
    create_topic(agent, TOPIC, size)
    names = {f"{group}/{member}": f"group-{group}" for group in range(groups) for member in range(size)}
    for name, group in names.items():
        clients.join(name, group, TOPIC, settings)
    clients.wait_until("each member has one partition", lambda: all(len(clients.shares[name]) == 1 for name in names))
    write_to_each(agent, TOPIC, size)
    clients.wait_until("each member has read a record", lambda: clients.events["record"] >= len(names))

    def is_still() -> bool:
        before = group_rows(agent)
        time.sleep(STILL_SECONDS)
        return group_rows(agent) == before

    clients.wait_until("settled groups cause no writes to the database", is_still)


def hold(agent: Broker, clients: Members, seconds: int) -> Result:
    pid = agent.pids["broker"]
    rows, samples, events, cpu = group_rows(agent), metrics(agent), clients.events.total(), cpu_seconds(pid)
    time.sleep(seconds)
    cpu_share, later = (cpu_seconds(pid) - cpu) / seconds, metrics(agent)
    time.sleep(STATISTICS_LAG_SECONDS)
    return Result(
        peak_mib=memory(pid),
        connections=later["virga_connections"],
        cpu_share=cpu_share,
        heartbeats=requests(later - samples, "Heartbeat", "ConsumerGroupHeartbeat"),
        reassignments=clients.events.total() - events,
        rows_while_forming=rows.total(),
        rows_while_holding=group_rows(agent) - rows,
    )


def group_rows(agent: Broker) -> Counter[str]:
    """An agent renews its own row in `agents`, and takes its `turns` at upkeep, whether or not it has groups."""
    rows = rows_written(agent)
    del rows["agents"], rows["turns"]
    return rows


def misses(result: Result, arguments: argparse.Namespace) -> list[str]:
    # The longer of the two protocols' intervals is five seconds.
    least_heartbeats = arguments.groups * arguments.members * arguments.seconds / 10
    targets = {
        f"the agent held {result.peak_mib:.0f} MiB": result.peak_mib < arguments.memory_limit,
        f"rows were written: {dict(result.rows_while_holding)}": not result.rows_while_holding,
        "PostgreSQL counts no rows at all": result.rows_while_forming > 0,
        "too few heartbeats arrived": result.heartbeats >= least_heartbeats,
        "the groups did not stay settled": result.reassignments == 0,
    }
    return [miss for miss, is_met in targets.items() if not is_met]


def cells(result: Result) -> dict[str, str]:
    return {
        "agent peak memory, MiB": f"{result.peak_mib:.0f}",
        "connections": f"{result.connections:,}",
        "rows written while forming": f"{result.rows_while_forming:,}",
        "heartbeats while holding": f"{result.heartbeats:,}",
        "rows written while holding, `agents` and `turns` aside": f"{result.rows_while_holding.total():,}",
        "reassignments while holding": f"{result.reassignments:,}",
        "agent CPU while holding, % of a core": f"{result.cpu_share * 100:.1f}",
    }
