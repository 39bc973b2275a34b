"""Export and co-simulation of the learning core."""

import re

import pytest

from threshnet.hdl import cosimulate_learning, export_learning, measure_learning
from threshnet.hdl.toolchain.chips import find_chip

from ..reference import random_network
from .helpers import SIMULATORS, lint, run_icarus

SMALL = {"inputs": 21, "pairs": 3, "counter_bits": 3, "max_group": 12}
FLAGS = ["--inputs", 21, "--pairs", 3, "--counter-bits", 3, "--max-group", 12]
WRAPS = r"assign lane2_at_limit = .*;", "assign lane2_at_limit = 1'b0;"
# The window of 9 samples is (2, 8). This makes it (3, 8).
WRONG_THRESHOLD = r"\[9\] = 9'h082;", "[9] = 9'h083;"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return export_learning(tmp_path_factory.mktemp("learning"), **SMALL)


def planted(exported, folder, fault):
    text, count = re.subn(*fault, exported.verilog.read_text())
    assert count == 1
    (folder / "faulty.v").write_text(text)
    return folder / "faulty.v"


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_every_simulator(simulator):
    result = cosimulate_learning(simulator=simulator, **SMALL)
    assert (result.faults, result.first_mismatches, result.passed) == ((), (), True)
    assert (result.saturated, result.group_sizes, result.layers_compared) == (True, 12, True)
    assert (result.cycles_per_sample, result.cycles_per_vector, result.latency) == (4, 15, 5)


@pytest.mark.icarus
@pytest.mark.parametrize(
    "options",
    [
        {"inputs": 1, "pairs": 1, "counter_bits": 1, "max_group": 1},
        {"inputs": 35, "counter_bits": 5, "stream_width": 16},
        {"inputs": 5, "pairs": 2, "counter_bits": 2, "max_group": 90, "k": 0.9},
        {"inputs": 16, "pairs": 47, "counter_bits": 1, "max_group": 4},  # Its sums lie in RAM.
    ],
    ids=str,
)
def test_awkward_shapes(options):
    result = cosimulate_learning(simulator="icarus", seed=1, **options)
    assert (result.faults, result.first_mismatches, result.passed) == ((), (), True)


@pytest.mark.icarus
def test_a_counter_that_wraps_is_named(exported, tmp_path):
    result = cosimulate_learning(verilog=planted(exported, tmp_path, WRAPS))
    first = result.first_mismatches[0]
    assert (result.passed, first.what, first.index % 8) == (False, "counter", 2)
    assert re.fullmatch(r"vector \d+, row \d, counter \d+: expected -?\d, got -?\d", str(first))


@pytest.mark.icarus
def test_a_wrong_threshold_is_named(exported, tmp_path, cli):
    faulty = planted(exported, tmp_path, WRONG_THRESHOLD)
    outcome = cli("cosim", "--learning", "--verilog", faulty)
    assert outcome.status == 1
    assert re.search(
        r"vector \d+, row \d, threshold 0: expected (-?)2, got (?:\1)3", outcome.stdout
    )


@pytest.mark.icarus
@pytest.mark.parametrize("fault", [None, WRAPS, WRONG_THRESHOLD])
def test_the_testbench_checks(exported, tmp_path, fault):
    verilog = planted(exported, tmp_path, fault) if fault else exported.verilog
    run = run_icarus(exported.testbench, verilog, flags=["-g2005"])
    assert ("PASS" in run.stdout, run.returncode == 0) == (not fault, not fault)


@pytest.mark.verilator
@pytest.mark.parametrize("shape", [[], ["--pairs", 4]], ids=["neuron", "pairs"])
def test_lint(cli, shape):
    written = cli("export", "--learning", "--inputs", 250, *shape, "-o", "rtl", "--json").json()
    assert written["cycles_per_sample"] == 33
    assert lint(written["verilog"]) == ""


def test_the_command_writes_the_same_bytes(exported, cli, tmp_path):
    assert cli("export", "--learning", *FLAGS, "-o", "rtl").status == 0
    for path in (exported.verilog, exported.testbench, exported.datasheet):
        assert (tmp_path / "rtl" / path.name).read_bytes() == path.read_bytes()
    assert " * " not in exported.verilog.read_text()  # A product would take a DSP block.
    assert "| 12 | 2 | 7 |" in exported.datasheet.read_text()


def test_it_takes_a_tenth_of_an_icebreaker():
    size = measure_learning(inputs=256, pairs=4, counter_bits=8, target="ice40", device="up5k")
    assert 200 < size.cells < find_chip("iCE40UP5K").cells // 10
    assert size.ram_blocks == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a network file NET.json, or --learning --inputs N"),
        (["--learning"], "--learning needs the number of inputs"),
        (["net.json", "--pairs", 2], "--pairs needs --learning"),
        (["net.json", "--learning"], "a learning core starts empty"),
        (["--learning", *FLAGS, "--arch", "folded"], "--arch does not apply to --learning"),
        (["--learning", *FLAGS, "--counter-bits", 0], "--counter-bits must be an integer from 1"),
        (["--learning", *FLAGS, "--stream-width", 12], "--stream-width must be a multiple of 8"),
        (["--learning", *FLAGS, "--k", "nan"], "--k must be above 0 and below 1"),
        (["--learning", "--inputs", 8, "--k", 0.3], "--k is for the pairs of N-2L-1"),
        (["--learning", "--inputs", 4096, "--pairs", 65], "that takes 266,240 counters"),
    ],
)
def test_refusals(cli, tmp_path, arguments, message):
    assert cli("export", *arguments, "-o", "rtl").refusal().startswith(message)
    assert cli("cosim", *arguments).refusal().startswith(message)
    assert not list(tmp_path.iterdir())


def test_a_file_must_be_what_is_asked_for(exported, cli):
    random_network((21, 1)).save("net.json")
    refusal = cli("cosim", "net.json", "--verilog", exported.verilog).refusal()
    assert "holds a learning core; give --learning" in refusal
    refusal = cli("cosim", "--learning", "--pairs", 2, "--verilog", exported.verilog).refusal()
    assert "was not exported with --pairs 2" in refusal
