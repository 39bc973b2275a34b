"""Columns as codes: what a code stands for, and the code that a cell is sent as."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from threshnet.hdl import estimate
from threshnet.sim import InputError, read_inputs, train_file
from threshnet.sim.encoding import (
    Binary,
    Encoding,
    Integer,
    OneHot,
    Quantiser,
    Thermometer,
    Threshold,
)
from threshnet.sim.encoding.codes import RawForm, Scale
from threshnet.sim.encoding.encoders import even_levels
from threshnet.sim.encoding.raw import raw_columns

from ..hdl.raw_networks import MIXED, behind

pytestmark = pytest.mark.filterwarnings("ignore:.*(in training|another scale)")


def scale_of(encoder, raw):
    scale = raw_columns(Encoding([encoder]), raw).codings[0].scale
    return scale.step, scale.offset


@pytest.mark.parametrize(
    ("encoder", "raw", "step", "offset"),
    [
        (Thermometer([82, 124], fill=98, span=(70, 162)), 12, 1, 0),
        (Threshold(127.5), 8, 1, 0),
        (Threshold(128, fill=0, span=(0, 255)), 8, 1, 0),
        (Threshold(0.5, fill=0, span=(0, 1)), 8, 1, 0),
        (Quantiser([0.499, 1.499, 2.499], fill=0, span=(0, 1)), 8, 1, 0),
        (Threshold(0.3, fill=0, span=(0, 1)), 8, Fraction(1, 128), 0),
        (Quantiser([0.125, 0.375, 0.625], fill=0, span=(0, 1)), 2, Fraction(1, 4), 0),
        (Thermometer([11.7, 14.2], span=(11.03, 14.83)), 12, Fraction(1, 256), 0),
        (Thermometer([1000, 9000], span=(0, 10_000)), 12, 4, 0),
        (Threshold(2015, span=(1990, 2030)), 8, 1, 1990),
        (Thermometer([-40, 3], span=(-100, 90)), 8, 1, -128),
        (Thermometer([1000.25, 1000.5], span=(1000.1, 1000.9)), 4, Fraction(1, 16), 1000.0625),
        (Threshold(9, missing_bit=True, span=(0, 255)), 8, 1, 0),
        (Integer(-128, 127), 8, 1, -128),
        (Integer(0, 15), "s8:1/4", Fraction(1, 4), 0),
        (Threshold(3.3, span=(1, 5)), "U12:0.001:-1", Fraction(1, 1000), -1),
    ],
)
def test_a_column_gets_the_plainest_scale_that_suits_it(encoder, raw, step, offset):
    assert scale_of(encoder, raw) == (step, offset)


@pytest.mark.parametrize(
    "encode",
    [
        [],
        ["threshold:0.5"],
        ["thermometer:-1,3,5000"],
        ["2=binary", "3=onehot", "4=binary"],
        ["integer"],
        ["integer:2"],
    ],
)
def test_in_a_table_of_whole_numbers_that_fit_every_code_is_the_value(tmp_path, encode):
    rows = np.random.default_rng(0).integers(0, [4096, 2, 4, 2, 4096], (40, 5))
    rows[:2, [0, 4]] = [[0], [4095]]
    rows[:, 2:4] = rows[:, 2:4] * [10, 4094] + 1
    lines = [",".join(map(str, [*row, k % 2])) for k, row in enumerate(rows)]
    (path := tmp_path / "adc.csv").write_text("\n".join([*lines, "7,0,1,1,,0"]))
    network = train_file(path, "ste", encode=encode, epochs=1).network
    assert network.encode(rows, raw=12).tolist() == rows.tolist()
    assert raw_columns(network.encoding, 12).inputs(rows).tolist() == network.encode(rows).tolist()


def test_a_missing_value_does_not_take_the_code_of_a_value_in_training():
    network = behind(Encoding([Threshold(9, fill=3, missing_bit=True, span=(0, 255))]))
    with pytest.warns(UserWarning, match="none is left for a missing value"):
        estimate(network, raw=8, arch="combinational")
    with pytest.raises(InputError, match=r"row 2, column 1: no code .* left for a missing value"):
        network.encode([[255], [None]], raw=8)
    assert network.encode([[255], [None]], raw=9).tolist() == [[255], [511]]


@pytest.mark.parametrize(
    ("encoder", "raw", "codes"),
    [
        (OneHot(["", 20, 5, 255]), 8, [254, 20, 5, 255, 253]),
        (Binary([7, 3]), 3, [7, 3, 7]),
        (OneHot([-0.5, 1.5]), "s8:0.5", [-1, 3, 127]),
        (OneHot([1990, 2000]), 8, [0, 1, 2]),
        (OneHot([3, "red"]), 8, [0, 1, 2]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*never seen")
def test_categories_that_are_numbers_keep_their_values_if_all_fit(encoder, raw, codes):
    rows = [[each] for each in (*encoder.categories, "unknown")]
    assert behind(Encoding([encoder])).encode(rows, raw=raw).ravel().tolist() == codes


NUMBERS = st.one_of(
    st.integers(-300, 5000).map(float),
    st.integers(-3000, 3000).map(lambda n: n / 100),
    st.floats(-1e12, 1e12),
)


@st.composite
def encoders(draw):
    levels = sorted(draw(st.sets(NUMBERS, min_size=1, max_size=6)))
    span = sorted([draw(NUMBERS), draw(NUMBERS)]) if draw(st.booleans()) else None
    common = {"fill": draw(st.none() | NUMBERS), "span": span}
    kind = draw(st.sampled_from(["bits", "missing", "integer", "even"]))
    if kind in ("bits", "missing"):
        return Thermometer(levels, missing_bit=kind == "missing", **common)
    if kind == "even":
        levels = sorted(even_levels(levels[0], levels[-1], 7))
    return Quantiser(levels, -2, **common)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(encoders(), st.sampled_from([3, 8, 12, 24, "s12", "s16:0.01", "u10:3:-50"]), NUMBERS)
def test_the_chip_s_inputs_are_the_model_s_or_the_cell_is_refused(encoder, raw, anywhere):
    network = behind(Encoding([encoder]))
    try:
        columns = raw_columns(network.encoding, raw)
    except InputError:
        assume(False)
    (coding,), codes = columns.codings, columns.form.codes
    # A code is encoded as the value that it stands for.
    sides = np.unique(
        np.clip(np.r_[coding.ladder.edges, coding.ladder.edges - 1], *codes[:: len(codes) - 1])
    )
    values = [[coding.scale.value(code)] for code in sides.tolist()]
    if coding.ladder.missing is not None:
        values[-1] = [None]
    assume(coding.ladder.kind != "linear" or coding.scale.step > 1e-3)
    np.testing.assert_array_equal(columns.inputs(sides[:, None]), network.encode(values))

    is_fitted = isinstance(raw, int) and encoder.span and coding.scale != Scale()
    for cell in (anywhere, None, *encoder.cuts, *np.nextafter(encoder.cuts, -np.inf)):
        try:
            code = network.encode([[cell]], raw=raw)
        except InputError:
            if is_fitted and cell is not None and cell >= encoder.span[0]:
                raise
            continue
        np.testing.assert_array_equal(columns.inputs(code), network.encode([[cell]]))


def test_a_cell_gets_the_nearest_code_on_its_own_side_of_each_level():
    network = behind(Encoding([Thermometer([1.3, 2.1], fill=1.8)]))
    cells = [[0.74], [0.76], [1.29], [1.3], [2.09], [2.1], [3.1], [99], [-4], [None]]
    codes = network.encode(cells, raw="u3:0.5")
    assert codes.ravel().tolist() == [1, 2, 2, 3, 4, 5, 6, 7, 0, 4]


def test_every_kind_of_cell_in_a_file_has_its_code(tmp_path):
    (path := tmp_path / "rows.csv").write_text(
        "a,0.3,Green,true,16.6,yes,5000,\nb,,,false,,maybe,-1,7\nc,-9,mauve,1,29,no,1e9,x\n"
    )
    lines = []
    codes = read_inputs(behind(MIXED), path, header=False, raw=6, warn=lines.append)
    assert codes.tolist() == [
        [0, 33, 1, 1, 16, 1, 20, 0],
        [0, 63, 2, 0, 20, 0, 0, 0],
        [0, 0, 3, 1, 29, 0, 63, 0],
    ]
    assert any("'mauve' was never seen" in line for line in lines)


def test_a_cell_that_no_code_can_stand_for_is_refused_with_its_place(tmp_path):
    network = behind(Encoding([Threshold(1), Thermometer([127.1, 127.9])], ["a", "b"]))
    (path := tmp_path / "rows.csv").write_text("b,a\n127,0\n128,1\n127.5,1\n")
    with pytest.raises(InputError, match=r"row 4, column 1 \('b'\): no code .* as 127.5; give it"):
        read_inputs(network, path, raw=8)


@pytest.mark.parametrize(
    ("encoder", "raw", "message"),
    [
        (OneHot(list("abcd")), 2, "column 1: `raw=2` cannot tell its categories apart; .*`raw=3`"),
        (Integer(0, 255), "s8", "cannot tell its values apart; use `raw='s9'`"),
        (
            Thermometer([1.05, 1.06, 9], span=(0, 10)),
            6,
            "its levels apart; use `raw=[0-9]+`",
        ),
        (Quantiser(even_levels(0.2, 9, 65_535), span=(0.1, 9.3)), 12, "apart; use `raw=16`"),
        (Thermometer([0.3, 0.3 + 1e-9, 9], span=(0, 10)), 6, "give a step of your own"),
    ],
)
def test_a_form_that_is_too_narrow_is_refused_with_one_that_will_do(encoder, raw, message):
    with pytest.raises(InputError, match=message):
        estimate(behind(Encoding([encoder])), raw=raw)


@pytest.mark.parametrize(
    ("encoder", "raw", "message"),
    [
        (Threshold(0), 8, "its codes stand for 0 to 255, which all lie on one side of its level 0"),
        (Threshold(300, span=(0, 900)), "u8", "one side of its level 300"),
        (Thermometer([1.2, 1.4], span=(1.1, 2.5)), "u8", "levels fall into one step of 1"),
    ],
)
def test_a_scale_that_loses_a_level_gives_a_warning(encoder, raw, message):
    with pytest.warns(UserWarning, match=message):
        estimate(behind(Encoding([encoder])), raw=raw, arch="combinational")


@pytest.mark.parametrize(
    "raw", [0, 25, True, 12.0, "", "12:2", "s", "u8:0", "u8:-1", "u8:1/0", "u8:1e99"]
)
def test_a_bad_form_is_refused(raw):
    with pytest.raises(InputError, match="`raw` must be a width from 1 to 24"):
        RawForm.parse(raw)


@pytest.mark.parametrize("raw", [12, "s16:0.01", "u12:1/3:-1/7", "u8:1:5", "s4", "u9:1e-09"])
def test_a_form_has_one_spelling(raw):
    assert RawForm.parse(f" {raw} ".upper()).spelling == raw
