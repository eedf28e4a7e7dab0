"""NVRTC accepts every kernel file, for the oldest GPUs and for Hopper, and needs no GPU to do so."""

import re
import subprocess
from functools import cache
from importlib import metadata

import pytest

import gpuasm
from gpuasm.backends.cuda.layout import Kernel
from gpuasm.backends.cuda.source import FOLDER, OPTIONS
from gpuasm.objectives.tracing.formula import trace

FILES = sorted(path.stem for path in FOLDER.glob("*.cu"))
SHARED_BYTES_OF_TURING = 64 << 10
CYCLES_TO_ZERO_A_PAIR = 7
ASM, MODULARITY = gpuasm.AdaptiveScaleModularity(), gpuasm.Modularity()


@cache
def cubin(file, architecture, width, objective):
    nvrtc = pytest.importorskip("cupy.cuda").nvrtc
    formula = trace(objective, 10.0, 1.0)
    name = re.search(r"KERNEL\((\w+),", (FOLDER / f"{file}.cu").read_text())[1]
    kernel = Kernel(file, name, width, width, formula.program, len(formula.constants))
    assert kernel.shared_bytes <= SHARED_BYTES_OF_TURING
    program = nvrtc.createProgram(kernel.source, f"{file}.cu", (), ())
    try:
        nvrtc.compileProgram(program, [*OPTIONS, "-ftz=true", f"-arch=sm_{architecture}"])  # CuPy adds -ftz
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    return nvrtc.getCUBIN(program) + b"\0"  # CuPy drops the last byte


@pytest.mark.parametrize(("architecture", "width"), [(75, 8), (90, 4)])
@pytest.mark.parametrize("file", FILES)
def test_compiles(file, architecture, width):
    assert cubin(file, architecture, width, ASM).startswith(b"\x7fELF")


def hasty_reads(instructions):
    """Reads of a register pair too soon after CS2R zeroed it, with a predicated write in between."""
    for index, (text, cycles) in enumerate(instructions):
        if zeroed := re.search(r"CS2R R(\d+), SRZ", text):
            pair, written = rf"\bR({zeroed[1]}|{int(zeroed[1]) + 1})\b", False
            for later, stall in instructions[index + 1 : index + CYCLES_TO_ZERO_A_PAIR]:
                result, _, operands = later.partition(",")
                if cycles < CYCLES_TO_ZERO_A_PAIR and written and re.search(pair, operands):
                    yield later
                if re.search(pair, result) and not later.startswith("@"):
                    break
                written, cycles = written or bool(re.search(pair, result)), cycles + stall


def test_the_pattern_that_read_a_stale_register_is_recognised():
    faulty = [("CS2R R26, SRZ", 2), ("@P0 IMAD.WIDE R26, R13, 0x800, RZ", 3), ("IADD3 R35, P0, P1, R26, R10, R38", 4)]
    assert list(hasty_reads(faulty)) == [faulty[2][0]]


@pytest.mark.parametrize(
    ("file", "width", "objective"),
    [
        *((file, 4, ASM) for file in FILES),
        ("contraction", 8, ASM),
        ("moves", 8, ASM),
        ("moves", 4, MODULARITY),
        ("moves", 8, MODULARITY),
    ],
)
def test_the_assembler_leaves_time_to_zero_registers(file, width, objective, tmp_path):
    try:
        disassembler = next(path for path in metadata.files("nvidia-cuda-nvdisasm") if path.name == "nvdisasm").locate()
    except metadata.PackageNotFoundError:
        pytest.skip("nvidia-cuda-nvdisasm is not installed")
    (tmp_path / "kernels").write_bytes(cubin(file, 90, width, objective))
    listing = subprocess.check_output([disassembler, "-c", "-hex", tmp_path / "kernels"], text=True)
    found = re.findall(r"/\*[0-9a-f]{4,}\*/\s+(.*?);.*\n\s+/\* 0x(\w+)", listing)
    assert len(found) > 1000
    assert not list(hasty_reads([(text, int(control, 16) >> 41 & 15) for text, control in found]))
