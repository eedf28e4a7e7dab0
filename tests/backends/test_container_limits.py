"""Thread counts and cache folders under a job's limits."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from gpuasm.backends import cores

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="containers are Linux")

ROOT = Path(__file__).parents[2]
STARTUP = ROOT / "docker/gpuasm_startup.py"
V2, V1 = "cgroup2 cgroup2 rw,nsdelegate", "cgroup cgroup rw,cpu,cpuacct"


@pytest.fixture
def cores_under(tmp_path, monkeypatch):
    """The cores available on a machine of 64, given /proc/self/cgroup, one mount and the files in it."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64))
    monkeypatch.setattr(cores, "_PROCESS", tmp_path)
    monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)

    def count(membership, filesystem, files, branch="/"):
        (tmp_path / "cgroup").write_text(membership + "\n")
        mount = f"30 20 0:26 {branch} {tmp_path}/control\\040groups rw shared:4 - {filesystem}\n"
        (tmp_path / "mountinfo").write_bytes(b"21 20 0:5 / /caf\xe9 rw - tmpfs  rw\n" + mount.encode())
        for name, text in files.items():
            path = tmp_path / "control groups" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
        return cores.available_cores()

    return count


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ("200000 100000", 2),
        ("250000 100000", 3),
        ("1000 100000", 1),
        ("9900000 100000", 64),
        ("max 100000", 64),
        ("", 64),
    ],
)
def test_a_quota_in_cgroup_v2(cores_under, limit, expected):
    assert cores_under("0::/", V2, {"cpu.max": limit}) == expected


def test_the_tightest_of_nested_quotas_holds(cores_under):
    files = {
        "slurm/cpu.max": "800000 100000",
        "slurm/job/cpu.max": "300000 100000",
        "slurm/job/step/cpu.max": "max 100000",
        "slurm/other job/cpu.max": "100000 100000",
    }
    assert cores_under("0::/slurm/job/step/task", V2, files) == 3


@pytest.mark.parametrize(("quota", "expected"), [(200_000, 4), (-1, 64)])
@pytest.mark.parametrize(("branch", "folder"), [("/", "docker/"), ("/docker/abc", "")])
def test_a_quota_in_cgroup_v1(cores_under, quota, expected, branch, folder):
    files = {f"{folder}cpu.cfs_quota_us": quota, f"{folder}cpu.cfs_period_us": 50_000}
    assert cores_under("4:cpu,cpuacct:/docker/abc\n3:cpuset:/elsewhere\n0::/", V1, files, branch) == expected


def test_unreadable_control_groups_set_no_limit(cores_under):
    assert cores_under("nonsense", V2, {"cpu.max": "100000 100000"}) == 64


@pytest.mark.parametrize(("allocated", "expected"), [("6", 6), ("100", 8), ("", 8)])
def test_slurms_allocation(cores_under, monkeypatch, allocated, expected):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", allocated)
    assert cores_under("0::/", V2, {"cpu.max": "800000 100000"}) == expected


def test_the_image_limits_arrows_threads_before_numpy_loads():
    code = f"""
import runpy, sys
runpy.run_path({str(STARTUP)!r})["limit_threads"]()
print("numpy" in sys.modules)
import pyarrow
print(pyarrow.cpu_count())
"""
    environment = {"PYTHONPATH": str(ROOT), "SLURM_CPUS_ON_NODE": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["False", "1"], done.stderr


@pytest.fixture
def caches_for(tmp_path, monkeypatch):
    """What the image adds to an environment, where the first scratch folder is missing and the second is `tmp_path`."""
    find_room = runpy.run_path(str(STARTUP))["find_room_for_caches"]
    monkeypatch.setitem(find_room.__globals__, "SCRATCH_FOLDERS", (str(tmp_path / "missing"), str(tmp_path)))

    def added(**given):
        given = {"HOME": str(tmp_path / "missing"), **given}
        environment = {name: value for name, value in given.items() if value is not None}
        before = dict(environment)
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", environment)
            find_room()
        return dict(environment.items() - before.items())

    return added


def test_caches_stay_in_a_writable_home(caches_for, tmp_path):
    assert caches_for(HOME=str(tmp_path), TMPDIR=str(tmp_path)) == {}


def test_an_unknown_user_is_given_a_home(caches_for, monkeypatch):
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert caches_for(HOME=None)["HOME"] == "/"


def test_without_a_home_caches_go_to_a_private_folder(caches_for, tmp_path):
    private = tmp_path / f"gpuasm-{os.getuid()}"
    expected = {"TMPDIR": str(tmp_path), "CUPY_CACHE_DIR": f"{private}/cupy", "NUMBA_CACHE_DIR": f"{private}/numba"}
    assert caches_for() == expected
    assert caches_for() == expected  # the next process finds the same one
    assert private.stat().st_mode & 0o777 == 0o700
    assert "CUPY_CACHE_DIR" not in caches_for(CUPY_CACHE_DIR="/chosen")


@pytest.mark.parametrize("flaw", ["open to all", "a link", "another's"])
def test_a_cache_folder_that_others_control_is_not_used(caches_for, tmp_path, monkeypatch, flaw):
    if flaw == "another's":
        monkeypatch.setattr(os, "getuid", lambda: tmp_path.stat().st_uid + 1)
    folder = tmp_path / f"gpuasm-{os.getuid()}"
    if flaw == "a link":
        folder.symlink_to(tmp_path)
    else:
        folder.mkdir()
        folder.chmod(0o777 if flaw == "open to all" else 0o700)
    assert caches_for(TMPDIR=str(tmp_path)) == {"CUPY_CACHE_IN_MEMORY": "1", "CUPY_CACHE_DIR": "/"}
