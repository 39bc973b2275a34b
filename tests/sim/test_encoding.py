"""Encoders by themselves: their bits, rows given in Python, and the network file."""

import json
import warnings
from collections import namedtuple
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from threshnet.sim import InputError, Network
from threshnet.sim.encoding import Binary, Bit, Encoding, OneHot, Skip, Thermometer, Threshold

from ..reference import random_network

MIXED = Encoding(
    [
        Skip(),
        Thermometer([1.5, 4], fill=2, missing_bit=True, span=(0, 9)),
        OneHot([3, "", "dark red", "green"]),
        Bit(),
        Binary(["no", "yes"]),
        Threshold(0.1),
    ],
    ["id", "size", "colour", "flag", "answer", "ratio"],
)
ROWS = [
    ["a", 4, "green", 1, "yes", 0.1],
    ["b", None, " Dark  RED", False, "No", "0,05"],
    ["c", "1.4", "3.0", "true", "no", 0.2],
    ["d", np.nan, "?", 0, "YES", 0],
]
BITS = ["110 0001 1 1 1", "101 0010 0 0 0", "000 1000 1 0 1", "101 0100 0 1 0"]


def network_of(encoding, **options):
    return random_network([encoding.width, 1], "bits", encoding=encoding, **options)


def signs(rows):
    return [[2 * int(bit) - 1 for bit in row.replace(" ", "")] for row in rows]


class Frame:
    """As much of a data frame as is used."""

    columns = MIXED.names[::-1]

    def to_numpy(self):
        return np.array(ROWS, object)[:, ::-1]


class Series(list):
    """As much of a data frame's row as is used."""

    def to_dict(self):
        return dict(zip(Frame.columns, self, strict=True))


FORMS = {
    "lists": ROWS,
    "iterator": map(tuple, ROWS),
    "objects": np.array(ROWS, object),
    "dicts": [dict(reversed(list(zip(MIXED.names, row, strict=True)))) for row in ROWS],
    "columns": {name.upper(): [row[i] for row in ROWS] for i, name in enumerate(MIXED.names) if i},
    "named tuples": [namedtuple("Row", Frame.columns)(*row[::-1]) for row in ROWS],
    "records": np.array([tuple(row[::-1]) for row in ROWS], [(n, object) for n in Frame.columns]),
    "frame": Frame(),
    "a frame's rows": [Series(row[::-1]) for row in ROWS],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_every_encoder_on_every_form_of_rows(form):
    assert network_of(MIXED).encode(FORMS[form]).tolist() == signs(BITS)


def test_masked_values_are_missing():
    network = network_of(Encoding([Threshold(5, fill=0, missing_bit=True)]))
    assert network.encode(np.ma.masked_equal([[7], [99]], 99)).tolist() == signs(["10", "01"])


def test_a_threshold_is_reached_at_its_value_in_double_precision():
    pixels = network_of(Encoding([Threshold(128)] * 4))
    assert pixels.encode(np.array([[[0, 127], [128, 255]]], np.uint8)).tolist() == signs(["0011"])
    just_above = np.nextafter(float(np.float32(0.1)), 1)
    network = network_of(Encoding([Threshold(just_above)]))
    assert network.encode(np.float32([[0.1]])).tolist() == [[-1]]
    assert network.encode([[just_above]]).tolist() == [[1]]


@pytest.mark.parametrize("encoding", [None, Encoding([Bit()] * 7), Encoding([Threshold(0.5)] * 7)])
def test_every_spelling_of_bits_gives_the_same_inputs(encoding):
    x = np.random.default_rng(0).random((20, 7)) < 0.5
    network = random_network([7, 2], "bits", encoding=encoding)
    for spelt in (x, x * 1, 2.0 * x - 1, x.astype(str)):
        np.testing.assert_array_equal(network.encode(spelt), 2 * x - 1)


@pytest.mark.parametrize(
    ("encoder", "top", "noticed"),
    [
        (Threshold(128), 255, False),
        (Threshold(128), 1, True),
        (Threshold(128), 65535, True),
        (Threshold(0.5), 1, False),
        (Threshold(0.5), 255, True),
        (Threshold(0), 255, True),
        (Threshold(0.5, span=(0, 200)), 255, False),
        (Thermometer([300, 600], span=(100, 900)), 1000, False),
        (Thermometer([300, 600], span=(100, 900)), 1, True),
    ],
)
def test_another_scale_is_noticed(encoder, top, noticed):
    network = network_of(Encoding([encoder] * 64))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        network.encode(top * np.random.default_rng(0).random((1, 64)))
    assert ["another scale" in str(each.message) for each in caught] == [True] * noticed


def test_a_blank_image_is_on_any_scale(recwarn):
    network_of(Encoding([Threshold(128)] * 64)).encode(np.zeros((3, 64)))
    assert not recwarn


def test_values_never_seen_give_warnings():
    with pytest.warns(UserWarning, match="never seen in training") as caught:
        bits = network_of(MIXED).encode([ROWS[0], ["e", 0, "blue", 1, "maybe", None]])
    assert bits[1:].tolist() == signs(["000 0000 1 0 0"])
    assert [str(each.message).partition(" was")[0] for each in caught] == [
        "the data, row 2, column 3: 'blue'",
        "the data, row 2, column 5: 'maybe'",
        "the data, row 2, column 6: a missing value",
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 0, 2]], "row 1, column 3: 2 is not a bit"),
        ([[1, 0, -1]], "-1 here, but 0 in row 1, column 2"),
        ([[1, None, 1]], "row 1, column 2: the value is missing"),
        ([[1, 0]], "rows have 2 columns, but the network takes 3"),
        ([[1, 0, 1, 1]], "takes 3 columns, but each row has 4"),
        ([[1, 0, 1], [1]], "must all have the same length"),
        ([1, 0, 1], r"has the shape \(3,\)"),
        (None, r"has the shape \(\)"),
        ([{"a": 1}, {"b": 1}], "row 2: give every row the keys of the first"),
    ],
)
def test_bad_rows(rows, message):
    with pytest.raises(InputError, match=message):
        random_network([3, 1], "bits").encode(rows)


def test_a_column_too_many_must_hold_classes():
    network = network_of(MIXED, classes=["p", "q"])
    assert network.encode([[*ROWS[0], "q"]]).tolist() == signs(BITS[:1])
    with pytest.raises(InputError, match="the label 5 is not among"):
        network.encode([[*ROWS[0], 5]])


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, unique=True))
def test_the_file_keeps_every_level_exactly(tmp_path_factory, levels):
    path = tmp_path_factory.getbasetemp() / "levels.json"
    columns = [*MIXED.columns, Thermometer(sorted(levels)), *map(Threshold, levels)]
    network = network_of(Encoding(columns, label_column=2, label_name="y"))
    network.save(path)
    assert Network.load(path) == network != network.replace(encoding=None)


def test_like_columns_are_written_once(tmp_path):
    network_of(Encoding([Threshold(128)] * 784)).save(tmp_path / "net.json")
    written = json.loads((tmp_path / "net.json").read_text())["encoding"]
    assert written == {"columns": [{"kind": "threshold", "at": 128, "repeat": 784}]}


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (7, r"Expected `object`, got `int` in `encoding.columns\[0\]`"),
        ({"kind": "cubic"}, r"Invalid value 'cubic' in `encoding.columns\[0\].kind`"),
        ({"kind": "threshold"}, "missing required field `at`"),
        ({"kind": "threshold", "at": float("nan")}, "must be a finite number"),
        ({"kind": "threshold", "at": 10**400}, "must be a finite number"),
        ({"kind": "threshold", "at": 1, "span": [2]}, "span must be a least and a greatest"),
        ({"kind": "thermometer", "levels": [2, 1]}, "levels must be rising"),
        ({"kind": "onehot", "categories": ["a", "a"]}, "must be different"),
        ({"kind": "onehot", "categories": [[]]}, "must be a finite number"),
        ({"kind": "binary", "categories": ["a"]}, "binary takes two"),
        ({"kind": "bit", "at": 1}, "unknown field `at`"),
        ({"kind": "bit", "repeat": 10**12}, "repeat must be an integer from 1 to 1,048,576"),
        ({"kind": "bit", "repeat": 2}, "gives 2 bits, but the network takes 1 inputs"),
    ],
)
def test_a_damaged_encoding_is_refused(tmp_path, column, message):
    path = tmp_path / "net.json"
    random_network([1, 1], "bits").save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"encoding": {"columns": [column]}}))
    with pytest.raises(InputError, match=message):
        Network.load(path)


def test_encode_advises_no_argument_that_it_lacks():
    with pytest.raises(InputError, match=r"2 is not a bit; inputs must be .* or true/false$"):
        random_network([2, 1], "bits").encode([[1, 2]])


def test_two_copies_present_each_bit_twice_side_by_side():
    network = network_of(replace(MIXED, copies=2))
    twice = [[bit for bit in row for _ in range(2)] for row in signs(BITS)]
    assert network.encode(ROWS).tolist() == twice
    assert network_of(Encoding([Bit()] * 2, copies=2)).encode([[1, 0]]).tolist() == [[1, 1, -1, -1]]


@pytest.mark.parametrize(("copies", "stored"), [(1, {}), (2, {"copies": 2})])
def test_only_two_copies_need_version_2(tmp_path, copies, stored):
    network, path = network_of(Encoding([Bit()], copies=copies)), tmp_path / "net.json"
    network.save(path)
    written = json.loads(path.read_text())
    assert written["version"] == copies
    assert written["encoding"] == {"columns": [{"kind": "bit"}], **stored}
    assert Network.load(path) == network
    written["encoding"]["copies"] = copies
    path.write_text(json.dumps(written | {"version": 1}))
    with pytest.raises(InputError, match="the key 'copies' needs format version 2"):
        Network.load(path)
