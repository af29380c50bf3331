"""Hurries merging or holds it off, and waits for it."""

from brokers import Broker
from fleet import PATIENCE_SECONDS, wait_until
from stores import number

# Shorter periods spare the waiting. At these rates, each byte still takes the same steps, though in more
# requests, so `bill` is what judges those.
PROMPT = ["--merge-after=5s", "--upkeep-interval=2s"]
NO_UPKEEP = ["--upkeep-interval=1h", "--backup=false"]


def await_merged(agent: Broker, patience: int = PATIENCE_SECONDS) -> None:
    head = number(agent, "SELECT number FROM virga.head")
    merged = f"SELECT count(*) FROM virga.checkpoint WHERE through >= {head}"
    merged += " AND NOT EXISTS (SELECT FROM virga.extents WHERE level <= 1)"
    wait_until("all is merged", lambda: number(agent, merged) == 1, every=2, patience=patience)
