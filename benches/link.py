"""A TCP proxy on loopback that goes silent on command."""

import socket
from contextlib import suppress
from threading import Event, Thread
from typing import Self


class Link:
    def __init__(self, server_port: int) -> None:
        self.server_port = server_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self.listener.getsockname()[1]
        self.broken = Event()
        self.carried: list[int] = []
        """The size of each piece so far, in either direction."""

    def __enter__(self) -> Self:
        Thread(target=self.accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def cut(self) -> None:
        """Connections stay open, but never carry another byte. That goes for new ones too, until `heal`."""
        self.broken.set()

    def heal(self) -> None:
        self.broken = Event()

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                Thread(target=self.relay, args=(self.listener.accept()[0], self.broken), daemon=True).start()

    def relay(self, client: socket.socket, broken: Event) -> None:
        with client, socket.create_connection(("127.0.0.1", self.server_port)) as server:
            replies = Thread(target=carry, args=(server, client, broken, self), daemon=True)
            replies.start()
            carry(client, server, broken, self)
            replies.join()


def carry(source: socket.socket, target: socket.socket, broken: Event, link: Link) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            link.carried.append(len(data))
            if not broken.is_set():
                target.sendall(data)
    if not broken.is_set():
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)
