"""The tracer: compiled formulas are accurate, and their Python and C++ forms give the same bits."""

import ctypes
import math
import shutil
import subprocess
from decimal import Decimal, localcontext
from functools import cache

import numba
import numpy as np
import pytest
from scipy.special import xlogy

import gpuasm
from gpuasm.objectives.tracing.formula import MAX_CONSTANTS, OPERATIONS, trace

# Each is written for plain floats too, so Python's own result is the truth.
FORMULAS = {
    "arithmetic": lambda w, v, n: -(w * v + n) / (1 + abs(w - v)) - 3 / n,
    "roots": lambda w, v, n: math.sqrt(w) + v**1.5 + n**-0.25 + w**3 + v**0 + np.cbrt(-w) + math.hypot(w, v),
    "logs": lambda w, v, n: math.log(w) + np.log2(v) + math.log10(n) + math.log(v, 3) + np.log1p(w) + xlogy(n - 1, v),
    "exps": lambda w, v, n: math.exp(-w) + np.expm1(v / 99) + math.tanh(w - v) + np.exp2(-n) + 0.5**v,
    "powers": lambda w, v, n: w**0.37 + math.pow(v, 1 / n) + (-1) ** n + (w - w) ** (n - 1) + pow(-v / 99, n),
    "steps": lambda w, v, n: math.floor(w) + math.ceil(v) + n // 49 + n % 3 + np.sign(w - v) + (n / 49 >= 1),
    "extremes": lambda w, v, n: min(w, v, 5) + max([w, n]) + np.maximum(w, 2) + np.clip(v, 1, 9),
    "branches": lambda w, v, n: (w if 2 < n <= 30 and not w > v else -v) + (1 if n == 1 or v < 3 else 0),
    "masks": lambda w, v, n: np.where(np.greater(w, 1) & ~np.equal(n, 2) | np.not_equal(n % 2, 0), w, v),
}
ELEMENTARY = {"log": lambda w, v, n: np.log(w), "exp": lambda w, v, n: np.exp(w), "power": lambda w, v, n: w**-1.7}
SPECIAL = [0.0, -0.0, 1.0, -1.0, 5e-324, 1e-310, 1.797e308, 709.78, 709.79, -745.1, -746, np.inf, -np.inf, np.nan]

HOST_PRELUDE = """
#include <cmath>
#include <cstring>
static long long __double_as_longlong(double x) { long long y; std::memcpy(&y, &x, 8); return y; }
static double __longlong_as_double(long long x) { double y; std::memcpy(&y, &x, 8); return y; }
"""


@cache
def formula_of(name):
    return trace(gpuasm.objective((FORMULAS | ELEMENTARY)[name]), total=1.0, unit=1.0)


@cache
def in_numba(name):
    formula = formula_of(name)
    score = numba.njit(error_model="numpy")(formula.program.python({}))
    return lambda rows: np.array([score(*row, 0.0, formula.constants) for row in rows.tolist()])


def c_functions(qualifier):
    signature = "(double within, double volume, double size, const double* constants)"
    bodies = {name: formula_of(name).program.cuda for name in FORMULAS | ELEMENTARY}
    return "\n".join(f"{qualifier} double of_{name}{signature} {{ {body} }}" for name, body in bodies.items())


def clusters(count):
    random = np.random.default_rng(0)
    return np.column_stack([*10 ** random.uniform(-3, 2, (2, count)), random.integers(1, 60, count)])


@pytest.mark.parametrize("name", FORMULAS)
def test_compiled_and_array_forms_match_plain_python(name):
    rows = clusters(500)
    expected = pytest.approx([float(FORMULAS[name](*row)) for row in rows.tolist()], rel=1e-12, abs=1e-13)
    assert in_numba(name)(rows) == expected
    assert gpuasm.objective(FORMULAS[name]).scores(*rows.T, 1.0) == expected


@pytest.mark.parametrize("name", ["log", "exp"])
def test_log_and_exp_are_within_two_units_in_the_last_place(name):
    random = np.random.default_rng(1)
    wide = 10 ** random.uniform(-320, 308, 1000) if name == "log" else random.uniform(-745, 709, 1000)
    points = np.concatenate([wide, random.uniform(0.5, 2, 1000), 1 + random.uniform(-1e-9, 1e-9, 100)])
    with localcontext(prec=40):
        truth = np.array([float(Decimal(x).ln() if name == "log" else Decimal(x).exp()) for x in points])
    assert (abs(in_numba(name)(np.tile(points, (3, 1)).T) - truth) <= 2 * np.spacing(abs(truth))).all()
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(SPECIAL)
    np.testing.assert_allclose(in_numba(name)(np.tile(SPECIAL, (3, 1)).T), expected, rtol=1e-15)


def test_a_fractional_power_has_twelve_digits():
    points = np.append(
        10 ** np.random.default_rng(2).uniform(-170, 170, 3000), [0, 1, -1, np.inf, np.nan, 1e-250, 1e250]
    )
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(in_numba("power")(np.tile(points, (3, 1)).T), points**-1.7, rtol=1e-12)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_python_and_cuda_sources_give_the_same_bits(tmp_path):
    names = [*FORMULAS, *ELEMENTARY]
    assert {step[0] for name in names for step in formula_of(name).program.steps} == set(OPERATIONS)
    source, library = tmp_path / "scores.cpp", tmp_path / "scores.so"
    source.write_text(HOST_PRELUDE + c_functions('extern "C"'))
    subprocess.run(["g++", "-O2", "-ffp-contract=off", "-shared", "-fPIC", source, "-o", library], check=True)
    rows = np.vstack([clusters(2000), [[w, v, 3] for w in SPECIAL for v in SPECIAL]])
    for name in names:
        score, constants = ctypes.CDLL(str(library))[f"of_{name}"], formula_of(name).constants
        score.restype, array = ctypes.c_double, (ctypes.c_double * len(constants))(*constants)
        compiled = [score(*map(ctypes.c_double, row), array) for row in rows]
        np.testing.assert_array_equal(compiled, in_numba(name)(rows), err_msg=name)


def test_nvrtc_accepts_every_operation():
    nvrtc = pytest.importorskip("cupy.cuda").nvrtc
    program = nvrtc.createProgram(c_functions("__device__"), "scores.cu", (), ())
    nvrtc.compileProgram(program, ["--fmad=false", "-rdc=true"])
    assembly = nvrtc.getPTX(program).decode()
    assert "sqrt.rn.f64" in assembly and "fma." not in assembly and ".approx" not in assembly
    nvrtc.destroyProgram(program)


@pytest.mark.parametrize(
    ("function", "tracks_within", "tracks_size"),
    [
        (lambda w, v, n: w, False, False),
        (lambda w, v, n: -(2 * w) / 3 + w - math.log(1 + v), False, False),
        (lambda w, v, n, total: w / total - np.where(v > 1, n, 0), False, True),
        (lambda w, v, n: 1 / w, True, False),
        (lambda w, v, n: 1.5, False, False),
        (lambda w, v, n: w * v, True, False),
        (lambda w, v, n: w * w, True, False),
        (lambda w, v, n: w / n, True, True),
        (lambda w, v, n: abs(w - v), True, False),
        (lambda w, v, n: w if n > 2 else 2 * w, True, True),
        (lambda w, v, n: v if w > 1 else 0, True, False),
    ],
)
def test_within_weight_is_dropped_only_where_the_formula_is_linear_in_it(function, tracks_within, tracks_size):
    program = trace(gpuasm.objective(function), 10.0, 1.0).program
    assert (program.tracks_within, program.tracks_size) == (tracks_within, tracks_size)


def test_one_program_serves_every_parameter_and_graph():
    settings = [("volume", 2, 7.0, 1.0), (0, 2, 1.0, 0.5), (1, 1, 1.0, 1.0), (5.5, 0, 0.0, 2.0)]
    assert (
        len({trace(gpuasm.AdaptiveScaleModularity(m, g), total, unit).program for m, g, total, unit in settings}) == 1
    )
    custom = gpuasm.objective(lambda w, v, n, power: w / v**power)
    assert trace(custom(0.3), 1.0, 1.0).program == trace(custom(0.9), 5.0, 2.0).program


def test_constants_are_limited_and_series_use_none():
    assert len(formula_of("log").constants) == len(formula_of("exp").constants) == 1  # the unit
    crowded = gpuasm.objective(lambda w, v, n: sum(w / (v + k) for k in range(MAX_CONSTANTS)))
    with pytest.raises(ValueError, match=f"constants: the limit is {MAX_CONSTANTS}"):
        trace(crowded, 1.0, 1.0)
