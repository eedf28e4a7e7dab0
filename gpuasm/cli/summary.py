"""What a command says about its work, to a person or as JSON."""

import json
import re
import shlex
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from typing import Any, TextIO

from ..inputs.advice import Options
from ..objectives import Objective
from .options import OBJECTIVES


class Summary:
    """Lines under headings for a person, and fields for JSON."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.fields: dict[str, Any] = {}

    def add(self, heading: str, lines: Iterable[str], /, **fields: Any) -> None:
        self.lines += (f"{'' if at else heading:<11}{line}" for at, line in enumerate(lines))
        self.fields |= fields

    def add_score(self, objective: Objective, quality: float, n_clusters: int) -> None:
        """The objective is shown as the flags that would choose it again."""
        name, given = objective_name(objective), parameters(objective)
        flags = "".join(f" --{key} {str(value).removesuffix('.0')}" for key, value in given.items())
        self.add("Objective", [name + flags], objective=name, parameters=given)
        self.add("Quality", [f"{quality:.6g}"], quality=quality, n_clusters=n_clusters)

    def show(self, as_json: bool, stream: TextIO | None = None) -> None:
        print(json.dumps(self.fields) if as_json else "\n".join(self.lines), file=stream)


def records(columns: dict[str, Any]) -> list[dict[str, Any]]:
    """Arrays of one length, as JSON holds a table."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def as_flags(options: Options) -> str:
    """The library's options as they are typed here."""
    return " ".join(_flag(name.replace("_", "-"), value) for name, value in options.items())


def _flag(name: str, value: Any) -> str:
    if isinstance(value, list):
        return " ".join(_flag(name, each) for each in value)
    if isinstance(value, bool):
        return "--unweighted" if name == "weight" else f"--{'' if value else 'no-'}{name}"
    if not isinstance(value, str):
        return f"--{name} {value}"
    # Every shell knows double quotes, but some characters are special inside them.
    return f"--{name} {shlex.quote(value)}" if re.search(r'["$`!\\]', value) else f'--{name} "{value}"'


def status(message: str) -> Any:
    """A context that shows `message` on a terminal while the work lasts."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console
    from rich.text import Text

    return Console(stderr=True).status(Text(message))


def objective_name(objective: Objective) -> str:
    return next(name for name, cls in OBJECTIVES.items() if type(objective) is cls)


def parameters(objective: Objective) -> dict[str, Any]:
    return {name: value for name, value in vars(objective).items() if value is not None}
