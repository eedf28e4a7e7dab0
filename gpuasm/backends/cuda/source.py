"""Assembles the source of a kernel file for one choice of types and formula."""

import re
from pathlib import Path
from typing import Any

from ...objectives.tracing.formula import Program

BLOCK = 512
OPTIONS = ("--std=c++17", "--fmad=false")  # a fused multiply-add would round differently from the CPU

_PACKAGE = Path(__file__).parents[2]
# A wheel holds the kernels inside the package; a checkout, beside it.
FOLDER = _PACKAGE / "cuda_kernels" if (_PACKAGE / "cuda_kernels").is_dir() else _PACKAGE.parent / "cuda_kernels"


def source_of(
    file: str,
    sum_bytes: int = 4,
    weight_bytes: int = 4,
    program: Program | None = None,
    n_constants: int = 0,
    signed: bool = False,
    *,
    compact: bool = False,
) -> str:
    lines = [
        f"typedef {'int' if sum_bytes == 4 else 'long long'} Sum;",
        f"typedef {'float' if weight_bytes == 4 else 'double'} Weight;",
    ]
    macros: dict[str, Any] = {"BLOCK": BLOCK, "COMPACT": int(compact)}  # not constants, so that an `#if` can test them
    macros["SIGNED"] = int(signed or (program is not None and program.is_signed))
    if program is not None:
        macros |= {"SCORE": program.cuda, "N_CONSTANTS": n_constants, "PRUNING": int(program.pruning)}
        macros |= {"TRACKS_WITHIN": int(program.tracks_within), "TRACKS_SIZE": int(program.tracks_size)}
        macros |= {"N_COLUMNS": program.n_columns, "PAIRED": int(program.is_paired)}
    lines += [f"#define {name} {value}" for name, value in macros.items()]
    return "\n".join([*lines, _inlined(f"{file}.cu", set())])


def _inlined(name: str, seen: set[str]) -> str:
    """A file with its headers pasted in, each once: CuPy's cache would not notice a change in an included one."""
    if name in seen:
        return ""
    seen.add(name)
    text = (FOLDER / name).read_text("utf-8")
    return re.sub(r'^#include "(.+)"$', lambda match: _inlined(match[1], seen), text, flags=re.MULTILINE)
