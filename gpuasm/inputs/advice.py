"""An error that carries the options which would settle it, so that each caller can spell them its own way."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

Options = Mapping[str, Any]  # by their names in `gpuasm.read`
Spelling = Callable[[Options], str]

# Those of `read` that `Graph` lacks.
FILE_OPTIONS = ("format", "separator", "header", "decimal", "comment", "skip_rows", "encoding", "key")


class Fix(NamedTuple):
    """One way to read an input."""

    purpose: str  # the start of a sentence, such as "To skip that line"
    options: Options


UNWEIGHTED = Fix("To give every edge the weight 1", {"weight": False})
SIGNED = Fix("If a negative weight is to keep its nodes apart", {"signed": True})
FEATURES_HINT = "For samples by features, use gpuasm.sklearn.GraphClustering or `gpuasm cluster --features`"
TWO_SIDES = Fix("If the rows and the columns are two kinds of node", {"bipartite": True})


class InputError(ValueError):
    """`about` is the option that `cause` speaks of, and `rows` shows the start of the table."""

    def __init__(self, cause: str, *fixes: Fix, about: Options | None = None, rows: str = "") -> None:
        super().__init__(cause)
        self.cause, self.fixes, self.about, self.rows = cause, fixes, about, rows
        self.file = ""
        self.spell: Spelling = as_keywords

    def __str__(self) -> str:
        subject = f"{self.file}: " * bool(self.file) + (f"{self.spell(self.about)} " if self.about else "")
        advice = [f"{fix.purpose}, use {self.spell(fix.options)}" for fix in self.fixes]
        if not self.rows:
            return ". ".join([subject + self.cause, *advice])
        return "\n".join([f"{subject}{self.cause}.", self.rows, *advice])


def as_keywords(options: Options) -> str:
    return ", ".join(f"{name}={_literal(value)}" for name, value in options.items())


def _literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | list) else repr(value)


def _as_call(path: str | None, given: Options | None, has_client: bool, options: Options) -> str:
    fits_graph = options.keys().isdisjoint(FILE_OPTIONS)
    if given is not None and fits_graph:
        return as_keywords(options)
    keywords = as_keywords({**(given or {}), **options})
    if path is not None and not (has_client and fits_graph):
        return f"gpuasm.read({_literal(path)}, {keywords})"
    return f"gpuasm.Graph({'data' if path is None else _literal(path)}, {keywords}{', client=client' * has_client})"


@contextmanager
def spelling(spell: Spelling) -> Iterator[None]:
    """The outermost of these wins, since that is the call that the user made."""
    try:
        yield
    except InputError as error:
        error.spell = spell
        raise


def advising_on(data: Any, given: Options | None = None, client: Any = None) -> Any:
    """Spell advice for a call that takes `data` as its graph: `Graph` with the `given` options, or one with none."""
    path = os.fspath(data) if isinstance(data, str | os.PathLike) else None
    return spelling(partial(_as_call, path, given, client is not None))


@contextmanager
def offering(**names: str) -> Iterator[None]:
    """For a call that takes only these options, under these names. Other advice could not be followed."""
    try:
        yield
    except InputError as error:
        error.fixes = tuple(
            Fix(fix.purpose, {names[name]: value for name, value in fix.options.items()})
            for fix in error.fixes
            if fix.options.keys() <= names.keys()
        )
        raise
