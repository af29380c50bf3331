"""Kafka's requests as bytes, for senders that no real client would play."""

import asyncio
import socket
import struct
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cache

ETHERNET_SEGMENT = 1448


class Connection:
    def __init__(self, connected: socket.socket) -> None:
        self.socket = connected

    async def send(self, data: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(self.socket, data)
        # Sending does not yield while there is room, and the other senders need their turn.
        await asyncio.sleep(0)

    async def call(self, request: bytes) -> bytes:
        """The reply, without its header."""
        await self.send(request)
        return (await self.receive(int.from_bytes(await self.receive(4))))[4:]

    async def receive(self, size: int) -> bytes:
        received = bytearray()
        while len(received) < size:
            if not (more := await asyncio.get_running_loop().sock_recv(self.socket, size - len(received))):
                raise ConnectionResetError
            received += more
        return bytes(received)


@asynccontextmanager
async def connect(port: int) -> AsyncIterator[Connection]:
    with socket.socket() as connecting:
        # With loopback's large segments, the kernel would take megabytes of unread replies off the agent's hands.
        connecting.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, ETHERNET_SEGMENT)
        connecting.setblocking(False)
        await asyncio.get_running_loop().sock_connect(connecting, ("127.0.0.1", port))
        yield Connection(connecting)


def batch(value: bytes, producer: int = -1, key: bytes | None = None) -> bytes:
    keyed = varint(-1) if key is None else varint(len(key)) + key
    start = 0 if producer >= 0 else -1
    record, now = bytes(3) + keyed + varint(len(value)) + value + varint(0), time.time_ns() // 1_000_000
    checked = struct.pack(">hiqqqhii", 0, 0, now, now, producer, start, start, 1) + varint(len(record)) + record
    return struct.pack(">qiibI", 0, 9 + len(checked), -1, 2, crc32c(checked)) + checked


def produce(topic: str, partitions: Iterable[int], records: bytes) -> bytes:
    each = [struct.pack(">ii", partition, len(records)) + records for partition in partitions]
    return frame(0, 3, struct.pack(">hhi", -1, -1, 30_000) + array([string(topic) + array(each)]))


def accepted(topic: str, produced: bytes) -> int:
    """How many partitions took their batch."""
    partitions = produced[4 + len(string(topic)) + 4 : -4]
    return sum(error == 0 for _, error, _, _ in struct.iter_unpack(">ihqq", partitions))


def fetch(topic: str, partitions: Iterable[int], offset: int, max_bytes: int) -> bytes:
    each = [struct.pack(">iqi", partition, offset, max_bytes) for partition in partitions]
    return frame(1, 4, struct.pack(">iiiib", -1, 5000, 1, max_bytes, 0) + array([string(topic) + array(each)]))


def metadata_of_all() -> bytes:
    return frame(3, 1, struct.pack(">i", -1))


def init_producer_id() -> bytes:
    return frame(22, 0, struct.pack(">hi", -1, 0))


def frame(key: int, version: int, body: bytes) -> bytes:
    return struct.pack(">ihhih", 10 + len(body), key, version, 0, -1) + body


def string(text: str) -> bytes:
    return struct.pack(">h", len(text.encode())) + text.encode()


def array(items: list[bytes]) -> bytes:
    return struct.pack(">i", len(items)) + b"".join(items)


def varint(number: int) -> bytes:
    rest, encoded = number << 1 ^ number >> 63, bytearray()
    while rest >= 0x80:
        encoded.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*encoded, rest])


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ crc_of_byte(crc & 0xFF ^ byte)
    return crc ^ 0xFFFFFFFF


@cache
def crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (crc & 1) * 0x82F63B78
    return crc
