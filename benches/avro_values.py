"""Avro values that are framed with a schema's id."""

import random

# A record is pairs of a long and a string, which take this many bytes each.
PAIR_BYTES = 32
DIFFERENT_VALUES = 8192


def records(schema_id: int, pairs: int, count: int = DIFFERENT_VALUES) -> list[bytes]:
    noise = random.Random(0)

    def pair() -> bytes:
        number = bytes(noise.randrange(128, 256) for _ in range(2)) + b"\x01"
        text = noise.randbytes((PAIR_BYTES - 4) // 2).hex().encode()
        return number + bytes([2 * len(text)]) + text

    return [b"\0" + schema_id.to_bytes(4) + b"".join(pair() for _ in range(pairs)) for _ in range(count)]
