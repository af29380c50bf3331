"""A link that delays bytes as a long wire does: each piece by the same time, however many are on their way."""

import socket
import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Thread

from link import Link


class Distance(Link):
    def __init__(self, server_port: int, seconds_each_way: float = 0) -> None:
        super().__init__(server_port)
        self.delay = seconds_each_way
        self.from_server: list[int] = []
        """The size of each piece that the server has sent."""

    def relay(self, client: socket.socket, broken: Event) -> None:
        with client, socket.create_connection(("127.0.0.1", self.server_port)) as server:
            replies = Thread(target=self.carry, args=(server, client, self.from_server), daemon=True)
            replies.start()
            self.carry(client, server, [])
            replies.join()

    def carry(self, source: socket.socket, target: socket.socket, sizes: list[int]) -> None:
        under_way: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
        delivery = Thread(target=deliver, args=(under_way, target), daemon=True)
        delivery.start()
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sizes.append(len(data))
                under_way.put((time.monotonic() + self.delay, data))
        under_way.put((0, b""))
        delivery.join()


def deliver(under_way: SimpleQueue[tuple[float, bytes]], target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for due, data in iter(under_way.get, (0, b"")):
            time.sleep(max(due - time.monotonic(), 0))
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
