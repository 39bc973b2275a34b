import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from threshnet.hdl import cosimulate
from threshnet.sim import InputError, Layer, Network, ThresholdClassifier, train, train_file
from threshnet.sim.encoding import OneHot

from ..reference import plain_predict

RNG = np.random.default_rng(0)
ROWS = 90
SIZE = RNG.normal(5, 2, ROWS).round(2)
KIND = np.array(["berry", "plum", "melon"])[np.digitize(SIZE, [4, 6])]


def with_gaps(values):
    return [None if RNG.random() < 0.1 else value for value in values.tolist()]


COLUMNS = {
    "size": with_gaps(SIZE),
    "seeds": with_gaps(RNG.integers(0, 9, ROWS)),
    "colour": with_gaps(RNG.choice(["red", "green", "blue"], ROWS)),
    "ripe": with_gaps(RNG.random(ROWS) < 0.5),
}
FRAME = pd.DataFrame(COLUMNS)


def quick(**options):
    return ThresholdClassifier(**{"hidden": 8, "epochs": 20, "copies": 1} | options)


@parametrize_with_checks([quick(hidden=16, epochs=40)])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "rows",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.astype({"colour": "category"}).set_index(np.arange(ROWS)[::-1]),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS, schema_overrides={"colour": pl.Categorical}),
        FRAME.to_numpy(),
        [list(row) for row in zip(*COLUMNS.values(), strict=True)],
    ],
)
def test_every_form_of_a_table_gives_the_network_of_its_file(rows, tmp_path):
    FRAME.assign(kind=KIND).to_csv(tmp_path / "fruit.csv", index=False)
    expected = train_file(tmp_path / "fruit.csv", hidden=[8], epochs=20, copies=1).network
    with warnings.catch_warnings(action="error"):
        model = quick().fit(rows, KIND)
        answers = model.predict(rows)
    network = model.network_
    assert (network.layers, network.classes) == (expected.layers, expected.classes)
    assert network.encoding.columns == expected.encoding.columns
    indices = plain_predict(expected, expected.encode(FRAME))
    np.testing.assert_array_equal(answers, np.array(expected.classes)[indices])


@pytest.mark.parametrize(
    "labels",
    [
        (0, 1),
        (1, 2),
        (-1, 1),
        (False, True),
        (3.0, 10.0),
        ("1", "01"),
        (7, -3, 500),
        ("b", "B", ""),
    ],
)
def test_predict_gives_the_labels_back(labels, tmp_path):
    y = np.array(labels)[np.arange(ROWS) % len(labels)]
    x = np.eye(3)[np.arange(ROWS) % len(labels)]
    model = quick(epochs=100).fit(x, y)
    np.testing.assert_array_equal(model.predict(x), y, strict=True)
    model.network_.save(tmp_path / "net.json")
    assert Network.load(tmp_path / "net.json") == model.network_


@pytest.mark.parametrize(
    "y",
    [
        pd.cut(SIZE, 3),
        pd.Series(SIZE > 5, dtype="boolean"),
        pd.Series(SIZE.round() % 2, dtype=object),
        pl.Series(KIND, dtype=pl.Categorical),
        (SIZE > 5) + 0.5,
    ],
)
def test_labels_that_scikit_learn_has_no_name_for(y):
    model = quick().fit(FRAME, y)
    indices = np.unique(np.asarray(y), return_inverse=True)[1]
    assert model.network_.layers == quick().fit(FRAME, indices).network_.layers
    assert set(model.predict(FRAME)) <= set(y)


@pytest.mark.parametrize(
    "y",
    [
        ["a", None, "b", "a"],
        ["a", np.nan, "b", "a"],
        pd.array(["a", None, "b", "a"], "string"),
        np.ma.masked_equal([0, 2, 1, 0], 2),
    ],
)
def test_a_missing_label_is_named(y):
    with pytest.raises(InputError, match=r"y\[1\] is .*; give the row a label"):
        quick().fit(FRAME[:4], y)


@pytest.mark.parametrize("frame", [FRAME, pl.DataFrame(COLUMNS), FRAME.set_axis(range(4), axis=1)])
def test_columns_are_matched_by_name(frame):
    model, names = quick().fit(frame, KIND), list(frame.columns)
    np.testing.assert_array_equal(model.predict(frame[names[::-1]]), model.predict(frame))
    with pytest.raises(ValueError, match=r"missing:\n- ripe|X has 3 features"):
        model.predict(frame[names[:3]])


def test_the_scores_are_the_network_s_and_settle_ties_as_it_does():
    model = quick(hidden=2, epochs=5).fit(FRAME, KIND)
    network = model.network_.replace(output="scores", tie_order=None)
    scores = plain_predict(network, network.encode(FRAME))
    np.testing.assert_array_equal(np.floor(model.decision_function(FRAME)), scores)
    tied = Layer(np.ones((3, 2)), [0, 0, 0])
    model.network_ = model.network_.replace(layers=[network.layers[0], tied], tie_order=[2, 0, 1])
    assert set(model.decision_function(FRAME).argmax(axis=1)) == {2}
    assert set(model.predict(FRAME)) == {"plum"}


def test_gaps_of_every_kind_are_missing_values():
    x = np.column_stack([SIZE, RNG.normal(size=ROWS)])
    masked = np.ma.masked_greater(x, 7)
    model = quick().fit(masked, KIND)
    assert model.network_ == quick().fit(masked.filled(np.nan), KIND).network_

    days = pd.to_datetime(with_gaps(RNG.choice(["2024-01-01", "2024-06-01"], ROWS)))
    dated = pd.DataFrame({"size": SIZE, "day": days})
    for frame in (dated, pl.from_pandas(dated)):
        assert quick().fit(frame, KIND).network_.encoding.columns[1].categories[0] == ""


def test_bits_may_later_have_a_gap():
    bits = RNG.integers(0, 2, (ROWS, 5))
    model = quick().fit(bits, bits[:, 0])
    assert model.network_.inputs == 5
    with pytest.warns(UserWarning, match="row 1, column 2: a missing value"):
        assert model.predict([[1, np.nan, 0, 0, 1]]) == model.predict([[1, 0, 0, 0, 1]])


def test_images_of_integers_with_scales():
    x, y = np.random.default_rng(0).integers(0, 256, (60, 30)), np.arange(60) % 3
    options = {"image": (5, 6), "conv": [(4, 2)], "shift": 1, "scales": True, "epochs": 30}
    model = ThresholdClassifier(0, encode="integer", **options).fit(x, y)
    network = train(x, y, input_range=(0, 255), **options).network
    assert (model.network_.layers, model.network_.scales) == (network.layers, network.scales)
    np.testing.assert_array_equal(np.floor(model.decision_function(x)), network.trace(x)[-1])
    np.testing.assert_array_equal(model.predict(x), network.predict(x))
    assert model.predict([[256] * 30]) == model.predict([[255] * 30])


def test_a_categorical_column_of_numbers_is_one_hot_and_a_skipped_one_is_named():
    frame = pd.DataFrame({"size": SIZE, "zone": pd.Categorical(np.arange(ROWS) % 3), "one": 1})
    frame["name"] = [f"tree {index}" for index in range(ROWS)]
    with pytest.warns(UserWarning, match=r"Skipped as free text.*'name'") as caught:
        model = quick().fit(frame, KIND)
    assert (len(caught), len(model.notes_)) == (1, 2)
    assert model.network_.encoding.columns[1] == OneHot([0, 1, 2])


def test_it_works_in_scikit_learn_s_tools():
    x, y = load_wine(return_X_y=True, as_frame=True)
    assert cross_val_score(quick(), x, y, cv=3, error_score="raise").mean() > 0.85
    search = GridSearchCV(quick(), {"hidden": [1, (16,)]}, cv=2, error_score="raise").fit(x, y)
    assert search.best_estimator_.network_.shape[1] == 16

    one_hot = make_column_transformer((OneHotEncoder(), ["colour"]), sparse_threshold=1)
    assert sparse.issparse(one_hot.fit_transform(FRAME))
    is_red = FRAME["colour"] == "red"
    pipeline = pickle.loads(pickle.dumps(make_pipeline(one_hot, quick()).fit(FRAME, is_red)))
    assert pipeline.score(FRAME, is_red) == 1


@pytest.mark.parametrize("copies", [1, 2])
def test_its_network_runs_in_hardware_and_freezes_an_encoding(copies):
    network = quick(hidden=3, copies=copies, encode="thermometer:2").fit(FRAME, KIND).network_
    assert cosimulate(network, vectors=20).passed
    with warnings.catch_warnings(action="ignore"):
        again = quick(encoding=network, copies=None).fit(FRAME[:30], KIND[:30]).network_
    assert again.encoding == network.encoding


def test_other_rules_need_no_hidden_layer():
    assert ThresholdClassifier(pairs=2).fit(FRAME, SIZE > 5).network_.shape[1:] == (4, 1)
    assert ThresholdClassifier(rule="hebb").fit(FRAME, SIZE > 5).network_.shape[1:] == (1,)
    with pytest.raises(InputError, match="does not use `epochs`"):
        ThresholdClassifier(rule="hebb", epochs=3).fit(FRAME, SIZE > 5)


def test_without_scikit_learn_only_the_estimator_is_missing():
    code = (
        "import sys; sys.modules['sklearn'] = None\n"
        "from threshnet.sim import *\n"
        "from threshnet.sim import ThresholdClassifier"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "line 3" in result.stderr
    assert result.stderr.endswith("run: pip install 'threshnet[sklearn]'\n")


def test_an_array_has_the_columns_of_fit_whatever_the_order_of_the_encoding():
    frame = pd.DataFrame({"size": SIZE, "noise": SIZE[::-1]})
    turned = frame[["noise", "size"]]
    model = quick(encoding=quick().fit(frame, KIND).network_).fit(turned, KIND)
    with pytest.warns(UserWarning, match="feature names"):
        assert np.array_equal(model.predict(turned.to_numpy()), model.predict(frame))


def test_classes_that_move_under_a_frozen_encoding_get_a_warning():
    network = quick().fit(FRAME, KIND).network_.replace(classes=["plum", "melon", "berry"])
    with pytest.warns(UserWarning, match=r"numbered as \['berry', .* were \['plum', "):
        quick(encoding=network).fit(FRAME, KIND)
