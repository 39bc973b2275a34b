"""Cores that take raw columns, and encode them themselves."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from threshnet.hdl import SimulatorBackend, cosimulate, estimate, export, export_image, load_image
from threshnet.hdl.cores.folded.image import network_hash
from threshnet.hdl.cores.raw.plan import plan_raw
from threshnet.hdl.lib.options import options_for
from threshnet.sim import InputError
from threshnet.sim.encoding import Binary, Encoding, OneHot, Quantiser, Thermometer, Threshold

from .raw_networks import COLOURS, IMAGE, INTEGERS, MIXED, PIXELS, behind

LADDERS = Encoding([Thermometer(np.arange(20, 4000, 250) + 7 * k) for k in range(9)])
NETWORKS = {
    "mixed": behind(MIXED),
    "twice": behind(replace(MIXED, copies=2)),
    "integers": behind(INTEGERS),
    "pixels": behind(PIXELS, units=1),
    "numbered": behind(Encoding([OneHot([31, 0, 6, 7, ""]), Threshold(9), Binary([3, 31])])),
    "ladders": behind(LADDERS, units=1),
    "image": behind(COLOURS, units=1, convolution=IMAGE),
}


@pytest.mark.parametrize(
    ("name", "options", "in_table"),
    [
        ("twice", {"raw": 5, "arch": "combinational"}, False),
        ("integers", {"raw": "s7"}, False),
        ("mixed", {"raw": 7, "stream_width": 16, "arch": "folded"}, False),
        ("twice", {"raw": "s9:1/4", "stream_width": 8, "loadable": True}, True),
        ("integers", {"raw": 5, "loadable": True}, True),
        ("numbered", {"raw": 5, "arch": "combinational"}, False),
        ("numbered", {"raw": 5, "loadable": True}, True),
        ("pixels", {"raw": 5, "stream_width": 8, "cycles": 42}, False),
        ("pixels", {"raw": 8, "stream_width": 24}, False),
        ("ladders", {"raw": 12, "stream_width": 8, "arch": "folded"}, True),
        ("image", {"raw": 8, "cycles": 200}, False),
    ],
)
@pytest.mark.filterwarnings("ignore:.*cannot be sent")
def test_every_kind_of_stage_encodes_as_the_model_and_keeps_its_clocks(name, options, in_table):
    network = NETWORKS[name]
    assert plan_raw(network, options_for(network, **options)).in_table == in_table
    result, stated = cosimulate(network, vectors=8, **options), estimate(network, **options)
    assert result.passed, (result.faults, result.first_mismatches)
    if stated.latency:
        assert result.latency == stated.latency
        assert result.cycles_per_vector == stated.cycles_per_vector


def test_the_vectors_meet_every_level_from_both_sides():
    result = cosimulate(NETWORKS["mixed"], raw=8, arch="combinational")
    # Four levels and the missing code, three categories, a bit, a threshold, two for a binary
    # column, and eight levels.
    assert result.levels == result.levels_tested == 5 + 3 + 1 + 1 + 2 + 8


@pytest.mark.icarus
@pytest.mark.parametrize("options", [{"arch": "combinational"}, {"stream_width": 8, "cycles": 200}])
def test_a_level_that_is_off_by_one_is_found_at_the_encoded_input(tmp_path, options):
    *others, last = LADDERS.columns
    moved = Thermometer([*last.levels[:-1], last.levels[-1] + 1])
    wrong = NETWORKS["ladders"].replace(encoding=Encoding([*others, moved]))
    verilog = export(wrong, tmp_path, raw=12, **options).verilog
    result = cosimulate(NETWORKS["ladders"], verilog=verilog, raw="12", vectors=80)
    assert str(result.first_mismatches[0]).endswith("encoded input 143: expected 1, got -1")


ROWS = [
    ["id", 0.2499, "green", 1, 16.9, "yes", 2899.6, "x"],
    ["id", 0.25, "", 0, 17, "no", 2900, "x"],
    ["id", None, "red", 1, 1e9, "no", -5, "x"],
    ["id", -1.5001, "red", 0, 16.999999, "yes", 9100.0001, "x"],
]


@pytest.mark.filterwarnings("ignore:.*in training")
def test_a_simulated_core_takes_raw_rows_or_their_inputs_and_new_levels():
    first = NETWORKS["mixed"]
    columns = list(MIXED.columns)
    columns[4] = Threshold(5, span=(0, 10))
    second = behind(Encoding(columns), seed=1)
    with SimulatorBackend(raw=6, loadable=True) as backend:
        for network in (first, second):
            backend.load(network)
            expected = network.predict(x := network.encode(ROWS))
            assert (backend.predict_raw(network.encode(ROWS, raw=6)) == expected).all()
            assert (backend.predict(x) == expected).all()
        x[1, 0] = -1  # A higher level without the lowest.
        with pytest.raises(InputError, match="row 2, column 2: no code of `raw=6` gives these"):
            backend.predict(x)
        with pytest.raises(InputError, match="a row is 8 whole numbers from 0 to 63"):
            backend.predict_raw([[64] * 8])


def test_levels_count_in_the_hash_only_with_raw(tmp_path):
    one, other = (behind(Encoding([Threshold(at), Threshold(300)])) for at in (5, 6))
    assert network_hash(one) == network_hash(other)
    assert len({network_hash(each, raw) for each in (one, other) for raw in (9, 10, "s10")}) == 6
    image = export_image(one, tmp_path, raw=9).read_bytes()
    assert image[:5] == b"TNLI\x02"
    assert image[:9] == load_image(other, raw=9)[:9]
    assert image[9:13] == (512 + 5).to_bytes(2, "little") + (512 + 300).to_bytes(2, "little")
    assert image[13:-4] == load_image(one)[12:-4]


def test_an_image_s_pixels_cost_a_few_cells_and_no_clock_beyond_their_beats():
    levels = np.r_[1:129, 128:255]
    for encoder in (Threshold(128), Quantiser(levels, -128)):
        network = behind(Encoding([encoder] * 784), units=1)
        plain = estimate(network, stream_width=8, cycles=2000)
        raw = estimate(network, stream_width=8, cycles=2000, raw=8)
        assert raw.cells - plain.cells < 120
        assert raw.cycles_per_vector == max(784, plain.cycles_per_vector)


def test_cycles_buy_comparators_in_logic_and_too_few_are_refused():
    network, options = NETWORKS["ladders"], {"raw": 12, "stream_width": 8}
    slow, fast = (estimate(network, cycles=cycles, **options) for cycles in (1000, 100))
    assert slow.cycles_per_vector > 144 > 100 >= fast.cycles_per_vector
    assert slow.cells < fast.cells - 250
    with pytest.raises(InputError, match="too few: the raw columns take 153 to arrive"):
        estimate(network, cycles=100, loadable=True, **options)


def test_the_command_sends_the_rows_of_a_file_as_codes(cli):
    network = behind(Encoding([Thermometer([1.5, 2.25], span=(1, 3.5)), Threshold(-1)]))
    network.save("net.json")
    Path("rows.csv").write_text("1.49,0\n2.25,9\n")
    command = "cosim", "net.json", "--raw", "8", "--vectors", "1", "--data", "rows.csv", "--json"
    with pytest.warns(UserWarning, match="column 2: its codes stand for 0 to 255"):
        result = cli(*command).json()
    assert (result["passed"], result["vectors"], result["options"]["raw"]) == (True, 3, 8)
    Path("rows.csv").write_text("1.49,0\n2.25,-9\n")
    assert cli(*command).refusal().startswith("rows.csv, row 2, column 2: no code of --raw 8")


def test_the_data_sheet_states_every_code(tmp_path):
    text = export(NETWORKS["mixed"], tmp_path, raw=6, arch="combinational").datasheet.read_text()
    assert "8 raw columns, each as a code from 0 to 63, in 6 bits" in text
    assert "| 2 | 6 to 11 | value = code x 1/4 - 8; 63 means missing, so send at most 62 |" in text
    assert "at most 62 | 26, 33, 35, 45 |" in text
    assert '0 is `"red"`, 1 is `"green"`, 2 is missing; any other code' in text
    assert "| 5 | 24 to 29 | value = code; a missing value counts as 20 | 17 |" in text
