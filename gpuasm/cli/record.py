"""The small JSON file beside a labels file, from which `gpuasm update` goes on: labels.csv has labels.csv.gpuasm."""

from __future__ import annotations

import base64
import json
import operator
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..backends import to_host
from ..clustering import Clustering
from ..graph import Graph
from ..graph.digests import cluster_digests, name_digests, partition_digest
from ..graph.read_again import lasting_reading
from ..inputs.forms import Decisions
from ..inputs.reading import Reading
from ..io.writing import label_columns
from ..objectives import Objective
from ..search.constraints import Limits
from ..updates import lasting_objective, size_limits
from .options import OBJECTIVES, objective_from
from .output import SUFFIX, Output
from .prologue import Run
from .summary import objective_name, parameters

FORMAT = 2
_TYPES: dict[str, Any] = {"node_weights": Path, "nodes": os.fspath, "layer_weights": dict}
_START = b'{"gpuasm_record": '


class Record(NamedTuple):
    objective: Objective  # with its scale filled in, once there are edges
    limits: dict[str, Any]
    reading: Reading
    next_number: int
    partition: int  # the digest of the labels that it was written with
    clusters: np.ndarray | None  # their digests in that graph; None if its rows were on a Dask cluster
    apart: str | None = None  # the file of sources, or "-" if it cannot be read again

    @classmethod
    def of(cls, result: Clustering, run: Run) -> Record:
        graph, positions = result.graph, to_host(result.positions)
        names, reading = name_digests(graph.nodes, graph.sides), lasting_reading(graph)
        # Of the decisions, a later reading is compared only with these.
        steps = [Decisions(each.layer, loops=each.loops, directions=each.directions) for each in reading.decisions]
        weights = (file := run.option("node_weights")) and os.path.abspath(os.path.expanduser(file))
        reading = replace(
            reading, node_weights=weights, steps=tuple(each for each in steps if each.loops or each.directions)
        )
        digests = cluster_digests(graph, names, positions, result.n_clusters) if has_rows_here(graph) else None
        next_number = getattr(result, "next_number", 0)
        partition = partition_digest(names, positions)
        objective, limits = lasting_objective(result), size_limits(result)
        apart = run.apart and (os.path.abspath(os.path.expanduser(run.apart)) if record_path(run.apart) else "-")
        return cls(objective, limits, reading, next_number, partition, digests, apart)

    def objective_with(self, flags: dict[str, Any]) -> Objective:
        """Flags replace only the parameters that they name, unless they name another objective."""
        name, kept = objective_name(self.objective), parameters(self.objective)
        if flags.get("objective", name) != name:
            return objective_from(**flags)
        if flags.keys() & (scales := {"scale", "resolution"}):  # two ways to say one thing
            kept = {key: value for key, value in kept.items() if key not in scales}
        return objective_from(**{**kept, **flags, "objective": name}) if flags else self.objective

    def as_bytes(self) -> bytes:
        digests = None if self.clusters is None else base64.b64encode(self.clusters.astype("<u8").tobytes()).decode()
        objective = {"objective": objective_name(self.objective), "parameters": parameters(self.objective)}
        fields = self._asdict() | objective | {"partition": f"{self.partition:x}", "clusters": digests}
        fields["reading"] = self.reading.state()
        if self.apart is None:
            del fields["apart"]
        return json.dumps({"gpuasm_record": FORMAT, **objective, **fields}).encode() + b"\n"

    @classmethod
    def beside(cls, labels: str) -> Record | None:
        if (path := record_path(labels)) is None or not path.exists():
            return None
        try:
            fields = json.loads(path.read_bytes())
            if fields["gpuasm_record"] <= FORMAT:
                return cls._checked(fields)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise ValueError(f"{path} is damaged. Remove it, and give the objective and options as flags") from None
        raise ValueError(f"{path} was written by a later gpuasm; upgrade gpuasm to go on from it")

    @classmethod
    def _checked(cls, fields: dict[str, Any]) -> Record:
        """Format 1 has the suffix beside the options, and no decisions."""
        objective, options = OBJECTIVES[fields["objective"]](**fields["parameters"]), dict(fields["reading"])
        Limits(None, **{"min_size": None, "max_size": None} | fields["limits"]).check()
        options |= {name: kind(options[name]) for name, kind in _TYPES.items() if name in options}
        reading = Reading.from_state({"suffix": fields.get("suffix")} | options)
        digests = None if fields["clusters"] is None else np.frombuffer(base64.b64decode(fields["clusters"]), "<u8")
        if not 0 <= operator.index(fields["next_number"]) < 2**62:
            raise ValueError
        partition, apart = int(fields["partition"], 16), os.fspath(fields["apart"]) if "apart" in fields else None
        return cls(objective, fields["limits"], reading, fields["next_number"], partition, digests, apart)


def resumed(run: Run, labels: str, flags: dict[str, Any]) -> tuple[Record | None, Objective | None]:
    """The record beside these labels, by which `run` will read its graph, and the objective unless nothing tells it."""
    if labels != "-":
        os.stat(os.path.expanduser(labels))  # a wrong path must not pass for a missing record
    if (record := Record.beside(labels)) is None:
        return None, objective_from(**flags) if flags else None
    run.earlier = record.reading
    return record, record.objective_with(flags)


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


def save(result: Clustering, output: Output, run: Run) -> None:
    """Write the labels and their record."""
    path = record_path(output.path)
    output.write(run, lambda: label_columns(result), path and (path, Record.of(result, run).as_bytes()))
