"""`temporal`: clusters that are followed through time."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from ..calls import Call
from ..clustering.notebook import short_name
from ..clustering.plots import plot_flow
from ..graph import Graph
from ..graph.kinds import Layers
from ..inputs.forms import plural
from ..inputs.reading import Column, Reading
from ..io.writing import label_columns
from ..objectives import CPM, Modularity, Objective
from ..optional import pd, sparse
from ..progress import Progress
from ..search.coupling import Coupled, successions
from ..search.overlaps import Overlaps
from ..search.presets import ACROSS_GAPS, WINDOW
from ..search.solvers import Request
from ..updates.naming import Lineage
from .reading import read_slices

MOST_SHOWN = 40


@dataclass(frozen=True, eq=False, repr=False)
class Temporal:
    """Clusters through time. `labels` has an item for each slice that a node is in, as `to_frame` has a row."""

    labels: np.ndarray
    quality: float
    objective: Objective
    coupling: float
    backend: str
    notes: tuple[str, ...]  # how the table was read, or the first graph
    slices: np.ndarray  # the times, in order
    positions: np.ndarray  # like `labels`, and so are the rest: the time's position in `slices`
    nodes: np.ndarray
    places: np.ndarray  # a number for the node
    sides: np.ndarray | None

    @property
    def times(self) -> np.ndarray:
        """The time of each item of `labels`."""
        return self.slices[self.positions]

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max(initial=-1)) + 1

    def to_frame(self) -> Any:
        """A pandas table of `node`, `time` and `cluster`, and a bipartite graph's `side`."""
        return pd.DataFrame(label_columns(self)).infer_objects()

    def _flows(self, chosen: np.ndarray) -> tuple[Overlaps, Overlaps]:
        """The pairs of a position in `chosen` and a cluster there, and the nodes that each shares with the next's."""
        rows = np.flatnonzero(np.isin(self.positions, chosen))
        columns = np.searchsorted(chosen, self.positions[rows])
        pieces, steps = Overlaps.of(columns, self.labels[rows]), successions(self.places[rows])
        return pieces, Overlaps.of(*pieces.pairs[steps[:, columns[steps[0]] + 1 == columns[steps[1]]]])

    def changes(self) -> Any:
        """A pandas table of what happened to each cluster at each `time`, since the slice before.

        The other columns are those of `Update.changes`. A cluster that has "ended" or "merged" may be "back" later.
        """
        (times, clusters, sizes, _), flows = self._flows(np.arange(len(self.slices)))
        n_earlier = np.searchsorted(times, len(self.slices) - 1)
        names, is_kept = np.arange(len(sizes)), clusters[flows.first] == clusters[flows.second]
        lineage = Lineage(names[:n_earlier], sizes[:n_earlier], *flows[:3])
        table = pd.DataFrame(lineage.table(names, sizes, np.flatnonzero(is_kept)))
        at = times[table["cluster"]] + (table["after"] == 0).to_numpy()
        table["cluster"], table["other"] = clusters[table["cluster"]], table["other"].map(pd.Series(clusters))
        table.loc[table["cluster"].duplicated() & (table["before"] == 0), "change"] = "back"
        table.insert(0, "time", self.slices[at])
        return table.astype({"other": "Int64"}).iloc[np.lexsort((table["cluster"], at))].reset_index(drop=True)

    def plot(self, axes: Any = None) -> Any:
        """Draw the flow of nodes between the clusters of one slice and the next, or of 40 evenly spaced slices."""
        shown = np.linspace(0, len(self.slices) - 1, min(len(self.slices), MOST_SHOWN)).round().astype(int)
        bars, ribbons = self._flows(shown)
        names = [short_name(str(time).removesuffix(" 00:00:00")) for time in self.slices[shown]]
        return plot_flow(bars[:3], ribbons, "time", names, axes)

    def __repr__(self) -> str:
        counts = f"{plural(self.n_clusters, 'cluster')} in {plural(len(self.slices), 'slice')}"
        return f"<Temporal of {counts}: quality {self.quality:.6g} under {self.objective}, coupling {self.coupling:g}>"


def temporal(
    data: Any,
    objective: Objective | None = None,
    *,
    time: Column | None = None,
    coupling: float | None = None,
    effort: str = "balanced",
    seed: int = 0,
    backend: str = "auto",
    threads: int | None = None,
    progress: Progress | bool | None = None,
    client: Any = None,
    **options: Any,
) -> Temporal:
    """Cluster all the slices of a changing graph together, so that a label means the same group throughout.

    Args:
        data: A table or file of edges with their times. Or a list of graphs in order, or a mapping of times to them.
        objective: `Modularity` or `CPM`, for each slice. The default is `Modularity()`.
        time: The table's column of times. Each distinct value is a slice.
        coupling: The weight that joins a node to itself in the next slice. The default is the mean weight of an edge.
        effort, seed, backend, threads, progress, client: As for `cluster`.
        options: Those of `read`, such as `weight` or `directed`.

    Example:
        >>> over_time = gpuasm.temporal([[("a", "b"), ("c", "d")], [("c", "d")], [("a", "b"), ("c", "d")]])
        >>> over_time.labels.tolist()
        [1, 1, 0, 0, 0, 0, 1, 1, 0, 0]
    """
    objective = Modularity() if objective is None else objective
    if backend == "cugraph":
        raise ValueError("cuGraph cannot couple time slices; use the backend cuda")
    request = Request.of(objective, backend, effort=effort, seed=seed)
    if type(objective) not in (Modularity, CPM):
        raise ValueError(f"{type(objective).__name__} has no meaning on time slices; use modularity or CPM")
    if isinstance(coupling, bool) or not isinstance(coupling, Real | None):
        raise TypeError(f"coupling must be a number, not {coupling!r}")
    if coupling and not 1e-30 <= coupling <= 1e30:
        raise ValueError(f"coupling must be 0 or a number from 1e-30 to 1e30, not {coupling}")
    layers, times, places, slices, nodes, notes = read_slices(data, time, Reading(**options, threads=threads))
    if time is not None and coupling is None and len(slices) > MOST_SHOWN and len(times) < 4 * len(slices):
        raise ValueError(
            f"each of the {len(slices):,} times is a slice, with under four nodes on average, which is too few to "
            "cluster. Round the times to longer periods, such as days or weeks, or give a coupling to keep them"
        )
    matrix, weights, steps = layers.summed(), abs(layers.matrices[0].data), successions(places)
    coupling = float(weights.mean(dtype=float) if coupling is None and len(weights) else coupling or 0)
    is_coupled = times[steps[0]] + 1 == times[steps[1]]
    shares = np.where(is_coupled, 1.0, 0.0 if effort == "best" else ACROSS_GAPS)  # best goes by the score alone
    links = sparse.coo_array((coupling * shares, steps.astype(np.int32)), matrix.shape).tocsr()
    volume = (1 + layers.has_arcs) * weights.sum(dtype=float) + 2 * coupling * is_coupled.sum()

    def call_on(matrix: Any) -> Call:
        graph = Graph(matrix, backend if client is None else "cpu", signed=layers.signed, loops=True)
        return Call(graph, backend, threads, client)

    if objective.is_auto:  # one slice may be too sparse to tell, and all together too blurred
        rows = np.flatnonzero(abs(times - np.bincount(times, np.diff(matrix.indptr), 1).argmax()) < WINDOW / 2)
        used, own = np.unique(places[rows], return_inverse=True)
        members = sparse.coo_array((np.ones(len(rows)), (rows, own)), (len(times), len(used))).tocsr()
        summed = members.T @ matrix @ members
        objective = call_on((summed + summed.T) / (2 * len(np.unique(times[rows])) or 1)).scaled(objective)
    call = call_on(matrix + (links + links.T))
    labels, quality, backend = np.empty(0, np.int32), 0.0, call.graph.backend.name
    if len(times):
        is_potts, null_model = isinstance(objective, CPM), _null_model(objective, layers, matrix, times)
        request = replace(request, objective=Modularity(vars(objective)["resolution"]))
        labels, quality, backend = call.run([Coupled(request, times, places, steps, *null_model)], progress)[0]
        quality /= 1 + layers.directed if is_potts else float(volume) or 1
    return Temporal(
        labels, quality, objective, coupling, backend, notes, slices, times, nodes[places], places, layers.sides
    )


def _null_model(objective: Objective, layers: Layers, matrix: Any, times: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """The columns and factors that give a cluster's expected weight in one slice."""
    if isinstance(objective, CPM):  # the pairs that could be linked. An arc counts at both its ends
        sizes = np.ones((len(times), 1)) if layers.sides is None else np.eye(2)[layers.sides]
        return sizes, [1.0 + layers.has_arcs]
    kind = layers.kind()
    strengths = (matrix @ np.ones(len(times)))[:, None] if kind.strengths is None else kind.strengths
    totals = np.stack([np.bincount(times, column) for column in strengths.T], 1).clip(1e-300)
    return strengths / np.sqrt(totals)[times], [sign * (1.0 + layers.has_arcs) for sign in kind.signs] or [1.0]
