"""Members of consumer groups, run by the tests' driver for franz-go, which fits thousands in one process."""

import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from tempfile import mkdtemp

from brokers import ROOT, Broker

PATIENCE_SECONDS = 300


class Members:
    def __init__(self, broker: Broker, process: subprocess.Popen[str]) -> None:
        self.broker = broker
        self.process = process
        self.shares: dict[str, set[str]] = defaultdict(set)
        """Each member's partitions."""
        self.events: Counter[str] = Counter()
        """How often each kind of event has happened."""
        threading.Thread(target=self.follow, daemon=True).start()

    def join(self, member: str, group: str, topic: str, settings: Sequence[str]) -> None:
        print("join", member, self.broker.address, group, topic, *settings, file=self.process.stdin, flush=True)

    def wait_until(self, what: str, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not holds():
            if self.process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"Gave up waiting until {what}.")
            time.sleep(0.5)

    def follow(self) -> None:
        assert self.process.stdout
        for member, event, *partitions in map(str.split, self.process.stdout):
            self.events[event] += 1
            if event == "assigned":
                self.shares[member].update(partitions)
            elif event in ("revoked", "lost"):
                self.shares[member].difference_update(partitions)


@contextmanager
def members(broker: Broker) -> Iterator[Members]:
    command = [compiled_driver(), "franz-go", "consume"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Members(broker, process)
        finally:
            process.kill()


def write_to_each(broker: Broker, topic: str, partitions: int) -> None:
    """One small record to each of the first partitions."""
    lines = "".join(f"{partition} 0 {time.time_ns() // 1_000_000} - x00\n" for partition in range(partitions))
    command = [compiled_driver(), "franz-go", "produce", broker.address, topic]
    if "failed" in (outcomes := subprocess.check_output(command, input=lines, text=True)):
        sys.exit(outcomes)


@cache
def compiled_driver() -> str:
    """`tests/run` removes the temporary folder."""
    program = f"{mkdtemp()}/drivers"
    subprocess.run(["go", "build", "-trimpath", "-o", program], cwd=ROOT / "tests/clients/go", check=True)
    return program
