"""The driver for kafka-python."""

import os
import sys
from collections import deque

import commands
import lines
from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError


def produce(broker, topic, *settings):
    producer = KafkaProducer(bootstrap_servers=broker, **commands.keywords(settings))
    sends = [
        producer.send(topic, each.value, each.key, each.headers, partition=each.partition, timestamp_ms=each.timestamp)
        for each in map(lines.parse, sys.stdin)
    ]
    for send in sends:
        try:
            lines.say(send.get().offset)
        except KafkaError as error:
            lines.say("failed", repr(error))
    producer.close()


def flood(broker, topic):
    producer, sends = KafkaProducer(bootstrap_servers=broker), deque()
    while True:
        sends.append(producer.send(topic, os.urandom(1024)))
        # Its buffer has no bound.
        if len(sends) > 4096:
            sends.popleft().get()


def member(name, leaving, broker, group, topic, *settings):
    config = {"auto_offset_reset": "earliest"} | commands.keywords(settings)
    consumer = KafkaConsumer(topic, bootstrap_servers=broker, group_id=group, **config)
    while not leaving.is_set():
        for records in consumer.poll(timeout_ms=200).values():
            for record in records:
                lines.say(name, "record", record.topic, lines.show(record))
    consumer.close()


if __name__ == "__main__":
    commands.main(member, produce=produce, flood=flood)
