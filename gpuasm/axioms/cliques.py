"""Two joined cliques: the smallest experiment that shows at which scale an objective sees clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..objectives import AdaptiveScaleModularity, ConnectedComponents, Objective, check_objective
from ..objectives.information import FunctionOfSums
from ..optional import colors, pyplot

# Each outcome with its colour and its legend. On a tie the earlier one wins.
OUTCOMES = {
    "one": ("#4477aa", "one cluster"),
    "two": ("#ccbb44", "the two cliques"),
    "split": ("#ee6677", "each clique cut up"),
    "mixed": ("#bbbbbb", "clusters across both cliques"),
}
MAX_CLIQUE_SIZE = 16
DEFAULT_WEIGHTS = np.geomspace(0.01, 100, 161)
TIE = 1e-12


@dataclass(frozen=True, eq=False)
class TwoCliques:
    """`winner[i, j]` is "one", "two", "split" or "mixed" at `between[i]` and `within[j]`, and `quality` its Q."""

    objective: Objective
    within: np.ndarray
    between: np.ndarray
    winner: np.ndarray
    quality: np.ndarray

    def plot(self, axes: Any = None) -> Any:
        """Draw the regions on Matplotlib axes, by default those of a new figure, and return the axes."""
        if axes is None:
            figure, axes = pyplot.subplots(layout="constrained")
            axes.set(xlabel="within weight w", ylabel="between weight b")
            axes.set_title(repr(self.objective), parse_math=False)
            _add_legend(figure, [self])
        codes = (self.winner[..., None] == list(OUTCOMES)).argmax(-1)
        palette = colors.ListedColormap([colour for colour, _ in OUTCOMES.values()])
        axes.pcolormesh(self.within, self.between, codes, cmap=palette, vmin=0, vmax=len(OUTCOMES), rasterized=True)
        for set_scale, weights in ((axes.set_xscale, self.within), (axes.set_yscale, self.between)):
            if weights.min() > 0 and np.allclose(weights, np.geomspace(weights[0], weights[-1], len(weights)), atol=0):
                set_scale("log")
        return axes


def two_cliques_graph(within: float, between: float, clique_size: int = 4) -> np.ndarray:
    """Two uniform blocks, diagonals included, each of within weight `within`, joined evenly by weight `between`.

    Example:
        >>> gpuasm.axioms.two_cliques_graph(4, 1, clique_size=2).shape
        (4, 4)
    """
    _weights("within and between", [within, between])
    return np.kron([[within, between], [between, within]], np.ones((clique_size, clique_size))) / clique_size**2


def _weights(name: str, values: ArrayLike) -> np.ndarray:
    weights = np.atleast_1d(np.asarray(values, np.float64))
    if weights.ndim != 1 or not len(weights) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"{name} must be one or more finite numbers, none below 0")
    return weights


def two_cliques(
    objective: Objective,
    within: ArrayLike = DEFAULT_WEIGHTS,
    between: ArrayLike = DEFAULT_WEIGHTS,
    *,
    clique_size: int = 4,
) -> TwoCliques:
    """The best of all clusterings of `two_cliques_graph(w, b, clique_size)`, for each w and b given.

    Example:
        >>> outcomes = gpuasm.axioms.two_cliques(gpuasm.Modularity(), within=[10], between=[1, 100])
    """
    check_objective(objective)
    if isinstance(objective, FunctionOfSums):
        raise ValueError(f"two_cliques does not take {objective}, whose clusters are not scored by their totals alone")
    if not isinstance(clique_size, Integral) or not 1 <= clique_size <= MAX_CLIQUE_SIZE:
        raise ValueError(f"clique_size must be a whole number from 1 to {MAX_CLIQUE_SIZE}, not {clique_size!r}")
    within, between = _weights("within", within), _weights("between", between)
    w, b = np.meshgrid(within, between)
    if isinstance(objective, ConnectedComponents):
        values = np.array([b > 0, (w > 0) | (clique_size == 1), w == 0, np.zeros_like(w)], np.float64)
        magnitude = np.ones_like(w)
    else:
        values, magnitude = _best_of_each_outcome(objective, w, b, clique_size)
    quality = values.max(0)
    if np.isnan(quality).any():
        raise ValueError(f"{objective} is NaN for some clusters of two cliques, so no clustering is the best")
    winner = (values >= quality - TIE * magnitude).argmax(0)
    return TwoCliques(objective, within, between, np.array(list(OUTCOMES))[winner], quality)


def _best_of_each_outcome(objective: Objective, w: Any, b: Any, m: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes of a clique are interchangeable, so a cluster is just (i, j): how many it takes from each."""
    nothing = np.full(w.shape, -np.inf)
    score, best = {}, {(0, 0): np.zeros(w.shape)}
    for i, j in list(product(range(m + 1), repeat=2))[1:]:
        inner = (w * (i * i + j * j) + 2 * b * i * j) / m**2
        cut = (w * (i * (m - i) + j * (m - j)) + b * (i * (m - j) + j * (m - i))) / m**2
        score[i, j] = objective.scores(inner, inner + cut, i + j, 2 * (w + b))
        best[i, j] = np.max([score[p, q] + best[i - p, j - q] for p, q in score if p <= i and q <= j], axis=0)
    split = [score[p, 0] + best[m - p, 0] + best[0, m] for p in range(1, m)]
    mixed = [score[p, q] + best[m - p, m - q] for p, q in score if p and q and p + q < 2 * m]
    values = [score[m, m], 2 * score[m, 0], np.max([nothing, *split], axis=0), np.max([nothing, *mixed], axis=0)]
    return np.array(values), np.max([np.where(np.isfinite(x), abs(x), 0) for x in score.values()], axis=0)


def plot_two_cliques(
    scales: Sequence[float] = (0, 1, 10), gammas: Sequence[float] = (0, 1, 2, 4), **options: Any
) -> Any:
    """A Matplotlib figure of `two_cliques(AdaptiveScaleModularity(M, γ), **options)`, a row for each M.

    Example:
        >>> figure = gpuasm.axioms.plot_two_cliques([0], [2], within=[1, 10], between=[1, 10])
    """
    size = (0.6 + 1.9 * len(gammas), 0.9 + 1.8 * len(scales))
    figure, grid = pyplot.subplots(
        len(scales), len(gammas), sharex=True, sharey=True, squeeze=False, figsize=size, layout="constrained"
    )
    results = []
    for axes, (scale, gamma) in zip(grid.flat, product(scales, gammas), strict=True):
        axes.set_title(f"M = {scale}, γ = {gamma}", fontsize="medium")
        if scale == gamma == 0:
            axes.text(0.5, 0.5, "undefined", ha="center", transform=axes.transAxes)
        else:
            results.append(two_cliques(AdaptiveScaleModularity(scale, gamma), **options))
            results[-1].plot(axes)
    figure.supxlabel("within weight w", fontsize="medium")
    figure.supylabel("between weight b", fontsize="medium")
    _add_legend(figure, results, "outside upper center")
    return figure


def _add_legend(figure: Any, results: list[TwoCliques], place: str = "outside lower center") -> None:

    seen = [style for name, style in OUTCOMES.items() if any((result.winner == name).any() for result in results)]
    handles = [pyplot.Rectangle((0, 0), 1, 1, color=colour, label=label) for colour, label in seen]
    figure.legend(handles=handles, loc=place, ncols=len(handles), frameon=False)
