"""Has Java and librdkafka write and read as fast as they can under a quota, and compares their rates with it.

The clients count the bytes of values. Their rates include the one second's worth that a client may be ahead.
"""

import argparse
import os
import re
import subprocess
import sys
import time

import brokers
import report
import storage
from brokers import Broker
from flags import positive
from storage import TOPIC
from units import MIB

RECORD_SIZE = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--quota", type=positive, default=2, help="MiB/s that each client may write, and read")
    add("--seconds", type=positive, default=40, help="how long each measurement should take")
    add("--tolerance", type=float, default=10, help="fail if a rate is further from the quota, in percent")


def run(arguments: argparse.Namespace) -> None:
    quota = arguments.quota * MIB
    records = quota * arguments.seconds // RECORD_SIZE
    with brokers.virga(arguments.binary, arguments.agent_flag) as agent:
        storage.create_topic(agent, 1, {})
        rates = f"producer_byte_rate={quota},consumer_byte_rate={quota}"
        tool(agent, "ConfigCommand", f"--alter --entity-type clients --entity-default --add-config {rates}")
        # Each reader finds just the records that it should read, or stops after them.
        measured = {
            "librdkafka": {"write": write(agent, records), "read": read(agent)},
            "Java": {"write": write_by_java(agent, records), "read": read_by_java(agent, records)},
        }

    errors = {client: {kind: 100 * (rate / quota - 1) for kind, rate in it.items()} for client, it in measured.items()}
    print(f"\nA quota of {arguments.quota} MiB/s; {records:,} records of {RECORD_SIZE} bytes each time.\n")
    report.table(
        {
            client: {f"{kind}, MiB/s": f"{rate / MIB:.2f} ({errors[client][kind]:+.1f}%)" for kind, rate in it.items()}
            for client, it in measured.items()
        }
    )
    if (worst := max(abs(error) for it in errors.values() for error in it.values())) > arguments.tolerance:
        sys.exit(f"A rate was {worst:.1f}% from the quota, over the limit of {arguments.tolerance:g}%.")


def write(agent: Broker, records: int) -> float:
    value, began = os.urandom(RECORD_SIZE), time.monotonic()
    storage.Writer(agent).write((0, None, value) for _ in range(records))
    return records * RECORD_SIZE / (time.monotonic() - began)


def read(agent: Broker) -> float:
    began = time.monotonic()
    size = sum(len(message) for message in storage.read(agent, 0))
    return size / (time.monotonic() - began)


def write_by_java(agent: Broker, records: int) -> float:
    flags = f"--topic {TOPIC} --num-records {records} --record-size {RECORD_SIZE} --throughput -1"
    output = tool(agent, "ProducerPerformance", f"{flags} --command-property batch.size=500000")
    # The first report includes the start of the JVM's producer, and so does the last, which is the total.
    reports = re.findall(r"^(\d+) records sent, ([\d.]+) records/sec", output, re.MULTILINE)[1:-1]
    seconds = sum(int(sent) / float(rate) for sent, rate in reports)
    return sum(int(sent) for sent, _ in reports) * RECORD_SIZE / seconds


def read_by_java(agent: Broker, records: int) -> float:
    output = tool(agent, "ConsumerPerformance", f"--topic {TOPIC} --num-records {records}")
    names, figures = (line.split(", ") for line in output.splitlines()[-2:])
    return float(figures[names.index("fetch.nMsg.sec")]) * RECORD_SIZE


def tool(agent: Broker, name: str, flags: str) -> str:
    libraries = f"{os.environ['VIRGA_TOOLS']}/kafka/libs/*"
    java = ["java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", libraries]
    command = [*java, f"org.apache.kafka.tools.{name}", "--bootstrap-server", agent.address, *flags.split()]
    return subprocess.check_output(command, text=True)
