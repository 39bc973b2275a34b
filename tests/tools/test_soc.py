"""Firmware from the driver and from `export-c`, on a CPU that threshnet did not write."""

import os

import pytest

from threshnet.tools.benchmarks import soc

pytest.importorskip("pythondata_cpu_picorv32")


@pytest.mark.verilator
@pytest.mark.riscv
def test_a_risc_v_gets_the_models_answers_30_times_as_fast_from_the_core():
    has_data = bool(os.environ.get("THRESHNET_DATA"))
    (case,) = soc.run(0, quick=True)
    assert (case.case == "TFC_1W1A, MNIST", case.agrees) == (has_data, True)
    assert case.figures["with the core"] > case.figures["images"] * case.figures["core's cycles"]
    assert case.ratio >= 30
