"""Co-simulation and the exported testbench, through the registers of each bus."""

import re
from contextlib import closing
from functools import cache

import numpy as np
import pytest

from threshnet.hdl import (
    SimulatorBackend,
    cosimulate,
    cosimulate_learning,
    export,
    prove,
    prove_learning,
)
from threshnet.hdl.buses.traffic import make_traffic
from threshnet.hdl.cosim.bench import Bench, Simulation
from threshnet.hdl.design.network import NetworkDesign
from threshnet.hdl.design.register_checks import register_checks
from threshnet.hdl.lib.options import options_for
from threshnet.sim import InputError
from threshnet.tools.reports.hardware_text import cosim_lines

from ..reference import random_network, random_signs
from .helpers import run_icarus
from .raw_networks import COLOURS, IMAGE, MIXED, behind
from .test_data_sheet_rules import edited

pytestmark = pytest.mark.icarus

BUSES = "axi-lite", "wishbone", "spi"
NETWORK = random_network((3, 5), "scores")  # One beat in, and two words out.
CORES = {
    "axi-lite": {"bus": "axi-lite"},
    "wishbone": {"bus": "wishbone", "loadable": True},
    "spi": {"bus": "spi"},
    "pins": {"status_pins": True, "loadable": True},
}


def port(name, value):
    """An edit that ties one of an instance's ports to `value`."""
    return rf"\.{name}\([^)]*\)", f".{name}({value})"


def stuck(register):
    """An edit after which `register` never falls again."""
    return rf"\b{register} <= ", f"{register} <= {register} | "


# Each has a core, an edit of its Verilog, and what must be said of it.
EDITS = {
    "another ID": ("spi", ("32'd1414397953", "32'd1414397954"), "ID or INTERFACE"),
    "HASH stays": ("wishbone", (r"\? recent :", "? 0 :"), "HASH is not"),
    "a fault stays": ("axi-lite", stuck("status_empty"), "(empty result)"),
    "nothing is refused": ("axi-lite", ("status_refused <= ", r"\g<0>0 & "), "(full input)"),
    "a mask outlives a reset": ("axi-lite", stuck("enable_ready"), "irq is not"),
    "no reset by CONTROL": ("axi-lite", ("resetting <= ", r"\g<0>0 & "), "a reset did not"),
    "LAST is lost": ("spi", ("assign status_last = ", r"\g<0>0 & "), "INPUT_LAST"),
    "no verdict": ("wishbone", ("assign status_bad_image = ", r"\g<0>0 & "), "(load begun)"),
    "strobes are ignored": ("axi-lite", port("is_whole", 1), "(bad access)"),
    "AW is not awaited": ("axi-lite", ("s_axi_awvalid & ", ""), "no access had asked"),
    "B is not held": ("axi-lite", (r"~ s_axi_bready", "0"), "a response was withdrawn"),
    "R is overtaken": ("axi-lite", (r"~ s_axi_rvalid", "1"), "overtaken"),
    "STB is ignored": ("wishbone", (" & wb_stb_i", ""), "in the stated clocks"),
    "a late ack": ("wishbone", ("answering & selected", "answering"), "no access had asked for"),
    "the top address bit is ignored": (
        "wishbone",
        (r"\.read_address\(wb_adr_i", r"\g<0> & 511"),
        "(bad access)",
    ),
    "MISO on the rising edge": ("spi", ("negedge sck", "posedge sck"), "MISO changed"),
    "MISO always driven": ("spi", (r"~ spi_cs_n", "1"), "spi_miso_oe"),
    "a frame does not end": ("spi", (r"if \(cs_n\) count <= 3'h0", "if (0) count <= 0"), "run"),
    "a guess is a fault": ("spi", port("is_ahead", 0), "a fault that nothing had caused"),
    "no verdict on the pin": (
        "pins",
        (r"(?s)(module threshnet\(.*?)\.loaded\(loaded\)", r"\1.loaded()"),
        "loaded or",
    ),
    "loading falls early": ("pins", (r"(assign loading = \S+) \| judging", r"\1"), "loaded or"),
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return cache(lambda core: export(NETWORK, tmp_path_factory.mktemp(core), **CORES[core]))


@pytest.mark.parametrize("name", EDITS)
def test_cosim_and_the_testbench_notice_a_broken_bus(exported, tmp_path, name):
    core, edit, complaint = EDITS[name]
    verilog = edited(exported(core), tmp_path, edit)
    result = cosimulate(NETWORK, verilog=verilog, vectors=4)
    assert complaint in "\n".join(result.faults)
    assert not result.passed
    run = run_icarus(exported(core).testbench, verilog, is_broken=True)
    assert (run.returncode, complaint in run.stdout, "PASS" in run.stdout) == (1, True, False)


@pytest.mark.parametrize("bus", BUSES)
def test_the_testbench_passes_and_has_no_word_of_streams(tmp_path, bus):
    written = export(random_network((3, 2)), tmp_path, bus=bus)
    run = run_icarus(written.testbench, written.verilog)
    assert (run.returncode, run.stdout[:5]) == (0, "PASS:")
    for path in (written.testbench, written.datasheet):
        assert not re.search("tlast|tready|tvalid|axis", path.read_text())


@pytest.mark.parametrize("bus", BUSES)
def test_both_drivers_play_the_same_clocks(bus):
    design = NetworkDesign(NETWORK, options_for(NETWORK, bus=bus, arch="folded"))
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (3 if bus == "spi" else 20, NETWORK.inputs), np.uint8)
    traffic, seen = make_traffic(design.core, bits, rng), []
    for simulator in ("amaranth", "icarus"):
        with closing(Bench(design, Simulation(simulator))) as bench:
            seen += bench.run([traffic])
    assert seen[0] == seen[1]
    assert len(seen[0].results) == len(bits)


@pytest.mark.parametrize(
    ("network", "options"),
    [
        (random_network((40, 3, 2), "argmax"), {"bus": "spi", "loadable": True}),
        (random_network((40, 3)), {"bus": "axi-lite", "arch": "folded", "stream_width": 16}),
        (behind(MIXED), {"bus": "wishbone", "raw": 8, "loadable": True}),
        (behind(COLOURS, convolution=IMAGE), {"bus": "wishbone"}),
    ],
    ids=["loadable", "narrow", "raw", "convolution"],
)
def test_each_kind_of_core_passes_and_is_not_timed(network, options):
    result = cosimulate(network, simulator="icarus", vectors=3, **options)
    assert (result.passed, result.faults, result.layers_compared) == (True, (), True)
    assert (result.latency, result.cycles_per_vector) == (None, None)
    assert f"core on {options['bus']} in icarus" in next(cosim_lines(result))


def test_the_checks_name_no_word_that_an_spi_frame_cannot():
    network = random_network((4, 460), "scores")
    bus = NetworkDesign(network, options_for(network, bus="spi", arch="folded")).bus
    cases = [case() for check in register_checks(bus) for case in check.cases]
    assert max(step.amount for case in cases for step in case.traffic.steps) < 128 < bus.map.words


def test_a_learning_core_passes():
    options = {"inputs": 9, "pairs": 1, "counter_bits": 2, "max_group": 2}
    result = cosimulate_learning(bus="wishbone", simulator="icarus", **options)
    assert (result.passed, result.faults, result.cycles_per_sample) == (True, (), None)


@pytest.mark.parametrize(("bus", "expected"), [("stream", "amaranth"), ("spi", "icarus")])
def test_a_bus_that_leaves_a_learning_core_few_recalls_gets_the_fastest_simulator(
    monkeypatch, bus, expected
):
    monkeypatch.setattr("threshnet.hdl.cosim.check.fastest_simulator", lambda: "icarus")
    monkeypatch.setattr("threshnet.hdl.design.budget._BUDGETS", {"amaranth": 1, "icarus": 1})
    result = cosimulate_learning(bus=bus, inputs=4, counter_bits=2)
    assert (result.passed, result.simulator) == (True, expected)


def test_a_file_without_a_header_needs_only_the_bus(exported, tmp_path):
    verilog = edited(exported("spi"), tmp_path, ("// threshnet: .*", ""))
    result = cosimulate(NETWORK, verilog=verilog, bus="spi", vectors=2)
    assert result.passed
    assert not result.layers_compared


def test_a_backend_loads_and_predicts_through_a_bus():
    x = random_signs(np.random.default_rng(0), 4, NETWORK.inputs)
    with SimulatorBackend(bus="wishbone", loadable=True) as backend:
        for network in (NETWORK, random_network(NETWORK.shape, "scores", seed=1)):
            backend.load(network)
            assert np.array_equal(backend.predict(x), network.predict(x))


def test_a_proof_needs_streams(exported):
    for attempt in (
        lambda: prove(NETWORK, bus="spi"),
        lambda: prove(NETWORK, verilog=exported("spi").verilog),
        lambda: prove_learning(inputs=8, bus="spi"),
    ):
        with pytest.raises(InputError, match=r"needs a core with streams, not .*spi"):
            attempt()


def test_a_slow_bus_gets_fewer_vectors():
    network = random_network((784, 16, 4))
    stream, wishbone, spi = (
        NetworkDesign(network, options_for(network, arch="folded", bus=bus))
        for bus in ("stream", "wishbone", "spi")
    )
    counts = [each.affordable_vectors("icarus") for each in (stream, wishbone, spi)]
    assert counts[0] > counts[1] > 2 * counts[2]
    assert spi.is_short_of_time("amaranth", 32)
    assert not stream.is_short_of_time("amaranth", 32)
