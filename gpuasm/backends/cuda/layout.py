"""Lays out a kernel's arguments and memory. It reads the structs from the source, so that none is declared twice."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from struct import Struct
from typing import Any

import numpy as np

from .source import source_of

CODES = {"bool": "?", "unsigned short": "H", "int": "i", "unsigned": "I", "long long": "q", "float": "f", "double": "d"}
FIELDS = re.compile(r"\n    (?:const )?(unsigned short|\w+)(\*?) ([^{;\n]+);")
SPREAD = ("base", "grid", "queue", "merged", "tables")  # given field by field; any other struct, as an object


class Declarations(dict[str, Any]):
    """A source's integer constants as numbers, and its types as dtypes, each read when it is first asked for.

    A constant, an array's length, an `alignas` and an `#if` around fields may use arithmetic, `sizeof` and one `?:`.
    """

    def __init__(self, text: str) -> None:
        super().__init__({name: np.dtype(code) for name, code in CODES.items()}, sizeof=lambda kind: kind.itemsize)
        self.text, self.alignments = text, dict[str, int]()  # of the structs

    def __missing__(self, name: str) -> Any:
        if found := re.search(rf"\n(?:constexpr int .*?\b{name} =|#define {name}) ([^,;\n]+)", self.text):
            return self.setdefault(name, self._evaluate(found[1]))
        if found := re.search(rf"typedef (.+) {name};", self.text):
            return self.setdefault(name, self[found[1]])
        if found := re.search(rf"\nstruct (?:alignas\((.+)\) )?{name}(?: : (\w+))? {{((?s:.*?))\n}};", self.text):
            return self.setdefault(name, self._struct(name, *found.groups()))
        raise KeyError(name)

    def _evaluate(self, expression: str) -> int:
        return eval(re.sub(r"(.+)\?(.+):(.+)", r"(\2) if (\1) else (\3)", expression).replace("/", "//"), {}, self)

    def _struct(self, struct: str, alignas: str | None, base: str | None, body: str) -> np.dtype:
        body = re.sub(r"(?s)#if (.*?)\n(.*?)#endif", lambda part: part[2] if self._evaluate(part[1]) else "", body)
        fields, size, widest = dict[str, Any](), 0, self._evaluate(alignas or "1")
        for kind, star, declarators in ([(base, "", "base")] if base else []) + FIELDS.findall(body):
            item = np.dtype("Q", metadata={"target": self[kind]}) if star else self[kind]
            alignment = self.alignments[kind] if item.names else item.itemsize
            for name, *lengths in (part.replace("]", "").split("[") for part in declarators.split(", ")):
                dtype, offset = np.dtype((item, tuple(map(self._evaluate, lengths)))), size + -size % alignment
                fields[name], size, widest = (dtype, offset), offset + dtype.itemsize, max(widest, alignment)
        self.alignments[struct], (formats, offsets) = widest, zip(*fields.values(), strict=True)
        return np.dtype({"names": [*fields], "formats": formats, "offsets": offsets, "itemsize": size + -size % widest})


class Kernel:
    """One kernel of one compilation, which fails unless each struct has the size that was worked out here.

    `pack` takes the arguments from a dict. A pointer is a number of bytes from `start` or an array, and null for None
    or an empty one.
    """

    def __init__(self, file: str, name: str, *choices: Any, compact: bool = False) -> None:
        declared = Declarations(text := source_of(file, *choices, compact=compact))
        arguments = {kernel: declared[struct] for kernel, struct in re.findall(r"\nKERNEL\((\w+), (\w+)\)", text)}
        self.shared_bytes = declared["LinksShared" if "struct LinksShared" in text else "RowsShared"].itemsize
        checks = [f"static_assert(sizeof({struct}) == {declared[struct].itemsize});" for struct in declared.alignments]
        self.file, self.name, self.choices, self.source = file, name, choices, "\n".join([text, *checks])
        self.item_bytes: dict[str, int] = {}  # of what each pointer points to
        codes, values = zip(*self._fields(arguments[name]), strict=True)
        # Written out once: a loop over the fields in each launch would cost a small graph dearly.
        self.pack = eval(f"lambda address, start, given: f({', '.join(values)})", {"f": Struct("".join(codes)).pack})

    def fitted(self, attributes: dict[str, int]) -> Kernel:
        """The compact form, if on a GPU with these attributes only that lets two blocks share a multiprocessor."""
        room = attributes["MaxSharedMemoryPerMultiprocessor"] // 2 - attributes["ReservedSharedMemoryPerBlock"]
        if self.shared_bytes <= room:
            return self
        compact = kernel_of(self.file, self.name, *self.choices, compact=True)
        return compact if compact.shared_bytes <= room else self

    def _fields(self, struct: Any, owner: str = "") -> Iterator[tuple[str, str]]:
        """Each field's format code, and the Python expression for its value."""
        for name in struct.names:
            kind, value = struct[name], f"{owner}.{name}" if owner else f"given[{name!r}]"
            if kind.names:
                yield from self._fields(kind, "" if name in SPREAD else value)
            elif kind.metadata:
                self.item_bytes[value if owner else name] = kind.metadata["target"].itemsize
                yield "Q", f"0 if (p := {value}) is None else start + p if type(p) is int else p.size and address(p)"
            else:
                yield (f"{kind.shape[0]}{kind.base.char}", f"*{value}") if kind.shape else (kind.char, value)


kernel_of = cache(Kernel)
_ROWS = Declarations(source_of("components"))
N_BINS, SEGMENT, QUEUE_COUNTS = _ROWS["N_BINS"], _ROWS["SEGMENT"], _ROWS["QueueCounts"]
