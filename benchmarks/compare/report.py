"""Turns results into tables."""

from statistics import geometric_mean

from ..common import table
from .graphs import HELD_OUT

OUR_NAMES = {"fast": "`fast`", "balanced": "`balanced`", "default": "the default call"}
PEER_NAMES = {
    "cugraph-leiden": "cuGraph Leiden",
    "gve-louvain": "GVE-Louvain",
    "gve-leiden": "GVE-Leiden",
    "networkit-leiden": "NetworKit Leiden",
    "igraph-leiden": "igraph Leiden",
}


def ms(seconds):
    return f"{seconds * 1e3:,.1f}" if seconds < 0.1 else f"{seconds * 1e3:,.0f}"


def digest_recorded(rows):
    """What the targets need from the peers' recorded results on one graph."""
    gpu = [row for row in rows if row["machine"] == "H100"]
    if not gpu:
        return None
    fastest, peers = min(gpu, key=lambda row: row["seconds"]), {row["peer"] for row in rows}
    return {
        "fastest_gpu": [fastest["peer"], fastest["seconds"]],
        "best_gpu": max(row["modularity"] for row in gpu),
        "modularity": {peer: max(row["modularity"] for row in rows if row["peer"] == peer) for peer in sorted(peers)},
    }


def progress_line(name, row):
    runs = ", ".join(f"{run} {ms(result['seconds'])} ms" for run, result in row["runs"].items())
    return f"{name}: {runs}"


def seconds(row, run):
    return row["runs"][run]["seconds"]


def quality(row, run):
    return row["runs"][run]["quality"]


def speed_up(rows, ours, peer):
    return geometric_mean(seconds(row, peer) / seconds(row, ours) for row in rows.values())


def split(rows):
    """The reference graphs and the held-out ones."""
    return [{name: row for name, row in rows.items() if (name in HELD_OUT) == held} for held in (False, True)]


def memory_share(row):
    allowance = (48 if row["weighted"] else 32) * 2 * row["edges"] + 100 * row["nodes"]
    return row["peak_bytes"] / allowance


def graph_tables(results):
    rows = results["graphs"]
    peers = [peer for peer in PEER_NAMES if all(peer in row["runs"] for row in rows.values())]

    def label(name):
        return name + " (w)" * rows[name]["weighted"] + " †" * (name in HELD_OUT)

    def cell(row, run):
        return f"{ms(seconds(row, run))} · {quality(row, run):.4f}"

    versus = table(
        ["Graph", "M edges", "`fast`", "`balanced`", *(PEER_NAMES[peer] for peer in peers)],
        [
            [label(name), f"{row['edges'] / 1e6:.1f}", *(cell(row, run) for run in ("fast", "balanced", *peers))]
            for name, row in rows.items()
        ],
    )
    ours = {run: name for run, name in OUR_NAMES.items() if all(run in row["runs"] for row in rows.values())}
    ratios = [
        f"{kind} graphs, against {PEER_NAMES[peer]}: "
        + ", ".join(f"{name} {speed_up(part, run, peer):.1f}×" for run, name in ours.items())
        + "."
        for peer in peers
        for kind, part in zip(("Reference", "Held-out"), split(rows), strict=True)
        if part
    ]
    propagation = ["propagation"] + ["networkit-plp"] * ("networkit-leiden" in peers)
    timed = [run for run in ("default", "asm", "scale0") if all(run in row["runs"] for row in rows.values())]
    others = table(
        [
            "Graph",
            *["Default call"] * ("default" in timed),
            "M = V",
            "`scale=0`, γ = 4",
            "`Graph()`",
            "Peak MB",
            "Label propagation",
        ]
        + ["NetworKit PLP"] * (len(propagation) - 1),
        [
            [
                label(name),
                *(ms(time) for time in (*(seconds(row, run) for run in timed), row["build_seconds"])),
                f"{row['peak_bytes'] / 1e6:,.0f}",
                *(cell(row, run) for run in propagation),
            ]
            for name, row in rows.items()
        ],
    )
    return "\n".join(["Milliseconds · modularity.\n", versus, *(f"- {line}" for line in ratios), "", others])


def scaling_table(results):
    rows = [
        [
            name,
            ms(row["one"]),
            ms(row["all"]),
            f"{row['one'] / row['all']:.1f}×",
            ms(row["gve_seconds"]) if row["gve_seconds"] else "–",
        ]
        for name, row in results["scaling"].items()
    ]
    threads = next(iter(results["scaling"].values()))["threads"]
    return table(["Graph", "1 thread, ms", f"{threads} threads", "Gain", "GVE-Louvain, 16 threads (recorded)"], rows)


def classics_table(results):
    pairs = [
        ("balanced", "modularity_igraph"),
        ("asm", "adaptive_default"),
        ("scale0", "adaptive_scale0_gamma4"),
        ("best", "modularity_vieclus"),
    ]
    return table(
        [
            "Graph",
            "Modularity · igraph",
            "M = V · reference",
            "`scale=0` · reference",
            "`best` · VieClus",
            "`best`, s",
        ],
        [
            [name, *(f"{row[ours]:.5g} · {row[theirs]:.5g}" for ours, theirs in pairs), f"{row['best_seconds']:.1f}"]
            for name, row in results["classics"].items()
        ],
    )


def crossover_table(results):
    columns = ("cpu", "cuda", "new_cpu", "new_cuda")
    return table(
        ["Edges", "CPU, ms", "GPU, ms", "CPU, new process", "GPU, new process"],
        [
            [f"{row['edges']:,}", *(ms(row[key]) if key in row else "–" for key in columns)]
            for row in results["crossover"]
        ],
    )


def large_table(results):
    return table(
        ["M edges", "Where", "Effort", "`Graph()`, s", "Clustering, s", "Peak GB on the GPU", "Modularity"],
        [
            [
                f"{row['edges'] / 1e6:,.0f}",
                row["name"],
                f"`{row['run']}`",
                *(f"{value:.2f}" for value in (row["build_seconds"], row["seconds"], row["peak_bytes"] / 1e9)),
                "–" if row["quality"] is None else f"{row['quality']:.4f}",
            ]
            for row in results["large"]
        ],
    )


SECTIONS = {
    "large": large_table,
    "graphs": graph_tables,
    "scaling": scaling_table,
    "classics": classics_table,
    "crossover": crossover_table,
    "start-up": lambda results: ", ".join(f"{name} {time:.2f} s" for name, time in results["start-up"].items()),
}
