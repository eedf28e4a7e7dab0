"""`gpuasm cluster`."""

import math
import time
from dataclasses import replace
from functools import partial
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
from ..io.features import read_features
from ..io.labels import read_labels
from ..io.streams import suffix_of
from ..optional import require
from ..search.constraints import Limits
from .options import Apart, Effort, Seed, objective_from, objective_options, with_groups
from .output import Output, Plot, picture_saver
from .prologue import Run, run_options
from .record import check_replaceable, save
from .summary import Summary

SIZES_SHOWN, CLUSTERS_NAMED = 8, 5
QUICK_TO_REPEAT = 500_000  # edges

_steering = partial(Option, rich_help_panel="Steering the result")
_features = partial(Option, rich_help_panel="Clustering features")


@with_groups(run=run_options, output=Output, flags=objective_options)
def cluster(
    run: Run,
    *,
    output: Output,
    plot: Plot = None,
    features: Annotated[bool, _features("--features", help="GRAPH holds features, such as embeddings.")] = False,
    n_neighbors: Annotated[int | None, _features(min=1, help="How many to link each row to (default: 10).")] = None,
    metric: Annotated[str | None, _features(help="The distance, such as cosine (default: euclidean).")] = None,
    n_clusters: Annotated[int | None, _steering(min=1, help="Find exactly this many clusters.")] = None,
    min_size: Annotated[
        float | None, _steering(help="The fewest nodes in a cluster, or the least node weight.")
    ] = None,
    max_size: Annotated[float | None, _steering(help="The most nodes in a cluster, or the most node weight.")] = None,
    initial: Annotated[str | None, _steering(metavar="LABELS", help="Start from the labels in this file.")] = None,
    apart: Apart = None,
    effort: Effort = "balanced",
    seed: Seed = 0,
    stability: Annotated[
        bool | None,
        Option(
            help="Check with a second run that the clusters repeat.", show_default="unless large and at a set scale"
        ),
    ] = None,
    flags: dict[str, Any],
) -> None:
    """Cluster a graph and print a summary. -o also takes .gexf or .graphml, for the graph with its clusters."""
    objective, run.apart = objective_from(**flags), apart
    least, most = (int(size) if size is not None and size.is_integer() else size for size in (min_size, max_size))
    limits = Limits(n_clusters, least, most)
    limits.check()
    is_graph_file = output.path and (output.output_format or suffix_of(output.path)[1:]) in GRAPH_FORMATS
    (replace(output, output_format="csv") if is_graph_file else output).check(run)  # the same files are spared
    check_replaceable(output.path)
    save_picture = picture_saver(plot, run.files | {"holds the start": initial, "is for the labels": output.path})
    if plot is not None:
        require("igraph", "--plot")
    steering: dict[str, Any] = limits.bounds() | {"effort": effort}
    neighbours = {name: value for name, value in (("n_neighbors", n_neighbors), ("metric", metric)) if value}
    if features:
        result = _cluster_features(run, objective=objective, random_state=seed, **steering, **neighbours)
    elif neighbours:
        raise ValueError("--n-neighbors and --metric need --features")
    else:
        graph = run.read(**{"--initial": initial})
        if initial is not None:
            with offering():  # the reading options are the graph's
                start = read_labels(initial, graph.nodes, escape=output.escape, allow_new=True, sides=graph.sides)
            output.spare_labels("--initial", initial, graph.nodes)
            run.summary.add("Initial", start.notes, initial=start.notes)
            steering["initial"] = start.codes
        # With "auto" the search may still have to leave a GPU that is too small for it.
        result = api.cluster(graph, objective, seed=seed, apart=run.read_sources(graph), **run.where, **steering)
    run.clock()

    if stability is None:
        stability = objective.is_auto or result.graph.n_edges < QUICK_TO_REPEAT
    _summarise(result, stability, run.summary)
    run.add_times(result.backend)
    if output.path and is_graph_file:
        write_graph(result, output.path, format=output.output_format)
        run.summary.add("Written", ["standard output" if output.path == "-" else output.path], output=output.path)
    else:
        save(result, output, run)
    run.show()
    save_picture(result.plot)


def _cluster_features(run: Run, **parameters: Any) -> Clustering:
    """`GraphClustering` on the rows of the file, with their ids as the nodes."""
    require("sklearn", "--features")
    from ..sklearn import GraphClustering

    given = run.reading.keys() | {name for name in ("initial", "apart", "scheduler") if run.context.params[name]}
    for name in sorted(given - {"source", "separator", "header", "decimal", "comment", "skip_rows", "encoding"}):
        raise ValueError(f"--{name.replace('_', '-')} does not apply to --features")
    run.started, threads = time.perf_counter(), run.where["threads"]
    features, ids, note = read_features(run.file, Reading(**run.reading, threads=threads))
    run.clock("read_seconds")
    result = GraphClustering(**parameters, backend=run.where["backend"], n_jobs=threads)._fit(features)
    run.describe(graph := Graph.of(Stored(result.graph.storage, ids, (note,))))
    return replace(result, graph=graph, nodes=graph.nodes)


def _summarise(result: Clustering, repeat: bool, summary: Summary) -> None:
    """What the clusters are, and how far to trust them."""
    summary.add_score(result.objective, result.quality, result.n_clusters)
    sizes = ", ".join(map(str, to_host(result.sizes[:SIZES_SHOWN]))) + ", ..." * (result.n_clusters > SIZES_SHOWN)
    summary.add("Clusters", [f"{result.n_clusters:,} (sizes {sizes})" if sizes else "0"])
    summary.add("Central", [f"{at}: {names}" for at, names in enumerate(central_text(result, CLUSTERS_NAMED))])
    stability = result.stability if repeat and not math.isnan(result.stability) else None
    figures = f"modularity {result.modularity:.4f}, evidence {result.evidence:,.0f} bits"
    figures += "" if stability is None else f", stability {stability:.2f}"
    summary.add("Structure", [figures], modularity=result.modularity, evidence=result.evidence, stability=stability)
    summary.add("Caution", cautions := result.cautions(repeat), cautions=cautions)
