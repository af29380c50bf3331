"""Times a producer on modelled S3 Standard, alone and while a consumer replays another topic as fast as it can.

The agent has no disk cache, and the replay is larger than its memory, so every pass over it is cold.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

import report
import storage
from brokers import Broker
from counters import DOWNLOADED, metrics
from flags import positive
from fleet import fleet
from load import UNHELD, Load, client
from modelled import modelled_s3
from units import MIB
from upkeep import PROMPT, await_merged

PARTITIONS = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--stored", type=positive, default=768, help="MiB to replay")
    add("--seconds", type=positive, default=20, help="how long each round lasts")
    add("--rounds", type=positive, default=3, help="rounds of each kind, in turn")


def run(arguments: argparse.Namespace) -> None:
    load = Load(10, 10 * arguments.seconds, 80, readers=1, linger=5, producer=UNHELD)
    alone, disturbed, replayed = [], [], []
    with modelled_s3() as s3, fleet(arguments.binary, arguments.agent_flag) as cluster:
        writer = cluster.start(*PROMPT)
        storage.create_topic(writer.broker, PARTITIONS, {})
        value = os.urandom(1 << 16)
        storage.Writer(writer.broker).write((n % PARTITIONS, None, value) for n in range(arguments.stored * 16))
        await_merged(writer.broker)
        writer.stop()

        agent = cluster.start("--cache-size=0", "--merge-after=1h", s3=s3.url).broker
        with client(load, agent) as running:
            running.phase(load.warm_up)
            for _ in range(arguments.rounds):
                alone.append(running.phase(load.size).latencies["produce"]["p99"])
                with replaying(agent):
                    began, before = time.monotonic(), metrics(agent)[DOWNLOADED]
                    disturbed.append(running.phase(load.size).latencies["produce"]["p99"])
                    replayed.append((metrics(agent)[DOWNLOADED] - before) / MIB / (time.monotonic() - began))
    during = {"produce p99, ms": report.spread(disturbed, 0), "MiB/s replayed": report.spread(replayed, 0)}
    report.table({"alone": {"produce p99, ms": report.spread(alone, 0)}, "during a replay": during})
    targets = report.Targets()
    targets.at_most("p99 during a replay, to that alone", median(disturbed) / median(alone), 1.2)
    targets.judge()


@contextmanager
def replaying(agent: Broker) -> Iterator[None]:
    kcat = [f"{os.environ['VIRGA_TOOLS']}/kcat/bin/kcat", "-b", agent.address, "-t", storage.TOPIC, "-C", "-e", "-q"]
    again = 'trap "kill \\$!; exit" TERM; while "$@" & wait $!; do :; done'
    with subprocess.Popen(["bash", "-c", again, "replay", *kcat, "-f", ""]) as replay:
        try:
            yield
            assert replay.poll() is None, "the replay failed"
        finally:
            replay.terminate()
