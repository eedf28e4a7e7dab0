"""Gives the tests a GPU: a card if there is one, and else the stand-in in shim/."""

import re
import shutil

import pytest
import shim

from gpuasm import backends
from gpuasm.search import automatic, coarsening, path, presets, runs


def pytest_addoption(parser):
    parser.addoption("--skip-missing", action="store_true", help="skip the tests that need a library that is missing")


def skipped_if_missing(report, node):
    missing = report.failed and re.search("ModuleNotFoundError: (.*)", report.longreprtext)
    if missing and node.config.getoption("--skip-missing"):
        report.outcome, report.longrepr = "skipped", (str(node.path), 1, missing[1])
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return skipped_if_missing((yield), collector)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return skipped_if_missing((yield), item)


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if "cuda" in item.fixturenames or item.get_closest_marker("card"):
            item.add_marker(pytest.mark.gpu)


@pytest.fixture
def host_shim():
    """Plugs in the stand-in, even beside a card, and gives its `Device`."""
    if not shutil.which("g++"):
        pytest.skip("the stand-in for a GPU needs g++")
    with shim.plugged_in() as device, shim.counting() as counts:
        yield device
    assert not counts["wrapped"], "an index array on the GPU was out of range"


@pytest.fixture(autouse=True)
def _gpu(request):
    if request.node.get_closest_marker("gpu") and (problem := backends.cuda_problem()):
        if request.node.get_closest_marker("card"):
            pytest.skip(problem)
        request.getfixturevalue("host_shim")


@pytest.fixture
def as_if_large(monkeypatch):
    """Small graphs get the search of large ones, with its cheap groups."""
    for module in (automatic, coarsening, path, presets, runs):
        monkeypatch.setattr(module, "LARGE", 64)


@pytest.fixture
def cuda():
    """The name of the CUDA backend. It marks a test as `gpu`."""
    return "cuda"
