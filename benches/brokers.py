"""The brokers under test. Each starts empty, on loopback, and leaves nothing running."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.request import ProxyHandler, build_opener

ROOT = Path(__file__).resolve().parent.parent
START_SECONDS = 120

# The options of Kafka's own start script, with its default heap.
KAFKA_JVM = (
    "-Xms1g -Xmx1g -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35 "
    "-XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15"
)


class Broker(NamedTuple):
    address: str
    pids: dict[str, int]
    """The processes to account for, by their name in the report."""
    http: str = ""
    """Where an agent serves its metrics."""
    database: str = ""
    """The URL of an agent's database."""
    replicas: int = 1
    start_seconds: float = 0
    """From its launch until it was ready."""

    @property
    def port(self) -> int:
        return int(self.address.rpartition(":")[2])


@contextmanager
def kafka(more_settings: Sequence[str] = (), ports: Sequence[int] = ()) -> Iterator[Broker]:
    with TemporaryDirectory() as folder:
        port, controller_port = ports or free_ports(2)
        # Like Virga, let the kernel size the socket buffers.
        settings = ["socket.send.buffer.bytes=-1", "socket.receive.buffer.bytes=-1", *more_settings]
        command = [str(ROOT / "tests/services/kafka"), folder, str(port), str(controller_port), *settings]
        with server(command, os.environ | {"KAFKA_JVM": KAFKA_JVM}, port, Path(folder)) as pid:
            # Formatting its storage, which comes first, does not count.
            seconds = time.time() - Path(folder, "data/meta.properties").stat().st_mtime
            yield Broker(f"127.0.0.1:{port}", {"broker": pid}, start_seconds=seconds)


@contextmanager
def three_kafkas() -> Iterator[Broker]:
    """The first is the controller too."""
    controller_port, *ports = free_ports(4)
    with ExitStack() as stack:
        pids = {}
        for node, port in enumerate(ports, 1):
            settings = [f"node.id={node}", "min.insync.replicas=2", "replica.socket.receive.buffer.bytes=-1"]
            settings += ["process.roles=broker", f"listeners=PLAINTEXT://127.0.0.1:{port}"] if node > 1 else []
            pids[f"broker {node}"] = stack.enter_context(kafka(settings, [port, controller_port])).pids["broker"]
        yield Broker(f"127.0.0.1:{ports[0]}", pids, replicas=3)


@contextmanager
def dev(binary: Path | None) -> Iterator[Broker]:
    with TemporaryDirectory() as folder:
        port, http_port = free_ports(2)
        command = [str((binary or build("virga")).resolve()), "dev", "--data-dir", f"{folder}/data"]
        command += ["--listen", f"127.0.0.1:{port}", "--http", f"127.0.0.1:{http_port}"]
        began = time.monotonic()
        with server(command, {}, port, Path(folder)) as pid:
            await_answer(http_port)
            yield Broker(f"127.0.0.1:{port}", {"broker": pid}, start_seconds=time.monotonic() - began)


@contextmanager
def virga(binary: Path | None, flags: Sequence[str]) -> Iterator[Broker]:
    binary = binary or build("virga")
    name = f"bench{uuid.uuid4().hex}"
    postgres = os.environ["VIRGA_TEST_POSTGRES"]
    database = f"{postgres.rpartition('/')[0]}/{name}"
    sql(postgres, f"CREATE DATABASE {name}")
    with TemporaryDirectory() as folder:
        port, http_port = free_ports(2)
        command = [str(binary.resolve()), "agent", "--metadata", database]
        command += ["--bucket", f"s3://{name}", "--create-bucket", "--cache-dir", f"{folder}/cache"]
        command += ["--listen", f"127.0.0.1:{port}", "--http", f"127.0.0.1:{http_port}", *flags]
        with server(command, agent_environment("normal"), port, Path(folder)) as pid:
            await_answer(http_port)
            postgres_pid, minio_pid = (int(os.environ[f"VIRGA_TEST_{store}_PID"]) for store in ("POSTGRES", "MINIO"))
            pids = {"broker": pid, "PostgreSQL": postgres_pid, "MinIO": minio_pid}
            yield Broker(f"127.0.0.1:{port}", pids, f"127.0.0.1:{http_port}", database)


def agent_environment(initial_latency: str | None) -> dict[str, str]:
    """Most scenarios measure the path through objects, so their clusters are founded with `normal`."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("VIRGA_")}
    return environment | ({"VIRGA_INITIAL_LATENCY": initial_latency} if initial_latency else {})


def sql(database: str, statement: str) -> list[list[str]]:
    psql = Path(os.environ["VIRGA_TEST_POSTGRES_BIN"], "psql")
    command = [str(psql), "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", statement, database]
    return [row.split("|") for row in subprocess.check_output(command, text=True).splitlines()]


@cache
def build(program: str, *flags: str) -> Path:
    command = [os.environ.get("CARGO", "cargo"), "build", "--release", "--bin", program, *flags]
    command.append("--message-format=json-render-diagnostics")
    messages = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return next(Path(message["executable"]) for message in map(json.loads, messages) if message.get("executable"))


@contextmanager
def server(command: Sequence[str], environment: Mapping[str, str], port: int, folder: Path) -> Iterator[int]:
    """Runs a server and gives its process id once it listens. Its log is shown if anything fails."""
    log = folder / "log"
    with log.open("wb") as output, subprocess.Popen(command, env=environment, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{command[0]} did not start")
                time.sleep(0.005)
            yield process.pid
        except (Exception, SystemExit):
            print(log.read_text(errors="replace")[-10_000:], file=sys.stderr)
            raise
        finally:
            process.kill()


def await_answer(http_port: int) -> None:
    """An agent opens its ports first, and serves them once it has started."""
    while not is_listening(http_port):
        time.sleep(0.001)
    build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{http_port}/readyz", timeout=START_SECONDS).close()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]
