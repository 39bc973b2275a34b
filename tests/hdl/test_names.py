"""No name that a user gives a core collides with one of ours."""

import re

import pytest

from threshnet.hdl import cosimulate, export, export_learning, measure, prove
from threshnet.hdl.toolchain.programs import cell_models

from ..reference import random_network
from .helpers import changed, lint, run_icarus

NETWORK = random_network((9, 3, 2), "argmax")


@pytest.mark.icarus
def test_the_testbench_of_a_core_named_core(tmp_path):
    for done in (
        export(NETWORK, tmp_path / "folded", name="core", arch="folded"),
        export_learning(tmp_path / "learning", name="core", inputs=8),
    ):
        assert run_icarus(done.testbench, done.verilog).stdout.startswith("PASS")


@pytest.mark.icarus
def test_a_core_named_core_is_probed_as_it_is_and_as_it_was_exported(tmp_path):
    path = export(changed(NETWORK, 0, 1, flip=2), tmp_path, name="core").verilog
    released = path.read_text().replace(" core_ (", " core (")
    for text in (path.read_text(), released):
        path.write_text(text)
        first = cosimulate(NETWORK, verilog=path, vectors=40).first_mismatches[0]
        assert (first.layer, first.unit) == (0, 1)


@pytest.mark.verilator
def test_a_core_that_is_named_like_its_own_signal_passes_lint(tmp_path):
    verilog = export(NETWORK, tmp_path, name="clk").verilog
    assert lint(verilog) == ""


@pytest.mark.verilator
@pytest.mark.parametrize(
    ("name", "options"), [("x", {"arch": "combinational"}), ("irq", {"bus": "wishbone"})]
)
def test_a_core_that_is_named_like_its_own_port_gets_a_warning(tmp_path, name, options):
    with pytest.warns(UserWarning, match=f"{name}.* is also one of the module's ports"):
        verilog = export(NETWORK, tmp_path, name=name, **options).verilog
    assert "same name" in lint(verilog)
    verilog = export(NETWORK, tmp_path, name=name).verilog  # The streams have no such port.
    assert lint(verilog) == ""


@pytest.mark.icarus
@pytest.mark.parametrize(("target", "name"), [("gowin", "DFFE"), ("ecp5", "LUT2")])
def test_a_core_that_is_named_like_a_primitive(target, name):
    """Gowin's is in the netlist, and ECP5's is in the models of other primitives."""
    assert re.search(rf"module {name}\b", cell_models(target))
    for netlist in (False, True):
        assert cosimulate(NETWORK, target=target, name=name, netlist=netlist, vectors=20).passed


def test_the_proof_of_a_core_that_is_named_like_a_primitive():
    assert prove(NETWORK, target="ice40", name="SB_CARRY").proved


def test_the_name_does_not_change_a_measurement():
    assert measure(NETWORK, name="SB_DFF") == measure(NETWORK, name="threshnet__measured")
