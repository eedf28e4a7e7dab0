"""Writes benchmarks/README.md and the plot from the saved results of both suites."""

import json
from pathlib import Path

from ..common import RESULTS, table
from ..wide import report as wide
from .report import PEER_NAMES, SECTIONS, seconds
from .targets import target_rows

DOCS = Path(__file__).parents[2] / "docs"


def plot(machines):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.2 * len(machines), 5.4), layout="constrained")
    colours = {"fast": "#0072B2", "balanced": "#009E73", "cugraph-leiden": "#D55E00", "gve-louvain": "#E69F00"}
    colours |= {"gve-leiden": "#D55E00", "networkit-leiden": "#CC79A7"}
    for axes, results in zip(figure.subplots(1, len(machines), squeeze=False)[0], machines, strict=True):
        rows = dict(sorted(results["graphs"].items(), key=lambda item: -item[1]["edges"]))
        for run, name in {"fast": "gpuasm fast", "balanced": "gpuasm balanced", **PEER_NAMES}.items():
            if all(run in row["runs"] for row in rows.values()):
                times, marker = [seconds(row, run) * 1e3 for row in rows.values()], "s" if run in PEER_NAMES else "o"
                axes.plot(
                    times, list(rows), marker, color=colours.get(run, "#777777"), label=name, zorder=2 + (marker == "o")
                )
        title = results["machine"].split(";")[0].split(",")[0] + f", gpuasm {results['version']}"
        axes.set(xscale="log", xlabel="milliseconds to optimise modularity (less is better)", title=title)
        axes.grid(alpha=0.25)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.11), ncols=2, frameon=False)
    figure.savefig(DOCS / "images/performance.png", dpi=90)


def write_page():
    saved = {file.stem: json.loads(file.read_text()) for file in RESULTS.glob("c*.json")}
    gpu, cpu = saved.get("cuda", {}), saved.get("cpu", {})
    fields = {"targets": table(["Target", "Measured", "Met"], target_rows(gpu, cpu)), "wide": wide.table()}
    for prefix, results in (("gpu", gpu), ("cpu", cpu)):
        fields[f"{prefix}_machine"] = (
            f"{results['machine']}." if results else "Run the command above on such a machine."
        )
        for part, section in SECTIONS.items():
            fields[f"{prefix}_{part}"] = section(results) if part in results else "Not measured.\n"
    plot([results for results in (gpu, cpu) if "graphs" in results])
    (RESULTS.parent / "README.md").write_text(Path(__file__).with_name("page.md").read_text().format_map(fields))
