"""python -m benchmarks.card [--out DIR] [--minutes 8] [--steps STEP ...] [--reference DIR] [--stand-in]

Makes the most of a few minutes on a GPU, the most important step first. Each step writes its log as it goes, and
summary.md is written anew after each. A step that overruns its share of the time is stopped, and the next one starts.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from gpuasm import __version__, backends
from gpuasm.backends.cores import available_cores

from .common import describe_machine, table
from .compare.graphs import DEFAULT_REFERENCE
from .compare.report import OUR_NAMES, speed_up

ROOT = Path(__file__).parents[1]
SHARES = {"labels": 2, "tests": 6, "headline": 5, "memcheck": 2, "racecheck": 2}  # of the time that is left
GRACE_SECONDS = 5  # for an interrupted pytest to list its failures
MOST_TEST_PROCESSES = 8
PEER = "cugraph-leiden"
# The slowest to make or read come last, so that a run that is stopped loses least.
REFERENCE_GRAPHS = """knn-200k social-200k road-500k rmat-17 knn-20k social-2m road-9m knn-1m rmat-22 social-10m
    dblp-2010 road-NY cnr-2000 actors"""
HELD_OUT_GRAPHS = "trajectory-50k blocks-100k mesh-300k messages-200k blocks-1m"
# Between them, these take every kernel through every degree bin, in its full and its compact form.
SANITIZED = [
    "tests/backends/test_cuda_parity.py::test_every_degree_bin",
    "tests/backends/test_cuda_cards.py::test_compact_kernels_in_every_degree_bin",
    "tests/backends/test_kinds_phases.py::test_the_gpu_gives_the_same_labels",
    "tests/backends/test_blocks.py::test_streaming_the_rows_of_hubs",
]
# A pool would hide an access past the end of an array.
PYTEST_WITHOUT_POOL = "import cupy, pytest; cupy.cuda.set_allocator(None); raise SystemExit(pytest.main())"


class Session:
    """Each step is a method, which returns a line for the summary or raises `Unfinished`."""

    def __init__(self, out, reference, on_stand_in):
        self.out, self.reference, self.on_stand_in = out, reference, on_stand_in
        self.python = [sys.executable, "-m", *(["tests.shim"] if on_stand_in else [])]
        self.log, self.deadline = out / "log", 0.0

    def take(self, step, seconds):
        """The step's row of the summary."""
        started, self.log = time.monotonic(), self.out / f"{step}.log"
        self.deadline = started + seconds
        self.log.write_text("")
        try:
            outcome, note = "passed", getattr(self, step)()
        except Unfinished as error:
            outcome, note = error.args
        return [step, outcome, f"{time.monotonic() - started:.0f}", note.replace("|", "/")]

    def run(self, *command):
        """The last line of the command's output."""
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": path, "PYTHONUNBUFFERED": "1"}
        with self.log.open("a") as log:
            print("$", *command, file=log, flush=True)
            process = subprocess.Popen(command, cwd=ROOT, env=environment, stdout=log, stderr=log, process_group=0)
        try:
            status = process.wait(max(0, self.deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            raise Unfinished("stopped", f"out of time; see {self.log.name}") from None
        finally:
            stop(process)
        last_line = self.log.read_text(errors="replace").strip().splitlines()[-1].strip("= ")
        if status:
            raise Unfinished("FAILED", last_line)
        return last_line

    def labels(self):
        """The default call on a real graph, through the command line."""
        graph = self.reference / "data/labelled/lastfm_asia_edges.csv.gz"
        graph, found = graph if graph.exists() else ROOT / "examples/towns.csv", []
        with TemporaryDirectory() as folder:
            for backend in ("cuda", "cpu"):
                labels = Path(folder, f"{backend}.csv")
                self.run(*self.python, "gpuasm", "cluster", graph, "--backend", backend, "-o", labels)
                found.append(labels.read_text().splitlines()[1:])
        if n_different := sum(ours != theirs for ours, theirs in zip(*found, strict=True)):
            raise Unfinished("FAILED", f"{n_different:,} labels differ from the CPU's on {graph.name}")
        return f"the CPU's labels for all {len(found[0]):,} nodes of {graph.name}"

    def tests(self):
        """But for the one that fills the card, which would starve the others."""
        n_processes = f"{min(available_cores(), MOST_TEST_PROCESSES)}"
        spread = ["-n", n_processes, "--maxprocesses", n_processes, "--dist=worksteal"]
        chosen = [
            "-m",
            "gpu",
            "--ignore=tests/backends/test_huge.py",
            "--skip-missing",
            "--continue-on-collection-errors",
        ]
        return self.run(sys.executable, "-m", "pytest", "-q", "--tb=short", *spread, *chosen)

    def headline(self):
        """Our efforts and the default call, beside cuGraph if it is installed."""
        graphs = (REFERENCE_GRAPHS if self.reference.is_dir() else HELD_OUT_GRAPHS).split()
        if self.on_stand_in:
            graphs = ["knn-20k" if self.reference.is_dir() else graphs[0]]
        options = ["--seconds", "0" if self.on_stand_in else "0.3", "--reference", self.reference]
        options += ["--backend", "cuda", "--parts", "graphs", "--out", file := self.out / "headline.json"]
        file.unlink(missing_ok=True)
        try:
            self.run(*self.python, "benchmarks.compare", *options, "--graphs", *graphs)
        except Unfinished as error:
            raise Unfinished(error.args[0], f"{error.args[1]}. {beside_cugraph(file)}") from None
        return beside_cugraph(file)

    def sanitize(self, tool):
        options = ["-n0", "-v", "--tb=short", *SANITIZED]
        if self.on_stand_in:
            return f"{self.run(sys.executable, '-m', 'pytest', *options)}, without {tool}, which needs a card"
        if not shutil.which("compute-sanitizer"):
            raise Unfinished("skipped", "compute-sanitizer is not on the PATH")
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]
        return self.run(*sanitizer, sys.executable, "-c", PYTEST_WITHOUT_POOL, *options)

    def memcheck(self):
        return self.sanitize("memcheck")

    def racecheck(self):
        return self.sanitize("racecheck")


class Unfinished(Exception):
    """Its arguments are the outcome and a note."""


def beside_cugraph(file):
    """On the graphs that were finished."""
    rows = json.loads(file.read_text())["graphs"] if file.exists() else {}
    if not any(PEER in row["runs"] for row in rows.values()):
        return f"Graphs timed: {len(rows)}, none beside cuGraph"
    ratios = (f"{name} {speed_up(rows, run, PEER):.1f}×" for run, name in OUR_NAMES.items())
    return f"Graphs timed: {len(rows)}. As fast as cuGraph's Leiden: {', '.join(ratios)}"


def stop(process):
    """Ends the process, and whatever it started."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def main(arguments=None):
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--out", type=Path, default=Path("card-results"))
    parser.add_argument("--minutes", type=float, default=8)
    parser.add_argument("--steps", nargs="+", choices=list(SHARES), default=list(SHARES))
    parser.add_argument("--reference", type=Path, default=DEFAULT_REFERENCE, help="the reference graphs' folder")
    parser.add_argument("--stand-in", action="store_true", help="rehearse on a machine without a GPU")
    options = parser.parse_args(arguments)
    deadline = time.monotonic() + 60 * options.minutes
    if not options.stand_in and (problem := backends.cuda_problem()):
        parser.error(f"{problem}. To rehearse without a GPU, pass --stand-in")
    options.out.mkdir(parents=True, exist_ok=True)
    session = Session(options.out.resolve(), options.reference.resolve(), options.stand_in)
    machine = "the stand-in for a GPU" if options.stand_in else describe_machine("cuda", import_module("cupy"))
    rows = []
    for index, step in enumerate(options.steps):
        share = SHARES[step] / sum(SHARES[later] for later in options.steps[index:])
        rows.append(session.take(step, share * (deadline - time.monotonic())))
        summary = table(["Step", "Outcome", "Seconds", "Note"], rows)
        (options.out / "summary.md").write_text(f"gpuasm {__version__} on {machine}\n\n{summary}")
        print(summary.splitlines()[-1], flush=True)
    return int(any(row[1] != "passed" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
