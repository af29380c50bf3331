"""A group, a job with its own offsets and a Streams application leave Apache Kafka by changing only their address."""

import json
import os
import time
from collections import Counter
from tempfile import mkdtemp
from urllib.request import ProxyHandler, Request, build_opener

from clicks import AN_HOUR_AGO, MINUTE, USERS, check, region_of, time_of
from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient
from scenario import (
    BROKERS,
    PARTITIONS,
    Feed,
    Jvm,
    Reader,
    Writer,
    agent,
    assert_same,
    compile_java,
    create_topic,
    eventually,
    run,
    settings,
)

API = f"http://{os.environ['HTTP'].split(',')[1]}/virga/v1/imports/old"


def call(verb, body=None):
    request = Request(API + verb, body if body is None else json.dumps(body).encode())
    request.add_header("Content-Type", "application/json")
    return json.loads(build_opener(ProxyHandler({})).open(request).read() or "null")


class Reading:
    """Reads the located clicks, which Streams writes in transactions. With `offsets`, it keeps its own."""

    def __init__(self, brokers, clicks, offsets=None):
        reset = "error" if clicks else "earliest"
        own = {"group.id": "billing", "auto.offset.reset": reset, "enable.auto.commit": offsets is None}
        self.consumer, self.clicks, self.offsets = Consumer(settings(brokers) | own), clicks, offsets
        self.partitions = set()
        if offsets is None:
            self.consumer.subscribe(["located"])
        else:
            self.consumer.assign([TopicPartition("located", *place) for place in enumerate(offsets)])

    def poll(self):
        while (message := self.consumer.poll(0)) is not None:
            if message.error():
                raise KafkaException(message.error())
            self.clicks.append(int(message.key()))
            self.partitions.add(message.partition())
            if self.offsets is not None:
                self.offsets[message.partition()] = message.offset() + 1
        return len(self.clicks)


def feed_from(first, writer):
    return Feed(lambda n: writer.write("clicks", str(n), f"user-{n % USERS}", timestamp=time_of(n)), first)


def main(kafka):
    compile_java("streams", "ClicksByRegion.java")
    for topic in ["users", "clicks", "located", "counts"]:
        create_topic(topic, kafka)
    writer, counts, state = Writer(kafka), Reader("counts", kafka), mkdtemp(dir=".")
    for user in range(USERS):
        writer.write("users", f"user-{user}", region_of(user), timestamp=AN_HOUR_AGO - MINUTE)
    writer.flush()

    # An instance that is killed leaves aborted records, in the changelogs too.
    streams, feed = Jvm("streams", "ClicksByRegion", kafka, state), feed_from(0, writer)
    counts.await_more("clicks are counted on Kafka")
    streams.kill()
    streams = Jvm("streams", "ClicksByRegion", kafka, state)
    group, job = Reading(kafka, []), Reading(kafka, [], [0] * PARTITIONS)
    eventually("the group and the job read from Kafka", lambda: min(group.poll(), job.poll()) > 50)
    # The group commits only where it has read, and on Virga it is an error to find no offset.
    eventually("the group has read each partition", lambda: group.poll() and len(group.partitions) == PARTITIONS)
    group.consumer.close()
    job.consumer.close()

    call("/start", {})
    counts.await_more("counting goes on while all is copied", 200)
    agent("kill", 0)

    # Streams stops first, so it has clicks left to count, as the group and the job have records left to read.
    streams.stop()
    time.sleep(1)
    moved_at = feed.stop()
    writer.flush()
    eventually("nothing is left to copy", lambda: call("")["state"] == "copying" and call("")["lag_records"] == 0)
    promotion = call("/promote", {})
    assert set(promotion["topics"]) == {name for name in topics_of(kafka) if not name.startswith("__")}, promotion
    agent("start", 0)

    streams, writer = Jvm("streams", "ClicksByRegion", BROKERS, state), Writer()
    feed, counts = feed_from(moved_at, writer), Reader("counts")
    group, job = Reading(BROKERS, group.clicks), Reading(BROKERS, job.clicks, job.offsets)
    eventually("counting goes on in Virga", lambda: len(counts.poll()) > moved_at + 50)

    # The next instance has only the changelogs, of which Kafka wrote the start and Virga the rest.
    streams.stop()
    streams = Jvm("streams", "ClicksByRegion", BROKERS, mkdtemp(dir="."))
    eventually("a new instance restores its stores", lambda: set(streams.said("restored")) == {"regions", "counts"})
    clicks = range(feed.stop())
    writer.flush()
    eventually("all is counted and read", lambda: min(len(counts.poll()), group.poll(), job.poll()) >= len(clicks))
    streams.stop()
    check(clicks)
    for name, reading in {"the group": group, "the job": job}.items():
        reading.poll()
        assert_same(f"what {name} read", Counter(reading.clicks), Counter(clicks))


def topics_of(brokers):
    admin = AdminClient(settings(brokers))
    return admin.list_topics().topics


run(main)
