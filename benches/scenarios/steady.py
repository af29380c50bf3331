"""Runs the same load, with the same Java client, on each broker in turn, and compares them."""

import argparse
import sys

import brokers
from comparison import add_load_arguments, load_of, show
from load import measure


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--brokers", nargs="+", choices=["kafka", "virga"], default=["kafka", "virga"], help="the brokers to run")
    add("--cpu-limit", type=float, default=3, help="fail if the agent needs more CPU seconds per GiB written")
    add_load_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    load = load_of(arguments)
    available = {"kafka": brokers.kafka()}
    if "virga" in arguments.brokers:
        available["virga"] = brokers.virga(arguments.binary, arguments.agent_flag)

    results = {}
    for name in dict.fromkeys(arguments.brokers):
        print(f"Running on {name}", file=sys.stderr)
        with available[name] as broker:
            results[name] = measure(load, broker)
    show(load, results)

    if "virga" in results and (cpu := results["virga"].cpu_per_gib["broker"]) > arguments.cpu_limit:
        sys.exit(f"The agent needed {cpu:.2f} CPU seconds per GiB, over the limit of {arguments.cpu_limit:g}.")
