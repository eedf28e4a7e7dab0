"""How many cores this process may use, and how to spread work over them.

The container image runs this file on its own before NumPy loads, so it may import only the standard library.
"""

import math
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any

_PROCESS = Path("/proc/self")


def available_cores() -> int:
    """The tightest of the affinity mask, which reflects cpusets, the CPU quota and Slurm's allocation."""
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(min(visible, _cgroup_limit(_PROCESS), _slurm_limit()))


def in_threads(work: Callable[[Any], Any], items: Iterable[Any], threads: int | None = None) -> list[Any]:
    """For work that releases the GIL. Only a few items wait for a thread, so a stream is never all in memory."""
    rest, threads = iter(items), threads or available_cores()
    first_two, futures = list(islice(rest, 2)), []
    if threads <= 1 or len(first_two) < 2:  # a small job is done before a thread could start
        return list(map(work, chain(first_two, rest)))
    with ThreadPoolExecutor(threads) as pool:
        for item in chain(first_two, rest):
            futures.append(pool.submit(work, item))
            if len(futures) > threads:
                futures[-1 - threads].result()
    return [future.result() for future in futures]


def _slurm_limit() -> float:
    """Some shards hand out cores without confining a job to them."""
    with suppress(KeyError, ValueError):
        return max(1, int(os.environ["SLURM_CPUS_ON_NODE"]))
    return math.inf


@cache
def _cgroup_limit(process: Path) -> float:
    """Containers and batch jobs set a quota without hiding any cores, often on a group above the process's own."""
    try:
        return min(map(_quota, _cpu_groups(process)), default=math.inf)
    except (OSError, ValueError):  # not Linux, or only an imitation of its /proc
        return math.inf


def _cpu_groups(process: Path) -> Iterator[Path]:
    """The folders of the process's control group and of those above it, in cgroup v2 and in v1's cpu hierarchy."""
    groups = {}
    for line in _lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _lines(process / "mountinfo"):
        mount, _, filesystem = line.partition(" - ")
        kind, *_, options = filesystem.split(" ")
        if kind in groups and (kind == "cgroup2" or "cpu" in options.split(",")):
            # A container mounts only its own branch of the hierarchy.
            branch, mount_point = map(_unescape, mount.split(" ")[3:5])
            group = groups[kind].relative_to(branch) if groups[kind].is_relative_to(branch) else PurePosixPath()
            yield from (Path(mount_point, folder) for folder in (group, *group.parents))


def _quota(group: Path) -> float:
    """In cores, rounded up. No limit reads "max" in v2 and −1 in v1."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(word) for name in names for word in (group / name).read_text().split())
            if quota > 0 and period > 0:
                return math.ceil(quota / period)
    return math.inf


def _lines(path: Path) -> list[str]:
    return [os.fsdecode(line) for line in path.read_bytes().splitlines()]  # a mount point need not be valid text


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)
