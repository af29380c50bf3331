"""Writes four batches a second to each of many compacted partitions, and checks that compaction keeps up with all.

The topic is looked at every minute, so nearly all that a pass reads is still in ingest objects, which costs the most
requests. The GETs of merging are counted too.
"""

import argparse

import brokers
import report
import storage
import stores
import wide
from counters import metrics, upkeep_errors
from flags import positive
from usage import cpu_seconds, memory

BATCHES_A_SECOND, KEYS = 4, 10
INTERVAL_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--partitions", type=positive, default=2000, help="partitions to write to")
    add("--seconds", type=positive, default=220, help="how long to write")


def run(arguments: argparse.Namespace) -> None:
    partitions, batches = arguments.partitions, arguments.seconds * BATCHES_A_SECOND
    with brokers.virga(arguments.binary, arguments.agent_flag) as agent:
        configs = {"cleanup.policy": "compact", "segment.ms": str(INTERVAL_SECONDS * 1000)}
        storage.create_topic(agent, partitions, configs)
        writes = wide.requests(storage.TOPIC, range(partitions))
        wide.write(agent, writes * batches, arguments.seconds, key=lambda place: b"%d" % (place // len(writes) % KEYS))
        counts, pid = metrics(agent), agent.pids["broker"]
        # A pass covers what the last checkpoint holds, and the next begins an interval after its round has ended.
        recent = batches - (INTERVAL_SECONDS + 40) * BATCHES_A_SECOND
        keeping_up = stores.number(agent, f"SELECT count(*) FROM virga.partitions WHERE compacted > {max(recent, 0)}")
        cpu, peak = cpu_seconds(pid), memory(pid)

    passes, gets = counts["virga_compaction_passes_total"], counts['virga_bucket_requests_total{operation="get"}']
    uploads = counts['virga_bucket_requests_total{operation="put_segment"}']
    cells = {
        "partitions that keep up": f"{keeping_up:,} of {partitions:,}",
        "passes": f"{passes:,}",
        "GETs": f"{gets:,}",
        "upload requests of segments": f"{uploads:,}",
        "agent CPU, share of a core": f"{cpu / arguments.seconds:.0%}",
        "agent peak memory, MiB": f"{peak:.0f}",
    }
    report.table({"Virga": cells})
    targets = report.Targets()
    targets.at_least("partitions that keep up", keeping_up, partitions)
    targets.at_most("GETs for each pass", gets / max(passes, 1), 10)
    targets.at_most("pieces of upkeep that failed", upkeep_errors(counts), 0)
    targets.judge()
