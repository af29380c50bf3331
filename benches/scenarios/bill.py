"""Counts the bucket requests that a steady load causes with default settings, until all is adopted or merged.

One agent writes, and one in another zone serves a reader. The requests of a cluster that idles are counted too.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import report
from brokers import Broker
from counters import metrics, uploads
from flags import positive
from fleet import fleet
from load import Load, client
from upkeep import await_merged

IDLE_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rates", type=positive, nargs="+", default=[1, 40], help="MiB/s offered, each to its own cluster")
    add("--seconds", type=positive, default=60, help="how long they write")


def run(arguments: argparse.Namespace) -> None:
    with ThreadPoolExecutor() as clusters:
        columns = list(clusters.map(lambda rate: measure(rate, arguments), arguments.rates))
    report.table({f"{rate} MiB/s": column for rate, column in zip(arguments.rates, columns, strict=True)})
    targets = report.Targets()
    targets.at_most("PUTs per GiB at the last rate", float(columns[-1]["PUTs per GiB"]), 135)
    targets.judge()


def measure(rate: int, arguments: argparse.Namespace) -> dict[str, str]:
    load = Load(rate, rate * arguments.seconds, 0, readers=0, remote_readers=1)
    with fleet(arguments.binary, arguments.agent_flag) as cluster:
        agents = [cluster.start(f"--zone={zone}").broker for zone in ("home", "remote")]
        with client(load, agents[0]) as running:
            result = running.phase(load.size)
        await_merged(agents[0], patience=600)
        puts, sent = (sum(counts) for counts in zip(*map(uploads, agents), strict=True))
        counted, gib = operations(agents), load.size / 1024
        time.sleep(IDLE_SECONDS)
        idle = operations(agents)
    column = {
        "MiB/s written": f"{result.mib_per_second:.1f}",
        "PUTs per GiB": f"{puts / gib:.0f}",
        "GiB uploaded per GiB": f"{sent / 2**30 / gib:.2f}",
    }
    for operation, count in sorted(counted.items()):
        column[f"{operation} requests, then in an idle minute"] = f"{count:,}, then {idle[operation] - count:,}"
    return column


def operations(agents: list[Broker]) -> dict[str, int]:
    counted = metrics(agents[0]) + metrics(agents[1])
    return {name.split('"')[1]: n for name, n in counted.items() if name.startswith("virga_bucket_requests_total")}
