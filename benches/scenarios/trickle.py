"""Reports how the database grows while many partitions each get a small record now and then.

Upkeep's periods and the writing are sped up alike, so a short run stands for a long one.
"""

import argparse
import time

import brokers
import report
import storage
import stores
from flags import positive
from units import MIB
from usage import memory

CHECKPOINT_SECONDS, MERGE_SECONDS = 10, 60
VALUE = bytes(100)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--partitions", type=positive, default=10_000, help="partitions to write to")
    add("--every", type=positive, default=60, help="simulated seconds between two records of a partition")
    add("--minutes", type=positive, default=30, help="simulated minutes to run")
    add("--speed", type=positive, default=10, help="how much faster than real time to run")


def run(arguments: argparse.Namespace) -> None:
    speed, partitions = arguments.speed, arguments.partitions
    waits = {"upkeep-interval": CHECKPOINT_SECONDS, "merge-after": MERGE_SECONDS, "delete-after": 5 * 60}
    flags = [f"--{name}={seconds * 1000 // speed}ms" for name, seconds in waits.items()]
    rounds, columns = arguments.minutes * 60 // arguments.every, {}
    with brokers.virga(arguments.binary, [*flags, "--backup=false", *arguments.agent_flag]) as agent:
        storage.create_topic(agent, partitions, {})
        writer, began = storage.Writer(agent), time.monotonic()
        for done in range(1, rounds + 1):
            writer.write((index, None, VALUE) for index in range(partitions))
            time.sleep(max(0, began + done * arguments.every / speed - time.monotonic()))
            if done % max(1, rounds // 6) == 0:
                rows = stores.number(agent, "SELECT count(*) FROM virga.extents")
                live = stores.number(agent, "SELECT sum(pg_column_size(extents.*)) FROM virga.extents")
                columns[f"minute {(time.monotonic() - began) * speed / 60:.0f}"] = {
                    "records per partition": f"{done}",
                    "index rows per partition": f"{rows / partitions:.1f}",
                    "live index rows, MiB": f"{live / MIB:.1f}",
                    "all tables on disk, MiB": f"{stores.table_bytes(agent) / MIB:.0f}",
                    "agent peak memory, MiB": f"{memory(agent.pids['broker']):.0f}",
                }
        report.table(columns)
        rows = stores.number(agent, "SELECT count(*) FROM virga.extents")
        print(f"\nWithout dead rows, a row takes {stores.live_index_bytes(agent) / rows:.0f} bytes, with its indexes.")
