"""The one record of how a graph is read: the user's options, and what was decided about each layer."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from .advice import InputError
from .forms import Decisions, Steps

Column = str | int  # a name, or a position counted from 0

RULES = ("max", "mean", "sum")
COLUMN_OPTIONS = ("source", "target", "weight", "layer")
_NO_OPTIONS = ("threads", "is_later", "suffix", "steps")


@dataclass(frozen=True, kw_only=True, eq=False)
class Reading:
    """`Graph` and `read` explain the options. None leaves the choice to the data."""

    source: Any = None  # a `Column`, or a list of them
    target: Any = None
    weight: Column | bool = True
    layer: Column | None = None
    nodes: Any = None
    symmetrize: str | None = None
    loops: bool | None = None
    directed: bool | None = None
    signed: bool = False
    bipartite: bool | None = None
    layer_weights: Mapping[Any, float] | Sequence[float] | None = None
    node_weights: Any = None

    format: str | None = None
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    comment: str | None = None
    skip_rows: int = 0
    encoding: str = "utf-8"
    key: str | None = None

    threads: int | None = None
    is_later: bool = False  # it repeats an earlier reading, so a weighted layer may be absent and a node new
    suffix: str | None = None  # of the file to which the options for files belong
    steps: Steps = ()

    def __post_init__(self) -> None:
        if self.weight is None:
            object.__setattr__(self, "weight", False)
        if self.symmetrize not in (None, *RULES):
            raise ValueError(f"symmetrize must be one of {', '.join(map(repr, RULES))}, not {self.symmetrize!r}")
        for name in ("loops", "directed", "signed", "bipartite", "header"):
            if (value := getattr(self, name)) is not None and not isinstance(value, bool):
                raise TypeError(f"{name} must be True, False or None, not {value!r}")
        if self.directed and self.bipartite:
            raise ValueError("a graph is directed or bipartite, not both: a bipartite one's edges run between sides")
        if self.symmetrize is not None and (self.directed or self.bipartite):
            raise ValueError(f"symmetrize has no meaning for a {'directed' if self.directed else 'bipartite'} graph")
        if self.signed and self.weight is False:
            raise ValueError("a signed graph needs its weights, which carry the signs")
        if self.separator is not None and (len(str.encode(self.separator)) != 1 or self.separator in '"\r\n\0'):
            raise ValueError(f"separator must be one ASCII character other than a quote, not {self.separator!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {self.decimal!r}")
        if self.comment is not None and not str.isascii(self.comment):
            raise ValueError(f"comment must be ASCII characters, not {self.comment!r}")
        if self.skip_rows < 0:
            raise ValueError(f"skip_rows must be at least 0, not {self.skip_rows}")
        if self.threads is not None and self.threads < 1:
            raise ValueError(f"threads must be at least 1, not {self.threads}")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise InputError("is unknown; try utf-8, utf-16 or cp1252", about={"encoding": self.encoding}) from None

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        return cls(**{name: value for name, value in arguments.items() if name in cls.__dataclass_fields__})

    @property
    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        options = {name: (value, getattr(Reading, name)) for name, value in vars(self).items()}
        differ = {name: own for name, (own, usual) in options.items() if type(own) is not type(usual) or own != usual}
        return {name: value for name, value in differ.items() if name not in _NO_OPTIONS}

    def without(self, *names: str) -> Self:
        return replace(self, **{name: getattr(Reading, name) for name in names})

    def overridden(self, **options: Any) -> Self:
        """With newer options in place of its own, and of those that they contradict."""
        rivals = [{"directed", "bipartite", "symmetrize"}, {"signed", "weight"}]
        with suppress(ValueError):
            return replace(self, **options)
        return replace(self.without(*(name for names in rivals if names & {*options} for name in names)), **options)

    @contextmanager
    def advising(self) -> Iterator[None]:
        """Leave out advice that these options would refuse, such as to ignore the weights of a signed graph."""
        try:
            yield
        except InputError as error:
            fixes, error.fixes = error.fixes, ()
            for fix in fixes:
                with suppress(ValueError):
                    replace(self, **fix.options)
                    error.fixes += (fix,)
            raise

    @property
    def chooses_columns(self) -> bool:
        return any(as_columns(getattr(self, name)) for name in COLUMN_OPTIONS)

    @property
    def column_names(self) -> list[str]:
        """Of the columns that were asked for by name. A row that has them is a header."""
        asked = [column for name in COLUMN_OPTIONS for column in as_columns(getattr(self, name))]
        return [column for column in asked if isinstance(column, str) and not column.isdecimal()]

    @property
    def decisions(self) -> list[Decisions]:
        return [step for step in self.steps if isinstance(step, Decisions)]

    def decided(self, layer: Any) -> list[Decisions]:
        return [each for each in self.decisions if str(each.layer) == str(layer)]

    def notes(self) -> tuple[str, ...]:
        """What holds for every layer once, then the rest under each layer's name."""
        layers = dict.fromkeys(each.layer for each in self.decisions)
        said = {layer: [note for each in self.decided(layer) for note in each.notes()] for layer in layers}
        common = [note for notes in said.values() for note in notes if all(note in other for other in said.values())]
        own = [f"layer {layer!r}: {note}" for layer, notes in said.items() for note in notes if note not in common]
        return tuple(dict.fromkeys([*(step for step in self.steps if isinstance(step, str)), *common, *own]))

    def state(self) -> dict[str, Any]:
        """As plain data, for pickles and records."""
        steps = [step if isinstance(step, str) else step._asdict() for step in self.steps]
        return self.given | {"suffix": self.suffix, "steps": steps}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        steps = tuple(step if isinstance(step, str) else Decisions(**step) for step in state.get("steps", ()))
        return cls(**{**state, "steps": steps})

    @classmethod
    def from_notes(cls, options: Mapping[str, Any], notes: Sequence[str], layers: Sequence[Any] | None) -> Self:
        """From a pickle of format 1 or 2, which held the decisions only as English."""
        decisions = []
        for layer in layers or [None]:
            said = " ".join(note for note in notes if not note.startswith("layer ") or f"layer {layer!r}: " in note)
            summed = "" if "dropped direction" not in said else "two-way" if "added up" in said else "one-way"
            directions = "mutual" if "listed in both directions" in said else summed
            loops = "similarity" if "similarity of 1" in said else "kept" if "at both ends" in said else ""
            decisions.append(Decisions(layer, loops=loops, directions=directions, noun="entry"))
        return cls(**options, steps=(*notes, *decisions))


def as_columns(option: Any) -> list[Column]:
    """The columns that an option names: none, one or several."""
    return [] if option is None or isinstance(option, bool) else list(option) if isinstance(option, list) else [option]
