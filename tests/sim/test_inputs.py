"""The forms of input that a network takes: both copies or one, frames, masks and sets."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

from threshnet.sim import (
    InputError,
    Layer,
    Network,
    dnf_network,
    pack,
    predict_file,
    read_inputs,
    train,
)
from threshnet.sim.encoding import Bit, Encoding, OneHot, Skip, Thermometer, Threshold

from ..reference import doubled_network, plain_predict, plain_trace, random_network, random_signs

DOUBLED = doubled_network((4, 5, 3), 0.4, "scores")
X = random_signs(np.random.default_rng(0), 12, 4)
PAIRS = X.repeat(2, axis=1)


@pytest.fixture(autouse=True)
def no_other_warning():
    with warnings.catch_warnings(action="error"):
        yield


@pytest.mark.parametrize("rows", [X, PAIRS, X > 0, (X > 0).astype(float), X.tolist()])
def test_rows_hold_each_bit_once_or_twice(rows):
    np.testing.assert_array_equal(DOUBLED.predict(rows), plain_predict(DOUBLED, PAIRS))
    np.testing.assert_array_equal(DOUBLED.trace(rows)[0], plain_trace(DOUBLED, PAIRS)[0])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1] * 8, [1, 1, 1, 1, 0, 1, 1, 1]], "inputs 4 and 5 are copies .* differ in row 1,"),
        ([[1] * 5], "takes 8 inputs, or its 4 bits once each, but each row has 5"),
        ([[1, 1, 1, 7]], "row 0, column 3 is 7"),
        ([[1] * 7 + [7]], "row 0, column 7 is 7"),
    ],
)
def test_other_rows_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        DOUBLED.predict(rows)


@pytest.mark.parametrize("encoder", [Bit(), Threshold(5)])
@pytest.mark.parametrize("rows", [X, PAIRS])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_file_of_bits_holds_each_once_or_twice(tmp_path, encoder, rows, labelled):
    network = DOUBLED.replace(output="argmax", encoding=Encoding([encoder] * 4, copies=2))
    answers, path = plain_predict(network, PAIRS), tmp_path / "bits.csv"
    np.savetxt(path, np.column_stack([rows, answers]) if labelled else rows, "%d", ",")
    result = predict_file(network, path, bits=True)
    np.testing.assert_array_equal(result.outputs, answers)
    assert result.accuracy == (1 if labelled else None)
    np.testing.assert_array_equal(read_inputs(network, path, bits=True), PAIRS)


def test_a_file_whose_copies_differ_is_refused(tmp_path):
    (tmp_path / "bits.csv").write_text("1,1,0,0,1,1,0,0\n1,1,0,1,1,1,0,0\n")
    with pytest.raises(InputError, match=r"bits\.csv: inputs 2 and 3 .* differ in row 1,"):
        read_inputs(DOUBLED, tmp_path / "bits.csv", bits=True)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_frame_is_matched_by_name(frame, copies):
    encoding = Encoding([Skip(), *[Bit()] * 4], ["id", *"abcd"], copies=copies)
    network = random_network((4 * copies, 5), "scores", encoding=encoding)
    expected = plain_predict(network, X.repeat(copies, axis=1))
    shuffled = frame({name: X[:, "abcd".index(name)] for name in "cadb"})
    np.testing.assert_array_equal(network.predict(shuffled), expected)
    np.testing.assert_array_equal(network.predict(pd.DataFrame(X)), expected)
    with pytest.warns(UserWarning, match="the column 'd' where the network has 'b'"):
        other = network.predict(frame(dict(zip("adcz", X.T, strict=True))))
    np.testing.assert_array_equal(other, expected)


@pytest.mark.parametrize(
    "call", [DOUBLED.predict, DOUBLED.trace, pack, lambda x: train(x, [1, -1] * 6, "hebb")]
)
def test_a_masked_value_gives_a_warning_at_the_callers_line(call):
    call(np.ma.array(X, mask=False))
    with pytest.warns(UserWarning, match="has masked values") as caught:
        call(np.ma.masked_less(X, 0))
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize(
    "call",
    [
        lambda kind: Network([Layer([[1]], [0])], classes=kind(["no", "yes"])),
        lambda kind: random_network((2, 2), "argmax", tie_order=kind([1, 0])),
        lambda kind: Encoding([Bit(), Bit()], kind(["a", "b"])),
        lambda kind: OneHot(kind(["a", "b"])),
        lambda kind: Thermometer(kind([1, 2])),
        lambda kind: dnf_network("a & b", kind(["a", "b"])),
        lambda kind: dnf_network([kind(["a", "b"])]),
    ],
)
def test_a_set_gives_a_warning_where_order_matters(call):
    call(list)
    with pytest.warns(UserWarning, match="can differ in each run"):
        call(set)


def test_a_term_may_be_a_set_if_that_leaves_the_columns_alone():
    assert dnf_network([{1, -2}]) == dnf_network([{"x1", "~x2"}], ["x1", "x2"])
