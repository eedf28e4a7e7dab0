"""python -m benchmarks.counts [--edges 1e4] [--cases KEY ...] [--graphs NAME ...] [--runs RUN ...] [--save]

Counts the kernel launches, the waits for the GPU and the bytes copied in each public call. It runs on the tests'
stand-in for a GPU, which needs only g++. The calls are those of `benchmarks.wide`, or with --graphs of `compare`.
"""

import argparse
import os
import tempfile
import warnings
from functools import partial
from pathlib import Path

import gpuasm
from tests.shim import counting, plugged_in

from .common import RESULTS, table
from .compare.graphs import DEFAULT_REFERENCE, Graphs
from .compare.measure import RUNS
from .wide.cases import GROUPS
from .wide.data import Data
from .wide.timing import prepare

COLUMNS = {
    "launches": "Launches",
    "operations": "CuPy operations",
    "waits": "Waits",
    "bytes up": "Bytes to the GPU",
    "bytes down": "Bytes back",
}
IN_OTHER_PROCESSES = ("Commands", "Dask")  # where nothing is counted
PAGE = """# Launches, waits and bytes

`python -m benchmarks.counts --save` counts what each call of gpuasm {version} asks of a GPU, on the wide
benchmark's graph of {edges:,} edges. It runs on the [stand-in](../../docs/gpu.md#the-stand-in), so it needs no GPU.
Launches are of gpuasm's own kernels. A CuPy operation takes one launch or a few, and its waits are estimated.
A call on a `Graph` or a result starts with that on the GPU; any other, with its input in CPU memory.

{table}"""


def counted(name, call):
    with counting() as counts:
        call()
    row = [name, *(f"{counts[key]:,}" for key in COLUMNS)]
    print(table(row, []).splitlines()[0], flush=True)
    return row


def public_calls(n_edges, keys):
    with tempfile.TemporaryDirectory() as folder:
        data = Data(n_edges, "cuda", Path(folder))
        for group, cases in GROUPS.items():
            for case in () if group in IN_OTHER_PROCESSES else cases():
                is_wanted = not keys or case.key in keys
                needs_a_card = "torch" in case.ours.given
                if is_wanted and not needs_a_card and "cuda" in case.backends and n_edges <= case.ours.most_edges:
                    prepare(case.ours, data)
                    yield counted(f"{group}: {case.call}", partial(case.ours.run, data))


def main(arguments=None):
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--edges", type=lambda text: int(float(text)), default=10**4)
    keys = [case.key for cases in GROUPS.values() for case in cases()]
    parser.add_argument("--cases", nargs="+", choices=keys, metavar="KEY", help=", ".join(keys))
    parser.add_argument("--graphs", nargs="+", default=[], help="such as knn-200k")
    parser.add_argument("--runs", nargs="+", choices=list(RUNS), default=["fast", "balanced", "default"])
    parser.add_argument("--reference", type=Path, default=DEFAULT_REFERENCE, help="the reference graphs' folder")
    parser.add_argument("--save", action="store_true")
    options = parser.parse_args(arguments)
    if options.save and (options.graphs or options.cases):
        parser.error("--save writes the table of all the public calls, so it takes neither --graphs nor --cases")
    os.environ["MPLBACKEND"] = "agg"
    header = ["Call", *COLUMNS.values()]
    print(table(header, []), end="")
    with plugged_in() as device, warnings.catch_warnings(action="ignore"):
        for name in options.graphs:
            arrays = Graphs(options.reference, None).arrays(name, device.xp)
            graph = gpuasm.Graph(arrays, "cuda")
            for run in options.runs:
                counted(f"{name}, {run}", partial(RUNS[run], graph))
        rows = [] if options.graphs else list(public_calls(options.edges, options.cases))
    if options.save:
        page = PAGE.format(version=gpuasm.__version__, edges=options.edges, table=table(header, rows))
        (RESULTS / "counts.md").write_text(page)


if __name__ == "__main__":
    main()
