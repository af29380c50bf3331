"""A consumer on a bare socket. Its link can be slow, and it spends next to no CPU on the records."""

import socket
import struct
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import wire
from storage import TOPIC
from units import MIB

FETCH_BYTES = 50 * MIB
STEP_BYTES = 64 * 1024


class Replayer:
    """Reads partitions of `storage.TOPIC` from their start, with the limits of a default client."""

    def __init__(self, connected: socket.socket, partitions: Iterable[int], bytes_per_second: float | None) -> None:
        self.socket, self.bytes_per_second = connected, bytes_per_second
        self.offsets = dict.fromkeys(partitions, 0)
        """Those that have more to read, in the order in which they are asked for."""
        self.received = 0
        """Bytes of records."""

    def finish(self) -> None:
        while self.offsets:
            self.fetch()

    def fetch(self) -> None:
        each = [struct.pack(">iqi", partition, offset, MIB) for partition, offset in self.offsets.items()]
        topics = wire.array([wire.string(TOPIC) + wire.array(each)])
        self.socket.sendall(wire.frame(1, 4, struct.pack(">iiiib", -1, 500, 1, FETCH_BYTES, 0) + topics))
        reply = self.receive(int.from_bytes(self.receive(4)))
        position = 12 + len(wire.string(TOPIC)) + 4
        while position < len(reply):
            partition, error, end, _, _, size = struct.unpack_from(">ihqqii", reply, position)
            if error:
                sys.exit(f"Fetching partition {partition} failed with error {error}.")
            position += 30
            if size > 0:
                del self.offsets[partition]
                if (offset := next_offset(reply[position : position + size])) < end:
                    self.offsets[partition] = offset
                self.received += size
                position += size

    def receive(self, size: int) -> memoryview:
        buffer, filled, began = memoryview(bytearray(size)), 0, time.monotonic()
        while filled < size:
            if not (more := self.socket.recv_into(buffer[filled:], min(size - filled, self.step()))):
                sys.exit("The agent closed a consumer's connection.")
            filled += more
            if self.bytes_per_second:
                time.sleep(max(began + filled / self.bytes_per_second - time.monotonic(), 0))
        return buffer

    def step(self) -> int:
        return STEP_BYTES if self.bytes_per_second else FETCH_BYTES


@contextmanager
def replayer(port: int, partitions: Iterable[int], bytes_per_second: float | None = None) -> Iterator[Replayer]:
    with socket.socket() as connecting:
        if bytes_per_second:
            # Otherwise the kernel would take megabytes of each reply off the agent's hands.
            connecting.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, wire.ETHERNET_SEGMENT)
            connecting.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, STEP_BYTES)
        connecting.connect(("127.0.0.1", port))
        yield Replayer(connecting, partitions, bytes_per_second)


def next_offset(batches: memoryview) -> int:
    position = offset = 0
    while position < len(batches):
        base, length, last_delta = struct.unpack_from(">qi11xi", batches, position)
        position, offset = position + 12 + length, base + last_delta + 1
    return offset
