"""Java's default producer flat out on one partition: in a burst, and for good."""

from statistics import median

import report
from brokers import Broker, three_kafkas
from untuned.stage import Stage, new_topic

BURST_RECORDS = 50_000_000 // 1024
ROUNDS = 3
RAISED_BUDGET = "64MiB"


def burst(stage: Stage, kafka: Broker) -> None:
    def seconds(broker: Broker) -> float:
        return stage.java("burst", broker, new_topic(broker), 0, BURST_RECORDS)["seconds"]

    theirs, ours = [], []
    for _ in range(ROUNDS):
        theirs.append(seconds(kafka))
        with stage.agent() as agent:
            ours.append(seconds(agent))
    measure = "a burst of 50 MB, s"
    report.table({"Kafka": {measure: report.spread(theirs)}, "Virga": {measure: report.spread(ours)}})
    stage.targets.at_most("a burst of 50 MB, to Kafka's time", median(ours) / median(theirs), 3)


def sustained(stage: Stage) -> None:
    def rate(broker: Broker, warm_up: int) -> float:
        return stage.java("flood", broker, new_topic(broker), warm_up, 2 * stage.seconds)["MiB/s"]

    with stage.agent() as agent:
        stage.spend_savings(agent)
        usual = rate(agent, 3)
    with stage.agent(f"--low-latency-budget={RAISED_BUDGET}") as agent:
        raised = rate(agent, 3)
    with three_kafkas() as kafka:
        # New brokers need this long for their JVMs to compile.
        theirs = rate(kafka, 20)
    rates = {"Virga": usual, f"Virga, budget {RAISED_BUDGET}": raised, "Kafka, three": theirs}
    report.table({name: {"sustained, MiB/s": f"{mib:.2f}"} for name, mib in rates.items()})
    stage.targets.at_least("Java sustained, MiB/s", usual, 3.5)
    stage.targets.at_least("Java sustained with the budget raised, to three Kafka brokers'", raised / theirs, 1)
