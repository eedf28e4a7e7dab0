"""Every public call gives the CPU's outcome on the GPU, wherever its data lies."""

import inspect
import re
from functools import cache
from itertools import product
from pathlib import Path

import public_calls
import pytest
import scipy.sparse as sp
from public_calls.interfaces import command
from public_calls.places import CPU, KINDS, PLACES
from public_calls.table import CALLS
from sample_graphs import shared_file

import gpuasm
from gpuasm.backends.cuda import device

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("error:using the CPU")]  # "auto" must not hide a fault


def plain(value):
    """Nested lists of Python's own values."""
    if isinstance(value, gpuasm.Clustering):
        return plain([value.labels, value.sizes, value.quality, value.nodes, getattr(value, "confidence", None)])
    if isinstance(value, gpuasm.Graph):
        return plain([value.to_scipy(), value.nodes])
    if hasattr(value, "tocsr"):
        return (value if sp.issparse(value) else value.get()).toarray().tolist()
    if hasattr(value, "to_numpy"):
        return plain(value.astype(object).where(value.notna(), None).to_numpy())
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, dict):
        return plain(list(value.items()))
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def assert_alike(found, expected):
    """Scores on the user's own weights are summed in another order, and may differ in the last bits."""
    if found == expected:
        return
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    else:
        assert found == (pytest.approx(expected, 1e-9, nan_ok=True) if isinstance(expected, float) else expected)


@cache
def on_the_cpu(name):
    return plain(CALLS[name](CPU))


def cases():
    """Streaming takes thousands of launches, so on kinds of graph the stand-in streams only some calls."""
    for name, place in product(CALLS, PLACES):
        kind, _, call = name.partition(": ")
        is_slow = call in ("default", "hierarchy") if kind == KINDS[0] else call not in ("CPM", "stays where it is")
        marks = [pytest.mark.card] if place == "streamed" and kind in KINDS and is_slow else []
        yield pytest.param(name, place, marks=marks)


@pytest.mark.parametrize(("name", "place"), list(cases()))
def test_a_call(name, place, monkeypatch):
    if place == "device":  # as with thousands of clusters, whose totals stay on the GPU
        monkeypatch.setattr(device, "MAILBOX_CLUSTERS", 2)
    assert_alike(plain(CALLS[name](PLACES[place])), on_the_cpu(name))


def test_the_table_names_every_public_function_and_method():
    functions = {name for name in gpuasm.__all__ if inspect.isfunction(getattr(gpuasm, name))}
    methods = {name for name, _ in inspect.getmembers(gpuasm.Update, inspect.isfunction) if not name.startswith("_")}
    source = "".join(path.read_text() for path in Path(public_calls.__file__).parent.glob("*.py"))
    missing = (functions | methods) - set(re.findall(r"\.(\w+)", source)) - {"change_columns"}  # `changes` calls it
    assert not missing, "add a line to tests/public_calls/table.py"


def test_the_command_gives_the_cpus_labels_on_a_real_graph(tmp_path):
    edges = shared_file("labelled/lastfm_asia_edges.csv.gz")
    for backend in ("cpu", "cuda"):
        summary = command("cluster", edges, "--backend", backend, "--json", "-o", tmp_path / f"{backend}.csv")
        assert f'"backend": "{backend}"' in summary
    assert (tmp_path / "cuda.csv").read_text() == (tmp_path / "cpu.csv").read_text()
