"""Searches small graphs for a counterexample to each axiom."""

import math
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .cases import INSIDE, Case, random_case, shrink
from .probes import FUNCTION_PROBES, QUALITY_PROBES, Probe, Side, Trials
from .report import AXIOMS, NOT_APPLICABLE, SCALE_FORMS, UNDEFINED, VIOLATED, Counterexample, Report, Verdict
from .richness import check_richness
from .small_graphs import clustering_text, numbered, together
from .subjects import ClusteringFunction, Subject, as_subject, is_finite

ATTEMPTS = 10  # at drawing a case on which an axiom has something to say
N_CONFIRMED = 2  # of a batch's suspects, since fractions are slow


def check(objective: Any, *, trials: int | None = None, seed: int = 0) -> Report:
    """Test the six axioms on an objective, a function Q(graph, labels), or a clustering function f(graph).

    Functions are given a dense NumPy matrix. `trials` is for each search: by default 12,800 for an objective,
    and 600 for a function. The same arguments give the same report.

    Example:
        >>> report = gpuasm.axioms.check(gpuasm.Modularity(), trials=500)
        >>> report["locality"].holds
        False
    """
    subject = as_subject(objective)
    if trials is not None and (not isinstance(trials, Integral) or trials < 1):
        raise ValueError(f"trials must be a whole number above 0, not {trials!r}")
    if isinstance(seed, Integral) and seed < 0:
        raise ValueError(f"seed must be at least 0, not {seed}")
    is_function = isinstance(subject, ClusteringFunction)
    probes = FUNCTION_PROBES if is_function else QUALITY_PROBES
    names = [*SCALE_FORMS, *AXIOMS[1:]]
    verdicts = {}
    with np.errstate(all="ignore"):
        for name, random in zip(names, np.random.default_rng(seed).spawn(len(names)), strict=True):
            if name == "richness":
                verdicts[name] = check_richness(subject, random)
            elif not subject.has_weights and name in (*SCALE_FORMS, "continuity"):
                verdicts[name] = Verdict(None, NOT_APPLICABLE, "to an objective for graphs without weights")
            elif name in probes:
                verdicts[name] = _search(subject, probes[name], trials or subject.default_trials, random)
            else:
                verdicts[name] = Verdict(None, NOT_APPLICABLE, "to a clustering function, which has no value of Q")
    forms = {form: verdicts.pop(form) for form in SCALE_FORMS}
    if forms["optimum"].holds is False and forms["order"].status not in (VIOLATED, NOT_APPLICABLE):
        forms["order"] = forms["optimum"]  # a new optimum is a new order
    scale = replace(forms["optimum" if is_function else "order"], forms=forms)
    return Report(subject.name, {"scale_invariance": scale, **verdicts})


def _search(subject: Subject, probes: list[Probe], n_trials: int, random: np.random.Generator) -> Verdict:
    n_run = n_finite = n_undefined = 0
    exception = None
    for probe in probes:
        for case, trials in _batches(subject, probe, n_trials, random):
            defined, has_volume = _defined(trials), ~_at_zero_volume(trials)
            n_run += int(defined.sum())
            n_finite += int((defined & has_volume).sum())  # at zero volume any formula scores 0
            n_undefined += int((~defined & has_volume).sum())
            if counterexample := _confirmed(subject, probe, case, trials, at_zero=False):
                return Verdict(False, VIOLATED, "", counterexample, exception, n_run)
            exception = exception or _confirmed(subject, probe, case, trials, at_zero=True)
    if n_undefined > n_finite:
        return Verdict(None, UNDEFINED, f"in {n_undefined:,} of {n_undefined + n_finite:,} trials", trials=n_run)
    if n_run == 0:
        return Verdict(None, NOT_APPLICABLE, "as no trial met the premise with finite values")
    detail = f"({n_undefined:,} more had no finite Q)" if n_undefined else ""
    return Verdict(True, f"no counterexample in {n_run:,} trials", detail, None, exception, n_run)


def _batches(subject: Subject, probe: Probe, count: int, random: np.random.Generator) -> Iterator[tuple[Case, Trials]]:
    """The smallest graphs first, so that the first counterexample has little to shed."""
    for n_nodes in sorted([*probe.nodes] * math.ceil(count * probe.share / subject.batch / len(probe.nodes))):
        for _ in range(ATTEMPTS):
            case = random_case(random, subject, n_nodes)
            if trials := probe.run(subject, case):
                yield case, trials
                break


def _values(trials: Trials) -> np.ndarray:
    return np.hstack([trials.before.values, trials.after.values])


def _defined(trials: Trials) -> np.ndarray:
    return np.all(is_finite(_values(trials)), axis=1)


def _at_zero_volume(trials: Trials) -> np.ndarray:
    """Whether some cluster that was scored has no edges, so that its score is a convention."""

    def has_empty_cluster(side: Side) -> np.ndarray:
        has_edges = (side.graphs != 0).any(2)[:, None, None, :]
        scored = together(side.clusterings[:, : side.values.shape[1]])
        return ~(scored & has_edges).any(3).all((1, 2))

    return has_empty_cluster(trials.before) | has_empty_cluster(trials.after)


def _confirmed(subject: Subject, probe: Probe, batch: Case, trials: Trials, at_zero: bool) -> Counterexample | None:
    """The simplest form of a trial that is broken on fractions too, among those at zero volume or the others."""

    def is_broken(trials: Trials) -> np.ndarray:
        return trials.broken & _defined(trials) & (_at_zero_volume(trials) == at_zero)

    def still_fails(case: Case) -> bool:
        trials = probe.run(subject, case.in_fractions())
        return trials is not None and is_broken(trials)[0]

    suspects = map(batch.single, np.flatnonzero(is_broken(trials))[:N_CONFIRMED].tolist())
    found = next(filter(still_fails, suspects), None)
    return found and _counterexample(subject, probe, shrink(found, still_fails))


def _counterexample(subject: Subject, probe: Probe, case: Case) -> Counterexample:
    trials = probe.run(subject, case.in_fractions())
    assert trials is not None
    sides = trials.before, trials.after
    before, after = (side.graphs.sum() for side in sides)
    inside = clustering_text(case.roles[case.roles == INSIDE])
    return Counterexample(
        probe.finding.format(factor=f"{float(after / (before or 1)):.12g}", inside=f"{{{', '.join(inside)}}}"),
        tuple(side.graphs[0].astype(np.float64) for side in sides),
        tuple(tuple(map(numbered, side.clusterings[0])) for side in sides),
        tuple(tuple(x if subject.arithmetic == "exact" else float(x) for x in side.values[0]) for side in sides),
        subject.arithmetic,
    )
