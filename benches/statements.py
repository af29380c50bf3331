"""Counts the statements that agents send, on the wire between them and PostgreSQL."""

import socket
from contextlib import suppress
from threading import Event, Thread

from link import Link, carry

QUERY, EXECUTE = b"Q", b"E"


class CountingLink(Link):
    """For connections without TLS."""

    def __init__(self, server_port: int) -> None:
        super().__init__(server_port)
        self.statements: list[bytes] = []
        """The kind of each so far."""

    def relay(self, client: socket.socket, broken: Event) -> None:
        with client, socket.create_connection(("127.0.0.1", self.server_port)) as server, suppress(OSError):
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            Thread(target=carry, args=(server, client, broken, self), daemon=True).start()
            # Only a connection's first message has no kind before its length.
            messages, kind = client.makefile("rb"), b""
            while length := messages.read(4):
                server.sendall(kind + length + messages.read(int.from_bytes(length) - 4))
                if (kind := messages.read(1)) in (QUERY, EXECUTE):
                    self.statements.append(kind)
