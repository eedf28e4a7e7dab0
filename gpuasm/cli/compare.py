"""`gpuasm compare`."""

from __future__ import annotations

import sys
from typing import Annotated

import numpy as np
from typer import Argument, Option

from ..clustering.comparison import Comparison
from ..clustering.notebook import short_name
from ..inputs.advice import offering
from ..inputs.labels import by_node
from ..inputs.matching import Named
from .options import AsJson, Escape, LabelColumn, LabelsEncoding, NodeColumn
from .output import checked_picture, save_picture
from .summary import show

MATCHES_SHOWN = 10


def compare(
    clusters: Annotated[str, Argument(metavar="CLUSTERS", help="A labels file, such as gpuasm cluster writes.")],
    labels: Annotated[str, Argument(metavar="LABELS", help="Other clusters or known labels, as for gpuasm score.")],
    node_column: NodeColumn = None,
    label_column: LabelColumn = None,
    labels_encoding: LabelsEncoding = "utf-8",
    escape: Escape = True,
    plot: Annotated[str | None, Option(help="Save a picture of the overlaps, such as out.png or out.pdf.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say how far two labels files agree, and find each cluster's best match."""
    from ..io.labels import read_values

    picture = checked_picture(plot, None, clusters, labels)
    first, first_notes = read_values(clusters, None, escape=escape)
    with offering(encoding="labels_encoding"):
        second, second_notes = read_values(labels, None, node_column, label_column, labels_encoding, escape)
    nodes = Named(len(first.values), first.names, first.sides)
    found = Comparison(nodes.nodes, by_node(first, nodes, clusters), by_node(second, nodes, labels))
    columns = found.columns()
    order = np.argsort(-columns["size"], kind="stable")
    table = [
        dict(zip(columns, row, strict=True))
        for row in zip(*(each[order].tolist() for each in columns.values()), strict=True)
    ]
    matches = [
        f"{short_name(row['cluster'])}: {row['shared']:,} of {row['size']:,} nodes in {short_name(row['match'])}"
        for row in table[:MATCHES_SHOWN]
    ]
    counts = f"{found.n_nodes:,} with a label in both, of {len(first.values):,} and {len(second.values):,}"
    rows = [("Clusters", first_notes), ("Labels", second_notes), ("Nodes", [counts])]
    rows += [("Agreement", [f"ARI {found.ari:.4f}, AMI {found.ami:.4f}"]), ("Matches", matches)]
    show({"nodes": found.n_nodes, "ari": found.ari, "ami": found.ami, "matches": table}, [*rows], as_json, sys.stdout)
    save_picture(picture, lambda: found.plot().figure)
