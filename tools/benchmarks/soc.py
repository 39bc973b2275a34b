"""The suite `soc`: a RISC-V CPU in Verilator classifies images with a core, and then by itself.

It runs TFC_1W1A on MNIST from the folder that THRESHNET_DATA names. Without that, random weights
and inputs of the same sizes stand in.
"""

import re
import shutil
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...hdl import ToolError, export, measure
from ...hdl.cosim.verilog_simulators import compile_simulation
from ...hdl.toolchain.programs import run_program, work_folder
from ...sim import Network, export_c, import_qonnx
from ...sim.datasets import read_inputs
from ...sim.model.bits import random_signs
from .images import PIXEL_SCALE, public_data
from .measuring import Comparison, require
from .plain import random_classifier

_TOOLS = "riscv64-unknown-elf-"
_FLAGS = "-march=rv32im", "-mabi=ilp32", "-O2", "-std=c99", "-ffreestanding", "-nostdlib"
_CORE: dict[str, Any] = {"name": "net", "bus": "wishbone", "cycles": 400}
_SHAPE = (784, 64, 64, 64, 10)
_IMAGES, _FEW_IMAGES = 100, 2
_RAM_WORDS = 32_768
_TIMEOUT = 900
_LAYOUT = "SECTIONS { .text 0 : { *(.start) *(.text*) } }"
# It reports three moments, of which the second has the driver's status, and then all the results.
_PROGRAM = """
#include "net.h"
#include "net_driver.h"

#define REPORT(word) (*(volatile uint32_t *)0x20000000 = (word))
#define IMAGES (sizeof inputs / sizeof *inputs)

static const uint8_t inputs[][NET_INPUT_BYTES] = {INPUTS};
static uint8_t results[2][IMAGES];

__attribute__((section(".start"))) void _start(void)
{
    net_core core;
    uint32_t failed = net_core_init(&core, 0x10000000);
    REPORT(0);
    for (size_t i = 0; i < IMAGES; i++)
        failed |= net_core_predict(&core, inputs[i], &results[0][i]);
    REPORT(failed);
    for (size_t i = 0; i < IMAGES; i++)
        net_predict(inputs[i], &results[1][i]);
    REPORT(0);
    for (size_t way = 0; way < 2; way++)
        for (size_t i = 0; i < IMAGES; i++)
            REPORT(results[way][i]);
    __builtin_trap();
}
"""


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    """Count the clocks of both ways on one CPU, and compare their answers with the model's."""
    if not all(map(shutil.which, ("verilator", _TOOLS + "gcc"))):
        return
    case, network, x = _task(seed, _FEW_IMAGES if quick else _IMAGES)
    with work_folder() as folder:
        exported = export(network, folder, **_CORE)
        sources = exported.driver_source, export_c(network, folder, name="net").source
        _compile(folder, x, [str(each) for each in sources])
        clocks, words = _simulate(folder, exported.verilog, optimize=not quick)
    agrees = words == [0, 0, 0, *network.predict(x).tolist() * 2]
    with_core, alone = np.diff(clocks[:3]).tolist()
    figures = {"with the core": with_core, "export-c": alone, "images": len(x)}
    figures["core's cycles"] = exported.cycles_per_vector
    if not quick:
        size = measure(network, **_CORE)
        figures |= {"cells": size.cells, "RAM": size.ram_blocks}
    yield Comparison(case, "clocks", figures, "export-c", alone / with_core, agrees)


def _task(seed: int, images: int) -> tuple[str, Network, NDArray[Any]]:
    if data := public_data(""):
        network = import_qonnx(data / "models/TFC_1W1A.onnx", input_scale=PIXEL_SCALE)
        x = read_inputs(network, data / "datasets/t10k-images-idx3-ubyte.gz")
        return "TFC_1W1A, MNIST", network, x[:images]
    rng = np.random.default_rng(seed)
    return "random weights", random_classifier(rng, _SHAPE), random_signs(rng, images, _SHAPE[0])


def _compile(folder: Path, x: NDArray[Any], sources: list[str]) -> None:
    """Write program.hex, which is all of the RAM."""
    rows = np.packbits(x > 0, axis=1, bitorder="little")
    inputs = ",\n".join("{" + ",".join(map(str, row)) + "}" for row in rows)
    (folder / "main.c").write_text(_PROGRAM.replace("INPUTS", inputs), encoding="utf-8")
    (folder / "layout.ld").write_text(_LAYOUT, encoding="utf-8")
    for command in (
        [_TOOLS + "gcc", *_FLAGS, "-Tlayout.ld", "main.c", *sources, "-lgcc", "-o", "program"],
        [_TOOLS + "objcopy", "-O", "binary", "program", "program.bin"],
    ):
        run_program("compiling the firmware", command, folder, timeout=_TIMEOUT)
    ram = (folder / "program.bin").read_bytes().ljust(4 * _RAM_WORDS, b"\0")
    np.savetxt(folder / "program.hex", np.frombuffer(ram, "<u4"), "%x")


def _simulate(folder: Path, core: Path, *, optimize: bool) -> tuple[list[int], list[int]]:
    """The clock of each word that the program reports, and those words."""
    cpu = Path(require("pythondata_cpu_picorv32").data_location, "picorv32.v")
    texts = [each.read_text("utf-8") for each in (files(__package__) / "soc.v", core, cpu)]
    command = compile_simulation("verilator", folder, texts, "soc", optimize=optimize)
    printed = run_program("running the firmware", command, folder, timeout=_TIMEOUT)
    reports = re.findall(r"word (\d+) (\d+)", printed)
    if len(reports) < 3:
        raise ToolError("the firmware stopped before it had classified its images")
    return [int(clock) for clock, _ in reports], [int(word) for _, word in reports]
