"""The rule that chooses among clusterings at several scales, and the objective that prefers its choice."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from ..backends import Level, to_host
from ..objectives import Objective
from .evidence import fit_of, negative_volume
from .leiden import Search
from .presets import ARBITRARY, CLEAR, FLAT, HEAVIEST, LEAST_CUT, MANY_CLUSTERS, NEAR_BEST, REPEATS, UNEVEN

SAMPLE = 4096  # nodes
NEARBY = tuple(math.sqrt(2.0**power) for power in range(-4, 3))  # an objective's own scale lies among these multiples


class Typical(NamedTuple):
    """The integer volumes of a sample of the nodes with edges."""

    median: int
    mean: float  # without the heaviest hundredth
    is_even: bool  # whether most nodes have edges of about the mean weight

    @classmethod
    def of(cls, level: Level) -> Self:
        sample = slice(None, None, 1 + level.n_nodes // SAMPLE)
        volumes, degrees = to_host(level.volumes[sample]), to_host(level.ends[sample] - level.starts[sample])
        if not (has_edges := (volumes > 0) & (degrees > 0)).any():
            return cls(1, 1.0, True)
        volumes, weights = np.sort(volumes[has_edges]), volumes[has_edges] / degrees[has_edges]
        light, weights = volumes[: len(volumes) - len(volumes) // 100], weights / np.median(weights)
        is_even = math.fsum(weights.clip(0, HEAVIEST)) < UNEVEN * len(weights)
        return cls(int(volumes[len(volumes) // 2]), int(light.sum()) / len(light), is_even)


class Scales(NamedTuple):
    """Clusterings of one graph from fine to coarse, and for each what the rule needs to know."""

    totals: Sequence[np.ndarray]
    support: np.ndarray  # the share of the best evidence; if none is positive, of the best return on the labels' cost
    merit: np.ndarray
    inside: np.ndarray
    cut: np.ndarray  # as a share of what chance would cut
    counts: np.ndarray  # of equal clusters that would hold two random nodes together as often
    is_evident: np.ndarray  # whether it has over half of the best evidence, and that is positive
    is_even: bool

    @classmethod
    def of(cls, search: Search, totals: Sequence[np.ndarray], typical: Typical) -> Self:
        fit = fit_of(search, totals, float(HEAVIEST * typical.median))  # it may not fit in an int64
        sizes = [each[each[:, 0] > 0, 2] for each in totals]
        counts = np.array([int(each.sum()) ** 2 / (int(each @ each) or 1) for each in sizes])
        divides = np.array(list(map(_divides, sizes))) & (fit.saved > 0)
        # The fewest clusters always lose least, so without evidence go by the share of their cost that they earn back.
        support = fit.evidence if (fit.evidence[divides] > 0).any() else fit.saved / fit.cost.clip(1)
        support = support * divides / (support[divides].max(initial=0) or 1)
        # Evidence alone keeps rising towards small patches of a geometric graph, so the cut weighs against it.
        cut = (1 - fit.inside) / (1 - fit.expected).clip(1e-12)
        is_evident = (support > 0.5) & (fit.evidence > 0)
        return cls(totals, support, support / (LEAST_CUT + cut), fit.inside, cut, counts, is_evident, typical.is_even)

    def chosen(self, agreement: Callable[[int], float]) -> int:
        """The position of the best. `agreement` says how far a clustering repeats, and is asked only where needed."""
        if not self.merit.max() > 0:  # nothing divides the graph
            return len(self.merit) - 1
        for at, totals in enumerate(self.totals[:3]):  # as in a ring of cliques, however dear the labels are in bits
            if self.support[at] and _are_cohesive(totals) and agreement(at) > REPEATS:
                return at

        def is_clear(at: int) -> bool:
            held = (1 + 3 * self.inside[at]) / 4
            return self.is_even and held > CLEAR and held * agreement(at) > CLEAR

        # Clusters that stand out and repeat where the evidence peaks are not lightly given up for a smaller cut.
        is_near, merit = self.support > NEAR_BEST, self.merit
        finest = int(is_near.argmax())
        if self.counts[finest] > MANY_CLUSTERS and is_clear(finest):  # unless it has strays or patches that soon settle
            is_like = (self.counts[1:] > 0.85 * self.counts[finest]) | (is_near[:-1] & (agreement(finest) < REPEATS))
            steady = np.flatnonzero((is_like & (self.counts[1:] > 0.97 * self.counts[:-1]))[finest:])
            return finest + 1 + int(steady[0]) if len(steady) else finest
        if is_clear(int((merit * is_near).argmax())):
            merit = merit * np.square(np.square(self.support))
        ties = np.flatnonzero(merit == merit.max()).tolist()
        best = ties[len(ties) // 2]
        # Small groups with random links between them merge by chance, which hardly lowers the cut.
        flat = np.flatnonzero((self.cut[1 : best + 1] > FLAT * self.cut[:best]) & self.is_evident[:best]).tolist()
        if flat and self.is_even and agreement(best) < ARBITRARY and agreement(flat[0]) > CLEAR:
            return flat[0]
        # Patches of one large group do not repeat, nor do mergers of small ones. The groups themselves do.
        lasts = np.append(self.counts[1:] > 0.8 * self.counts[:-1], False)  # as groups do, for more than one step
        uncut = [at for at in range(best + 1, len(merit)) if self.cut[at] < LEAST_CUT]
        ahead = [best + 1] if best + 1 < len(merit) and not lasts[best] else []
        for at in (at for at in (finest, *ahead, *uncut) if at != best and (lasts[at] or at in uncut[:1])):
            repeats = agreement(best)
            if merit[at] > merit[best] * repeats * repeats and agreement(at) > max(REPEATS, repeats + 0.02):
                best = at
                break
        # Where groups have only just formed, the objective would split the largest again.
        is_new = 0 < best < len(merit) - 1 and not lasts[best - 1]
        return best + int(is_new and self.counts[best + 1] > 0.96 * self.counts[best])

    def rival(self, chosen: int, second: int) -> int | None:
        """A quite different scale that is nearly as good, or that a second search has chosen."""
        merit, ratios = np.pad(self.merit, 1), self.counts / self.counts[chosen]
        is_close = (self.merit >= merit[:-2]) & (self.merit >= merit[2:]) & (self.merit > 0.8 * self.merit.max())
        is_close[second] = True
        rivals = np.flatnonzero(
            is_close & (np.maximum(ratios, 1 / ratios) >= 2) & (self.merit < 1.25 * self.merit[chosen])
        )
        return max(rivals.tolist(), key=self.merit.item, default=None)


def is_small_beside(sizes: np.ndarray, largest: int) -> np.ndarray:
    """Whether parts of these sizes are scraps beside the largest."""
    return (sizes * sizes <= max(largest, 400)) & (2 * sizes <= largest)


def _divides(sizes: np.ndarray) -> bool:
    """Whether these clusters are more than one that holds most nodes, and scraps."""
    largest = sizes.max(initial=0)
    return 0 < 2 * largest <= sizes.sum() or int((~is_small_beside(sizes, largest)).sum()) > 1


def _are_cohesive(totals: np.ndarray) -> bool:
    """Whether nearly all nodes are in clusters with over two thirds of their weight inside."""
    volumes, within, sizes = totals.T[:3]
    return sizes[within > 2 * (volumes - within)].sum() > 0.99 * sizes[volumes > 0].sum()


def preferring(
    search: Search, objectives: Sequence[Objective], totals: np.ndarray, rivals: Sequence[np.ndarray]
) -> tuple[Objective, bool]:
    """The middle one of the objectives under which these clusters beat their rivals and one cluster, or come closest.

    Also whether they do beat one cluster there.
    """
    whole = totals.sum(axis=0, keepdims=True)
    whole[0, 1] = whole[0, 0] - 2 * round(negative_volume(search, totals))
    entrants = [totals, whole, *rivals]
    owners, clusters = np.repeat(np.arange(len(entrants)), list(map(len, entrants))), np.concatenate(entrants)
    # bincount adds in order, so the sums have the same bits everywhere.
    scores = np.array([np.bincount(owners, search.exact_formula(each).scores(clusters)) for each in objectives])
    shortfalls = (scores.max(axis=1) - scores[:, 0]) / abs(scores).max(axis=1).clip(np.finfo(float).tiny)
    closest = np.flatnonzero(shortfalls <= shortfalls.min() + 1e-12)
    middle = closest[len(closest) // 2]
    return objectives[middle], bool(scores[middle, 0] > scores[middle, 1])
