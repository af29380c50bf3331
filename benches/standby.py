"""Makes every commit wait for a standby that is some way off."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from brokers import sql
from distance import Distance
from fleet import wait_until


@contextmanager
def synchronous_standby(round_trip_seconds: float) -> Iterator[None]:
    """`pg_receivewal` receives the log, flushes it and confirms it as a standby does, without replaying it."""
    primary = os.environ["VIRGA_TEST_POSTGRES"]
    port = urlsplit(primary).port or 0
    with TemporaryDirectory() as folder, Distance(port, round_trip_seconds / 2) as link:
        program = Path(os.environ["VIRGA_TEST_POSTGRES_BIN"], "pg_receivewal")
        url = primary.replace(f":{port}", f":{link.port}", 1)
        with subprocess.Popen([str(program), "--synchronous", "--dbname", url, "--directory", folder]) as standby:
            try:
                wait_for(primary, "*")
                states = "SELECT sync_state FROM pg_stat_replication"
                wait_until("the standby is synchronous", lambda: sql(primary, states) == [["sync"]])
                yield
            finally:
                wait_for(primary, "")
                standby.kill()


def wait_for(primary: str, standbys: str) -> None:
    sql(primary, f"ALTER SYSTEM SET synchronous_standby_names = '{standbys}'")
    sql(primary, "SELECT pg_reload_conf()")
