"""The driver for aiokafka."""

import asyncio
import os
import sys

import commands
import lines
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer


async def produce(broker, topic, *settings):
    async with AIOKafkaProducer(bootstrap_servers=broker, **commands.keywords(settings)) as producer:
        sends = []
        while line := await asyncio.to_thread(sys.stdin.readline):
            each = lines.parse(line)
            sends.append(await producer.send(topic, each.value, each.key, each.partition, each.timestamp, each.headers))
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            lines.say(f"failed {outcome!r}" if isinstance(outcome, Exception) else outcome.offset)


async def flood(broker, topic):
    async with AIOKafkaProducer(bootstrap_servers=broker) as producer:
        while True:
            await producer.send(topic, os.urandom(1024))


async def member(name, leaving, broker, group, topic, *settings):
    config = {"auto_offset_reset": "earliest"} | commands.keywords(settings)
    async with AIOKafkaConsumer(topic, bootstrap_servers=broker, group_id=group, **config) as consumer:
        while not leaving.is_set():
            for records in (await consumer.getmany(timeout_ms=200)).values():
                for record in records:
                    lines.say(name, "record", record.topic, lines.show(record))


def blocking(command):
    return lambda *arguments: asyncio.run(command(*arguments))


if __name__ == "__main__":
    commands.main(blocking(member), produce=blocking(produce), flood=blocking(flood))
