"""A live group and its producer move from Apache Kafka to Virga by the steps of docs/migrating.md."""

import re

from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from scenario import (
    BROKERS,
    HERE,
    PARTITIONS,
    Feed,
    Jvm,
    Reader,
    Writer,
    agent,
    assert_same,
    create_topic,
    eventually,
    note,
    run,
    settings,
    write_properties,
)

TOPIC, GROUP = "orders", "billing"
RETENTION, LATER_RETENTION = "123456789", "987654321"
# Kafka's log then starts here and Virga's at 0, so an offset that was copied untranslated would skip records.
DELETED = 200


def partitions(*offset):
    return [TopicPartition(TOPIC, partition, *offset) for partition in range(PARTITIONS)]


class Member:
    def __init__(self, brokers, reset):
        own = {"group.id": GROUP, "auto.offset.reset": reset, "auto.commit.interval.ms": 1000}
        self.consumer = Consumer(settings(brokers) | own)
        self.consumer.subscribe([TOPIC])
        self.orders = []

    def poll(self):
        while (message := self.consumer.poll(0)) is not None:
            if message.error():
                raise KafkaException(message.error())
            self.orders.append(int(message.key()))
        return self.orders


def documented_settings(kafka):
    block = re.search(r"```properties\n(clusters = .*?)```", (HERE / "../../docs/migrating.md").read_text(), re.DOTALL)[
        1
    ]
    documented = dict(line.split(" = ") for line in block.splitlines() if " = " in line)
    return documented | {"kafka.bootstrap.servers": kafka, "virga.bootstrap.servers": BROKERS}


def prepare(kafka):
    create_topic(TOPIC, kafka, config={"retention.ms": RETENTION})
    writer, admin = Writer(kafka), AdminClient(settings(kafka))
    for each in range(DELETED * PARTITIONS):
        writer.write(TOPIC, "-1", "expired", partition=each % PARTITIONS)
    writer.flush()
    for deletion in admin.delete_records(partitions(DELETED)).values():
        deletion.result()


def retention(admin):
    [config] = admin.describe_configs([ConfigResource("topic", TOPIC)]).values()
    return config.result()["retention.ms"].value


def set_retention(admin, value):
    entry = ConfigEntry("retention.ms", value, incremental_operation=AlterConfigOpType.SET)
    [change] = admin.incremental_alter_configs([ConfigResource("topic", TOPIC, incremental_configs=[entry])]).values()
    change.result()


def feed_from(first, writer):
    return Feed(lambda order: writer.write(TOPIC, str(order), f"order {order}", headers={"shop": "north"}), first)


def contents(records):
    return {(r.partition(), r.timestamp(), r.key(), r.value(), tuple(r.headers() or [])) for r in records}


def main(kafka):
    prepare(kafka)
    writer, before = Writer(kafka), Member(kafka, reset="earliest")
    feed = feed_from(0, writer)
    eventually("the group reads from Kafka", lambda: len(before.poll()) > 100)

    properties = write_properties("mm2.properties", documented_settings(kafka) | {"plugin.discovery": "service_load"})
    mirror = Jvm("mirror-maker", "org.apache.kafka.connect.mirror.MirrorMaker", properties, "--clusters", "virga")
    admin, observer = AdminClient(settings(BROKERS)), Consumer(settings(BROKERS) | {"group.id": GROUP})
    eventually("the topic is on Virga", lambda: before.poll() and TOPIC in admin.list_topics().topics)
    copies = Reader(TOPIC)
    assert retention(admin) == RETENTION
    set_retention(AdminClient(settings(kafka)), LATER_RETENTION)
    eventually("a changed setting reaches Virga", lambda: before.poll() and retention(admin) == LATER_RETENTION)

    def has_offsets_beyond(count):
        offsets = [each.offset for each in observer.committed(partitions())]
        return min(offsets) > 0 and sum(offsets) > count

    eventually("the group's offsets reach Virga", lambda: before.poll() and has_offsets_beyond(0))
    agent("kill", 0)
    wanted = feed.next + 100
    eventually("they follow it without agent 0", lambda: before.poll() and has_offsets_beyond(wanted))
    agent("start", 0)

    # The consumers move, while the producer still writes to Kafka.
    before.consumer.close()
    after = Member(BROKERS, reset="error")
    wanted = feed.next + 100
    eventually("the group reads from Virga", lambda: wanted in after.poll())

    # The producer moves.
    moved_at = feed.stop()
    writer.flush()
    originals = Reader(TOPIC, kafka)
    eventually("Kafka's records are read", originals.has_reached_the_end)
    eventually(
        "the mirror has drained", lambda: after.poll() and contents(copies.poll()) == contents(originals.records)
    )
    mirror.stop()
    writer = Writer()
    feed = feed_from(moved_at, writer)
    eventually("the group reads what is written to Virga", lambda: moved_at + 100 in after.poll())
    orders = set(range(feed.stop()))
    writer.flush()

    eventually("the group has missed nothing", lambda: orders <= {*before.orders, *after.poll()})
    assert_same("orders", {*before.orders, *after.orders}, orders)
    repeats = len(before.orders) + len(after.orders) - len(orders)
    assert repeats < len(before.orders) / 2, f"{repeats} of {len(before.orders)} records were read again"
    note(f"of {len(orders)} records, {len(before.orders)} were read from Kafka, and {repeats} were read twice")


run(main)
