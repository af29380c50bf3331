"""Looks at what an agent keeps in its database and its bucket."""

import os
import re
import subprocess
import sys
from urllib.parse import quote

from brokers import Broker, sql


def number(agent: Broker, query: str) -> int:
    return int(sql(agent.database, query)[0][0] or 0)


def table_bytes(agent: Broker, table: str = "%") -> int:
    """On disk, with indexes and dead rows. Without a name, of all Virga's tables."""
    tables = f"pg_stat_user_tables WHERE schemaname = 'virga' AND relname LIKE '{table}'"
    return number(agent, f"SELECT sum(pg_total_relation_size(relid)) FROM {tables}")


def live_index_bytes(agent: Broker) -> int:
    """On disk, with indexes, once dead rows are gone."""
    sql(agent.database, "VACUUM FULL virga.extents, virga.objects")
    return table_bytes(agent, "extents") + table_bytes(agent, "objects")


def objects(agent: Broker, prefix: str = "") -> list[tuple[str, int]]:
    """Keys and sizes, by the bucket's own listing. The bucket has the name of the database."""
    url = f"{os.environ['VIRGA_TEST_S3']}/{agent.database.rpartition('/')[2]}?list-type=2"
    url += f"&prefix={quote(prefix, safe='')}" if prefix else ""
    keys = f"{os.environ['AWS_ACCESS_KEY_ID']}:{os.environ['AWS_SECRET_ACCESS_KEY']}"
    command = ["curl", "--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", keys]
    command += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    found: list[tuple[str, int]] = []
    after = ""
    while True:
        listing = subprocess.check_output([*command, url + after], text=True)
        found += [(key, int(size)) for key, size in re.findall(r"<Key>(.*?)</Key>.*?<Size>(\d+)", listing)]
        if "<IsTruncated>true" not in listing:
            return found
        after = f"&start-after={quote(found[-1][0], safe='')}"


def bucket_bytes(agent: Broker) -> int:
    found = objects(agent)
    if len(found) > 1000:
        sys.exit("The bucket holds more than a thousand objects.")
    return sum(size for _, size in found)
