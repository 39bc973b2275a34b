import gzip
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from threshnet.sim import InputError, predict_file, read_inputs, train_file
from threshnet.sim.tables.readers import libsvm

from .reading import read, refusal, write

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 5)) * 10.0 ** RNG.integers(-9, 9, 5) * (RNG.random((40, 5)) < 0.6)
X[0] = 0
Y = np.where(X[:, 1] > 0, 1, -1)


def dumped(x, name="data", **options):
    dump_svmlight_file(x, Y, name, **options)
    return name


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("extras", [{}, {"comment": "a: 1:2", "query_id": np.arange(40) // 9}])
def test_the_cells_equal_scikit_learns(monkeypatch, extras, zero_based, pack):
    monkeypatch.setattr(libsvm, "BLOCK_CELLS", 40)
    x, y = load_svmlight_file(dumped(X, zero_based=zero_based, **extras))
    table, cells = read(pack(Path("data").read_bytes()))
    assert cells == np.column_stack([y, x.toarray()]).tolist()
    assert table.reading.endswith("indices from 0 to 4" if zero_based else "indices from 1 to 5")


def test_rows_as_people_write_them():
    content = "+1 3:1 1:.5 # one\r\n\r\n-1\r\n  2:-2E1\t3:7.\r\ncat 1:+4 \r\n"
    assert read(content)[1] == [[1, 0.5, 0, 1], [-1, 0, 0, 0], ["", 0, -20, 7], ["cat", 4, 0, 0]]
    assert read("5 12:30 a\n6 13:45 b\n")[1] == [[5, "12:30", "a"], [6, "13:45", "b"]]


@pytest.mark.parametrize("label", [None, 1, "1", "label"])
def test_the_label_is_in_front(label):
    fit = train_file(dumped(X), "hebb", label=label)
    np.savez("arrays.npz", x=X, y=Y)
    assert (fit.network.classes, fit.label_column, fit.notes, fit.warnings) == ((-1, 1), 1, (), ())
    assert fit.network.layers == train_file("arrays.npz", "hebb").network.layers
    assert (
        predict_file(fit.network, "data", label=label).accuracy == fit.confusion["train"].accuracy
    )


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_file_that_lacks_the_first_and_last_features_lines_up(zero_based):
    x = X * [0, 1, 1, 0, 0]
    test = dumped(x, "test", zero_based=zero_based)
    fit = train_file(dumped(X, zero_based=zero_based), "hebb", test=test)
    assert np.array_equal(read_inputs(fit.network, test), fit.network.encode(x))
    assert fit.test_accuracy == np.mean(fit.network.predict(fit.network.encode(x)).ravel() == Y)
    assert fit.warnings == ()


def test_a_feature_that_training_lacked_is_reported_and_not_used():
    network = train_file(dumped(X[:, :4], zero_based=False), "hebb").network
    with pytest.warns(UserWarning, match=r"does not use the columns \['feature 5'\]"):
        bits = read_inputs(network, dumped(X, zero_based=False))
    assert np.array_equal(bits, network.encode(X[:, :4]))


def test_a_network_from_another_format_takes_the_features_in_order():
    np.savez("arrays.npz", x=X, y=Y)
    network, x = train_file("arrays.npz", "hebb").network, X * [1, 1, 1, 0, 0]
    assert np.array_equal(read_inputs(network, dumped(x)), network.encode(x))
    with pytest.warns(UserWarning, match="the indices are taken to start at 1"):
        bits = read_inputs(network, dumped(x, zero_based=False))
    assert np.array_equal(bits, network.encode(x))
    with pytest.raises(InputError, match="6 columns beside the label, but the network takes 5"):
        read_inputs(network, write("1 6:1\n"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 1:2 2:x", ", row 2: cannot read '2:x'"),
        ("1 1:2,5", ", row 2: cannot read '1:2,5'"),
        ("1 1:2 3", ", row 2: cannot read '3'"),
        ("1 -1:2", ", row 2: cannot read '-1:2'"),
        ("1 2:1 1:1 2:3", ", row 2: the index 2 is repeated"),
        ("1,2 1:1", ", row 2: there are several labels"),
        ("1 99999999:1", ": more than 1,048,577 columns"),
        ("1 1000000:1\n" * 2000, ": the sparse rows stand for over 1,073,741,824 cells"),
    ],
    ids=range(8),
)
def test_refusals(row, message):
    assert refusal(f"1 1:1\n{row}\n-1 2:1\n").partition(";")[0] == f"data{message}"


@pytest.mark.parametrize("cell", ["2024-05-01 12:30", "John 3:16", "5\N{NO-BREAK SPACE}%"])
def test_a_csv_file_with_spaces_and_colons_is_not_libsvm(cell):
    table, cells = read(("y,size,note\n" + f"1,2.5,{cell}\n" * 5).encode())
    assert (table.names, cells[0][:2]) == (["y", "size", "note"], [1, 2.5])
