"""`gpuasm compare`."""

from typing import Annotated, Any

from typer import Argument

from ..clustering.comparison import Comparison
from ..clustering.notebook import short_name
from ..inputs.advice import offering
from ..inputs.labels import by_node
from ..inputs.matching import Named
from ..io.labels import read_values
from .options import AsJson, labels_options, with_groups
from .output import Plot, picture_saver
from .summary import Summary, records

MATCHES_SHOWN = 10


@with_groups(reading=labels_options)
def compare(
    clusters: Annotated[str, Argument(metavar="CLUSTERS", help="A labels file, such as gpuasm cluster writes.")],
    labels: Annotated[str, Argument(metavar="LABELS", help="Other clusters or known labels, as for gpuasm score.")],
    reading: dict[str, Any],
    plot: Plot = None,
    as_json: AsJson = False,
) -> None:
    """Say how far two labels files agree, and find each cluster's best match."""
    save_picture = picture_saver(plot, {"holds the clusters": clusters, "holds the labels": labels})
    first, first_notes = read_values(clusters, None, escape=reading["escape"])
    with offering(encoding="labels_encoding"):
        second, second_notes = read_values(labels, None, **reading)
    nodes = Named(len(first.values), first.names, first.sides)
    found = Comparison(nodes.nodes, by_node(first, nodes, clusters), by_node(second, nodes, labels))
    table = sorted(records(found.columns()), key=lambda row: -row["size"])
    matches = [
        f"{short_name(row['cluster'])}: {row['shared']:,} of {row['size']:,} nodes in {short_name(row['match'])}"
        for row in table[:MATCHES_SHOWN]
    ]
    counts = f"{found.n_nodes:,} with a label in both, of {len(first.values):,} and {len(second.values):,}"
    summary = Summary()
    summary.add("Clusters", first_notes)
    summary.add("Labels", second_notes)
    summary.add("Nodes", [counts], nodes=found.n_nodes)
    summary.add("Agreement", [f"ARI {found.ari:.4f}, AMI {found.ami:.4f}"], ari=found.ari, ami=found.ami)
    summary.add("Matches", matches, matches=table)
    summary.show(as_json)
    save_picture(found.plot)
