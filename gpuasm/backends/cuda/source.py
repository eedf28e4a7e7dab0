"""Assembles the source of a kernel file for one choice of types and formula."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from ...objectives.tracing.formula import Program

BLOCK = 512
OPTIONS = ("--std=c++17", "--fmad=false")  # a fused multiply-add would round differently from the CPU

_PACKAGE = Path(__file__).parents[2]
# A wheel holds the kernels inside the package; a checkout, beside it.
FOLDER = _PACKAGE / "cuda_kernels" if (_PACKAGE / "cuda_kernels").is_dir() else _PACKAGE.parent / "cuda_kernels"


class Variant(NamedTuple):
    """One compilation of one file."""

    file: str
    sum_bytes: int = 4
    weight_bytes: int = 4
    program: Program | None = None
    n_constants: int = 0

    @property
    def shared_bytes(self) -> int:
        """Room for the row queue's counts, and in the files that sum links, for eight slots a thread."""
        return 3072 + (8 * BLOCK * (4 + self.sum_bytes) if self.file in ("moves", "contraction") else 0)

    @property
    def proposal_bytes(self) -> int:
        """Those of the struct in moves.cu."""
        n_totals = self.program.n_totals if self.program else 1
        return (16 + (3 + n_totals + (n_totals == 2)) * self.sum_bytes + 15) & -16

    def source(self) -> str:
        lines = [
            f"typedef {'int' if self.sum_bytes == 4 else 'long long'} Sum;",
            f"typedef {'float' if self.weight_bytes == 4 else 'double'} Weight;",
            f"constexpr int BLOCK = {BLOCK}, SHARED_BYTES = {self.shared_bytes};",
        ]
        if self.program is not None:
            lines += [
                f"constexpr int N_CONSTANTS = {self.n_constants}, PROPOSAL_BYTES = {self.proposal_bytes};",
                f"constexpr int TRACKS_WITHIN = {self.program.tracks_within:d};",
                f"constexpr int TRACKS_SIZE = {self.program.tracks_size:d};",
                f"constexpr int PRUNING = {self.program.pruning:d};",
                f"#define SCORE {self.program.cuda}",
            ]
        return "\n".join([*lines, _inlined(f"{self.file}.cu", set())])


def _inlined(name: str, seen: set[str]) -> str:
    """A file with its headers pasted in, each once: CuPy's cache would not notice a change in an included one."""
    if name in seen:
        return ""
    seen.add(name)
    text = (FOLDER / name).read_text("utf-8")
    return re.sub(r'^#include "(.+)"$', lambda match: _inlined(match[1], seen), text, flags=re.MULTILINE)
