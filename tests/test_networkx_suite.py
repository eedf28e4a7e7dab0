"""NetworkX's own community tests, run against the backend.

Calls that the backend declines or lacks fall back to NetworkX.
"""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

nx = pytest.importorskip("networkx")

MODULES = ("test_louvain", "test_leiden", "test_label_propagation", "test_quality")

_KARATE = "pins NetworkX's own partition for one seed, of modularity 0.4188; ours is the optimum, 0.4198"

# Whether one of these fails can depend on the release, of NetworkX or of the search.
EXPECTED_FAILURES = {
    "test_louvain.test_karate_club_partition": _KARATE,
    "test_louvain.test_undirected_selfloops": _KARATE,
    "test_louvain.test_none_weight_param": _KARATE,
    "test_louvain.test_multigraph": (
        "wants one partition for two graphs that differ in a weight (10 and 13); ours score higher on each"
    ),
    "test_louvain.test_directed_partition": "pins the order of the communities; ours are the same, largest first",
    # From NetworkX 3.7.
    "test_louvain.test_petersen": (
        "pins one of six tied optima; like NetworkX, the default effort reaches any of them for only some seeds"
    ),
    "test_leiden.test_expected_stable_across_code_changes_cpm": "pins NetworkX's own partitions; ours score higher",
    "test_leiden.test_cpm_node_weights_on_G": "pins a partition that scores 12.4, yielded twice; ours scores 12.8",
    "test_leiden.test_partitions_yields_copy": "needs a second level, where our first is already the final one",
    "test_leiden.test_undirected_selfloops[cpm]": "wants loops to change the result, but they add a constant to CPM",
}


@pytest.mark.skipif("gpuasm" not in nx.community.modularity.backends, reason="gpuasm is not installed")
def test_networkx_passes_its_own_tests(tmp_path):
    modules = [f"networkx.algorithms.community.tests.{name}" for name in MODULES]
    flags = ["-q", "--tb=short", "-pno:cacheprovider", f"--rootdir={nx.__path__[0]}", "--junitxml=report.xml"]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *flags, "--pyargs", *modules],
        cwd=tmp_path,
        env=os.environ | {"NETWORKX_TEST_BACKEND": "gpuasm", "NETWORKX_FALLBACK_TO_NX": "True"},
        capture_output=True,
        text=True,
    )
    report = ElementTree.parse(tmp_path / "report.xml")
    cases = list(report.iter("testcase"))
    not_passed = {f"{case.get('classname').split('.')[-1]}.{case.get('name')}" for case in cases if len(case)}
    assert len(cases) > 50, run.stdout
    assert not_passed <= EXPECTED_FAILURES.keys(), run.stdout
    assert "test_louvain.test_karate_club_partition" in not_passed, "NetworkX's own code ran, not the backend"
