"""Four light applications, on one Kafka broker and on one agent."""

import os
import sys
import time
from functools import partial
from statistics import quantiles
from threading import Event, Thread

from confluent_kafka import Producer

import report
from brokers import Broker
from untuned.stage import Stage, new_topic

WARM_UP = 3
PARTITIONS, PER_SECOND = 100, 200


def run(stage: Stage, kafka: Broker) -> None:
    theirs = applications(stage, kafka)
    with stage.agent() as agent:
        ours = applications(stage, agent)
    report.table(
        {
            name: {f"{case}, p50 / p99 in ms": f"{ms['p50']:.1f} / {ms['p99']:.1f}" for case, ms in cases.items()}
            for name, cases in {"Kafka": theirs, "Virga": ours}.items()
        }
    )
    for case, ms in ours.items():
        stage.targets.at_most(f"{case}: p50, to Kafka's", ms["p50"] / theirs[case]["p50"], 2)
        stage.targets.at_most(f"{case}: p99, ms", ms["p99"], 50)


def applications(stage: Stage, broker: Broker) -> dict[str, dict[str, float]]:
    requests = new_topic(broker)
    new_topic(broker, name=f"{requests}-replies")
    return {
        "one at a time": stage.java("one-at-a-time", broker, new_topic(broker), WARM_UP, stage.seconds),
        "request and reply": stage.java("request-and-reply", broker, requests, WARM_UP, stage.seconds),
        "a hot key": stage.java("hot-key", broker, new_topic(broker, 12), WARM_UP, stage.seconds),
        "100 partitions": many_partitions(broker, stage.seconds),
    }


def many_partitions(broker: Broker, seconds: int) -> dict[str, float]:
    """Idempotent librdkafka sends a request for each partition, and only five at a time."""
    topic, is_over = new_topic(broker, PARTITIONS), Event()
    producer = Producer({"bootstrap.servers": broker.address, "enable.idempotence": True, "log_level": 3})
    for partition in range(PARTITIONS):
        producer.produce(topic, b"ready", partition=partition)
    producer.flush()
    milliseconds: list[float] = []
    start = time.monotonic() + WARM_UP

    def note(due: float, error: object, _: object) -> None:
        if due >= start and not error:
            milliseconds.append(1000 * (time.monotonic() - due))

    def poll() -> None:
        while not is_over.is_set():
            producer.poll(0.001)

    poller = Thread(target=poll, daemon=True)
    poller.start()
    for number in range(-WARM_UP * PER_SECOND, seconds * PER_SECOND):
        due = start + number / PER_SECOND
        time.sleep(max(0, due - time.monotonic()))
        producer.produce(topic, os.urandom(1024), partition=number % PARTITIONS, on_delivery=partial(note, due))
    producer.flush()
    is_over.set()
    poller.join()
    if len(milliseconds) != seconds * PER_SECOND:
        sys.exit("Sends of librdkafka failed.")
    percentiles = quantiles(milliseconds, n=100)
    return {"p50": percentiles[49], "p99": percentiles[98]}
