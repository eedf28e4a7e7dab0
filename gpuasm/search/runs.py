"""One run of the search, from single nodes to connected clusters that are each labelled by their lowest node."""

from functools import partial

from ..backends import Array
from ..progress import Progress, ignore
from .coarsening import coarsen, uncoarsen
from .improving import improve
from .leiden import Search, Stage, Trail, is_busy
from .merging import ClusterGraph
from .presets import CRISP_CUT, FINER, FOLD, LARGE, LOUVAIN, MANY, NOISY_NODES, OPENING, PATIENT, WEAK_CUT, Preset
from .warm_start import resolutions_of, warm_start


def run(search: Search, preset: Preset, factor: float = 1.0, report: Progress = ignore) -> Array:
    """Coarsen a large graph, find first clusters at `factor` times the objective's resolution, and finish those."""
    if (resolution := preset.resolution) is None:
        if (span := resolutions_of(search)).needs_warm_start:
            return warm_start(search, preset, span, factor)
        resolution = span.highest
    louvain = LOUVAIN._replace(upper_factor=FINER if preset.cycles else 1.0, is_patient=True)
    if search.graph.level.n_entries < LARGE:
        stage, trail = search.start(), Trail()
    else:
        stage, trail = coarsen(search, preset, resolution)
        louvain = louvain._replace(first=OPENING)
        report(0.5)
    stage, top = search.cycle(stage, louvain, search.objective.finer(factor)), search.top
    cut = int((top.volumes - top.loops).sum()) * search.graph.unit / search.volume if preset.cycles else 0.0
    return finish(search, preset, stage, trail, top.n_nodes, cut)


def finish(search: Search, preset: Preset, stage: Stage, trail: Trail, n_clusters: int, cut: float) -> Array:
    """Leiden's cycles and the way down, from so many first clusters, which cut this share of the weight."""
    objective = search.objective
    # The cycles must be free to take apart groups that are mostly noise, or not much smaller than the clusters.
    if not preset.cycles or search.is_noisy(stage.level) or stage.level.n_nodes < MANY * n_clusters:
        stage = uncoarsen(search, preset, stage, trail)
    if is_weak := preset.cycles and cut > WEAK_CUT and not trail:
        search.move_nodes(stage, objective, PATIENT)
        if n_clusters < NOISY_NODES:
            stage = search.start(improve(search, stage.partition.labels, 0.0, partial(_folded, search)))
    # Large groups make ragged borders, which hide the best places to cut. So the last merges wait for smooth ones.
    merges_last = bool(trail) and cut < CRISP_CUT and is_busy(stage.level)
    for cycle in preset.cycles:
        stage = search.cycle(stage, cycle, objective.finer(FINER) if merges_last else objective)
    stage = uncoarsen(search, preset, stage, trail)
    labels = search.connected(search.cycle(stage, LOUVAIN._replace(first=None), objective) if merges_last else stage)
    return improve(search, labels, preset.least_gain) if is_weak else labels  # faint groups come out bit by bit


def _folded(search: Search, labels: Array) -> Array | None:
    """Merge clusters although that loses, and move nodes until they settle.

    Where most weight is cut, every node is near a border, and fewer clusters than merging alone reaches are better.
    """
    clusters = ClusterGraph(search, labels, every_border=False)
    if not clusters.fold(FOLD):
        return None
    stage = search.start(clusters.merged_labels())
    search.move_nodes(stage, search.objective, PATIENT)
    return search.connected(stage)
