"""The least that any broker must do: receive each byte, upload it, and send it to each reader."""

import multiprocessing
import resource
import socket
import time
from contextlib import ExitStack

from units import MIB

OBJECT_BYTES = 8 * MIB


def cpu_per_gib(mebibytes: int, rate: int, readers: int) -> float:
    """This process does it, over loopback, with one reused buffer. The upload is one more send."""
    processes = multiprocessing.get_context("fork")
    objects = mebibytes * MIB // OBJECT_BYTES
    with socket.create_server(("127.0.0.1", 0)) as listener, ExitStack() as stack:
        address, sockets = listener.getsockname(), []
        others = [processes.Process(target=drain, args=(address,)) for _ in range(readers + 1)]
        others.append(processes.Process(target=feed, args=(address, objects, rate)))
        for other in others:
            other.start()
            stack.callback(other.kill)
            sockets.append(stack.enter_context(listener.accept()[0]))
        *sinks, source = sockets
        buffer, before = bytearray(OBJECT_BYTES), spent()
        for _ in range(objects):
            assert source.recv_into(buffer, OBJECT_BYTES, socket.MSG_WAITALL) == OBJECT_BYTES
            for sink in sinks:
                sink.sendall(buffer)
        return (spent() - before) * 1024 * MIB / (objects * OBJECT_BYTES)


def spent() -> float:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def feed(address: tuple[str, int], objects: int, rate: int) -> None:
    with socket.create_connection(address) as connection:
        began, piece = time.monotonic(), bytes(MIB)
        for sent in range(objects * OBJECT_BYTES // MIB):
            time.sleep(max(0, began + sent / rate - time.monotonic()))
            connection.sendall(piece)


def drain(address: tuple[str, int]) -> None:
    with socket.create_connection(address) as connection:
        buffer = bytearray(MIB)
        while connection.recv_into(buffer):
            pass
