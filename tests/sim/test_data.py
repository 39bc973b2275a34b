import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from threshnet.sim import InputError, Layer, Network, predict_file, read_inputs, train, train_file
from threshnet.sim.datasets import trainer
from threshnet.sim.tables.readers import arrays, splitting

from ..reference import plain_predict, random_network
from .readers.reading import saved, write

X = np.random.default_rng(1).integers(0, 2, (14, 5))
Y = (X[:, :3].sum(axis=1) > 1).astype(int)
TABLE = np.column_stack([X, Y])
EXPECTED = train(X, Y, pairs=4).network
HEADER = "a,b,c,d,e,label\n"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(splitting, "BLOCK_CELLS", 50)
    monkeypatch.setattr(arrays, "BLOCK_CELLS", 20)


def text(rows=TABLE, cell=str, separator=","):
    return "".join(separator.join(map(cell, row)) + "\n" for row in np.asarray(rows).tolist())


def named(low, high):
    return text(np.column_stack([X, np.array([low, high])[Y]]))


SAME_DATA = {
    "plain": text(),
    "header": HEADER + text(),
    "numbered header": "0,1,2,3,4,5\n" + text(),
    "comment header": "# " + HEADER + text(),
    "title": "Survey, 2024\n,,,,,\n" + HEADER + text(),
    "BOM and CRLF": "\ufeff" + text().replace("\n", "\r\n"),
    "CR": text().replace("\n", "\r"),
    "UTF-16": (HEADER + text()).replace(",", "\t").encode("utf-16"),
    "blank rows": "\n" + text().replace("\n", "\n \n,,,,,\n"),
    "spaces": text(cell=" {} ".format),
    "quotes": text(cell='"{}"'.format, separator=", "),
    "trailing separator": text().replace("\n", ",\n"),
    "decimal commas": text(cell="{},0".format, separator=";"),
    "aligned": text(cell="{:3}".format, separator=""),
    "savetxt": saved(np.savetxt, TABLE),
    "signs": text(np.column_stack([2 * X - 1, Y]), "{:+}".format),
    "truths": text(np.column_stack([np.array(["FALSE", "True"])[X], Y])),
    "npy": saved(np.save, TABLE),
    "npy bool": saved(np.save, TABLE > 0),
    "npy by columns": saved(np.save, np.asfortranarray(TABLE, ">f4")),
    "npz": saved(np.savez, x=2 * X - 1, y=Y, other=[1]),
    "npz unnamed": saved(np.savez, X, Y[:, None]),
    "npz table": saved(np.savez, table=TABLE),
    "npz by columns": saved(np.savez_compressed, X=np.asfortranarray(X), y=Y.astype(float)),
}


@pytest.mark.filterwarnings("ignore:.*a row of empty cells")
@pytest.mark.parametrize("form", SAME_DATA)
def test_every_form_of_a_file_gives_one_network(form):
    path = write(SAME_DATA[form])
    fit = train_file(path, pairs=4, test=path)
    assert fit.network.replace(encoding=None) == EXPECTED.replace(classes=(0, 1))
    assert fit.test_accuracy == pytest.approx(1 - fit.errors / 14)
    np.testing.assert_array_equal(predict_file(fit.network, path).outputs, EXPECTED.predict(X))
    np.testing.assert_array_equal(read_inputs(fit.network, path), 2 * X - 1)


@pytest.mark.parametrize(
    ("content", "classes"),
    [
        (named(-1, "+1"), (-1, 1)),
        (named(9, "10.0"), (9, 10)),
        (named("007", "08"), ("007", "08")),
        (named("no", "Yes"), ("no", "Yes")),
        (named("no", "yes").replace("yes", "YES", 1), ("no", "yes")),
        (named("é", "ü").replace("é", "e\u0301", 1), ("é", "ü")),
        (named('"a, b"', "c;d"), ("a, b", "c;d")),
        (named("café", "thé").encode("cp1252"), ("café", "thé")),
        (saved(np.savez, x=X, y=np.array(["cat", "dog"])[Y]), ("cat", "dog")),
    ],
)
def test_answers_come_in_the_files_own_labels(content, classes):
    network = train_file(write(content), pairs=4).network
    assert (network.layers, network.classes) == (EXPECTED.layers, classes)
    positive = EXPECTED.predict(X)[:, 0] > 0
    result = predict_file(network, "data")
    assert result.answers() == [classes[int(bit)] for bit in positive]
    assert result.accuracy == np.mean(positive == Y)


@pytest.mark.parametrize("label", ["label", "Label", "1", 1, -6])
def test_a_label_in_front_is_remembered(label):
    write("label,a,b,c,d,e\n" + text(np.column_stack([Y, X])))
    fit = train_file("data", pairs=4, label=label, test="data")
    assert (fit.network.layers, fit.label_column) == (EXPECTED.layers, 1)
    assert fit.test_accuracy == pytest.approx(1 - fit.errors / 14)
    assert predict_file(fit.network, "data").accuracy == pytest.approx(1 - fit.errors / 14)


@pytest.mark.parametrize(("label", "classes"), [(0, (0, 1)), (1, (0, 1)), (-1, (-1, 1))])
def test_one_class_only(label, classes):
    network = train_file(write(named(label, label))).network
    assert network.classes == classes
    assert network.layers == train(X, [label] * 14).network.layers


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (None, "cannot read test: No such file"),
        (text(X), "test: there are no labels to test against"),
        (text(X[:, :3]), "test: rows have 3 columns, but the network takes 5"),
    ],
    ids=["absent", "unlabelled", "narrow"],
)
def test_a_wrong_test_file_is_refused_before_training(monkeypatch, test, message):
    if test is not None:
        write(test, "test")
    monkeypatch.setattr(trainer, "train_packed", None)
    with pytest.raises(InputError, match=message):
        train_file(write(text()), test="test")


def test_labels_from_their_own_file():
    write(text(X))
    assert predict_file(EXPECTED, "data").accuracy is None
    accuracy = np.mean((EXPECTED.predict(X)[:, 0] > 0) == Y)
    for content in ["label\n" + text(Y[:, None]), saved(np.save, 2 * Y - 1)]:
        assert predict_file(EXPECTED, "data", labels=write(content, "y")).accuracy == accuracy


@pytest.mark.parametrize("heading", ["", "true class\n"])
def test_a_list_of_names_may_have_a_heading(heading):
    network = EXPECTED.replace(classes=["class 1", "class 2"])
    write(heading + "".join(f"class {1 + label}\n" for label in Y), "y")
    accuracy = np.mean((EXPECTED.predict(X)[:, 0] > 0) == Y)
    assert predict_file(network, write(text(X)), labels="y").accuracy == accuracy


@pytest.mark.parametrize("classes", [None, ("p", "q", "r")])
@pytest.mark.parametrize("output", ["bits", "scores", "argmax"])
def test_several_outputs(output, classes):
    network = random_network([5, 9, 3], output, classes=classes)
    expected, truth = plain_predict(network, X), np.arange(14) % 3
    names = np.array(classes or range(3))
    result = predict_file(network, write(text(np.column_stack([X, names[truth]]))))
    assert result.answers() == (names[expected] if output == "argmax" else expected).tolist()
    if output == "bits":
        right = (expected == 2 * np.eye(3)[truth] - 1).all(axis=1)
    else:
        right = plain_predict(network.replace(output="argmax"), X) == truth
    assert result.accuracy == right.mean()


@pytest.mark.parametrize("form", ["csv", "npy", "npz"])
def test_predict_streams(monkeypatch, form):
    monkeypatch.setattr(splitting, "BLOCK_CELLS", 10_000)
    monkeypatch.setattr(arrays, "BLOCK_CELLS", 10_000)
    x, network = np.ones((4000, 500), np.int8), Network([Layer(np.ones((1, 500)), [0])])
    savers = {"npy": np.save, "npz": np.savez_compressed}
    write(text(x[:1]) * len(x) if form == "csv" else saved(savers[form], x))
    predict_file(network, "data")  # Loading the kernels is no cost of the file.
    tracemalloc.start()
    outputs = predict_file(network, "data").outputs
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outputs.tolist() == [[1]] * len(x)
    assert peak < x.nbytes / 2


DAMAGED = "the file is damaged or cut short; save it again"
NO_ROWS = "data: there are no rows of data; give one sample to a row"
STRAY_QUOTE = "the cell runs over several lines; look for a stray quotation mark"
BAD_FILES = [
    ("", NO_ROWS),
    (HEADER, NO_ROWS),
    (saved(np.save, np.ones((0, 3))), NO_ROWS),
    (
        text() + "1,0\n",
        "data, row 15: the table has 6 columns, but this row has 2; "
        "give every row the same columns",
    ),
    (
        "1,0,a\n",
        "data, row 1, column 3: every label is 'a', but a network is no set or block list; "
        "add samples of another class, "
        "or name the label's column with `label`, or a file of labels with `labels`",
    ),
    (
        "1,0,a\n1,1,b\n0,0,\n",
        "data, row 3, column 3: the label is missing; "
        "give the row its class, remove it if it holds totals, units or a note, "
        "or choose another `label`",
    ),
    (
        "1\n0\n",
        "data: there is only one column; give the inputs and then a label, "
        "parted by commas, semicolons, tabs or spaces",
    ),
    ('1,0,a\n1,1,"b\n0,0,a\n0,1,b\n', f"data, row 2, column 3: {STRAY_QUOTE}"),
    ('1 0 a\n1 1 "b\n0 0 a\n0 1 b\n', f"data, row 2, column 3: {STRAY_QUOTE}"),
    (b"\x1f\x8b\x08", f"data: {DAMAGED}"),
    (b"\x93NUMPY\x01\x00\x04\x00{'(\n", f"data: {DAMAGED}"),
    (SAME_DATA["npz"][:-30], f"data: {DAMAGED}"),
    (
        saved(np.savez, a=X, b=Y),
        "data: the arrays are ['a', 'b']; name the inputs x and the labels y, "
        "or name four arrays x_train, y_train, x_test and y_test",
    ),
    (saved(np.savez, x=X, y=Y[1:]), "data: x has 14 rows but y has 13; give one label to a row"),
]


@pytest.mark.parametrize(("content", "message"), BAD_FILES, ids=range(len(BAD_FILES)))
def test_bad_files(content, message):
    with pytest.raises(InputError) as caught:
        train_file(write(content))
    assert str(caught.value) == message


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (
            text(X[:, :4]),
            {},
            "data: rows have 4 columns, but the network takes 5; give those, and at most a label",
        ),
        (
            HEADER + text(),
            {"label": "0"},
            "data: there is no column '0'; "
            "give a name among ['a', 'b', 'c', 'd', 'e', 'label'] or a position from 1 to 6",
        ),
        (
            "1,1,1,1,1,7\n",
            {},
            "data, row 1, column 6: the label 7 is not among the network's classes, [-1, 1]; "
            "correct it, or choose another column with `label`",
        ),
        (
            HEADER + "1,,1,1,1,1\n",
            {},
            "data, row 2, column 2 ('b'): the value is missing; "
            "inputs must be 0/1, -1/+1 or true/false, and `label` names the label's column",
        ),
        (
            "1,0,1,1,1\n" + "1,1,0,1,1\n" * 30 + "-1,1,1,1,1\n",
            {},
            "data, row 32, column 1: -1 here, but 0 in row 1, column 2; "
            "write the inputs as 0/1 or as -1/+1, not both",
        ),
        (text(), {"labels": "y"}, "y has 2 labels, but data has 14 rows; give one label to a row"),
        (
            text(),
            {"labels": "data"},
            "data, row 1: the 6 label columns are not one-hot; "
            "give each row a single 1 among 0s, or give the labels as one column",
        ),
        (text(), {"labels": "absent"}, "cannot read absent: No such file or directory"),
        (
            text(),
            {"backend": "verilator"},
            "`backend` must have load and predict, as does hdl.SimulatorBackend("
            "'verilator', arch='folded', loadable=True), not 'verilator'",
        ),
    ],
    ids=range(9),
)
def test_bad_predictions(content, options, message):
    write("1\n0\n", "y")
    with pytest.raises(InputError) as caught:
        predict_file(EXPECTED, write(content), **options)
    assert str(caught.value) == message


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["title", "UTF-16", "npy", "npz", "npz by columns"])
def test_damage_is_read_or_refused_but_never_crashes(form):
    original, rng = Path(write(SAME_DATA[form])).read_bytes(), np.random.default_rng(0)
    refused = 0
    for _ in range(200):
        damaged = bytearray(original)
        damaged[rng.integers(len(damaged))] = rng.integers(256)
        try:
            train_file(write(damaged), "hebb")
        except InputError:
            refused += 1
    assert refused > 20
