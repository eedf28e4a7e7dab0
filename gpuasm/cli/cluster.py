"""`gpuasm cluster`."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Annotated, Any

from typer import Option

from .. import api
from ..backends import to_host
from ..clustering import Clustering
from ..clustering.description import central_text
from ..clustering.export import GRAPH_FORMATS, write_graph
from ..graph import Graph
from ..graph.storage import Stored
from ..inputs.advice import offering
from ..inputs.reading import Reading
from ..io.streams import suffix_of
from ..objectives import Objective
from ..search.constraints import Limits
from .options import Effort, Escape, Seed, objective_options, with_groups
from .output import OutputFormat, checked_picture, output_option, protect_labels, save_picture, written_rows
from .prologue import Run, run_options
from .record import check_replaceable, save
from .summary import Rows, objective_rows

SIZES_SHOWN, CLUSTERS_NAMED = 8, 5
QUICK_TO_REPEAT = 500_000  # edges

_steering = partial(Option, rich_help_panel="Steering the result")
_features = partial(Option, rich_help_panel="Clustering features")


@with_groups(run=run_options, objective=objective_options)
def cluster(
    run: Run,
    *,
    output: Annotated[str | None, output_option("the graph to .gexf or .graphml, or node,cluster")] = None,
    output_format: OutputFormat = None,
    plot: Annotated[str | None, Option(help="Save a picture of the clusters, such as out.png or out.pdf.")] = None,
    features: Annotated[bool, _features("--features", help="GRAPH holds features, such as embeddings.")] = False,
    n_neighbors: Annotated[int | None, _features(min=1, help="How many to link each row to (default: 10).")] = None,
    metric: Annotated[str | None, _features(help="The distance, such as cosine (default: euclidean).")] = None,
    escape: Escape = True,
    n_clusters: Annotated[int | None, _steering(min=1, help="Find exactly this many clusters.")] = None,
    min_size: Annotated[
        float | None, _steering(help="The fewest nodes in a cluster, or the least node weight.")
    ] = None,
    max_size: Annotated[float | None, _steering(help="The most nodes in a cluster, or the most node weight.")] = None,
    initial: Annotated[str | None, _steering(metavar="LABELS", help="Start from the labels in this file.")] = None,
    effort: Effort = "balanced",
    seed: Seed = 0,
    stability: Annotated[
        bool | None,
        Option(
            help="Check with a second run that the clusters repeat.", show_default="unless large and at a set scale"
        ),
    ] = None,
    objective: Objective,
) -> None:
    """Cluster a graph and print a summary."""
    limits = Limits(
        n_clusters, *(int(size) if size is not None and size.is_integer() else size for size in (min_size, max_size))
    )
    limits.check()
    is_graph_file = output is not None and (output_format or suffix_of(output)[1:]) in GRAPH_FORMATS
    labels_format = run.checked_output(output, "csv" if is_graph_file else output_format)  # the same files are spared
    check_replaceable(output)
    picture = checked_picture(plot, run.file, run.reading.get("node_weights"), initial, output)
    steering: dict[str, Any] = limits._asdict() | {"effort": effort}
    neighbours = {name: value for name, value in (("n_neighbors", n_neighbors), ("metric", metric)) if value}
    start_notes: tuple[str, ...] = ()
    if features:
        result = _cluster_features(run, objective=objective, random_state=seed, **steering, **neighbours)
    elif neighbours:
        raise ValueError("--n-neighbors and --metric need --features")
    else:
        graph = run.read(**{"--initial": initial})
        if initial is not None:
            from ..io.labels import read_labels

            with offering():  # the reading options are the graph's
                steering["initial"], start_notes = read_labels(
                    initial, graph.nodes, escape=escape, allow_new=True, sides=graph.sides
                )
            protect_labels(output, "--initial", initial, graph.nodes, escape)
        # With "auto" the search may still have to leave a GPU that is too small for it.
        result = api.cluster(graph, objective, seed=seed, **run.where, **steering)

    summary = run.summary(result)
    sizes = ", ".join(map(str, to_host(result.sizes[:SIZES_SHOWN]))) + ", ..." * (result.n_clusters > SIZES_SHOWN)
    rows = [("Initial", start_notes), *objective_rows(summary)]
    if initial is not None:
        summary["initial"] = list(start_notes)
    rows.append(("Clusters", [f"{result.n_clusters:,}" + f" (sizes {sizes})" * bool(sizes)]))
    central = enumerate(central_text(result, CLUSTERS_NAMED))
    rows.append(("Central", [f"{number}: {names}" for number, names in central]))
    if stability is None:
        stability = objective.is_auto or result.graph.n_edges < QUICK_TO_REPEAT
    rows += [*_diagnosed(result, stability, summary), run.time_row(summary)]
    if output is not None and is_graph_file:
        write_graph(result, output, format=output_format)
    rows += written_rows(output, 0 if is_graph_file else save(result, output, labels_format, escape, run), summary)
    run.show(result.graph, summary, rows)
    save_picture(picture, lambda: result.plot().figure)


def _cluster_features(run: Run, **parameters: Any) -> Clustering:
    """`GraphClustering` on the rows of the file, with their ids as the nodes."""
    from ..io.features import read_features

    if find_spec("sklearn") is None:
        raise ImportError("--features needs scikit-learn. Install it with: pip install 'gpuasm[sklearn]'")
    from ..sklearn import GraphClustering

    given = run.reading.keys() | {name for name in ("initial", "scheduler") if run.context.params[name]}
    for name in sorted(given - {"source", "separator", "header", "decimal", "comment", "skip_rows", "encoding"}):
        raise ValueError(f"--{name.replace('_', '-')} does not apply to --features")
    begun, threads = time.perf_counter(), run.where["threads"]
    features, ids, note = read_features(run.file, Reading(**run.reading, threads=threads))
    run.started = time.perf_counter()
    run.read_seconds = run.started - begun
    result = GraphClustering(**parameters, backend=run.where["backend"], n_jobs=threads).fit(features).result_
    graph = Graph.of(Stored(result.graph.storage, ids, (note,)))
    return replace(result, graph=graph, nodes=graph.nodes)


def _diagnosed(result: Clustering, repeat: bool, summary: dict[str, Any]) -> Rows:
    """Add to the summary how far to trust the clusters, and return the same as rows."""
    stability = result.stability if repeat and not math.isnan(result.stability) else None
    summary |= {"modularity": result.modularity, "evidence": result.evidence, "stability": stability}
    summary["cautions"] = result.cautions(repeat)
    figures = f"modularity {result.modularity:.4f}, evidence {result.evidence:,.0f} bits"
    figures += "" if stability is None else f", stability {stability:.2f}"
    return [("Structure", [figures]), ("Caution", summary["cautions"])]
