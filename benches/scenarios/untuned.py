"""Runs applications with default clients, topics and flags, on modelled S3 Standard and beside Apache Kafka.

Values are 1 KiB. All parts together take about twelve minutes.
"""

import argparse

import brokers
from flags import positive
from untuned import flat_out, heavy, java, latency, month
from untuned.stage import new_topic, stage

BESIDE_KAFKA = {"latency": latency.run, "burst": java.burst}
ALONE = {
    "sustained": java.sustained,
    "neighbour": heavy.neighbour,
    "tuned": heavy.tuned,
    "flat-out": flat_out.run,
    "month": month.run,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, parts = parser.add_argument, [*BESIDE_KAFKA, *ALONE]
    add("--parts", nargs="+", choices=parts, default=parts, help="which to run")
    add("--clients", nargs="+", choices=flat_out.CLIENTS, default=flat_out.CLIENTS, help="those of flat-out")
    add("--seconds", type=positive, default=5, help="the usual time for which something is measured")


def run(arguments: argparse.Namespace) -> None:
    with stage(arguments) as shared:
        if beside_kafka := [part for name, part in BESIDE_KAFKA.items() if name in arguments.parts]:
            with brokers.kafka() as kafka:
                # This has both JVMs compile what they need.
                shared.java("flood", kafka, new_topic(kafka), 0, 3 * arguments.seconds)
                for compared in beside_kafka:
                    compared(shared, kafka)
        for name, part in ALONE.items():
            if name in arguments.parts:
                part(shared)
    shared.targets.judge()
