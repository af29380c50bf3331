"""A month's bill for three zones, from the requests and the database traffic that are counted in 20 seconds.

Each zone has an agent, a librdkafka producer and a reader. PostgreSQL is in the first, and has a standby in another,
which gets its whole write-ahead log. Merging starts early, so that the count includes it.
"""

import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack

from confluent_kafka import Producer

import report
from brokers import sql
from counters import metrics
from fleet import wait_until
from untuned.stage import INLINE_BYTES, Stage, new_topic

ZONES = ("a", "b", "c")
RATES = (0.1, 1, 4, 100)
BUDGET = 4
SECONDS, WARM_UP = 20, 10
MONTH, RETENTION = 730 * 3600, 7 * 24 * 3600
# Dollars in AWS us-east-1: for a request, for a GiB-month, and for a GiB.
PUT, GET, S3, DISK, BETWEEN_ZONES = 5e-6, 0.4e-6, 0.023, 0.08, 0.02


def run(stage: Stage) -> None:
    columns = {}
    for rate in RATES:
        counted, stored = per_second(stage, rate), rate * RETENTION / 1024
        dollars = {
            "PUTs": counted["PUT"] * MONTH * PUT,
            "GETs": counted["GET"] * MONTH * GET,
            "storage": stored * S3,
            "PostgreSQL between zones": (counted["remote"] + counted["WAL"]) / 2**30 * MONTH * BETWEEN_ZONES,
        }
        # Two replicas and two thirds of the writes cross zones, and three copies are on disk.
        ours, theirs = sum(dollars.values()), (2 + 2 / 3) * rate / 1024 * MONTH * BETWEEN_ZONES + 3 * stored * DISK
        columns[f"{rate:g} MiB/s"] = {
            "MiB/s of batches": f"{counted['written'] / 2**20:.2f}",
            "inline": f"{counted['inline'] / counted['written']:.0%}",
            "PUTs, GETs a second": f"{counted['PUT']:.2f}, {counted['GET']:.2f}",
            "to and from two agents, WAL, MiB/s": f"{counted['remote'] / 2**20:.2f}, {counted['WAL'] / 2**20:.2f}",
        } | {f"{item}, $": f"{cost:,.0f}" for item, cost in (dollars | {"Virga": ours, "Kafka": theirs}).items()}
        if rate >= 1:
            stage.targets.at_most(f"a month at {rate} MiB/s, to Kafka's", ours / theirs, 1)
        if rate == BUDGET:
            most = dollars["PostgreSQL between zones"] * BUDGET * 2**20 / counted["inline"]
            print(f"With its whole budget in use, the inline path costs ${most:,.0f} a month.")
    report.table(columns)


def per_second(stage: Stage, rate: float) -> dict[str, float]:
    """A heavy load is more than this machine bears, so one zone's third of it is run, and counted three times."""
    is_heavy = rate > BUDGET
    writing = 1 if is_heavy else len(ZONES)
    with stage.cluster("--merge-after=5s") as cluster, ExitStack() as stack:
        links = [cluster.link_to(cluster.database) for _ in ZONES]
        agents = [cluster.start(f"--zone={ZONES[index]}", database=url).broker for index, (_, url) in enumerate(links)]
        wait_until("the agents have met", lambda: all(metrics(it)["virga_live_agents"] == len(ZONES) for it in agents))
        topic, producers = new_topic(agents[0], 12), []
        for zone, agent in zip(ZONES, agents, strict=True):
            kcat = [f"{os.environ['VIRGA_TOOLS']}/kcat/bin/kcat", "-F", "/dev/null", "-C", "-q", "-f", "", "-t", topic]
            reader = subprocess.Popen([*kcat, "-b", agent.address, "-X", f"client.id=virga_az={zone}"])
            stack.callback(stack.enter_context(reader).kill)
            settings = {"bootstrap.servers": agent.address, "client.id": f"virga_az={zone}"}
            producers.append(Producer({**settings, "log_level": 0}))

        def count() -> Counter[str]:
            samples = sum(map(metrics, agents), Counter[str]())
            return stage.s3.requests() + Counter(
                written=samples["virga_produced_bytes_total"],
                read=sum(n for name, n in samples.items() if name.startswith("virga_fetch_bytes_total")),
                inline=samples[INLINE_BYTES],
                remote=sum(sum(link.carried) for link, _ in links[1:]),
                WAL=int(sql(cluster.database, "SELECT pg_current_wal_lsn() - '0/0'")[0][0]),
            )

        write(producers[:writing], topic, rate / len(ZONES), WARM_UP * (2 if is_heavy else 1))
        before = count()
        write(producers[:writing], topic, rate / len(ZONES), SECONDS)
        counted = count() - before
    stage.targets.at_least(f"reads of each byte at {rate:g} MiB/s", counted["read"] / counted["written"], 2.7)
    scale = len(ZONES) / writing / SECONDS
    return {name: counted[name] * scale for name in ("PUT", "GET", "written", "inline", "remote", "WAL")}


def write(producers: list[Producer], topic: str, rate: float, seconds: int) -> None:
    """Each writes records of 1 KiB at `rate`, and they take turns."""
    start, value, per_second = time.monotonic(), os.urandom(1024), rate * 1024 * len(producers)
    for number in range(round(per_second * seconds)):
        if (early := start + number / per_second - time.monotonic()) > 0:
            time.sleep(max(early, 0.001))
        producer = producers[number % len(producers)]
        producer.produce(topic, value)
        # A record counts against the producer's queue until its report has been polled for.
        producer.poll(0)
    if sum(producer.flush(30) for producer in producers) or time.monotonic() > start + 1.2 * seconds:
        sys.exit("The producers could not hold their rate.")
