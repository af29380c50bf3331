"""Writers and readers of one low-latency partition. Each keeps to one agent, which no real client can be made to do."""

import asyncio
import random
import struct
import sys
import time

import topics
import wire
from counters import metrics
from fleet import Agent
from units import MIB

TOPIC = "pinned"


def create_topic(agent: Agent) -> None:
    topics.create_topic(agent.broker, TOPIC, 1, {"virga.latency": "low"})


async def write(agent: Agent, batch: bytes, seconds: float, per_second: float | None) -> list[float]:
    """Sends a batch at a time, at random moments or else back to back. Gives the milliseconds that each one took."""
    request, latencies = wire.produce(TOPIC, [0], batch), []
    async with wire.connect(agent.port) as connection:
        due = time.monotonic()
        end = due + seconds
        while (due := due + random.expovariate(per_second) if per_second else time.monotonic()) < end:
            await asyncio.sleep(due - time.monotonic())
            sent = time.monotonic()
            if not wire.accepted(TOPIC, await connection.call(request)):
                sys.exit("A batch was refused.")
            latencies.append(1000 * (time.monotonic() - sent))
    return latencies


class Reader:
    def __init__(self, agent: Agent) -> None:
        self.agent, self.offset = agent, 0

    async def follow(self, batch: bytes) -> None:
        """Reads copies of a batch of one record, until it is cancelled."""
        header = struct.Struct(f">{16 + len(wire.string(TOPIC))}xh24x")
        async with wire.connect(self.agent.port) as connection:
            while True:
                reply = await connection.call(wire.fetch(TOPIC, [0], self.offset, MIB))
                if error := header.unpack_from(reply)[0]:
                    sys.exit(f"A fetch failed with error {error}.")
                self.offset += (len(reply) - header.size) // len(batch)


def check_all_went_inline(agents: list[Agent]) -> None:
    if any(metrics(agent.broker)['virga_path_bytes_total{path="object"}'] for agent in agents):
        sys.exit("Some batches went into objects.")
