"""Counts the statements that it takes to expire many partitions, and to delete as many.

Every job looks for work every two seconds. The statements of that polling are included, and also shown alone.
"""

import argparse
import time
from collections.abc import Callable
from urllib.parse import urlsplit

from confluent_kafka.admin import AdminClient

import report
import storage
import stores
import wide
from brokers import Broker
from flags import positive
from fleet import fleet, wait_until
from statements import CountingLink

IDLE_SECONDS = 6
FLAGS = ["--upkeep-interval=2s", "--merge-after=1h", "--backup=false"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--partitions", type=positive, default=10_000, help="partitions, each with a record")


def run(arguments: argparse.Namespace) -> None:
    targets, columns = report.Targets(), {}
    for name, remove in {"expiring": expire, "deleting": delete}.items():
        statements, seconds, idle = measure(arguments, remove)
        columns[name] = {
            "statements": f"{statements:,}",
            "seconds": f"{seconds:.1f}",
            "statements of an idle agent in as long": f"{idle * seconds:,.0f}",
        }
        targets.at_most(f"{name}: statements", statements, 1000)
    report.table(columns)
    targets.judge()


def expire(agent: Broker) -> None:
    storage.set_configs(agent, {"retention.ms": "1"})


def measure(arguments: argparse.Namespace, remove: Callable[[Broker], None]) -> tuple[int, float, float]:
    """The statements, the seconds, and the statements of an idle second."""
    with fleet(arguments.binary, arguments.agent_flag) as cluster:
        url = urlsplit(cluster.database)
        link = cluster.stack.enter_context(CountingLink(url.port or 0))
        counted = url._replace(netloc=url.netloc.replace(f":{url.port}", f":{link.port}"), query="sslmode=disable")
        agent = cluster.start(*FLAGS, database=counted.geturl()).broker
        storage.create_topic(agent, arguments.partitions, {"virga.undelete.ms": "0"})
        wide.write(agent, wide.requests(storage.TOPIC, range(arguments.partitions)))
        wide.await_checkpoint(agent)
        at_rest = len(link.statements)
        time.sleep(IDLE_SECONDS)

        before, began = len(link.statements), time.monotonic()
        remove(agent)
        left = "SELECT (SELECT count(*) FROM virga.extents) + count(cutoff) FROM virga.partitions"
        wait_until("the index is empty", lambda: not stores.number(agent, left), every=0.2)
        return len(link.statements) - before, time.monotonic() - began, (before - at_rest) / IDLE_SECONDS


def delete(agent: Broker) -> None:
    admin = AdminClient({"bootstrap.servers": agent.address})
    admin.delete_topics([storage.TOPIC])[storage.TOPIC].result()
