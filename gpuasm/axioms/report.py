"""What the checker finds, and how it reads in a terminal and in a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from html import escape
from textwrap import indent
from typing import Any

import numpy as np

from ..clustering.notebook import table_markup
from .small_graphs import clustering_text, graph_text

AXIOMS = ("scale_invariance", "permutation_invariance", "richness", "monotonicity", "locality", "continuity")
SCALE_FORMS = ("optimum", "order", "value")

VIOLATED = "violated"
WITNESSED = "witness constructed"
NO_WITNESS = "no witness found"
UNDEFINED = "no finite Q"
NOT_APPLICABLE = "does not apply"

LEGEND = (
    "optimum, order, value: the forms of scale invariance.",
    "yes: no counterexample found, or witnesses constructed. no: violated. ?: no witness found, or no finite Q.",
    "-: does not apply. *: except at zero volume.",
)
NOTATION = "Nodes are letters: ab=1 is an edge, aa=1 a diagonal entry, and a|bc a clustering."
CELL_STYLE = "text-align: left; vertical-align: top"


class _Displayed:
    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre style="text-align: left; white-space: pre-wrap">{escape(str(self))}</pre>'


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample(_Displayed):
    """Two graphs, before and after, with the clusterings of each and their values of Q.

    Values are fractions where `arithmetic` is "exact". A clustering function has its answers and no values.
    """

    finding: str
    graphs: tuple[np.ndarray, ...]
    clusterings: tuple[tuple[np.ndarray, ...], ...]
    values: tuple[tuple[Any, ...], ...]
    arithmetic: str

    def __str__(self) -> str:
        graphs = [graph_text(graph) for graph in self.graphs]
        numbers = {float(value) for values in self.values for value in values}
        digits = next(n for n in range(6, 18) if len({f"{x:.{n}g}" for x in numbers}) == len(numbers))
        lines = [f"{self.finding} Confirmed in {self.arithmetic} arithmetic." if self.values[0] else self.finding]
        for graph, clusterings, values in zip(graphs, self.clusterings, self.values, strict=True):
            names = [clustering_text(labels) for labels in clusterings]
            scores = [f"Q({name}) = {_number_text(value, digits)}" for name, value in zip(names, values, strict=False)]
            relation = "" if len(values) < 2 else "=><"[int(values[0] > values[1]) - int(values[0] < values[1])]
            outcome = f"  {relation}  ".join(scores) or f"gives {names[0]}"
            lines.append(f"  {graph.ljust(max(map(len, graphs)))}   {outcome}")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. Exact values are text, such as "3/8"."""
        return {
            "finding": self.finding,
            "graphs": [graph.tolist() for graph in self.graphs],
            "clusterings": [[labels.tolist() for labels in side] for side in self.clusterings],
            "values": [[str(x) if self.arithmetic == "exact" else x for x in side] for side in self.values],
            "arithmetic": self.arithmetic,
        }


def _number_text(value: Any, digits: int) -> str:
    if isinstance(value, Fraction) and 1 < value.denominator < 10**7:
        return f"{value} ({float(value):.{digits}g})"
    return f"{float(value):.{digits}g}"


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(_Displayed):
    """The finding on one axiom. `holds` is False if it is violated, None if nothing can be said, else True."""

    holds: bool | None
    status: str
    detail: str = ""
    counterexample: Counterexample | None = None
    zero_volume_exception: Counterexample | None = None  # a failure that involves a cluster with no edges
    trials: int = 0
    forms: Mapping[str, Verdict] = field(default_factory=dict)  # of scale invariance
    witnesses: Mapping[tuple[int, ...], np.ndarray] = field(default_factory=dict)  # of richness, by labels

    @property
    def mark(self) -> str:
        """The verdict as a cell of a table."""
        if self.holds is None:
            return "-" if self.status == NOT_APPLICABLE else "?"
        return "no" if not self.holds else "yes*" if self.zero_volume_exception else "yes"

    @property
    def summary(self) -> str:
        exception = ", except at zero volume" if self.mark == "yes*" else ""
        return f"{self.status} {self.detail}".strip() + exception

    @property
    def evidence(self) -> Counterexample | None:
        return self.counterexample or self.zero_volume_exception

    def __str__(self) -> str:
        return f"{self.summary}\n{indent(str(self.evidence), '    ')}" if self.evidence else self.summary

    def to_dict(self) -> dict[str, Any]:
        examples = {"counterexample": self.counterexample, "zero_volume_exception": self.zero_volume_exception}
        return {
            "holds": self.holds,
            "status": self.status,
            "detail": self.detail,
            "trials": self.trials,
            **{name: example and example.to_dict() for name, example in examples.items()},
            **({"forms": {name: form.to_dict() for name, form in self.forms.items()}} if self.forms else {}),
        }


class Report(_Displayed, dict[str, Verdict]):
    """A verdict for each of `AXIOMS`. The forms of scale invariance are in `report["scale_invariance"].forms`."""

    def __init__(self, name: str, verdicts: Mapping[str, Verdict]) -> None:
        super().__init__(verdicts)
        self.name = name

    def __missing__(self, axiom: str) -> Verdict:
        raise KeyError(f"{axiom!r} is not one of {', '.join(AXIOMS)}")

    def rows(self) -> dict[str, Verdict]:
        """Every verdict by its title, with scale invariance in each of its forms."""
        forms = {f"scale invariance ({name})": form for name, form in self["scale_invariance"].forms.items()}
        return forms | {axiom.replace("_", " "): self[axiom] for axiom in AXIOMS[1:]}

    def __str__(self) -> str:
        lines = [f"{title}: {verdict}" for title, verdict in self.rows().items()] + self._footnotes()
        return self.name + "\n" + indent("\n".join(lines), "  ")

    def _footnotes(self) -> list[str]:
        return [NOTATION] if any(verdict.evidence for verdict in self.rows().values()) else []

    def _repr_html_(self) -> str:
        rows = [
            [title, _mark_html(verdict), escape(verdict.summary) + (example._repr_html_() if example else "")]
            for title, verdict in self.rows().items()
            for example in [verdict.evidence]
        ]
        table = table_markup([escape(self.name), "holds", "evidence"], rows, CELL_STYLE)
        return table + "".join(f"<p><small>{note}</small></p>" for note in self._footnotes())

    def to_dict(self) -> dict[str, Any]:
        return {"objective": self.name, **{axiom: verdict.to_dict() for axiom, verdict in self.items()}}


class Table(_Displayed):
    """Several reports side by side: a row for each objective and a column for each axiom."""

    HEADINGS = ("objective", "optimum", "order", "value", "permute", "rich", "monotone", "local", "contin.")

    def __init__(self, reports: Iterable[Report]) -> None:
        self.reports = list(reports)
        if not all(isinstance(report, Report) for report in self.reports):
            raise TypeError("a Table takes a list of reports, as in Table([check(each) for each in objectives])")

    def __str__(self) -> str:
        rows = [self.HEADINGS, *((r.name, *(verdict.mark for verdict in r.rows().values())) for r in self.reports)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, "", *LEGEND])

    def _repr_html_(self) -> str:
        rows = [[escape(report.name), *map(_mark_html, report.rows().values())] for report in self.reports]
        return f"{table_markup(self.HEADINGS, rows, CELL_STYLE)}<p><small>{' '.join(LEGEND)}</small></p>"


def _mark_html(verdict: Verdict) -> str:
    colour = {True: "#1a8a4a", False: "#d1342f", None: "#888888"}[verdict.holds]  # legible on light and dark themes
    return f'<b style="color: {colour}" title="{escape(str(verdict))}">{verdict.mark}</b>'
