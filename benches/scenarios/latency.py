"""Times writes to an ordinary topic on modelled S3 Standard, and their arrival in the same zone and in another.

The producer is not idempotent unless asked, since Java then keeps only five requests in flight, and waits itself.
"""

import argparse

import report
from counters import metrics
from flags import positive
from fleet import fleet
from load import UNHELD, Load, client
from modelled import modelled_s3

TARGET_RATE = 10
OBJECTS = 'virga_bucket_requests_total{operation="put"}'
MODELLED_GET_MS = 27 + 12 * TARGET_RATE / 4
FAST_RATE = 100
# At that rate objects are full, with 8 MiB.
FULL_GET_MS = 27 + 12 * 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rates", type=positive, nargs="+", default=[1, TARGET_RATE, 32, FAST_RATE], help="MiB/s offered")
    add("--seconds", type=positive, default=40, help="how long each rate is measured")
    add("--objects", type=positive, default=2000, help=f"objects to write at {TARGET_RATE} MiB/s, four a second")
    add("--idempotent", action="store_true", help="use an idempotent producer")


def run(arguments: argparse.Namespace) -> None:
    targets, columns = report.Targets(), {}
    for rate in arguments.rates:
        seconds = arguments.objects // 4 + 5 if rate == TARGET_RATE else arguments.seconds
        # At high rates, two cores have no room for a second reader.
        near = int(rate < FAST_RATE / 2)
        load = Load(rate, rate * seconds, rate * 8, readers=near, remote_readers=1, linger=5, producer=UNHELD)
        if arguments.idempotent:
            load = load._replace(linger=50, producer={})
        with modelled_s3() as s3, fleet(arguments.binary, arguments.agent_flag) as cluster:
            home, _ = (cluster.start(f"--zone={zone}", s3=s3.url).broker for zone in ("home", "remote"))
            with client(load, home) as running:
                running.phase(load.warm_up)
                requests, objects = s3.requests(), metrics(home)[OBJECTS]
                result = running.phase(load.size)
                requests, objects = s3.requests() - requests, metrics(home)[OBJECTS] - objects
        columns[f"{rate} MiB/s"] = result.cells() | {
            "objects": f"{objects:,}",
            "PUTs and GETs a second": " and ".join(f"{requests[kind] / seconds:.1f}" for kind in ("PUT", "GET")),
        }
        produce, far = result.latencies["produce"], result.latencies["to another zone"]
        if rate == FAST_RATE:
            targets.at_most(
                "fast: another zone's p50 beyond produce, ms", far["p50"] - produce["p50"], FULL_GET_MS + 20
            )
            # A consumer that falls behind is seconds late by the end.
            targets.at_most("fast: another zone's p99 beyond produce, ms", far["p99"] - produce["p99"], 1000)
        if rate == TARGET_RATE:
            targets.at_most("produce p99, ms", produce["p99"], 480)
            targets.at_most(
                "end to end p50 beyond produce, ms", result.latencies["end to end"]["p50"] - produce["p50"], 10
            )
            # As on one agent, the readers get 10 ms for themselves.
            targets.at_most("another zone's p50 beyond produce, ms", far["p50"] - produce["p50"], MODELLED_GET_MS + 10)
    report.table(columns)
    targets.judge()
