"""The flags and tables of scenarios that run one load on several brokers."""

import argparse
import os
from statistics import median

import report
from flags import positive
from load import Load, Result


def add_load_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rate", type=positive, default=50, help="MiB/s offered")
    add("--size", type=positive, default=2048, help="MiB written and measured")
    add("--warm-up", type=positive, default=768, help="MiB written before measuring")
    add("--record-size", type=positive, default=1024, help="bytes in each value, which are incompressible")
    add("--partitions", type=positive, default=16, help="partitions written evenly")
    add("--readers", type=int, default=3, help="consumers that each read everything")
    add("--codec", choices=["none", "gzip", "snappy", "lz4", "zstd"], default="none", help="compression.type")
    add("--linger", type=int, default=50, help="linger.ms, which counts towards latency")


def load_of(arguments: argparse.Namespace) -> Load:
    return Load(**{field: value for field, value in vars(arguments).items() if field in Load._fields})


def show(load: Load, results: dict[str, Result]) -> None:
    print(
        f"\n{load.size} MiB offered at {load.rate} MiB/s after {load.warm_up} MiB of warm-up; "
        f"{load.record_size}-byte records, {load.partitions} partitions, {load.readers} readers; "
        f"{len(os.sched_getaffinity(0))} cores for everything."
    )
    print("Producer:", *(f"{name}={value}" for name, value in load.producer_settings().items()), end="\n\n")

    report.table({name: cells(result) for name, result in results.items()})


def cells(result: Result) -> dict[str, str]:
    column = result.cells()
    column |= {f"{name} CPU, s per GiB written": f"{cpu:.2f}" for name, cpu in result.cpu_per_gib.items()}
    column |= {f"{name} peak memory, MiB": f"{mib:.0f}" for name, mib in result.peak_mib.items()}
    return column


def cpu_cells(rounds: list[Result]) -> dict[str, str]:
    column = {
        "MiB/s written": report.spread([result.mib_per_second for result in rounds], 0),
        "counted CPU, s per GiB": report.spread([result.billed_cpu for result in rounds]),
    }
    for name in rounds[0].cpu_per_gib:
        column[f"{name} CPU"] = f"{median(result.cpu_per_gib[name] for result in rounds):.2f}"
    return column | {"brokers' peak memory, MiB": f"{rounds[-1].broker_mib:.0f}"}
