"""Turns an objective's Python formula into a list of operations that both backends compile.

Both run the same exactly rounded operations in the same order, which is why their gains agree to the last bit.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np

from .. import Objective, Pruning
from ..model import PLAIN, Model
from . import elementary
from .terms import COMPARISONS, INPUTS, FormulaError, Term, evaluate, operate_on_arrays, record, terms_of

MAX_CONSTANTS = 64
MAX_STEPS = 4096  # keeps compiling to seconds


def _comparison(symbol: str) -> tuple[str, str]:
    return f"1.0 if {{}} {symbol} {{}} else 0.0", f"{{}} {symbol} {{}} ? 1.0 : 0.0"


# Each operation as Python and as CUDA. Only those that IEEE 754 rounds exactly may appear here.
OPERATIONS = {
    "add": ("{} + {}", "{} + {}"),
    "subtract": ("{} - {}", "{} - {}"),
    "multiply": ("{} * {}", "{} * {}"),
    "divide": ("{} / {}", "{} / {}"),
    "negative": ("-{}", "-{}"),
    "absolute": ("abs({})", "fabs({})"),
    "sqrt": ("np.sqrt({})", "sqrt({})"),
    "floor": ("np.floor({})", "floor({})"),
    "where": ("{1} if {0} != 0.0 else {2}", "{0} != 0.0 ? {1} : {2}"),
    "less": _comparison("<"),
    "less_equal": _comparison("<="),
    "greater": _comparison(">"),
    "greater_equal": _comparison(">="),
    "equal": _comparison("=="),
    "not_equal": _comparison("!="),
    # These take a float64 apart and put it together, for log and exp.
    "bits": ("np.float64({}).view(np.int64)", "__double_as_longlong({})"),
    "from_bits": ("np.int64({}).view(np.float64)", "__longlong_as_double({})"),
    "shift_right": ("{} >> {}", "{} >> {}"),
    "to_float": ("np.float64({})", "double({})"),
}
# Where the Python above does not work on arrays.
ON_ARRAYS = {
    **{name: f"np.{name}({{}}, {{}}) * 1.0" for name in COMPARISONS},
    "where": "np.where({} != 0.0, {}, {})",
    "bits": "np.asarray({}, np.float64).view(np.int64)",
    "from_bits": "np.asarray({}, np.int64).view(np.float64)",
    "to_float": "np.asarray({}, np.float64)",
}
EXPANSIONS: dict[str, Any] = {name: getattr(elementary, name) for name in ("log", "rough_log", "exp", "power")}


@dataclass(frozen=True)
class Program:
    """A formula without its constants, so that one compiled kernel serves every resolution and scale."""

    steps: tuple[tuple[str, ...], ...]  # (operation, *operands); step i is named t{i}
    result: str
    tracks_within: bool  # False where a gain does not depend on the within weight that a cluster already has
    tracks_size: bool
    pruning: Pruning
    # If it reads `expected`: so many products make that up, and their factors are the last constants. See `Model`.
    n_products: int = 0
    is_paired: bool = False
    is_signed: bool = False  # the graph's weights may be negative

    @property
    def n_columns(self) -> int:
        return self.n_products * (1 + self.is_paired)

    @property
    def n_totals(self) -> int:
        """How many totals a cluster keeps: its volume, then within weight, size and columns where tracked."""
        return 1 + self.tracks_within + self.tracks_size + self.n_columns

    def python(self, spellings: Mapping[str, str]) -> Callable[..., Any]:
        """The function `score(within, volume, size, expected, constants)`, with these operations spelt otherwise."""
        lines = [
            f"t{i} = {spellings.get(name, OPERATIONS[name][0]).format(*operands)}"
            for i, (name, *operands) in enumerate(self.steps)
        ]
        source = "\n    ".join(
            ["def score(within, volume, size, expected, constants):", *lines, f"return {self.result}"]
        )
        namespace: dict[str, Any] = {"np": np, "__name__": __name__}
        exec(source, namespace)
        return namespace["score"]

    @cached_property
    def on_arrays(self) -> Callable[..., Any]:
        return self.python(ON_ARRAYS)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def cuda(self) -> str:
        """The body of the same function for NVRTC."""
        lines = [
            f"const auto t{i} = {OPERATIONS[name][1].format(*operands)};"
            for i, (name, *operands) in enumerate(self.steps)
        ]
        return " ".join([*lines, f"return {self.result};"])


@dataclass(frozen=True)
class Formula:
    """A program with the constants of one objective on one graph. It takes weights in fixed-point units."""

    program: Program
    constants: tuple[float, ...]

    def scores(self, totals: np.ndarray) -> np.ndarray:
        """The score for each row of volume, within weight, size and columns: the kernels' own bits, on any machine."""
        volumes, within, sizes, *columns = totals.T.astype(np.float64)
        program, constants = self.program, np.array(self.constants)
        expected = expected_of(columns, constants[len(constants) - program.n_products :], program.is_paired)
        with np.errstate(all="ignore"):
            scores = program.on_arrays(within, volumes, sizes, expected, constants)
        return np.where((volumes == 0) & ~np.isfinite(scores), 0.0, scores)


def expected_of(columns: Any, factors: Any, is_paired: bool) -> Any:
    """The sum of products that a `Model` describes, in the kernels' order."""
    expected, step = 0.0, 1 + is_paired
    for at, factor in enumerate(factors):
        expected = expected + factor * (columns[at * step] * columns[at * step + is_paired])
    return expected


def trace(objective: Objective, total: float, unit: float, model: Model = PLAIN) -> Formula:
    """The formula of `objective` on a graph of volume `total`, whose integer weights count in `unit`s."""
    # A user's formula may read variables that have changed since the last call.
    is_built_in = type(objective).__module__.startswith(Objective.__module__)
    return (_remembered_trace if is_built_in else _trace)(objective, total, unit, model)


def _trace(objective: Objective, total: float, unit: float, model: Model) -> Formula:
    objective = objective.on(model)
    factors = model.pair_factors if objective.counts_pairs else model.factors
    recording = record(objective.term, with_expected=bool(factors))
    arguments = {
        "within": Term("within") * unit,
        "volume": Term("volume") * unit,
        "size": Term("size") if model.size_unit == 1 else Term("size") * model.size_unit,
        "expected": Term("expected"),
        "total": np.float64(total),
    }
    has_steps = any(term.operation in COMPARISONS or term.operation == "floor" for term in terms_of(recording))
    with np.errstate(all="ignore"):
        result = evaluate(recording, arguments, partial(_lower, has_steps))
    factors = factors if isinstance(result, Term) and "expected" in result.inputs else ()
    is_signed = "signed" in model.kinds
    # The bounds assume that links help, and that of `LOOPS` the plain null model.
    is_proven = not is_signed and not (factors and objective.pruning is Pruning.LOOPS)
    formula = _write(result, objective.pruning if is_proven else Pruning.NONE)
    on_kind = {"n_products": len(factors), "is_paired": bool(factors) and model.is_paired, "is_signed": is_signed}
    return Formula(replace(formula.program, **on_kind), formula.constants + factors)  # type: ignore[arg-type]


_remembered_trace = lru_cache(256)(_trace)


def _lower(has_steps: bool, operation: str, *operands: Any) -> Any:
    """One recorded operation in terms of `OPERATIONS`, worked out now if it is the same for every cluster."""
    if not any(isinstance(operand, Term) for operand in operands):
        return operate_on_arrays(operation, *operands)
    if operation in EXPANSIONS:
        return EXPANSIONS[operation](*operands)
    # A product is faster, but 49 × (1/49) < 1 would put a cluster on the wrong side of a step.
    if operation == "divide" and not isinstance(operands[1], Term) and not has_steps:
        operation, operands = "multiply", (operands[0], 1 / np.float64(operands[1]))
    return Term(operation, *operands)


def _write(result: Any, pruning: Pruning) -> Formula:
    steps: list[tuple[str, ...]] = []
    constants: list[float] = []
    known: dict[tuple[str, ...], str] = {}  # the branches of an `if` repeat one another's steps

    def name(operand: str | float) -> str:
        if isinstance(operand, str):
            return operand
        constants.append(float(operand))
        return f"constants[{len(constants) - 1}]"

    def write_step(operation: str, *operands: Any) -> str:
        if operation == "literal":
            return f"({operands[0]!r})"
        key = (operation, *map(str, operands))
        if key not in known:
            known[key] = f"t{len(steps)}"
            steps.append((operation, *map(name, operands)))
        return known[key]

    last = name(evaluate(result, {argument: argument for argument in INPUTS}, write_step))
    for what, count, limit in (("constants", len(constants), MAX_CONSTANTS), ("operations", len(steps), MAX_STEPS)):
        if count > limit:
            raise FormulaError(f"cannot compile an objective with {count} {what}: the limit is {limit}")
    varies = isinstance(result, Term)
    program = Program(tuple(steps), last, varies and not result.linear, varies and "size" in result.inputs, pruning)
    return Formula(program, tuple(constants) or (0.0,))  # Numba cannot type an empty tuple as floats


@cache
def _log_program() -> Program:
    return _write(elementary.log(Term("volume")), Pruning.NONE).program


def portable_log(values: np.ndarray) -> np.ndarray:
    """The natural logarithm, with the same bits on every machine. NumPy's differ in the last."""
    return _log_program().on_arrays(None, np.asarray(values, np.float64), None, None, None)


def rough_log(x: Any) -> Any:
    """For a built-in formula that only guides the moves: see `elementary.rough_log`."""
    return Term("rough_log", x) if isinstance(x, Term) else portable_log(np.maximum(abs(x), np.finfo(float).tiny))
