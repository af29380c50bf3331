"""Counts record bytes between zones, and downloads in each, with three zones of two agents.

Each zone has one producer, and five groups that each read everything. Every client names its zone, and bootstraps from
an agent of the first zone.
"""

import argparse
import sys
import time
from collections import Counter
from contextlib import ExitStack
from typing import NamedTuple

import report
from counters import metrics
from flags import positive
from fleet import Fleet, await_roster, fleet, wait_until
from flows import CLIENTS, Consumers, Producer
from topics import create_topic
from units import MIB

TOPIC, PARTITIONS = "shared", 6
ZONES = ("a", "b", "c")
GROUPS = ("Java", "librdkafka", "librdkafka", "franz-go", "franz-go")
WAYS = ("produce", "fetch")
# A driver's members share a pipe, which keeps a line whole only up to 4 KiB.
RECORD_BYTES = 1900


class Traffic(NamedTuple):
    """Of one zone, in bytes."""

    produced: int
    fetched: int
    foreign: int
    """To and from clients that were not known to be in the zone."""
    from_peers: int
    downloads_per_byte: float
    hedges: int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--delays", nargs="+", type=int, default=[0, 15], help="seconds by which the groups start late, in each run")
    add("--seconds", type=positive, default=25, help="how long to write")
    add("--download-limit", type=float, default=1.1, help="fail if a zone downloads each byte more often")


def run(arguments: argparse.Namespace) -> None:
    missed = []
    for delay in arguments.delays:
        with fleet(arguments.binary, arguments.agent_flag) as cluster:
            zones = measure(cluster, delay, arguments.seconds)
        print(f"\nGroups that start {delay} s late.\n" if delay else "\nGroups at the tail.\n")
        report.table({f"zone {zone}": cells(traffic) for zone, traffic in zones.items()})
        for zone, traffic in zones.items():
            if traffic.foreign or not traffic.produced or not traffic.fetched:
                missed.append(f"Records of zone {zone} crossed zones.")
            if not 0 < traffic.downloads_per_byte <= arguments.download_limit:
                missed.append(f"Zone {zone} downloaded each byte {traffic.downloads_per_byte:.2f} times.")
    if missed:
        sys.exit("\n".join(missed))


def measure(cluster: Fleet, delay: int, seconds: int) -> dict[str, Traffic]:
    zones = {zone: [cluster.start("--zone", zone) for _ in range(2)] for zone in ZONES}
    # Then the first zone's agents have heard of all the others too.
    time.sleep(1)
    for agents in zones.values():
        await_roster(agents)
    broker = zones[ZONES[0]][0].broker
    create_topic(broker, TOPIC, PARTITIONS)

    with ExitStack() as stack:
        readers = {client: stack.enter_context(Consumers(client)) for client in CLIENTS}

        def join_groups() -> None:
            for zone in ZONES:
                for number, client in enumerate(GROUPS):
                    readers[client].join(broker.address, f"{zone}{number}", TOPIC, [f"client.id=virga_az={zone}"])

        if not delay:
            join_groups()
            expected = {client: len(ZONES) * GROUPS.count(client) for client in CLIENTS}
            wait_until("the groups have formed", lambda: all(readers[c].assignments >= expected[c] for c in CLIENTS))
        producers = [
            Producer(client, broker.address, TOPIC, PARTITIONS, [f"client.id=virga_az={zone}"], RECORD_BYTES)
            for client, zone in zip(CLIENTS, ZONES, strict=True)
        ]
        for producer in producers:
            stack.enter_context(producer)
        # The pipe to a producer that has not started takes only a few rounds.
        wait_until("every producer writes", lambda: all(producer.rounds > 10 for producer in producers))
        if delay:
            time.sleep(delay)
            join_groups()
        time.sleep(max(seconds - delay, 0))
        for producer in producers:
            producer.finish()
        due = sum(producer.rounds for producer in producers) * PARTITIONS * len(GROUPS) * len(ZONES)
        wait_until("every group has read everything", lambda: sum(each.records for each in readers.values()) == due)

    counted = {zone: sum((metrics(agent.broker) for agent in agents), Counter[str]()) for zone, agents in zones.items()}
    written = sum(record_bytes(samples, "produce", "same", "other", "unknown") for samples in counted.values())
    return {zone: traffic(samples, written) for zone, samples in counted.items()}


def record_bytes(samples: Counter[str], way: str, *localities: str) -> int:
    return sum(samples[f'virga_{way}_bytes_total{{zone="{locality}"}}'] for locality in localities)


def traffic(samples: Counter[str], written: int) -> Traffic:
    return Traffic(
        produced=record_bytes(samples, "produce", "same"),
        fetched=record_bytes(samples, "fetch", "same"),
        foreign=sum(record_bytes(samples, way, "other", "unknown") for way in WAYS),
        from_peers=samples["virga_peer_received_bytes_total"],
        downloads_per_byte=samples['virga_bucket_bytes_total{operation="get"}'] / written,
        hedges=samples["virga_peer_hedges_total"] + samples['virga_bucket_hedges_total{operation="get"}'],
    )


def cells(traffic: Traffic) -> dict[str, str]:
    return {
        "MiB produced": f"{traffic.produced / MIB:.1f}",
        "MiB fetched": f"{traffic.fetched / MIB:.1f}",
        "MiB between the zone's agents": f"{traffic.from_peers / MIB:.1f}",
        "record bytes across zones": f"{traffic.foreign}",
        "downloads of each byte written": f"{traffic.downloads_per_byte:.2f}",
        "hedged reads": f"{traffic.hedges}",
    }
