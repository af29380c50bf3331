"""Compares CPU with one Kafka broker's where partitions are too many to be adopted, until all is merged.

Settings are the defaults, so Virga merges for two minutes after the load has ended. Runs that are too short to stay as
they are will be written again at a later level, and count as uploaded once more.
"""

import argparse
import sys
from functools import partial

import brokers
import report
from comparison import cpu_cells
from counters import GETS, metrics, uploads
from flags import positive
from load import BATCH_RECORDS, FULL_BATCHES, UNHELD, Load, client
from stores import number
from units import MIB
from upkeep import await_merged


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--counts", type=positive, nargs="+", default=[1000], help="partitions")
    add("--rate", type=positive, default=48, help="MiB/s offered")
    add("--seconds", type=positive, default=60, help="how long to write; Kafka first warms up for a third of that")
    add("--readers", type=positive, default=1, help="each reads everything, and takes most of a core at 10,000")


def run(arguments: argparse.Namespace) -> None:
    targets, size = report.Targets(), arguments.rate * arguments.seconds
    for count in arguments.counts:
        load = Load(arguments.rate, size, size // 3, partitions=count, readers=arguments.readers)
        load = load._replace(stride=BATCH_RECORDS, producer=UNHELD | FULL_BATCHES)
        print(f"Running {count:,} partitions", file=sys.stderr)
        with brokers.kafka() as broker, client(load, broker) as running:
            running.phase(load.warm_up)
            kafka = running.phase(size)
        with brokers.virga(arguments.binary, arguments.agent_flag) as agent, client(load, agent) as running:
            virga = running.phase(size, partial(await_merged, agent, patience=600))
            counts, (puts, sent) = metrics(agent), uploads(agent)
            later = number(agent, "SELECT sum(bytes) FROM virga.extents WHERE due IS NOT NULL")
        written, gib = counts["virga_produced_bytes_total"], size * MIB / 2**30
        requests = {
            "PUTs per GiB": f"{puts / gib:.0f}",
            "GETs per GiB": f"{counts[GETS] / gib:.0f}",
            "bytes uploaded for each written": f"{sent / written:.2f}",
            "bytes left to a later level for each written": f"{later / written:.2f}",
        }
        print(f"\n{count:,} partitions, {size} MiB offered at {load.rate} MiB/s.\n")
        report.table({"Kafka, 1 broker": cpu_cells([kafka]), "Virga": cpu_cells([virga]) | requests})
        targets.at_most(f"{count:,}: CPU, to one broker's", virga.billed_cpu / kafka.billed_cpu, 0.7)
        targets.at_most(f"{count:,}: bytes uploaded for each written", (sent + later) / written, 2.05)
    targets.judge()
