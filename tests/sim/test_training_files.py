"""One-hot labels, frozen encodings, folds and scores."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from threshnet.sim import InputError, Network, predict_file, read_inputs, train, train_file
from threshnet.sim.datasets import source
from threshnet.sim.datasets.training import FileTraining

from ..reference import plain_predict

RNG = np.random.default_rng(0)
ROWS = 60
BITS = RNG.integers(0, 2, (ROWS, 8))
CLASS = BITS[:, 0] + BITS[:, 1]
ONE_HOT = np.eye(3, dtype=int)[CLASS]
NAMES = ["square", "circle", "star"]  # Not in sorted order.
QUICK = {"hidden": [4], "epochs": 3, "copies": 1}


def save(name, *parts, header=""):
    np.savetxt(name, np.column_stack(parts), "%g", " ", header=header, comments="")
    return name


def fruit(name, seed, rows=ROWS):
    rng = np.random.default_rng(seed)
    size = rng.normal(5, 2, rows).round(2)
    kind = np.array(["berry", "melon", "plum"])[np.digitize(size, [4, 6])]
    frame = pd.DataFrame({"size": size, "colour": rng.choice(["red", "green"], rows), "kind": kind})
    frame.to_csv(name, index=False)
    return frame


# One-hot labels.


@pytest.mark.parametrize("form", ["text", "signs", "npy", "npz", "label array", "label text"])
def test_one_hot_labels_give_the_network_of_plain_labels(form):
    plain = train_file(save("plain", BITS, CLASS), **QUICK).network
    np.save("x", BITS), np.save("y", ONE_HOT.astype(bool)), np.savez("both", x=BITS, y=ONE_HOT)
    np.save("all", np.column_stack([BITS, ONE_HOT]))
    path, labels = {
        "text": (save("text", BITS, ONE_HOT), None),
        "signs": (save("signs", BITS, 2 * ONE_HOT - 1), None),
        "npy": ("all.npy", None),
        "npz": ("both.npz", None),
        "label array": ("x.npy", "y.npy"),
        "label text": ("x.npy", save("y.txt", ONE_HOT)),
    }[form]
    fit = train_file(path, labels=labels, labels_one_hot=3, test=path, test_labels=labels, **QUICK)
    assert (fit.network.layers, fit.network.classes) == (plain.layers, (0, 1, 2))
    assert fit.warnings == ()
    accuracy = np.mean(plain_predict(plain, BITS) == CLASS)
    assert fit.test_accuracy == predict_file(fit.network, path, labels=labels).accuracy == accuracy
    np.testing.assert_array_equal(read_inputs(fit.network, path), 2 * BITS - 1)


def test_an_array_of_one_hot_labels_needs_no_option():
    np.savez("both", x=BITS, y=ONE_HOT)
    expected = train(BITS, CLASS, hidden=[4], epochs=3).network.layers
    assert train_file("both.npz", **QUICK).network.layers == expected
    assert train(BITS, ONE_HOT, hidden=[4], epochs=3).network.layers == expected


def test_a_header_names_one_hot_classes_in_its_order():
    inputs = "a b c d e f g h"
    save("named", BITS, ONE_HOT, header=f"{inputs} {' '.join(NAMES)}")
    network = train_file("named", labels_one_hot=3, **QUICK).network
    assert network.classes == tuple(NAMES)
    accuracy = np.mean(plain_predict(network, BITS) == CLASS)
    save("turned", BITS, ONE_HOT[:, ::-1], header=f"{inputs} {' '.join(NAMES[::-1])}")
    save("loud", BITS, ONE_HOT, header=f"{inputs} {' '.join(NAMES)}".upper())
    for path in ("named", "turned", "loud", save("bare", BITS, ONE_HOT)):
        result = predict_file(network, path)
        assert (result.accuracy, result.warnings) == (accuracy, ())
    assert predict_file(network, save("unlabelled", BITS, header=inputs)).accuracy is None


def test_a_file_of_one_hot_labels_with_a_header_asks_for_the_option():
    Path("y").write_text(pd.DataFrame(ONE_HOT, columns=NAMES).to_csv(index=False))
    with pytest.raises(InputError, match=r"y, row 1: .* give `labels_one_hot=3`"):
        train_file(save("x", BITS), labels="y", **QUICK)
    assert train_file("x", labels="y", labels_one_hot=3, **QUICK).network.classes == tuple(NAMES)


@pytest.mark.parametrize("cells", [(1, 1, 0), (0, 0, 0), (0, 2, 0), (0.9, 0.1, 0), (1, np.nan, 0)])
def test_a_row_that_is_not_one_hot_is_named(cells):
    labels = ONE_HOT.astype(float)
    labels[6] = cells
    with pytest.raises(InputError, match=r"data, row 7: the 3 label columns are not one-hot"):
        train_file(save("data", BITS, labels), labels_one_hot=3, **QUICK)


@pytest.mark.parametrize("kept_bytes", [0, 1 << 20])
@pytest.mark.parametrize(
    ("parts", "label", "advice"),
    [
        ((BITS, ONE_HOT), None, r"column 9, column 10, .* class, give `labels_one_hot=3`"),
        ((BITS, ONE_HOT), 10, r"column 9, column 11, .* class, give `labels_one_hot=3`"),
        ((ONE_HOT, BITS), 1, r"column 2, column 3, .* move them to the end"),
        ((BITS, CLASS == 1, CLASS != 1), None, r"column 9, .* `labels_one_hot=2`"),
        # An input that is 0 wherever the label is 1 is no part of the group.
        ((BITS * (CLASS < 2)[:, None], ONE_HOT), None, r"with column 9, column 10, so"),
    ],
)
def test_a_label_in_a_one_hot_group_gets_a_warning(parts, label, advice, kept_bytes, monkeypatch):
    monkeypatch.setattr(source, "MAX_KEPT_BYTES", kept_bytes)
    (line,) = train_file(save("data", *parts), label=label, **QUICK).warnings
    assert re.search(advice, line)


def test_one_hot_inputs_get_no_warning():
    assert train_file(save("data", ONE_HOT, BITS), **QUICK).warnings == ()
    skipped = ["9=skip", "10=skip"]
    assert train_file(save("data", BITS, ONE_HOT), encode=skipped, **QUICK).warnings == ()


# Frozen encodings.


@pytest.mark.parametrize("copies", [1, 2])
def test_a_frozen_encoding_keeps_its_bits_and_classes(copies):
    fruit("old.csv", 1)
    old = train_file("old.csv", **QUICK | {"copies": copies}).network
    old.save("old.json")
    new = fruit("new.csv", 2).query("kind != 'berry'")
    new.iloc[0, 1] = "blue"
    new[["kind", "colour", "size"]].to_csv("new.csv", index=False)
    assert train_file("new.csv", label="kind", **QUICK).network.inputs != old.inputs

    fit = train_file("new.csv", encoding="old.json", hidden=[4], epochs=3)
    assert (fit.network.encoding, fit.network.classes) == (old.encoding, old.classes)
    assert fit.network.layers != old.layers
    with warnings.catch_warnings(action="ignore"):
        answers = np.array(old.classes)[plain_predict(fit.network, old.encode(new))]
    assert fit.errors == (answers != new["kind"]).sum()
    (warning,) = fit.warnings
    assert "row 2, column 2 ('colour'): 'blue' was never seen" in warning


def test_a_frozen_encoding_warns_of_new_classes_and_follows_a_renamed_label():
    frame = fruit("old.csv", 1)
    old = train_file("old.csv", **QUICK).network
    frame.rename(columns={"kind": "sort"}).replace("plum", "apple").to_csv("new.csv", index=False)
    with pytest.raises(InputError, match="no column is known to hold the labels"):
        train_file("new.csv", encoding=old, **QUICK)
    fit = train_file("new.csv", encoding=old, label="sort", **QUICK)
    assert "the classes are now ['apple', 'berry', 'melon']" in fit.warnings[0]
    assert predict_file(fit.network, "new.csv").accuracy == (ROWS - fit.errors) / ROWS


def test_only_a_command_that_has_the_flag_advises_bits(cli):
    save("data", 200 * BITS, CLASS)
    train_file("data", encode="thermometer:50,99", **QUICK).network.save("net.json")
    save("small", BITS, CLASS), save("wide", BITS, BITS)
    for name, said in [("small", "another scale"), ("wide", "rows have 16 columns")]:
        assert "--bits" in cli("predict", "net.json", name).stderr
        for flags in (f"{name} --encoding net.json", f"data --encoding net.json --test {name}"):
            stderr = cli(*f"train {flags} --hidden 4 --epochs 1 -o new.json".split()).stderr
            assert said in stderr
            assert "--bits" not in stderr


def test_the_command_retrains_a_network_in_place(cli):
    fruit("old.csv", 1), fruit("new.csv", 2)
    flags = ("-o", "net.json", "--hidden", 4, "--epochs", 3)
    cli("train", "old.csv", *flags)
    old = json.loads(Path("net.json").read_text())
    assert cli("train", "new.csv", "--encoding", "net.json", *flags).status == 0
    new = json.loads(Path("net.json").read_text())
    assert new["encoding"] == old["encoding"]
    assert new["layers"] != old["layers"]


# Folds.


def test_folds_are_stratified_and_each_equals_a_run_of_its_own():
    frame = fruit("all.csv", 1, rows=83)
    options = QUICK | {"holdout": 9, "folds": 4, "seed": 5}
    training = FileTraining("all.csv", options)
    folds = list(training.trainer.folds(4, training.rows, 5))
    is_held_out = np.arange(1, 84) % 9 == 0
    np.testing.assert_array_equal(np.sum(folds, axis=0), ~is_held_out)
    counts = np.array([frame["kind"][fold].value_counts().sort_index() for fold in folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1
    assert not np.array_equal(folds, list(training.trainer.folds(4, training.rows, 6)))

    expected = []
    for fold in folds:
        frame[~fold & ~is_held_out].to_csv("rest.csv", index=False)
        frame[fold].to_csv("fold.csv", index=False)
        expected.append(train_file("rest.csv", seed=5, test="fold.csv", **QUICK).test_accuracy)
    fit = train_file("all.csv", **options)
    assert list(fit.fold_accuracies) == expected
    assert fit.network == train_file("all.csv", **options | {"folds": None}).network


def test_folds_bear_a_cell_that_only_one_of_them_has():
    inputs = BITS.astype(float)
    inputs[3, 4] = np.nan
    labels = np.where(np.arange(ROWS) < 2, 3, CLASS)
    fit = train_file(save("data", inputs, labels), folds=3, **QUICK)
    assert len(fit.fold_accuracies) == 3
    assert "the class 3 has fewer rows (2) than there are folds" in fit.warnings[0]


def test_the_command_prints_its_folds(cli):
    flags = (save("data", BITS, CLASS), "-o", "net.json", "--hidden", 4, "--epochs", 3)
    accuracies = cli("train", *flags, "--folds", 3, "--json").json()["fold_accuracies"]
    line = f"Cross-validated accuracy: {np.mean(accuracies):.2%}, the mean of 3 folds"
    assert line in cli("train", *flags, "--folds", 3).stdout
    assert cli("train", *flags, "--json").json()["fold_accuracies"] is None


# Scores.


@pytest.mark.parametrize("labels", [CLASS, CLASS % 2])
def test_scores_come_from_the_same_layers_and_are_scored_as_saved(cli, labels):
    flags = (save("data", BITS, labels), "--hidden", 2, "--epochs", 2, "--copies", 1, "--json")
    cli("train", *flags, "-o", "plain.json")
    report = cli("train", *flags, "--scores", "-o", "scores.json").json()
    network = Network.load("scores.json")
    assert (network.output, network.layers) == ("scores", Network.load("plain.json").layers)
    scores = plain_predict(network, BITS)
    answers = scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0] > 0
    assert report["errors"] == (answers != labels).sum()
    assert report["confusion"]["train"]["accuracy"] == np.mean(answers == labels)
    assert train(BITS, labels, hidden=[2], epochs=2, scores=True).errors == report["errors"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--folds 1", "--folds must be an integer from 2"),
        ("--folds 61", "data: --folds 61 needs a row for each fold, but there are 60"),
        ("--labels-one-hot 11", "data: --labels-one-hot 11 leaves none of 11 columns"),
        ("--labels-one-hot 2", "are not one-hot"),
        ("--labels-one-hot 3 --label 1", "give only one"),
        ("--labels-one-hot 2 --labels y.npy", "y.npy: the labels have 3 columns"),
        ("--encoding data", "data: damaged, or not a network file"),
        ("--encoding net.json --encode onehot", "--encoding and --encode both set the encoders"),
        ("--copies 3", "--copies must be an integer from 1 to 2"),
    ],
)
def test_refusals(cli, flags, message):
    np.save("y", ONE_HOT)
    data = save("data", BITS, ONE_HOT)
    assert message in cli("train", data, "-o", "net.json", *flags.split()).refusal()


# Arrays.


def test_labels_that_leave_a_class_out_get_a_warning():
    with pytest.warns(UserWarning, match="has 3, though no sample has the class 0"):
        assert train(BITS, BITS[:, 0] + 1, epochs=1).network.shape == (8, 3)
    with warnings.catch_warnings(action="error"):
        train(BITS, CLASS, epochs=1)


def test_masked_labels_are_refused():
    with pytest.raises(InputError, match="masked"):
        train(BITS, np.ma.masked_equal(CLASS, 1), epochs=1)


def test_a_frame_s_columns_are_matched_by_name():
    frame = pd.DataFrame(BITS, columns=list("abcdefgh"))
    network = train(frame, CLASS, hidden=[4], epochs=3).network
    np.testing.assert_array_equal(network.encode(frame.iloc[:, ::-1]), 2 * BITS - 1)
