"""NVRTC accepts every kernel file, each architecture has room for its blocks, and it takes no GPU to see so."""

import re
import subprocess
from functools import cache
from importlib import metadata

import pytest
from shim import attributes_of

import gpuasm
from gpuasm.backends.cuda.layout import Kernel
from gpuasm.backends.cuda.source import BLOCK, FOLDER, OPTIONS
from gpuasm.objectives.model import PLAIN, Model
from gpuasm.objectives.tracing.formula import trace

FILES = sorted(path.stem for path in FOLDER.glob("*.cu"))
CYCLES_TO_ZERO_A_PAIR = 7
ASM, MODULARITY = gpuasm.AdaptiveScaleModularity(), gpuasm.Modularity()
DIRECTED, SIGNED = Model(("directed",), factors=(1.0,)), Model(("signed",), factors=(1.0, -1.0))
KINDS = [
    ("moves", DIRECTED),  # a bipartite graph's too
    ("moves", SIGNED),
    ("moves", Model(("multiplex",), factors=(1.0,) * 3)),
    ("moves", Model(("directed", "signed", "multiplex"), factors=(1.0,) * 128)),
    ("components", SIGNED),
]


@cache
def compiled(file, architecture, width, objective, model):
    """The kernel as such a GPU would load it, its machine code, and the assembler's report."""
    nvrtc = pytest.importorskip("cupy.cuda").nvrtc
    if architecture not in nvrtc.getSupportedArchs():
        pytest.skip("this NVRTC is older than the architecture")
    formula = trace(objective, 10.0, 1.0, model)
    name = re.search(r"KERNEL\((\w+),", (FOLDER / f"{file}.cu").read_text())[1]
    kernel = Kernel(file, name, width, width, formula.program, len(formula.constants))
    kernel = kernel.fitted(attributes_of(architecture))
    options = [*OPTIONS, "-ftz=true", f"-arch=sm_{architecture}", "--ptxas-options=-v"]  # CuPy adds -ftz
    options += ["--no-cache"] * (nvrtc.getVersion() >= (13, 0))  # which would skip the assembler
    program = nvrtc.createProgram(kernel.source, f"{file}.cu", (), ())
    try:
        nvrtc.compileProgram(program, options)
    except nvrtc.NVRTCError:
        pytest.fail(nvrtc.getProgramLog(program))
    return kernel, nvrtc.getCUBIN(program) + b"\0", nvrtc.getProgramLog(program)  # CuPy drops the last byte


@pytest.mark.parametrize(
    ("file", "architecture", "width"),
    [
        *((file, architecture, width) for file in FILES for architecture, width in [(75, 8), (90, 4)]),
        *(("moves", architecture, 8) for architecture in (80, 86, 87, 89, 90, 100, 110, 120)),
        ("contraction", 86, 8),
    ],
)
def test_two_blocks_share_a_multiprocessor(file, architecture, width):
    (kernel, cubin, report), card = compiled(file, architecture, width, ASM, PLAIN), attributes_of(architecture)
    assert cubin.startswith(b"\x7fELF")
    registers = [int(count) for count in re.findall(r"Used (\d+) registers", report)]
    assert len(registers) == kernel.source.count("\nKERNEL(") and "smem" not in report  # all of that is dynamic
    n_blocks = min(
        card["MaxThreadsPerMultiProcessor"] // BLOCK,
        card["MaxRegistersPerMultiprocessor"] // (BLOCK * rounded_up(max(registers), 8)),
        card["MaxSharedMemoryPerMultiprocessor"]
        // rounded_up(kernel.shared_bytes + card["ReservedSharedMemoryPerBlock"], 256),
    )
    tables_take_half = architecture == 75 and file in ("moves", "contraction")
    assert n_blocks == 1 if tables_take_half else n_blocks >= 2
    assert ("#define COMPACT 1" in kernel.source) == (architecture in (86, 89, 120))


@pytest.mark.parametrize(("file", "model"), KINDS)
def test_other_kinds_of_graph_compile_and_keep_two_blocks(file, model):
    kernel, cubin, report = compiled(file, 90, 8, ASM, model)
    assert cubin.startswith(b"\x7fELF") and kernel.source != compiled(file, 90, 8, ASM, PLAIN)[0].source
    assert 2 * BLOCK * max(map(int, re.findall(r"Used (\d+) registers", report))) <= 65536


def rounded_up(count, unit):
    return count + -count % unit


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
    ("file", "architecture", "width", "objective", "model"),
    [
        *((file, 90, 4, ASM, PLAIN) for file in FILES),
        *((file, architecture, 8, ASM, PLAIN) for file in ("contraction", "moves") for architecture in (86, 90)),
        *(("moves", 90, width, MODULARITY, PLAIN) for width in (4, 8)),
        *((file, 90, 8, ASM, model) for file, model in KINDS),
        *(("moves", 90, 4, MODULARITY, model) for model in (DIRECTED, SIGNED)),
    ],
)
def test_the_assembler_leaves_time_to_zero_registers(file, architecture, width, objective, model, tmp_path):
    try:
        disassembler = next(path for path in metadata.files("nvidia-cuda-nvdisasm") if path.name == "nvdisasm").locate()
    except metadata.PackageNotFoundError:
        pytest.skip("nvidia-cuda-nvdisasm is not installed")
    (tmp_path / "kernels").write_bytes(compiled(file, architecture, width, objective, model)[1])
    listing = subprocess.check_output([disassembler, "-c", "-hex", tmp_path / "kernels"], text=True)
    found = re.findall(r"/\*[0-9a-f]{4,}\*/\s+(.*?);.*\n\s+/\* 0x(\w+)", listing)
    assert len(found) > 1000
    assert not list(hasty_reads([(text, int(control, 16) >> 41 & 15) for text, control in found]))
