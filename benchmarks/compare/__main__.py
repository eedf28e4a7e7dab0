"""python -m benchmarks.compare [--backend cuda] [--graphs NAME ...] [--parts PART ...] [--save | --out FILE]

Checks our results, then times us beside whichever of cuGraph, GVE, NetworKit and igraph is at hand.
With --save, the figures replace those in benchmarks/results/ and the tables in benchmarks/README.md are written anew.
"""

import argparse
import json
from pathlib import Path

from gpuasm import __version__, backends

from ..common import RESULTS, describe_machine
from . import large, measure, page, peers, report
from .graphs import DEFAULT_REFERENCE, Graphs

PARTS = {"cpu": ["graphs", "classics", "start-up"], "cuda": ["graphs", "scaling", "crossover", "large"]}
TOO_LARGE_FOR_CPU_PEERS = ("social-10m", "rmat-22")
SCALING_GRAPHS = ("knn-1m", "social-2m", "road-9m", "rmat-22", "actors")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--backend", choices=list(PARTS), default="cpu" if backends.cuda_problem() else "cuda")
    parser.add_argument("--graphs", nargs="+", help="default: all that the peers can finish")
    parser.add_argument("--parts", nargs="*", choices=sorted({*PARTS["cpu"], *PARTS["cuda"]}))
    parser.add_argument(
        "--peers", nargs="*", choices=["gve", "networkit", "igraph", "pylibcugraph"], help="default: all"
    )
    parser.add_argument("--seconds", type=float, default=3, help="stop repeating a call after so long")
    parser.add_argument("--reference", type=Path, default=DEFAULT_REFERENCE, help="the reference graphs' folder")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep generated graphs")
    saving = parser.add_mutually_exclusive_group()
    saving.add_argument("--save", action="store_true")
    saving.add_argument("--out", type=Path, help="a JSON file to keep the figures in instead, as they come")
    options = parser.parse_args()
    if options.save and not options.reference.is_dir():
        parser.error("--save needs the reference graphs; name their folder with --reference")
    backend, graphs = options.backend, Graphs(options.reference, options.cache)
    xp = backends.select(backend, 0).xp
    names = options.graphs or [n for n in graphs.names() if backend == "cuda" or n not in TOO_LARGE_FOR_CPU_PEERS]
    parts = PARTS[backend] if options.parts is None else options.parts
    installed = peers.installed(backend, graphs, options.peers)
    file = options.out or RESULTS / f"{backend}.json"
    results = json.loads(file.read_text()) if file.exists() else {}

    def keep(part, value):
        results[part], results["machine"] = value, describe_machine(backend, xp)
        results["version"] = __version__
        if options.save or options.out:
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps(results, indent=1) + "\n")

    if "graphs" in parts:
        rows = results.get("graphs", {}) if options.save else {}
        for name in names:
            row = measure.side_by_side(graphs.arrays(name, xp), backend, xp, options.seconds, installed)
            rows[name] = {**row, "recorded": report.digest_recorded(graphs.recorded(name))}
            print(report.progress_line(name, rows[name]), flush=True)
            keep("graphs", rows)
    if "scaling" in parts:
        chosen = [name for name in names if name in SCALING_GRAPHS] or names
        keep("scaling", {name: measure.scaling(graphs, name, xp, min(1, options.seconds)) for name in chosen})
    for part, run in (
        ("classics", lambda: measure.classics(graphs)),
        ("start-up", measure.start_up),
        ("crossover", measure.crossover),
        ("large", lambda: large.measure(xp)),
    ):
        if part in parts:
            keep(part, run())
    for part in parts:
        print(report.SECTIONS[part](results))
    if options.save:
        page.write_page()


if __name__ == "__main__":
    main()
