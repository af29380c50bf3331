"""Times appends while an open snapshot, like that of `pg_dump`, keeps PostgreSQL from removing any old row.

pgbench calls the procedure that agents call. After each round, the checkpoint advances and the journal is trimmed.
`fsync` is off, so that the disk's time hides no slowdown.
"""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import report
from brokers import sql
from flags import positive
from fleet import fleet, wait_until

ROUND = 5000
APPEND = r"""
CALL append_entry_v2(:known, :stamp, 0, 9999999999999, 1, repeat('x', 200)::bytea, NULL, 512, 4194304,
    NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL) \gset
\set known :appended
\set stamp 1
"""
CHECKPOINT_AND_TRIM = """SET search_path = virga; UPDATE checkpoint SET through = (SELECT number FROM head);
    DELETE FROM journal WHERE number >= (SELECT oldest_entry()) AND number < (SELECT through FROM checkpoint)"""
HEAD = "SELECT number, stamp FROM virga.head JOIN virga.journal USING (number)"
HOLDERS = "SELECT count(backend_xmin) FROM pg_stat_activity WHERE state = 'idle in transaction'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--appends", type=positive, default=200_000, help="how many come before the last round")


def run(arguments: argparse.Namespace) -> None:
    with fleet(arguments.binary, arguments.agent_flag) as cluster:
        founder = cluster.start().process
        founder.kill()
        founder.wait()
        with without_fsync(cluster.database), open_snapshot(cluster.database):
            rounds = [one_round(cluster.database) for _ in range(arguments.appends // ROUND + 1)]
    shown = sorted({len(rounds) * quarter // 4 for quarter in range(4)} | {len(rounds) - 1})
    report.table({f"after {number * ROUND:,}": {"mean append, ms": f"{rounds[number]:.3f}"} for number in shown})
    targets = report.Targets()
    targets.at_most("the last round to the first", rounds[-1] / rounds[0], 1.5)
    targets.judge()


def one_round(database: str) -> float:
    """The mean time of an append, in milliseconds."""
    [[known, stamp]] = sql(database, HEAD)
    command = [program("pgbench"), "--no-vacuum", "--protocol=prepared", "--file=-", f"--transactions={ROUND}"]
    command += [f"--define=known={known}", f"--define=stamp={stamp}", database]
    environment = os.environ | {"PGOPTIONS": "-c search_path=virga"}
    printed = subprocess.check_output(command, input=APPEND, env=environment, text=True)
    if int(sql(database, HEAD)[0][0]) != int(known) + ROUND:
        sys.exit("Some appends were refused.")
    sql(database, CHECKPOINT_AND_TRIM)
    return float(re.findall(r"latency average = ([\d.]+) ms", printed)[0])


@contextmanager
def open_snapshot(database: str) -> Iterator[None]:
    command = [program("psql"), "--no-psqlrc", "--quiet", database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as holder:
        print("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1;", file=holder.stdin, flush=True)
        wait_until("the snapshot is open", lambda: sql(database, HOLDERS) == [["1"]])
        yield
        if sql(database, HOLDERS) != [["1"]]:
            sys.exit("The snapshot ended too soon.")


@contextmanager
def without_fsync(database: str) -> Iterator[None]:
    try:
        sql(database, "ALTER SYSTEM SET fsync = off")
        sql(database, "SELECT pg_reload_conf()")
        yield
    finally:
        sql(database, "ALTER SYSTEM RESET fsync")
        sql(database, "SELECT pg_reload_conf()")


def program(name: str) -> str:
    return str(Path(os.environ["VIRGA_TEST_POSTGRES_BIN"], name))
