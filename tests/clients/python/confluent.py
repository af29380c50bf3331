"""The driver for confluent-kafka."""

import faulthandler
import os
import signal
import sys
import time
from pathlib import Path

import commands
import lines
import workload
from confluent_kafka import (
    OFFSET_BEGINNING,
    AcknowledgeType,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    ShareConsumer,
    TopicPartition,
)


def produce(broker, topic, *settings):
    producer = Producer(configure(broker, settings))
    outcomes = {}
    for index, record in enumerate(map(lines.parse, sys.stdin)):
        producer.produce(
            topic,
            partition=record.partition,
            timestamp=record.timestamp,
            key=record.key,
            value=record.value,
            headers=record.headers,
            on_delivery=lambda error, message, index=index: outcomes.update(
                {index: f"failed {error}" if error else message.offset()}
            ),
        )
        producer.poll(0)
    producer.flush()
    for index in range(len(outcomes)):
        lines.say(outcomes[index])


def read(broker, topic, partitions, count, *settings):
    # The library insists on a group id even when it joins no group.
    alone = {"group.id": topic, "enable.auto.commit": False, "check.crcs": True, "auto.offset.reset": "error"}
    consumer = Consumer(alone | configure(broker, settings))
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(int(partitions))])
    for _ in range(int(count)):
        lines.say(show(consumer.poll()))
    consumer.close()


def relay(broker, name, source, target, halt):
    producer = Producer(configure(broker, [f"transactional.id={name}"]))
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(target, partition=0, value=b"void")
    producer.flush()
    producer.abort_transaction()

    reading = {"group.id": name, "group.instance.id": name, "auto.offset.reset": "earliest"}
    consumer = Consumer(reading | configure(broker, ["enable.auto.commit=false", "isolation.level=read_committed"]))
    consumer.subscribe([source])
    while True:
        if not (messages := consumer.consume(500, 0.1)):
            continue
        producer.begin_transaction()
        for record in map(lines.parse, map(show, messages)):
            producer.produce(target, partition=record.partition, value=record.value + b"+")
        ends = {message.partition(): message.offset() + 1 for message in messages}
        offsets = [TopicPartition(source, *end) for end in ends.items()]
        # librdkafka hangs here for good if the group's coordinator has left the metadata. Dying gets us restarted.
        faulthandler.dump_traceback_later(20, exit=True)
        producer.send_offsets_to_transaction(offsets, consumer.consumer_group_metadata())
        faulthandler.cancel_dump_traceback_later()
        producer.flush()
        if Path(halt).exists():
            lines.say("halted")
            signal.pause()
        producer.commit_transaction()
        lines.say("committed")


def rate(broker, topic, seconds, pace, *settings):
    producer, times = Producer(configure(broker, settings)), []

    def count(error, _):
        if error:
            raise KafkaException(error)
        times.append(time.monotonic())

    while not times or times[-1] < times[0] + 1 + int(seconds):
        try:
            producer.produce(topic, os.urandom(1024), on_delivery=count)
        except BufferError:
            producer.poll(0.01)
        if pace == "singly":
            producer.flush()
        producer.poll(0)
    lines.say(sum(1 <= moment - times[0] < 1 + int(seconds) for moment in times))
    os._exit(0)


def member(name, leaving, broker, group, topic, *settings):
    def report(change):
        return lambda _, partitions: lines.say(name, change, *(f"{each.topic}:{each.partition}" for each in partitions))

    config = {"group.id": group, "auto.offset.reset": "earliest"} | configure(broker, settings)
    consumer = Consumer(config)
    consumer.subscribe([topic], on_assign=report("assigned"), on_revoke=report("revoked"), on_lost=report("lost"))
    while not leaving.is_set():
        message = consumer.poll(0.2)
        # librdkafka tells of a deleted topic once, and goes on waiting for it.
        if message is not None and message.error() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            print(message.error(), file=sys.stderr)
        elif message is not None:
            lines.say(name, "record", message.topic(), show(message))
            if config.get("enable.auto.offset.store") == "false":
                consumer.store_offsets(message)
    consumer.close()


def share(broker, group, topic, count, mode):
    explicit = {"share.acknowledgement.mode": "explicit"} if mode == "explicit" else {}
    consumer = ShareConsumer({"bootstrap.servers": broker, "group.id": group} | explicit)
    consumer.subscribe([topic])
    left = int(count)
    while left > 0:
        for message in consumer.poll(1):
            if message.error():
                raise KafkaException(message.error())
            value, deliveries = message.value().decode(), message.delivery_count()
            lines.say(value, deliveries)
            left -= 1
            if explicit:
                verdicts = {("reject", 1): AcknowledgeType.REJECT, ("release", 1): AcknowledgeType.RELEASE}
                consumer.acknowledge(message, verdicts.get((value, deliveries), AcknowledgeType.ACCEPT))
    for failure in filter(None, consumer.commit_sync().values()):
        raise failure
    consumer.close()


def configure(broker, settings):
    return {"bootstrap.servers": broker} | dict(setting.split("=", 1) for setting in settings)


def show(message):
    if message.error():
        raise KafkaException(message.error())
    place = message.partition(), message.offset(), message.timestamp()[1]
    return lines.show(lines.Record(*place, message.key(), message.value(), message.headers() or []))


if __name__ == "__main__":
    commands.main(member, produce=produce, read=read, relay=relay, rate=rate, share=share, workload=workload.start)
