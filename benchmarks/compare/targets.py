"""Each target, as a row of (what is asked, what was measured, whether that meets it)."""

from statistics import geometric_mean, mean

from .report import PEER_NAMES, memory_share, quality, seconds, speed_up, split


def _at_least(text, value, bound, unit="×"):
    return text, f"{value:.1f}{unit}", value >= bound


def _lowest(text, values, bound, form):
    """A target for every graph."""
    worst, n_short = min(values, key=values.get), sum(value < bound for value in values.values())
    return text, f"least {values[worst]:{form}} ({worst})" + f"; {n_short} short" * bool(n_short), not n_short


def _highest(text, values, bound, form):
    worst, n_over = max(values, key=values.get), sum(value > bound for value in values.values())
    return text, f"most {values[worst]:{form}} ({worst})" + f"; {n_over} over" * bool(n_over), not n_over


def _common(place, everything):
    rows = split(everything)[0]
    for run, name, bound in (("asm", "ASM at M = V", 1.5), ("scale0", "`scale=0`", 4)):
        ratio = speed_up(rows, "balanced", run)
        yield f"{place}: {name} at most {bound}× modularity's time", f"{ratio:.2f}×", ratio <= bound
    text = f"{place}: peak memory within 32 bytes an entry (48 weighted) + 100 a node; share used"
    yield _highest(text, {name: memory_share(row) for name, row in everything.items()}, 1, ".2f")
    builds = {name: row["build_seconds"] / seconds(row, "fast") for name, row in everything.items()}
    yield _highest(f"{place}: `Graph()` no longer than one `fast` run; share used", builds, 1, ".2f")
    small, large = everything["blocks-100k"], everything["blocks-1m"]
    time, memory = seconds(large, "asm") / seconds(small, "asm"), large["peak_bytes"] / small["peak_bytes"]
    text = f"{place}: 10× the edges, at most 15× the time and 11× the memory"
    yield text, f"{time:.1f}× and {memory:.1f}×", time <= 15 and memory <= 11


def _default_quality(rows):
    peers = {peer for row in rows.values() for peer in row["recorded"]["modularity"]}
    leads = {
        peer: mean(
            quality(row, "balanced") - row["recorded"]["modularity"][peer]
            for row in rows.values()
            if peer in row["recorded"]["modularity"]
        )
        for peer in peers
    }
    yield _lowest("Default effort: mean modularity at least every peer's; lead", leads, 0, "+.4f")
    gaps = {name: quality(row, "balanced") - max(row["recorded"]["modularity"].values()) for name, row in rows.items()}
    yield _lowest("Default effort: no graph over 0.002 below the best recorded", gaps, -0.002, "+.4f")


def _gpu(results):
    rows = split(results["graphs"])[0]
    yield _at_least("GPU: `fast` 80× cuGraph Leiden", speed_up(rows, "fast", "cugraph-leiden"), 80)
    leads = {name: row["recorded"]["fastest_gpu"][1] / seconds(row, "fast") for name, row in rows.items()}
    yield _lowest("GPU: `fast` 3× the fastest recorded GPU peer on every graph", leads, 3, ".1f")
    gaps = {name: quality(row, "fast") - row["recorded"]["best_gpu"] for name, row in rows.items()}
    yield _lowest("GPU: `fast` within 0.0003 of the best GPU peer's modularity", gaps, -0.0003, "+.4f")
    yield _at_least("GPU: default effort 50× cuGraph Leiden", speed_up(rows, "balanced", "cugraph-leiden"), 50)
    if all("default" in row["runs"] for row in rows.values()):
        yield _at_least("GPU: the default call 25× cuGraph Leiden", speed_up(rows, "default", "cugraph-leiden"), 25)
    rate = 2 * rows["social-10m"]["edges"] / seconds(rows["social-10m"], "propagation") / 1e9
    yield _at_least("GPU: label propagation at 3 billion entries a second on social-10m", rate, 3, " billion")
    yield from _common("GPU", results["graphs"])
    if scaling := results.get("scaling"):
        gain = geometric_mean(row["one"] / row["all"] for row in scaling.values())
        yield _at_least("16 cores: 6× our single thread", gain, 6)
        lead = geometric_mean(row["gve_seconds"] / row["all"] for row in scaling.values())
        yield _at_least("16 cores: `fast` 1.5× GVE-Louvain's recorded time", lead, 1.5)


def _cpu(results):
    rows = split(results["graphs"])[0]
    for run, name, peer in (("fast", "`fast`", "gve-louvain"), ("balanced", "default effort", "gve-leiden")):
        if all(peer in row["runs"] for row in rows.values()):
            yield _at_least(f"2 cores: {name} 2× {PEER_NAMES[peer]}", speed_up(rows, run, peer), 2)
            leads = {graph: seconds(row, peer) / seconds(row, run) for graph, row in rows.items()}
            yield _lowest("The same: 1× on every graph", leads, 1, ".2f")
            gain = mean(quality(row, run) - quality(row, peer) for row in rows.values())
            yield "The same: higher mean modularity", f"{gain:+.4f}", gain > 0
    if all("gve-leiden" in row["runs"] for row in rows.values()):
        gaps = {name: quality(row, "balanced") - quality(row, "gve-leiden") for name, row in rows.items()}
        yield _lowest("Default effort: no graph over 0.0005 below GVE-Leiden", gaps, -0.0005, "+.4f")
        yield _at_least("2 cores: the default call 1× GVE-Leiden", speed_up(rows, "default", "gve-leiden"), 1)
    runs = {name: seconds(row, "default") / seconds(row, "asm") for name, row in results["graphs"].items()}
    yield _highest("2 cores: the default call within 4 runs at M = V", runs, 4, ".1f")
    yield _at_least("2 cores: `fast` 6× NetworKit's ParallelLeiden", speed_up(rows, "fast", "networkit-leiden"), 6)
    yield _at_least("2 cores: default effort 3× NetworKit", speed_up(rows, "balanced", "networkit-leiden"), 3)
    yield _at_least("2 cores: default effort 8× igraph's Leiden", speed_up(rows, "balanced", "igraph-leiden"), 8)
    ratio = speed_up(rows, "propagation", "networkit-plp")
    gain = mean(quality(row, "propagation") - quality(row, "networkit-plp") for row in rows.values())
    text = "2 cores: label propagation 2× NetworKit's PLP, modularity no lower"
    yield text, f"{ratio:.1f}×, mean modularity {gain:+.3f}", ratio >= 2 and gain >= 0
    yield from _common("2 cores", results["graphs"])


def _classics(rows):
    for run, column, name in (
        ("balanced", "modularity_igraph", "modularity"),
        ("asm", "adaptive_default", "ASM at M = V"),
    ):
        lead = mean(row[run] - row[column] for row in rows.values())
        yield f"Classic graphs: {name} at least the reference, on average", f"{lead:+.4f}", lead >= 0
    share = mean(row["scale0"] / row["adaptive_scale0_gamma4"] for row in rows.values())
    yield _at_least("Classic graphs: `scale=0` at 99% of the reference", 100 * share, 99, "%")
    for small, text, bound in (
        (True, "VieClus's score under 400 nodes", -1e-6),
        (False, "within 0.001 of it on the rest", -1e-3),
    ):
        gaps = {
            n: round(r["best"], 6) - r["modularity_vieclus"] for n, r in rows.items() if (r["nodes"] < 400) == small
        }
        yield _lowest(f"Classic graphs, `best`: {text}", gaps, bound, "+.6f")
    yield _highest(
        "Classic graphs, `best`: at most 10 s", {n: row["best_seconds"] for n, row in rows.items()}, 10, ".1f"
    )


def target_rows(gpu, cpu):
    rows = [*(_gpu(gpu) if gpu else ()), *(_cpu(cpu) if cpu else ())]
    rows += _default_quality(split((gpu or cpu)["graphs"])[0])
    if cpu:
        rows += _classics(cpu["classics"])
        for key, text, bound in (
            ("import", "`import gpuasm`", 0.5),
            ("later", "Karate in a new process", 1.5),
            ("first", "The same, the first time ever", 6),
            ("large", "The first call ever on 200,000 edges", 6),
            ("nine", "The same, and eight calls with other objectives, options and kinds", 10),
        ):
            rows.append((f"{text}: {bound} s", f"{cpu['start-up'][key]:.2f} s", cpu["start-up"][key] <= bound))
    return [(text, measured, "yes" if met else "**no**") for text, measured, met in rows]
