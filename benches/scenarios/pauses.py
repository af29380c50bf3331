"""Measures how long real clients pause when agents drain, die, freeze or lose a store, and how soon they use new ones.

Each event gets a cluster of its own. Each client writes 20 records a second to each of six partitions, and a group of
the same client reads them. A pause is the longest that a partition's reader goes without a record.
"""

import argparse
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from math import inf
from typing import NamedTuple

import report
from brokers import build
from counters import metrics
from flags import positive
from fleet import Agent, Fleet, await_roster, fleet, wait_until
from flows import CLIENTS, Consumers, Producer, drivers
from topics import create_topic

PARTITIONS = 6
# franz-go asks for metadata at most every five seconds, so an event soon after its start would cost it more.
SETTLE_SECONDS = 6


class Figure(NamedTuple):
    measure: str
    seconds: dict[str, float]
    """By client, or for the agents."""
    target: float = inf


class Load(NamedTuple):
    producers: dict[str, Producer]
    consumers: dict[str, Consumers]

    def await_progress(self) -> None:
        """Waits until records that are yet to be sent have been read."""
        sent = {client: producer.rounds for client, producer in self.producers.items()}
        wait_until("records flow", lambda: all(self.consumers[c].rounds_read(PARTITIONS) > sent[c] for c in CLIENTS))

    def pauses(self, since: float) -> dict[str, float]:
        self.await_progress()
        return {client: consumers.longest_pause(since) for client, consumers in self.consumers.items()}


@contextmanager
def under_load(agents: Sequence[Agent], *, may_rebalance: bool = False) -> Iterator[Load]:
    """Fails if a send fails, or if a record is lost, or repeated other than after a rebalance."""
    await_roster(agents)
    broker, load = agents[0].broker, Load({}, {})
    with ExitStack() as stack:
        for client in CLIENTS:
            create_topic(broker, client, PARTITIONS)
            load.producers[client] = stack.enter_context(Producer(client, broker.address, client, PARTITIONS))
            load.consumers[client] = stack.enter_context(Consumers(client))
            load.consumers[client].join(broker.address, client, client)
        load.await_progress()
        time.sleep(SETTLE_SECONDS)
        yield load
        for client in CLIENTS:
            check(load.producers[client], load.consumers[client], may_rebalance=may_rebalance)


def check(producer: Producer, consumers: Consumers, *, may_rebalance: bool) -> None:
    producer.finish()
    wait_until("all is read", lambda: consumers.rounds_read(PARTITIONS) == producer.rounds)
    if consumers.revocations and not may_rebalance:
        sys.exit(f"The group of {producer.client} rebalanced.")
    for read in consumers.rounds.values():
        if (list(dict.fromkeys(read)) if consumers.revocations else read) != list(range(producer.rounds)):
            sys.exit(f"Records of {producer.client} were lost, repeated or reordered.")


def lose_one(agents: Sequence[Agent], name: str, act: Callable[[], None], target: float = inf) -> list[Figure]:
    """`act` takes the last of the agents out."""
    with under_load(agents, may_rebalance=target == inf) as load:
        since = time.monotonic()
        act()
        wait_until("the agent is routed around", lambda: all(a.brokers_shown() < len(agents) for a in agents[:-1]))
        routed_around = time.monotonic() - since
        # A draining agent's last connections close at its end.
        time.sleep(SETTLE_SECONDS)
        return [
            Figure(f"{name}: out of Metadata", {"agents": routed_around}, 5),
            Figure(f"{name}: longest pause", load.pauses(since), target),
        ]


def signal_one(cluster: Fleet, name: str, number: signal.Signals, target: float = inf) -> list[Figure]:
    agents = [cluster.start() for _ in range(3)]
    return lose_one(agents, name, lambda: agents[-1].process.send_signal(number), target)


def lose_bucket(cluster: Fleet) -> list[Figure]:
    link, url = cluster.link_to(cluster.s3)
    return lose_one([cluster.start(), cluster.start(), cluster.start(s3=url)], "one loses the bucket", link.cut)


def lose_database(cluster: Fleet) -> list[Figure]:
    link, url = cluster.link_to(cluster.database)
    return lose_one([cluster.start(), cluster.start(), cluster.start(database=url)], "one loses the database", link.cut)


def scale_out(cluster: Fleet) -> list[Figure]:
    old = cluster.start()
    with under_load([old]) as load:
        since = time.monotonic()
        new = [cluster.start() for _ in range(PARTITIONS - 1)]
        moved: dict[str, float] = {}

        # These clients connect only to brokers that they have a request for.
        def have_all_moved() -> bool:
            for client in CLIENTS:
                ports = load.producers[client].ports_in_use() & load.consumers[client].ports_in_use()
                if ports >= {agent.port for agent in new}:
                    moved.setdefault(client, time.monotonic() - since)
            return len(moved) == len(CLIENTS)

        wait_until("the clients have moved", have_all_moved, every=0.25)
        load.await_progress()
        counters = [f'virga_{way}_bytes_total{{zone="unknown"}}' for way in ("produce", "fetch")]
        if not all(metrics(agent.broker)[counter] for agent in new for counter in counters):
            sys.exit("A new agent carried no records.")
        return [Figure("from 1 to 6 agents: all in use", moved, 60)]


def outage(cluster: Fleet, seconds: int) -> list[Figure]:
    link, url = cluster.link_to(cluster.database)
    with under_load([cluster.start(database=url) for _ in range(3)]) as load:
        link.cut()
        time.sleep(seconds)
        link.heal()
        return [Figure(f"after {seconds} s without the database: flowing", load.pauses(time.monotonic()), 5)]


def nothing(cluster: Fleet) -> list[Figure]:
    with under_load([cluster.start() for _ in range(3)]) as load:
        since = time.monotonic()
        time.sleep(SETTLE_SECONDS)
        return [Figure("no event: longest pause", load.pauses(since))]


def events(outage_seconds: int) -> dict[str, Callable[[Fleet], list[Figure]]]:
    """The slowest first."""
    return {
        "freeze": lambda cluster: signal_one(cluster, "frozen", signal.SIGSTOP),
        "outage": lambda cluster: outage(cluster, outage_seconds),
        "scale-out": scale_out,
        "lose-bucket": lose_bucket,
        "lose-database": lose_database,
        "kill": lambda cluster: signal_one(cluster, "kill -9", signal.SIGKILL, target=7),
        "drain": lambda cluster: signal_one(cluster, "SIGTERM", signal.SIGTERM, target=1),
        "nothing": nothing,
    }


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--events", nargs="+", choices=list(events(0)), default=list(events(0)), help="one may be named many times")
    add("--outage", type=positive, default=60, help="seconds that all agents go without the database")
    add("--at-once", type=positive, default=4, help="clusters that run side by side")


def run(arguments: argparse.Namespace) -> None:
    binary = arguments.binary or build("virga")
    drivers()

    def stage(event: str) -> list[Figure]:
        print(f"Running {event}", file=sys.stderr)
        with fleet(binary, arguments.agent_flag) as cluster:
            return events(arguments.outage)[event](cluster)

    with ThreadPoolExecutor(arguments.at_once) as pool:
        figures = [figure for figures in pool.map(stage, arguments.events) for figure in figures]

    print("\nSeconds.\n")
    columns: dict[str, dict[str, str]] = {name: {} for name in ("target", "agents", *CLIENTS)}
    for measure, seconds, target in figures:
        columns["target"][measure] = f"{target:g}" if target < inf else ""
        for name, value in seconds.items():
            columns[name][measure] = f"{columns[name].get(measure, '')} {value:.2f}".strip()
    report.table(columns)
    missed = [f"{f.measure}: {name}" for f in figures for name, value in f.seconds.items() if value >= f.target]
    if missed:
        sys.exit("\n".join(["Missed:", *missed]))
