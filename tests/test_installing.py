"""`./run`, the declared requirements, and the Compose example."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(os.name != "posix", reason="needs bash")
@pytest.mark.parametrize(
    ("banner", "extras"),
    [
        ("| NVIDIA-SMI 550.54.15   Driver Version: 550.54.15   CUDA Version: 12.4 |", "formats,cuda12"),
        ("| NVIDIA-SMI 580.65.06   Driver Version: 580.65.06   CUDA Version: 13.0 |", "formats,cuda13"),
        ("| NVIDIA-SMI 610.43.02   KMD Version: 610.43.02   CUDA UMD Version: 13.3 |", "formats,cuda13"),
        ("No devices were found", "formats"),
    ],
)
def test_run_picks_cupy_by_the_drivers_banner(tmp_path, banner, extras):
    for name in ("run", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (programs := tmp_path / ".venv" / "bin").mkdir(parents=True)
    for name, line in {"nvidia-smi": f"echo '{banner}'", "python": 'echo "$@"', "pip": "", "gpuasm": ""}.items():
        (programs / name).write_text(f"#!/bin/sh\n{line}\n")
        (programs / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    done = subprocess.run([tmp_path / "run", "gpuasm"], env=environment, capture_output=True, text=True, check=True)
    assert done.stderr.endswith(f"--editable {tmp_path}[{extras}]\n")


@pytest.mark.parametrize(
    ("name", "version", "system", "machine", "allowed"),
    [
        ("numba", "0.62.1", "darwin", "x86_64", True),
        ("numba", "0.63.0", "darwin", "x86_64", False),
        ("numba", "0.63.0", "darwin", "arm64", True),
        ("numba", "0.63.0", "linux", "x86_64", True),
        ("typer", "0.17.4", "linux", "x86_64", False),
    ],
)
def test_versions_that_cannot_work_are_ruled_out(name, version, system, machine, allowed):
    listed = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
    platform = {"sys_platform": system, "platform_machine": machine}
    bounds = [each for each in listed if each.name == name and (not each.marker or each.marker.evaluate(platform))]
    assert all(version in each.specifier for each in bounds) == allowed


def test_compose_spills_to_disk_and_waits_for_its_workers():
    services = yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text())["services"]
    worker = services["worker"]
    [folder] = [word.partition("=")[2] for word in worker["command"] if word.startswith("--local-directory=")]
    assert folder in worker["volumes"] and folder not in worker["tmpfs"]
    [(waiter, how)] = services["gpuasm"]["depends_on"].items()
    assert how["condition"] == "service_completed_successfully"
    assert f"wait_for_workers({worker['deploy']['replicas']}," in services[waiter]["command"][0]
