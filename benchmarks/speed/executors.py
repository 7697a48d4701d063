"""What a second executor gains, on a standalone cluster whose workers have one core each."""

from __future__ import annotations

from benchmarks import servers
from benchmarks.speed import archives, throughput
from benchmarks.speed.rows import Row


def measure(quick: bool) -> list[Row]:
    count, *folders = throughput.inputs(quick)
    with archives.workplace() as work, servers.cluster(work, pinned=True) as cluster:
        drivers = (servers.submit(cluster.url, throughput.__file__, cores=cores) for cores in (1, 2))
        one, two = (throughput.both(throughput.through_spark(work, driver, *folders)) for driver in drivers)
    return [Row(f"`ingest` and `score` of those {count} images on two executors", "one", two, one, floor=1.8)]
