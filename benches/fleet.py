"""Several agents on one database and bucket."""

import os
import socket
import struct
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

from brokers import Broker, agent_environment, build, free_ports, sql
from link import Link

PATIENCE_SECONDS = 150


class Agent(NamedTuple):
    broker: Broker
    process: subprocess.Popen[bytes]

    @property
    def port(self) -> int:
        return self.broker.port

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def is_ready(self) -> bool:
        if self.process.poll() is not None:
            sys.exit("An agent ended.")
        try:
            build_opener(ProxyHandler({})).open(f"http://{self.broker.http}/readyz").close()
        except OSError:
            return False
        return True

    def brokers_shown(self) -> int:
        """How many brokers its Metadata lists. A real client could not be held to asking this agent."""
        request = struct.pack(">hhihi", 3, 1, 0, -1, 0)
        with socket.create_connection(("127.0.0.1", self.port)) as connection, connection.makefile("rb") as replies:
            connection.sendall(struct.pack(">i", len(request)) + request)
            response = replies.read(int.from_bytes(replies.read(4)))
        return int.from_bytes(response[4:8])


class Fleet:
    def __init__(self, binary: Path, flags: Sequence[str], stack: ExitStack, initial_latency: str | None) -> None:
        self.binary, self.flags, self.stack = binary.resolve(), flags, stack
        self.environment = agent_environment(initial_latency)
        self.name = f"bench{uuid.uuid4().hex}"
        postgres = os.environ["VIRGA_TEST_POSTGRES"]
        sql(postgres, f"CREATE DATABASE {self.name}")
        self.database = f"{postgres.rpartition('/')[0]}/{self.name}"
        self.s3 = os.environ["VIRGA_TEST_S3"]
        self.folder = Path(stack.enter_context(TemporaryDirectory()))

    def link_to(self, url: str) -> tuple[Link, str]:
        """A link to the server at `url`, and the URL that goes through it."""
        port = urlsplit(url).port or 0
        link = self.stack.enter_context(Link(port))
        return link, url.replace(f":{port}", f":{link.port}", 1)

    def start(self, *flags: str, database: str = "", s3: str = "") -> Agent:
        """Returns once the agent is ready."""
        port, http_port = free_ports(2)
        address, http = f"127.0.0.1:{port}", f"127.0.0.1:{http_port}"
        command = [str(self.binary), "agent", "--metadata", database or self.database, "--listen", address]
        command += ["--bucket", f"s3://{self.name}", "--create-bucket", "--cache-dir", f"{self.folder}/{port}"]
        command += ["--http", http, *self.flags, *flags]
        environment = self.environment | {"AWS_ENDPOINT_URL": s3 or self.s3}
        with (self.folder / f"{port}.log").open("wb") as log:
            process = self.stack.enter_context(subprocess.Popen(command, env=environment, stdout=log, stderr=log))
        self.stack.callback(process.kill)
        agent = Agent(Broker(address, {"broker": process.pid}, http, self.database), process)
        wait_until("an agent is ready", agent.is_ready, every=0.005)
        return agent


@contextmanager
def fleet(binary: Path | None, flags: Sequence[str], initial_latency: str | None = "normal") -> Iterator[Fleet]:
    """The agents' logs are shown if anything fails."""
    with ExitStack() as stack:
        agents = Fleet(binary or build("virga"), flags, stack, initial_latency)
        try:
            yield agents
        except (Exception, SystemExit):
            for log in agents.folder.glob("*.log"):
                print(log.read_text(errors="replace")[-3000:], file=sys.stderr)
            raise


def await_roster(agents: Sequence[Agent]) -> None:
    """`agents` are all those of one zone."""
    wait_until("the agents know each other", lambda: all(agent.brokers_shown() == len(agents) for agent in agents))


def wait_until(what: str, holds: Callable[[], bool], every: float = 0.05, patience: int = PATIENCE_SECONDS) -> None:
    deadline = time.monotonic() + patience
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"Gave up waiting until {what}.")
        time.sleep(every)
