"""A tuned producer of 32 MiB/s: what it does to a light one, and what `auto` costs it."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median
from typing import NamedTuple

import report
from brokers import Broker
from counters import metrics, uploads
from load import Client, Load, client
from untuned.stage import INLINE_BYTES, Stage, new_topic

RATE = 32
SETTLING_SECONDS = 8
ROUNDS = 3
RANKS = ("p50", "p99")
LOADS = {
    "auto": Load(RATE, 0, 0, readers=0),
    "normal": Load(RATE, 0, 0, readers=0, topic={"virga.latency": "normal"}),
}


class Round(NamedTuple):
    cpu: float
    puts: float
    inline_bytes: int


def neighbour(stage: Stage) -> None:
    """Under `normal` the heavy producer shares only the machine with the light one, which shows that part's cost."""
    light: dict[str, list[dict[str, float]]] = {}
    inline: dict[str, float] = {}

    def measure(name: str, agent: Broker, topic: str) -> None:
        began, before = time.monotonic(), metrics(agent)[INLINE_BYTES]
        light[name] = [stage.java("light", agent, topic, 1, stage.seconds) for _ in range(ROUNDS)]
        inline[name] = (metrics(agent)[INLINE_BYTES] - before) / 2**20 / (time.monotonic() - began)

    for name, load in LOADS.items():
        with stage.agent() as agent, client(load, agent) as heavy, ThreadPoolExecutor() as beside:
            topic = new_topic(agent)
            if not light:
                measure("alone", agent, topic)
            writing = beside.submit(heavy.phase, RATE * (SETTLING_SECONDS + ROUNDS * (stage.seconds + 1) + 1))
            time.sleep(SETTLING_SECONDS)
            measure(f"beside {name}", agent, topic)
            writing.result()
    report.table(
        {
            name: {f"a light producer's {rank}, ms": report.spread([ms[rank] for ms in rounds], 1) for rank in RANKS}
            | {"inline, MiB/s": f"{inline[name]:.2f}"}
            for name, rounds in light.items()
        }
    )
    alone, beside_auto = (median(ms["p99"] for ms in light[name]) for name in ("alone", "beside auto"))
    stage.targets.at_most("a light producer's p99 beside heavy ones, to that alone", beside_auto / alone, 2)


def tuned(stage: Stage) -> None:
    """Both clusters run at once, so that the machine's moods affect them alike. Merging is paused."""

    def measure(running: Client) -> list[Round]:
        running.phase(RATE * SETTLING_SECONDS)
        rounds, agent, size = [], running.broker, RATE * 2 * stage.seconds
        for _ in range(ROUNDS):
            inline, (puts, _) = metrics(agent)[INLINE_BYTES], uploads(agent)
            cpu = running.phase(size).cpu_per_gib["broker"]
            rounds.append(Round(cpu, (uploads(agent)[0] - puts) * 1024 / size, metrics(agent)[INLINE_BYTES] - inline))
        return rounds

    with ExitStack() as stack, ThreadPoolExecutor() as both:
        agents = [stack.enter_context(stage.agent("--merge-after=1h")) for _ in LOADS]
        clients = [stack.enter_context(client(*pair)) for pair in zip(LOADS.values(), agents, strict=True)]
        auto, normal = both.map(measure, clients)
    report.table(
        {
            name: {
                "agent's CPU, s per GiB": report.spread([it.cpu for it in rounds]),
                "PUTs per GiB": report.spread([it.puts for it in rounds], 0),
                "inline bytes": str(sum(it.inline_bytes for it in rounds)),
            }
            for name, rounds in {"auto": auto, "normal": normal}.items()
        }
    )
    stage.targets.at_most("a tuned producer's inline bytes once settled", sum(it.inline_bytes for it in auto), 0)
    for field in ("cpu", "puts"):
        ours, theirs = (median(getattr(it, field) for it in rounds) for rounds in (auto, normal))
        stage.targets.at_most(f"a tuned producer's {field} per GiB, to those under normal", ours / theirs, 1.05)
