"""Members of one group that speak its protocol as Java's consumer does, and read no records.

Thousands of real clients would each fetch the metadata of thousands of partitions, which costs the same under both
protocols and would hide what the group itself costs.
"""

import asyncio
import struct
import time
import uuid
from dataclasses import dataclass, field

from wire import Connection, array, frame, string

GROUP = "crowd"
TOPIC = "crowded"
SESSION_MS = 45_000
REBALANCE_MS = 300_000
CLASSIC_HEARTBEAT_SECONDS = 3
BACKOFF_SECONDS = 0.1

COORDINATOR_NOT_READY = (14, 15, 16)
ILLEGAL_GENERATION, UNKNOWN_MEMBER_ID, REBALANCE_IN_PROGRESS, MEMBER_ID_REQUIRED, FENCED_MEMBER_EPOCH = (
    22,
    25,
    27,
    79,
    110,
)


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size : self.at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), signed=True)

    def sized(self, size: int) -> bytes:
        """A string has a length of 2 bytes before it, and a byte string one of 4."""
        return self.take(max(0, self.number(size)))

    def compact_length(self) -> int:
        value = shift = 0
        while (byte := self.take(1)[0]) >= 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return max(0, (value | byte << shift) - 1)


def compact(items: list[bytes]) -> bytes:
    rest, length = len(items) + 1, bytearray()
    while rest >= 0x80:
        length.append(rest & 0x7F | 0x80)
        rest >>= 7
    return bytes([*length, rest]) + b"".join(items)


def compact_string(text: str) -> bytes:
    return compact([bytes([byte]) for byte in text.encode()])


def blob(data: bytes) -> bytes:
    return struct.pack(">i", len(data)) + data


@dataclass
class Member:
    connection: Connection
    epoch: int = 0
    partitions: list[int] = field(default_factory=list)
    evictions: int = 0
    slowest_heartbeat: float = 0

    async def ask(self, request: bytes, *, error_at: int = 4) -> tuple[int, Reader]:
        """The error code, and the rest of the reply."""
        while True:
            reply = Reader((await self.connection.call(request))[error_at:])
            if (error := reply.number(2)) not in COORDINATOR_NOT_READY:
                self.evictions += error in (UNKNOWN_MEMBER_ID, FENCED_MEMBER_EPOCH)
                return error, reply
            await asyncio.sleep(BACKOFF_SECONDS)

    async def heartbeat(self, request: bytes, *, error_at: int = 4) -> tuple[int, Reader]:
        began = time.monotonic()
        answer = await self.ask(request, error_at=error_at)
        self.slowest_heartbeat = max(self.slowest_heartbeat, time.monotonic() - began)
        return answer


def expect(error: int, *allowed: int) -> None:
    if error not in (0, *allowed):
        raise RuntimeError(f"a member got the error {error}")


async def speak_kip_848(member: Member, _partitions: int) -> None:
    name, null, no_tags = compact_string(GROUP) + compact_string(str(uuid.uuid4())), b"\0", b"\0"
    owned: bytes | None = compact([])
    while True:
        is_joining = member.epoch == 0
        body = no_tags + name + struct.pack(">i", member.epoch) + null + null
        body += struct.pack(">i", REBALANCE_MS if is_joining else -1)
        body += (compact([compact_string(TOPIC)]) if is_joining else null) + null + (owned or null) + no_tags
        error, reply = await member.heartbeat(frame(68, 0, body), error_at=5)
        expect(error, UNKNOWN_MEMBER_ID, FENCED_MEMBER_EPOCH)
        if error:
            member.epoch, member.partitions, owned = 0, [], compact([])
            continue
        for _message_and_member_id in range(2):
            reply.take(reply.compact_length())
        member.epoch, interval_ms, owned = reply.number(4), reply.number(4), None
        if reply.number(1) == 1:
            topics = (
                [(reply.take(16), [reply.take(4) for _ in range(reply.compact_length())])]
                if reply.compact_length()
                else []
            )
            partitions = [int.from_bytes(index) for _, indexes in topics for index in indexes]
            if partitions != member.partitions:
                # A new assignment is acknowledged at once.
                member.partitions = partitions
                owned = compact([topic + compact(indexes) + no_tags for topic, indexes in topics])
                continue
        await asyncio.sleep(interval_ms / 1000)


async def speak_classic(member: Member, partitions: int) -> None:
    name, null = "", struct.pack(">h", -1)
    offer = string("consumer") + array([string("roundrobin") + blob(bytes(2) + array([string(TOPIC)]) + blob(b""))])
    while True:
        member.partitions = []
        timeouts = struct.pack(">ii", SESSION_MS, REBALANCE_MS)
        error, reply = await member.ask(frame(11, 5, string(GROUP) + timeouts + string(name) + null + offer))
        expect(error, UNKNOWN_MEMBER_ID, MEMBER_ID_REQUIRED, REBALANCE_IN_PROGRESS)
        member.epoch, _protocol, _leader = reply.number(4), reply.sized(2), reply.sized(2)
        name = "" if error == UNKNOWN_MEMBER_ID else reply.sized(2).decode() or name
        if error:
            continue
        others = [(reply.sized(2), reply.sized(2), reply.sized(4))[0].decode() for _ in range(reply.number(4))]
        shares = [
            string(it) + blob(assignment(range(place, partitions, len(others)))) for place, it in enumerate(others)
        ]
        caller = string(GROUP) + struct.pack(">i", member.epoch) + string(name) + null
        error, reply = await member.ask(frame(14, 3, caller + array(shares)))
        if not error:
            # Past the assignment's length, its version, and its one topic.
            reply.take(4 + 2 + 4 + len(string(TOPIC)))
            member.partitions = [reply.number(4) for _ in range(reply.number(4))]
        while not error:
            await asyncio.sleep(CLASSIC_HEARTBEAT_SECONDS)
            error, _ = await member.heartbeat(frame(12, 3, caller))
        expect(error, UNKNOWN_MEMBER_ID, ILLEGAL_GENERATION, REBALANCE_IN_PROGRESS)


def assignment(partitions: range) -> bytes:
    return bytes(2) + array([string(TOPIC) + array([struct.pack(">i", index) for index in partitions])]) + blob(b"")
