"""The launcher reads the kernels' structs as a compiler does, and packs their fields by name."""

import shutil
import struct
import subprocess
from types import SimpleNamespace

import pytest
from sample_graphs import planted

import gpuasm
from gpuasm.backends.cuda import layout

SOURCE = """
#define N_COLUMNS {n_columns}
typedef {sum_type} Sum;
constexpr int ONE = 1, N_TOTALS = ONE + N_COLUMNS * 3 / 2;

struct alignas(N_TOTALS == 2 ? 2 * sizeof(Sum) : sizeof(Sum)) Totals {{
    Sum fields[N_TOTALS];  // a comment; with a semicolon

    Sum first() const {{ return fields[0]; }}
    Sum last() const {{
        Sum value = fields[N_TOTALS - 1];
        return value;
    }}
}};

struct RowsShared {{
    bool flag;
    Totals totals;
    unsigned short ends[3][N_TOTALS], count;
#if N_COLUMNS > 1
    double extra;
#endif
}};

struct Level {{
    const Sum* weights;
#if N_COLUMNS
    const Sum* columns;
#endif
}};

struct Head {{
    Level level;
}};

struct Arguments : Head {{
    RowsShared* scratch;
#if N_COLUMNS
    Sum n_layers;
#endif
    double constants[2];
}};
#define KERNEL(name, Arguments)
KERNEL(run, Arguments)
"""


def kernel_for(monkeypatch, **settings):
    monkeypatch.setattr(layout, "source_of", lambda _, compact: SOURCE.format(**settings))
    return layout.Kernel("", "run")


def compiles(source):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    command = ["g++", "-std=c++17", "-fsyntax-only", "-xc++", "-"]
    return subprocess.run(command, input=source, text=True, capture_output=True).returncode == 0


@pytest.mark.parametrize("sum_type", ["int", "long long"])
@pytest.mark.parametrize("n_columns", [0, 1, 2])
def test_sizes_and_offsets_are_the_compilers(monkeypatch, n_columns, sum_type):
    source = kernel_for(monkeypatch, n_columns=n_columns, sum_type=sum_type).source
    assert source.count("static_assert") == 5
    for name, (_, offset) in layout.Declarations(source)["RowsShared"].fields.items():
        source += f"static_assert(__builtin_offsetof(RowsShared, {name}) == {offset});"
    assert compiles(source)


def test_a_field_that_is_misread_stops_the_compiler(monkeypatch):
    text = SOURCE.format(n_columns=0, sum_type="int").replace("Level level;", "Level level; double hidden;")
    assert compiles(text)
    monkeypatch.setattr(layout, "source_of", lambda _, compact: text)
    assert not compiles(layout.Kernel("", "run").source)


def test_fields_are_packed_by_name_if_they_are_compiled(monkeypatch):
    plain, layered = (kernel_for(monkeypatch, n_columns=n, sum_type="long long") for n in (0, 1))
    level = SimpleNamespace(weights=SimpleNamespace(size=0), columns=SimpleNamespace(size=5))
    given = {"constants": (0.5, 2.0), "n_layers": 3, "scratch": 128, "level": level}
    assert plain.pack(id, 1000, given) == struct.pack("2q2d", 0, 1128, 0.5, 2.0)
    assert layered.pack(id, 1000, given) == struct.pack("4q2d", 0, id(level.columns), 1128, 3, 0.5, 2.0)
    del given["n_layers"]
    with pytest.raises(KeyError, match="n_layers"):
        layered.pack(id, 1000, given)


def test_a_graph_takes_one_census(host_shim, monkeypatch):
    names, launch = [], host_shim.launch
    monkeypatch.setattr(host_shim, "launch", lambda kernel, *rest: (names.append(kernel.name), launch(kernel, *rest)))
    gpuasm.Graph(planted(60, weights="float32"), backend="cuda")
    assert names == ["census", "validate", "round_weights"]
