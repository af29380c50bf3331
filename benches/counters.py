"""What an agent and its database have counted."""

from collections import Counter
from urllib.request import ProxyHandler, build_opener

from brokers import Broker, sql

GETS = 'virga_bucket_requests_total{operation="get"}'
DOWNLOADED = 'virga_bucket_bytes_total{operation="get"}'


def metrics(agent: Broker) -> Counter[str]:
    """Whole-numbered samples by name, labels included, as in `virga_requests_total{api="Fetch"}`."""
    with build_opener(ProxyHandler({})).open(f"http://{agent.http}/metrics") as page:
        samples = [line.rpartition(" ") for line in page.read().decode().splitlines()]
    return Counter({name: int(value) for name, _, value in samples if value.isdigit()})


def requests(samples: Counter[str], *apis: str) -> int:
    return sum(samples[f'virga_requests_total{{api="{api}"}}'] for api in apis)


def upkeep_errors(samples: Counter[str]) -> int:
    return sum(count for name, count in samples.items() if name.startswith("virga_upkeep_errors_total"))


def rows_written(agent: Broker) -> Counter[str]:
    """Rows inserted, updated and deleted so far, by table. PostgreSQL may report them up to ten seconds late."""
    rows = sql(agent.database, "SELECT relname, n_tup_ins + n_tup_upd + n_tup_del FROM pg_stat_user_tables")
    return Counter({table: int(count) for table, count in rows})


def uploads(agent: Broker) -> tuple[int, int]:
    """The requests and bytes so far of every kind of upload: objects, parts of segments, backups and hedges."""
    samples = [(name.partition("_total{")[0], n) for name, n in metrics(agent).items() if 'operation="put' in name]
    requests = sum(n for name, n in samples if name in ("virga_bucket_requests", "virga_bucket_hedges"))
    return requests, sum(n for name, n in samples if name == "virga_bucket_bytes")
