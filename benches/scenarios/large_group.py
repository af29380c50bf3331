"""Has thousands of members join one group, and compares the agent's CPU time under the two protocols.

The topic has a partition for each member. The time runs from the first join until all members are in one epoch and
each has its own partition.
"""

import argparse
import asyncio
import resource
import sys
import time
from contextlib import AsyncExitStack
from typing import NamedTuple

import brokers
import report
from brokers import Broker
from counters import metrics
from crowd import TOPIC, Member, speak_classic, speak_kip_848
from flags import positive
from topics import create_topic
from usage import cpu_seconds
from wire import connect

PROTOCOLS = {"classic": speak_classic, "KIP-848": speak_kip_848}
PATIENCE_SECONDS = 90


class Result(NamedTuple):
    seconds: float
    cpu: float
    saves: int
    slowest_heartbeat: float
    evictions: int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--members", type=positive, default=4000, help="members of the group")
    add("--arrivals", type=float, nargs="+", default=[0, 10], help="seconds over which they start; a round for each")


def run(arguments: argparse.Namespace) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    columns, targets = {}, report.Targets()
    for seconds in arguments.arrivals:
        results = {}
        pace = f"over {seconds:g} s" if seconds else "at once"
        for protocol in PROTOCOLS:
            print(f"Running {protocol} members that start {pace}", file=sys.stderr)
            with brokers.virga(arguments.binary, arguments.agent_flag) as agent:
                create_topic(agent, TOPIC, arguments.members)
                results[protocol] = asyncio.run(settle(agent, protocol, arguments.members, seconds))
            columns[f"{protocol}, {pace}"] = cells(results[protocol])
        targets.at_most(f"KIP-848's CPU over classic's, {pace}", results["KIP-848"].cpu / results["classic"].cpu, 2)
        targets.at_most(f"members thrown out, {pace}", sum(result.evictions for result in results.values()), 0)
    print(f"\nOne group of {arguments.members:,} members on one agent.\n")
    report.table(columns)
    targets.judge()


async def settle(agent: Broker, protocol: str, count: int, arrival_seconds: float) -> Result:
    async def start(place: int, member: Member) -> None:
        await asyncio.sleep(arrival_seconds * place / count)
        await PROTOCOLS[protocol](member, count)

    async with AsyncExitStack() as connections, asyncio.TaskGroup() as running:
        members = [Member(await connections.enter_async_context(connect(agent.port))) for _ in range(count)]
        began, cpu = time.monotonic(), cpu_seconds(agent.pids["broker"])
        tasks = [running.create_task(start(place, member)) for place, member in enumerate(members)]
        while not is_settled(members):
            if time.monotonic() - began > PATIENCE_SECONDS:
                raise TimeoutError(f"the {protocol} group did not settle")
            await asyncio.sleep(0.2)
        seconds, cpu = time.monotonic() - began, cpu_seconds(agent.pids["broker"]) - cpu
        for task in tasks:
            task.cancel()
    return Result(
        seconds=seconds,
        cpu=cpu,
        saves=metrics(agent)["virga_group_saves_total"],
        slowest_heartbeat=max(member.slowest_heartbeat for member in members),
        evictions=sum(member.evictions for member in members),
    )


def is_settled(members: list[Member]) -> bool:
    if any(len(member.partitions) != 1 or member.epoch != members[0].epoch for member in members):
        return False
    return len({member.partitions[0] for member in members}) == len(members)


def cells(result: Result) -> dict[str, str]:
    return {
        "agent CPU, s": f"{result.cpu:.2f}",
        "settled after, s": f"{result.seconds:.1f}",
        "saves of the group": f"{result.saves:,}",
        "slowest heartbeat, s": f"{result.slowest_heartbeat:.2f}",
        "members thrown out": f"{result.evictions:,}",
    }
