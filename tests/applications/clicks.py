"""The clicks that `ClicksByRegion.java` is fed, and what it must make of them."""

import time
from collections import Counter, defaultdict

from scenario import assert_same, note, read_all

USERS, REGIONS, MINUTE = 50, 7, 60_000
AN_HOUR_AGO = int(time.time() - 3600) * 1000


def region_of(click):
    return f"region-{click % USERS % REGIONS}"


def time_of(click):
    return AN_HOUR_AGO + 100 * click


def window_of(click):
    return f"{region_of(click)}@{time_of(click) // MINUTE * MINUTE}"


def check(clicks):
    located = Counter((int(record.key()), record.value().decode()) for record in read_all("located"))
    assert_same("located clicks", located, Counter((click, region_of(click)) for click in clicks))

    steps = defaultdict(list)
    for record in read_all("counts"):
        steps[record.key().decode()].append(int(record.value()))
    totals = Counter(map(window_of, clicks))
    assert_same("windows", set(steps), set(totals))
    for window, total in totals.items():
        assert steps[window] == list(range(1, total + 1)), f"{window} should count to {total}: {steps[window]}"

    written = sum(len(read_all(topic, isolation="read_uncommitted")) for topic in ["located", "counts"])
    note(f"{len(clicks)} clicks in {len(totals)} windows are exact; {written - 2 * len(clicks)} results were aborted")
