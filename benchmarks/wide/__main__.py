"""python -m benchmarks.wide [--backend cpu|cuda] [--sizes 1e3 1e5 1e6] [--cases KEY_OR_GROUP ...] [--save]

Times each call beside what a user would call instead. Peers run only beside the CPU backend.
With --save, each row replaces its earlier one in benchmarks/results/ as soon as it is measured.
"""

import argparse
import gc
import math
import os
import sys
import tempfile
import time
import warnings
from importlib.metadata import distributions
from pathlib import Path
from typing import Any
from unittest.mock import patch

from gpuasm import backends
from gpuasm.backends.cpu import CpuBackend

from ..common import describe_machine
from . import report
from .cases import GROUPS, Case
from .data import Data
from .timing import Step, measure, prepare

PEERS = ("leidenalg", "networkx", "pandas", "scanpy", "scikit-learn", "scipy", "dask")  # besides igraph and NetworKit
HEAD_START = 2.1  # a peer is never stopped before it has had so many times our time
WARM_UP_EDGES = 40_000  # enough to reach the kernels that smaller graphs do without


class Bench:
    """Measures cases at one size. Each step is first run on `small`, so that it imports and compiles untimed."""

    def __init__(self, size: int, backend: str, folder: Path) -> None:
        self.data, self.small = Data(size, backend, folder), Data(min(size, WARM_UP_EDGES), backend, folder)
        self._shared: dict[Step, dict[str, Any]] = {}

    def row(self, case: Case, with_peer: bool) -> dict[str, Any]:
        row = self._attempt(case.ours)
        if with_peer and case.steps and "seconds" in row:
            for step in case.steps:
                if step not in self._shared:
                    self._shared[step] = self._attempt(step, HEAD_START * row["seconds"])
            row["peer"] = _in_sequence([self._shared[step] for step in case.steps])
        return row

    def _attempt(self, step: Step, least_cap: float = 0) -> dict[str, Any]:
        if self.data.n_edges > step.most_edges:
            return {"not_run": "too large"}
        try:
            few = CpuBackend.few_entries  # a large graph has kernels of its own
            with patch.object(CpuBackend, "few_entries", 0 if 2 * self.data.n_edges >= few else few):
                prepare(step, self.small)
                step.run(self.small)
            return measure(step._replace(cap=max(step.cap, math.ceil(least_cap))), self.data)
        except ImportError as error:
            return {"skipped": str(error)}
        except Exception as error:  # one broken case must not cost the others their figures
            return {"error": f"{type(error).__name__}: {error}"[:300]}


def _in_sequence(steps: list[dict[str, Any]]) -> dict[str, Any]:
    """The figures of steps taken one after another."""
    for step in steps:
        if "seconds" not in step:
            return step
    figures = {name: value for step in steps for name, value in step.items() if name != "checksum"}
    return figures | {"seconds": round(sum(step["seconds"] for step in steps), 7)}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--sizes", nargs="+", type=lambda text: int(float(text)), default=report.SIZES[:3])
    keys = [*GROUPS, *(case.key for cases in GROUPS.values() for case in cases())]
    parser.add_argument("--cases", nargs="+", choices=keys, default=keys, metavar="KEY", help=", ".join(keys))
    parser.add_argument("--without", nargs="+", choices=keys, default=[], metavar="KEY", help="cases to leave out")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--deadline", type=float, default=math.inf, help="start no case after so many seconds")
    parser.add_argument("--save", action="store_true")
    return parser.parse_args()


def main() -> int:
    options, started = parse_options(), time.monotonic()
    backend, file = options.backend, report.results_file(options.backend)
    warnings.simplefilter("ignore")
    os.environ["MPLBACKEND"] = "agg"
    saved = report.load(backend)
    saved["machine"] = describe_machine(backend, backends.select(backend, 0).xp)
    if backend == "cpu":
        saved["machine"] += "".join(
            sorted({f", {each.name} {each.version}" for each in distributions() if each.name in PEERS})
        )
    groups = [
        [
            case
            for case in cases()
            if backend in case.backends
            and {name, case.key} & {*options.cases}
            and not {name, case.key} & {*options.without}
        ]
        for name, cases in GROUPS.items()
    ]
    n_errors = 0
    with tempfile.TemporaryDirectory(prefix="wide-") as folder:
        for size in options.sizes:
            bench = Bench(size, backend, Path(folder))
            for cases in groups:
                for case in cases:
                    if time.monotonic() - started > options.deadline:
                        print(f"The deadline came before {case.key} at {size:,} edges")
                        return bool(n_errors)
                    row = bench.row(case, with_peer=backend == "cpu" and not options.no_peers)
                    n_errors += "error" in row or "error" in row.get("peer", ())
                    print(f"{time.monotonic() - started:4.0f} s", report.progress_line(case.key, size, row), flush=True)
                    if options.save and "skipped" not in row:
                        saved["rows"].setdefault(case.key, {})[str(size)] = row
                        file.write_text(report.as_json(saved))
                bench.data.forget()
                gc.collect()
    return bool(n_errors)


if __name__ == "__main__":
    sys.exit(main())
