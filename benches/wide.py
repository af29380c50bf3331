"""Writes to and reads from very many partitions at once, in raw requests. A real client would take both cores."""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Sequence

import wire
from brokers import Broker
from fleet import wait_until
from storage import PATIENCE_SECONDS
from stores import number
from units import MIB

VALUE = os.urandom(100)
PARTITIONS_PER_REQUEST = 2500
SENDERS = 4

Partitions = tuple[str, Sequence[int]]
"""A topic, and some of its partitions."""


def requests(topic: str, partitions: Sequence[int]) -> list[Partitions]:
    starts = range(0, len(partitions), PARTITIONS_PER_REQUEST)
    return [(topic, partitions[start : start + PARTITIONS_PER_REQUEST]) for start in starts]


def write(
    agent: Broker, writes: Sequence[Partitions], seconds: float = 0, key: Callable[[int], bytes] | None = None
) -> None:
    """One request for each of `writes`, evenly over so many seconds. `key` gets the request's number."""
    began = time.monotonic()

    async def send(first: int) -> None:
        async with wire.connect(agent.port) as connection:
            for place in range(first, len(writes), SENDERS):
                topic, partitions = writes[place]
                await asyncio.sleep(began + seconds * place / len(writes) - time.monotonic())
                request = wire.produce(topic, partitions, wire.batch(VALUE, key=key(place) if key else None))
                if wire.accepted(topic, await connection.call(request)) != len(partitions):
                    raise ConnectionError("a write was refused")

    async def send_all() -> None:
        await asyncio.gather(*map(send, range(SENDERS)))

    asyncio.run(send_all())
    time.sleep(max(0, began + seconds - time.monotonic()))


def read(agent: Broker, reads: Sequence[Partitions]) -> None:
    """Fails unless each partition gives the one record that it was given. An answer may be partial at first."""

    async def fetch_all() -> None:
        async with wire.connect(agent.port) as connection:
            for topic, partitions in reads:
                request, deadline = wire.fetch(topic, partitions, 0, 8 * MIB), time.monotonic() + 60
                while (found := (await connection.call(request)).count(VALUE)) != len(partitions):
                    if time.monotonic() > deadline:
                        sys.exit(f"Read {found} of {len(partitions)} records of {topic}.")

    asyncio.run(fetch_all())


def await_checkpoint(agent: Broker) -> None:
    reached = f"SELECT count(*) FROM virga.checkpoint WHERE through >= {number(agent, 'SELECT number FROM virga.head')}"
    wait_until("all is checkpointed", lambda: number(agent, reached) == 1, every=0.1, patience=PATIENCE_SECONDS)
