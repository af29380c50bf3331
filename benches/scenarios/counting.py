"""Measures the share of an agent's CPU that goes into counting usage. It needs `perf`, and the right to use it.

Two runs differ by more than the 2% that is allowed, so this samples the stacks of one agent. A sample is counting if
any of its frames is. Counting is done once for each request and each of its partitions, so small batches are its worst
case.
"""

import argparse
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import brokers
import report
from flags import positive
from load import UNHELD, Load, client

COUNTING = re.compile(r"virga::(server::kafka::counting|services::usage|pure::usage|pure::format::v2::usage)::")
LOADS = {
    "large batches": Load(rate=64, size=0, warm_up=0),
    "1,000 partitions": Load(rate=16, size=0, warm_up=0, partitions=1000, linger=5, producer=UNHELD),
    "small requests": Load(rate=2, size=0, warm_up=0, linger=0, topic={"virga.latency": "low"}, producer=UNHELD),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=positive, default=15, help="how long each load is sampled")


def run(arguments: argparse.Namespace) -> None:
    if not shutil.which("perf"):
        sys.exit("This needs perf, which Debian has as linux-perf.")
    targets, columns = report.Targets(), {}
    for name, load in LOADS.items():
        with brokers.virga(arguments.binary, arguments.agent_flag) as agent, client(load, agent) as running:
            running.phase(load.rate * 3)
            stacks = sample(agent.pids["broker"], partial(running.phase, load.rate * arguments.seconds))
        counting = sum(bool(COUNTING.search(stack)) for stack in stacks)
        if not counting:
            sys.exit("No sample is in the code that counts. Does the binary have its symbols?")
        columns[name] = {"samples": f"{len(stacks):,}", "of them counting": f"{counting:,}"}
        targets.at_most(f"{name}: percent that counting adds", 100 * counting / (len(stacks) - counting), 2)
    report.table(columns)
    targets.judge()


def sample(pid: int, work: Callable[[], object]) -> list[str]:
    """Gives the stacks, the kernel's part included, that the process had while the work went on."""
    with TemporaryDirectory() as folder:
        samples = Path(folder, "samples")
        command = ["perf", "record", "--quiet", "--event=cpu-clock", "--freq=2000", "--call-graph=dwarf,4096"]
        with subprocess.Popen([*command, "--no-buildid", f"--pid={pid}", f"--output={samples}"]) as perf:
            try:
                work()
            finally:
                perf.send_signal(signal.SIGINT)
        script = ["perf", "script", "--fields=ip,sym", "--no-inline", f"--input={samples}"]
        return subprocess.check_output(script, text=True, errors="replace").strip().split("\n\n")
