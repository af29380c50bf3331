"""Each of the ten tested clients flat out on one partition, under each value of `virga.latency`.

Every run has a new cluster whose savings are spent, so it shows what the client gets for good. The agent counts.
"""

import os
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from statistics import median

import report
from brokers import Broker
from counters import metrics
from fleet import wait_until
from flows import DRIVERS, drivers
from members import compiled_driver
from untuned.stage import INLINE_BYTES, SAVED_BYTES, Stage, new_topic

CLIENTS = (
    *("Java", "Java 3", "librdkafka", "kcat", "franz-go"),
    *("sarama", "kafka-go", "kafka-python", "aiokafka", "KafkaJS"),
)
LATENCIES = ("auto", "low", "normal")
PRODUCED = "virga_produced_bytes_total"
TARGET = 0.9


def run(stage: Stage) -> None:
    columns: dict[str, dict[str, str]] = {name: {} for name in (*LATENCIES, "inline under auto", "rounds")}
    for client in stage.arguments.clients:
        rounds = [{latency: measure(stage, client, latency) for latency in LATENCIES}]
        # Clients that fill the machine vary by more than the target's margin, so a miss is judged by three rounds.
        if ratio(medians(rounds)) < TARGET:
            rounds += [{latency: measure(stage, client, latency) for latency in LATENCIES} for _ in range(2)]
        row = f"{client}, MiB/s"
        for latency, mib in medians(rounds).items():
            columns[latency][row] = f"{mib:.2f}"
        columns["inline under auto"][row] = f"{median(each['auto'][1] for each in rounds):.0%}"
        columns["rounds"][row] = str(len(rounds))
        stage.targets.at_least(f"{client} under auto, to the better of the others", ratio(medians(rounds)), TARGET)
    report.table(columns)


def medians(rounds: list[dict[str, tuple[float, float]]]) -> dict[str, float]:
    return {latency: median(each[latency][0] for each in rounds) for latency in LATENCIES}


def ratio(rates: dict[str, float]) -> float:
    return rates["auto"] / max(rates["low"], rates["normal"])


def measure(stage: Stage, client: str, latency: str) -> tuple[float, float]:
    """MiB/s, and the part of it that went inline."""
    with stage.agent("--merge-after=1h") as agent, ExitStack() as stack:
        topic = new_topic(agent, config={"virga.latency": latency})
        if latency != "normal":
            stage.spend_savings(agent)
        flood(client, agent, topic, stack)
        next_commit(agent)
        time.sleep(1.5)
        ended, after = next_commit(agent)
        while True:
            began, before = ended, after
            time.sleep(stage.seconds / 2)
            ended, after = next_commit(agent)
            # The budget saves up again while a client starts, and a window that draws on that would flatter it.
            if before[SAVED_BYTES] - after[SAVED_BYTES] < (after[PRODUCED] - before[PRODUCED]) / 50:
                break
    written = after - before
    return written[PRODUCED] / 2**20 / (ended - began), written[INLINE_BYTES] / written[PRODUCED]


def next_commit(agent: Broker) -> tuple[float, Counter[str]]:
    """Objects come in large steps, so a window begins and ends with one."""
    before = metrics(agent)[PRODUCED]
    wait_until("the client writes", lambda: metrics(agent)[PRODUCED] > before, every=0.01, patience=30)
    return time.monotonic(), metrics(agent)


def flood(client: str, agent: Broker, topic: str, stack: ExitStack) -> None:
    tools, target = os.environ["VIRGA_TOOLS"], [agent.address, topic]
    rate, python = ["rate", *target, "600", "flood"], [f"{tools}/pure-python/bin/python", "-B"]
    commands = {name: [*command, *rate] for name, command in drivers().items()} | {
        "Java 3": [word.replace("/kafka/libs/", "/kafka-3/libs/") for word in drivers()["Java"]] + rate,
        "kcat": [f"{tools}/kcat/bin/kcat", "-F", "/dev/null", "-P", "-b", agent.address, "-t", topic],
        "sarama": [compiled_driver(), "sarama", "flood", *target],
        "kafka-go": [compiled_driver(), "kafka-go", "flood", *target],
        "kafka-python": [*python, str(DRIVERS / "python/kafka_python.py"), "flood", *target],
        "aiokafka": [*python, str(DRIVERS / "python/aio.py"), "flood", *target],
        "KafkaJS": ["node", str(DRIVERS / "node/kafkajs.js"), "flood", *target],
    }
    # Only kcat reads its input.
    lines = stack.enter_context(subprocess.Popen(["yes", os.urandom(512).hex()], stdout=subprocess.PIPE))
    stack.callback(lines.kill)
    environment = os.environ | {"NODE_PATH": f"{tools}/node/node_modules", "KAFKAJS_NO_PARTITIONER_WARNING": "1"}
    stack.callback(stack.enter_context(subprocess.Popen(commands[client], stdin=lines.stdout, env=environment)).kill)
