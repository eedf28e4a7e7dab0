"""What the two suites, compare and wide, share."""

import platform
import re
from importlib.metadata import distributions
from pathlib import Path

from gpuasm.backends.cores import available_cores

RESULTS = Path(__file__).parent / "results"
LIBRARIES = r"numba|cupy|pylibcugraph|networkit|igraph"


def describe_machine(backend, xp):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [f"{available_cores()} cores of {model[1] if model else platform.machine()}"]
    if backend == "cuda":
        parts.insert(0, xp.cuda.runtime.getDeviceProperties(0)["name"].decode())
    versions = {
        f"{d.name} {d.version}" for d in distributions() if re.fullmatch(rf"({LIBRARIES})(-cu\w+\d\w*)?", d.name)
    }
    return f"{', '.join(parts)}; {', '.join(sorted(versions))}"


def table(header, rows):
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows]) + "\n"
