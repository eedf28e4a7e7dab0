"""The small JSON file beside a labels file, from which `gpuasm update` goes on: labels.csv has labels.csv.gpuasm."""

from __future__ import annotations

import base64
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..backends import to_host
from ..clustering import Clustering
from ..graph import Graph
from ..graph.digests import cluster_digests, name_digests, partition_digest
from ..graph.read_again import rules_of
from ..inputs.advice import GRAPH_OPTIONS
from ..inputs.ids import from_numpy
from ..io.streams import suffix_of
from ..io.writing import label_columns, write_columns
from ..objectives import Objective
from ..updates import lasting_objective, size_limits
from .options import OBJECTIVES, objective_options
from .output import SUFFIX
from .prologue import Run
from .summary import objective_name, parameters

FORMAT = 1
_START = b'{"gpuasm_record": '


class Record(NamedTuple):
    objective: Objective  # with its scale filled in, once there are edges
    limits: dict[str, Any]
    reading: dict[str, Any]  # the options of `read` that differ from their defaults
    suffix: str  # of the graph's file, to which the options for its layout belong
    next_number: int
    partition: int  # the digest of the labels that it was written with
    clusters: np.ndarray | None  # their digests in that graph; None if its rows were on a Dask cluster

    @classmethod
    def of(cls, result: Clustering, run: Run) -> Record:
        graph, positions = result.graph, to_host(result.positions)
        names, reading = digests_of(graph), run.reading | rules_of(graph)
        if "layer_weights" in reading:
            reading["layer_weights"] = {str(name): weight for name, weight in reading["layer_weights"].items()}
        if "node_weights" in reading:
            reading["node_weights"] = os.path.abspath(os.path.expanduser(reading["node_weights"]))
        digests = cluster_digests(graph, names, positions, result.n_clusters) if has_rows_here(graph) else None
        next_number = getattr(result, "next_number", 0)
        partition = partition_digest(names, positions)
        objective, limits = lasting_objective(result), size_limits(result)
        return cls(objective, limits, reading, suffix_of(run.file), next_number, partition, digests)

    def objective_with(self, flags: dict[str, Any]) -> Objective:
        """Flags replace only the parameters that they name, unless they name another objective."""
        name, kept = objective_name(self.objective), parameters(self.objective)
        if flags.get("objective", name) != name:
            return objective_options(**flags)
        if flags.keys() & (scales := {"scale", "resolution"}):  # two ways to say one thing
            kept = {key: value for key, value in kept.items() if key not in scales}
        return objective_options(**{**kept, **flags, "objective": name}) if flags else self.objective

    def options_for(self, file: str) -> dict[str, Any]:
        options = dict(self.reading)
        if "node_weights" in options:
            options["node_weights"] = Path(options["node_weights"])
        is_alike = suffix_of(file) == self.suffix or file == "-"
        return {name: value for name, value in options.items() if is_alike or name in GRAPH_OPTIONS}

    def as_bytes(self) -> bytes:
        digests = None if self.clusters is None else base64.b64encode(self.clusters.astype("<u8").tobytes()).decode()
        objective = {"objective": objective_name(self.objective), "parameters": parameters(self.objective)}
        fields = self._asdict() | objective | {"partition": f"{self.partition:x}", "clusters": digests}
        return json.dumps({"gpuasm_record": FORMAT, **objective, **fields}).encode() + b"\n"

    @classmethod
    def beside(cls, labels: str) -> Record | None:
        if (path := record_path(labels)) is None or not path.exists():
            return None
        try:
            fields = json.loads(path.read_bytes())
            if fields["gpuasm_record"] <= FORMAT:
                fields["objective"] = OBJECTIVES[fields["objective"]](**fields["parameters"])
                fields["partition"] = int(fields["partition"], 16)
                if fields["clusters"] is not None:
                    fields["clusters"] = np.frombuffer(base64.b64decode(fields["clusters"]), "<u8")
                return cls(*(fields[name] for name in cls._fields))
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path} is damaged. Remove it, and give the objective and options as flags") from None
        raise ValueError(f"{path} was written by a later gpuasm; upgrade gpuasm to go on from it")


def digests_of(graph: Graph) -> np.ndarray:
    from ..io.labels import node_keys  # which loads Arrow

    return name_digests(from_numpy(node_keys(graph.nodes, graph.sides)))


def has_rows_here(graph: Graph) -> bool:
    return not hasattr(graph.storage, "client")


def record_path(labels: str | None) -> Path | None:
    """None for a stream or a device. A link has the record of the file that it leads to."""
    if labels is None:
        return None
    path = Path(os.path.expanduser(labels))
    is_descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    if labels == "-" or is_descriptor or (path.exists() and not path.is_file()):
        return None
    return Path(f"{path.resolve() if path.is_symlink() else path}{SUFFIX}")


def check_replaceable(labels: str | None) -> None:
    """Refuse, before the work, to write a record over anything else."""
    if (path := record_path(labels)) is None or not path.exists():
        return
    if path.is_file() and os.access(path, os.W_OK):
        with open(path, "rb") as stream:
            if stream.read(len(_START)) in (_START, b""):
                return
    raise ValueError(f"cannot write the labels' record: {path} is in the way; move it, or write the labels elsewhere")


def save(result: Clustering, output: str | None, format: str | None, escape: bool, run: Run) -> int:
    """Write the labels and their record, and return how many names were escaped."""
    if output is None:
        return 0
    path = record_path(output)
    beside = None if path is None else (path, Record.of(result, run).as_bytes())
    return write_columns(label_columns(result), output, format, escape, beside)
