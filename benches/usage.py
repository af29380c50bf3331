"""CPU time, traffic and memory of processes, children included, from /proc."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """User and system time so far, with that of children that have ended."""
    return sum(int(ticks) for member in family(pid) for ticks in stat(member)[11:15]) / os.sysconf("SC_CLK_TCK")


def bytes_moved(pid: int) -> tuple[int, int]:
    """Bytes so far through `read` and `write`, which is how Go uses sockets."""
    counts = dict(line.split(": ") for line in read(pid, "io").splitlines())
    return int(counts["rchar"]), int(counts["wchar"])


@contextmanager
def every(seconds: float, sample: Callable[[], None]) -> Iterator[None]:
    """Calls `sample` again and again on another thread, until the block ends. If it fails, so does the block."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            sample()

    with ThreadPoolExecutor(1) as pool:
        sampling = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
    sampling.result()


@contextmanager
def peak_memory(pids: Mapping[str, int]) -> Iterator[dict[str, float]]:
    """Gives the most MiB that each has held, complete once the block ends."""
    peaks = dict.fromkeys(pids, 0.0)

    def sample() -> None:
        for name, pid in pids.items():
            peaks[name] = max(peaks[name], memory(pid))

    with every(1, sample):
        yield peaks
    sample()


def memory(pid: int) -> float:
    """The kernel knows a lone process's peak. A family shares pages, so add up its members' present shares."""
    members = family(pid)
    if len(members) == 1:
        return mebibytes(pid, "status", "VmHWM")
    return sum(mebibytes(member, "smaps_rollup", "Pss") for member in members)


def family(pid: int) -> list[int]:
    everyone = (int(entry) for entry in os.listdir("/proc") if entry.isdigit())
    return [pid, *(other for other in everyone if stat(other)[1:2] == [str(pid)])]


def stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat that follow the program's name."""
    return read(pid, "stat").rpartition(")")[2].split()


def mebibytes(pid: int, file: str, field: str) -> float:
    return sum(map(int, re.findall(rf"^{field}:\s*(\d+) kB", read(pid, file), re.MULTILINE))) / 1024


def read(pid: int, file: str) -> str:
    try:
        return Path(f"/proc/{pid}/{file}").read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return ""
