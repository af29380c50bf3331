"""Finds one value among a million records, beside kcat reading them all, and times the tail during searches.

The records are orders, as JSON text and as Avro, and the wanted one is written last. `virga consume --contains` and
kcat take turns on one agent. kcat runs with its defaults and with a queue that never fills, and the faster counts. The
tail is that of a topic with `virga.latency=low`, where a delay of milliseconds shows.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from statistics import median
from typing import NamedTuple

import api
import brokers
import report
import storage
from brokers import Broker
from flags import positive
from load import UNHELD, Load, client
from upkeep import NO_UPKEEP
from usage import cpu_seconds, every
from wire import varint

PARTITIONS = 6
DIFFERENT_VALUES = 8192
# It has as many digits as the other orders' numbers. In Avro it is found only by decoding.
WANTED = 481_516_234
UNBOUNDED_QUEUE = ["-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2097151"]
SEARCH = "virga consume --contains"


class Order(NamedTuple):
    number: int
    placed: int
    cents: int
    customer: str
    email: str
    street: str
    city: str
    status: str
    items: list[tuple[str, int]]


TEXTS = ("customer", "email", "street", "city", "status")
ITEM = [{"name": "sku", "type": "string"}, {"name": "quantity", "type": "int"}]
FIELDS = [
    {"name": "number", "type": "long"},
    {"name": "placed", "type": {"type": "long", "logicalType": "timestamp-millis"}},
    {"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    *({"name": name, "type": "string"} for name in TEXTS),
    {"name": "items", "type": {"type": "array", "items": {"type": "record", "name": "Item", "fields": ITEM}}},
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--records", type=positive, default=1_000_000, help="records in the topic")
    add("--rounds", type=positive, default=3, help="rounds that are measured, after one of warm-up")
    # Every ten seconds or so, a new WAL segment or the kernel's writeback delays a commit, with a search or without.
    # Among many short rounds, the median is one that had neither.
    add("--tail-rounds", type=positive, default=15, help="rounds in which the tail is timed")
    add("--seconds", type=positive, default=2, help="how long the tail is timed in each round, alone and beside")


def run(arguments: argparse.Namespace) -> None:
    binary = (arguments.binary or brokers.build("virga")).resolve()
    targets, columns = report.Targets(), {}
    for name, encoder in {"JSON text": as_json, "Avro": as_avro}.items():
        with brokers.virga(binary, [*NO_UPKEEP, *arguments.agent_flag]) as agent:
            size = fill(agent, encoder(agent), arguments.records)
            columns[name] = {"bytes in a value": f"{size:.0f}"} | race(arguments, binary, agent, name, targets)
            # Decoding makes this the search that takes the most CPU.
            if encoder is as_avro:
                columns[name] |= time_the_tail(arguments, binary, agent, targets)
    print(f"\n{arguments.records:,} records on {PARTITIONS} partitions; medians and ranges of the rounds.\n")
    report.table(columns)
    targets.judge()


def orders() -> Iterator[Order]:
    noise = random.Random(0)
    while True:
        name = noise.randbytes(6).hex()
        yield Order(
            number=noise.randrange(10**9),
            placed=1_800_000_000_000 + noise.randrange(10**9),
            cents=noise.randrange(100_000),
            customer=f"Customer {name}",
            email=f"{name}@mail.example",
            street=f"{noise.randrange(300)} {noise.choice(['Station Road', 'High Street', 'Mill Lane'])}",
            city=noise.choice(["Leeds", "Rotterdam", "Valencia", "Turku"]),
            status=noise.choice(["placed", "paid", "shipped"]),
            items=[(f"SKU-{noise.randbytes(5).hex()}", noise.randrange(1, 9)) for _ in range(noise.randrange(1, 6))],
        )


def as_json(_: Broker) -> Callable[[Order], bytes]:
    def encode(order: Order) -> bytes:
        items = [{"sku": sku, "quantity": quantity} for sku, quantity in order.items]
        return json.dumps(order._asdict() | {"items": items}).encode()

    return encode


def as_avro(agent: Broker) -> Callable[[Order], bytes]:
    schema = json.dumps({"type": "record", "name": "Order", "fields": FIELDS})
    frame = b"\0" + api.register_schema(agent, storage.TOPIC, schema).to_bytes(4)

    def sized(content: bytes) -> bytes:
        return varint(len(content)) + content

    def encode(order: Order) -> bytes:
        numbers = varint(order.number) + varint(order.placed) + sized(order.cents.to_bytes(3))
        texts = b"".join(sized(getattr(order, name).encode()) for name in TEXTS)
        items = b"".join(sized(sku.encode()) + varint(quantity) for sku, quantity in order.items)
        return frame + numbers + texts + varint(len(order.items)) + items + varint(0)

    return encode


def fill(agent: Broker, encode: Callable[[Order], bytes], count: int) -> float:
    """Gives the mean size of a value."""
    some = orders()
    values = [encode(next(some)) for _ in range(DIFFERENT_VALUES)]
    others = ((n % PARTITIONS, b"order-%d" % n, values[n % len(values)]) for n in range(count - 1))
    storage.create_topic(agent, PARTITIONS, {})
    storage.Writer(agent).write(chain(others, [(PARTITIONS - 1, b"last", encode(next(some)._replace(number=WANTED)))]))
    return sum(map(len, values)) / len(values)


def search(binary: Path, agent: Broker) -> None:
    """It has no --count, so it goes through every partition to its end."""
    command = [str(binary), "consume", storage.TOPIC, "--contains", str(WANTED), "--url", f"http://{agent.http}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode or done.stderr or [json.loads(it)["number"] for it in done.stdout.splitlines()] != [WANTED]:
        sys.exit(f"The search did not find exactly the wanted record: {done}")


def kcat(agent: Broker, count: int, settings: list[str]) -> None:
    """With a count, it ends at the last record and does not wait to be told of the end."""
    command = [f"{os.environ['VIRGA_TOOLS']}/kcat/bin/kcat", "-F", "/dev/null", "-C", "-q", "-b", agent.address]
    command += ["-t", storage.TOPIC, "-o", "beginning", "-c", str(count), *settings]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(f"kcat failed: {done}")


def race(
    arguments: argparse.Namespace, binary: Path, agent: Broker, name: str, targets: report.Targets
) -> dict[str, str]:
    readers: dict[str, Callable[[], None]] = {
        SEARCH: lambda: search(binary, agent),
        "kcat": lambda: kcat(agent, arguments.records, []),
        "kcat with a long queue": lambda: kcat(agent, arguments.records, UNBOUNDED_QUEUE),
    }
    seconds: dict[str, list[float]] = {reader: [] for reader in readers}
    cpu = []
    for turn in range(arguments.rounds + 1):
        for reader in list(readers)[:: -1 if turn % 2 else 1]:
            began, spent = time.monotonic(), cpu_seconds(agent.pids["broker"])
            readers[reader]()
            seconds[reader] += [time.monotonic() - began] if turn else []
            cpu += [cpu_seconds(agent.pids["broker"]) - spent] if turn and reader == SEARCH else []
    fastest = min(median(rounds) for reader, rounds in seconds.items() if reader != SEARCH)
    targets.at_least(f"the speed of a search in {name}, to kcat's", fastest / median(seconds[SEARCH]), 0.5)
    cells = {f"{reader}, s": report.spread(rounds) for reader, rounds in seconds.items()}
    return cells | {"the agent's CPU for a search, s": report.spread(cpu)}


def time_the_tail(
    arguments: argparse.Namespace, binary: Path, agent: Broker, targets: report.Targets
) -> dict[str, str]:
    load = Load(1, arguments.seconds, 8, readers=1, linger=5, producer=UNHELD)
    alone, beside = [], []
    with client(load._replace(topic={"virga.latency": "low"}), agent) as running:
        running.phase(load.warm_up)
        for _ in range(arguments.tail_rounds):
            alone.append(running.phase(load.size).latencies)
            with every(0, lambda: search(binary, agent)):
                beside.append(running.phase(load.size).latencies)
    cells = {}
    for kind in ("produce", "end to end"):
        quiet, busy = ([phase[kind]["p99"] for phase in phases] for phases in (alone, beside))
        cells[f"{kind} p99 alone, ms"] = report.spread(quiet, 1)
        cells[f"{kind} p99 beside searches, ms"] = report.spread(busy, 1)
        targets.at_most(f"{kind} p99 beside searches, to that alone", median(busy) / median(quiet), 1.5)
    return cells
