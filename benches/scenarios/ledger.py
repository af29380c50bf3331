"""Has eight writers commit batches to the ledger alone, with checkpoints on. No record exists, and no bucket.

Each writer follows the journal into a ledger of its own, as an agent does, so every batch is applied eight times.
"""

import argparse
import json
import os
import subprocess

import report
from brokers import build
from flags import positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--writers", type=positive, nargs="+", default=[1, 8], help="how many write at once")
    add("--seconds", type=positive, default=12, help="how long each round lasts")
    add("--rounds", type=positive, default=3, help="rounds")


def run(arguments: argparse.Namespace) -> None:
    program = (
        arguments.binary.with_name("ledger-load") if arguments.binary else build("ledger-load", "--features=bench")
    )
    columns = {}
    for writers in arguments.writers:
        command = [program, os.environ["VIRGA_TEST_POSTGRES"], str(writers), str(arguments.seconds)]
        rounds = [json.loads(subprocess.check_output(command)) for _ in range(arguments.rounds)]
        rates = [result["batches"] / result["seconds"] for result in rounds]
        columns[f"{writers} writers"] = {
            "batches/s": report.spread(rates, 0),
            "checkpoints in a round": report.spread([result["checkpoints"] for result in rounds], 0),
        }
    report.table(columns)
