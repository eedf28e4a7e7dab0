"""python -m benchmarks.cuda_phases [--runs fast ...] [--reference DIR] [--cache DIR] GRAPH ...

Where a run's time goes on a GPU: each launch, and within it each phase, named by the line of the barrier that ends it.
The kernels are compiled with a clock at every barrier, which slows them a little.
"""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import cupy

import gpuasm
from gpuasm.backends.cuda import CudaBackend

from .compare.graphs import DEFAULT_REFERENCE, Graphs
from .compare.measure import RUNS

MOST_LAUNCHES, MOST_STAMPS = 1024, 4096
CLOCK = f"""
__device__ long long stamps[{MOST_LAUNCHES * MOST_STAMPS}];
__device__ int n_launches;
__shared__ int cursor;
DEVICE void stamp(int line) {{
    if (threadIdx.x || blockIdx.x) return;
    long long now;
    asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
    if (line == 1) cursor = n_launches++ % {MOST_LAUNCHES} * {MOST_STAMPS};
    stamps[cursor] = now << 12 | line;
    stamps[cursor += (cursor + 1) % {MOST_STAMPS} != 0] = 0;
}}
struct Stopwatch {{
    DEVICE Stopwatch() {{ stamp(1); }}
    DEVICE ~Stopwatch() {{ stamp(2); }}
}};
"""


def with_clocks(source):
    source = source.replace("struct Grid {", CLOCK + "struct Grid {")
    source = source.replace(
        "DEVICE void sync() const {",
        "DEVICE void sync(int line = __builtin_LINE()) const { wait(); stamp(line); } DEVICE void wait() const {",
        1,
    )
    return re.sub(r"^(KERNEL\(.*\{)$", r"\1 Stopwatch stopwatch;", source, flags=re.MULTILINE)


class Recorder:
    """Patches the backend so that it notes each launch."""

    def __init__(self):
        self.launches, self.modules, self.counts, self.shape = [], {}, defaultdict(int), ""
        launch, raw_module = CudaBackend._launch, cupy.RawModule

        def note_module(code, **options):
            return self.modules.setdefault(code, raw_module(code=with_clocks(code), **options))

        def note_launch(backend, kernel, n_threads, given):
            if level := given.get("level"):
                self.shape = f"{level.n_nodes:>9} {level.n_entries:>10}"
            source = kernel.fitted(backend.device.attributes).source
            self.launches.append((source, kernel.name, self.shape, self.counts[source] % MOST_LAUNCHES))
            self.counts[source] += 1
            launch(backend, kernel, n_threads, given)

        cupy.RawModule, CudaBackend._launch = note_module, note_launch

    def report(self):
        stamps, lines, previous_end, by_kernel = {}, {}, None, defaultdict(float)
        for source, name, shape, index in self.launches:
            if source not in stamps:
                memory = self.modules[source].get_global("stamps")
                stamps[source] = cupy.ndarray((MOST_LAUNCHES, MOST_STAMPS), "i8", memory).get()
                lines[source] = with_clocks(source).splitlines()
            row = stamps[source][index]
            row = row[: (row == 0).argmax()]
            times, phases = (row >> 12) / 1000, defaultdict(list)
            for line, taken in zip(row[1:] & 4095, times[1:] - times[:-1], strict=True):
                phases[line].append(taken)
            idle, previous_end = times[0] - (previous_end or times[0]), times[-1]
            by_kernel[name] += times[-1] - times[0]
            by_kernel["between"] += idle
            parts = (f"{label(lines[source], line)} {sum(t):.0f}/{len(t)}" for line, t in phases.items())
            print(f"{idle:5.0f} {name:<14} {shape} {times[-1] - times[0]:7.0f} | {', '.join(parts)}")
        print("microseconds:", ", ".join(f"{name} {taken:.0f}" for name, taken in by_kernel.items()), flush=True)


def label(lines, line):
    """A barrier's comment, or else its line."""
    return "end" if line == 2 else lines[line - 1].partition("// ")[2] or f"L{line}"


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("graphs", nargs="+")
    parser.add_argument("--runs", nargs="+", choices=list(RUNS), default=["fast"])
    parser.add_argument("--reference", type=Path, default=DEFAULT_REFERENCE)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    recorder = Recorder()
    for name in options.graphs:
        graph = gpuasm.Graph(Graphs(options.reference, options.cache).arrays(name, cupy), "cuda")
        for run in options.runs:
            for _ in range(2):
                recorder.launches.clear()
                RUNS[run](graph)
            print(f"\n{name}, {run}: idle before, kernel, nodes, entries, microseconds | phase microseconds/count")
            recorder.report()


if __name__ == "__main__":
    main()
