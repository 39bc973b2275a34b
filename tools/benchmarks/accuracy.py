"""Cross-validated accuracy beside scikit-learn's MLP, on the same folds and with as many units."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...sim.datasets.training import FileTraining
from ...sim.model.network import copies_of
from .measuring import OURS, Comparison, require

_Table = tuple[NDArray[Any], NDArray[Any]]

_UNITS, _FOLDS = 64, 5
_BUNDLED = ("wine", "breast_cancer", "digits", "iris")
_TREES = 3


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    """Each figure is the mean of the folds. threshnet is given the hidden units and no more."""
    for name in _BUNDLED[:1] if quick else _BUNDLED:
        table = getattr(require("sklearn.datasets"), f"load_{name}")(return_X_y=True)
        yield _compare(name.replace("_", " "), table, seed, quick)
    for number in range(1, 1 + (1 if quick else _TREES)):
        table = tree_table(np.random.default_rng([seed, number]), 300 if quick else 3000)
        yield _compare(f"tree {number}", table, seed, quick)


def tree_table(rng: np.random.Generator, rows: int) -> _Table:
    """36 fair bits a row, labelled by a random tree of depth 4 that asks only for the first 10."""
    x, leaves = rng.integers(0, 2, (rows, 36)), 16
    asked = rng.integers(0, 10, leaves)
    node = np.ones(rows, np.intp)  # The children of node n are 2n and 2n + 1.
    while node[0] < leaves:
        node = 2 * node + x[np.arange(rows), asked[node]]
    return x, rng.permutation(leaves)[node - leaves] % 2


def _compare(name: str, table: _Table, seed: int, quick: bool) -> Comparison:
    options = {"hidden": [_UNITS], "seed": seed} | ({"epochs": 20} if quick else {})
    with TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "table.npz"), x=table[0], y=table[1])
        training = FileTraining(path, options)
        trainer, rows = training.trainer, training.rows
        folds = list(trainer.folds(_FOLDS, rows, seed))
        ours = [trainer.validate(training.recipe, rows, fold, training.resources) for fold in folds]
    figures = {
        f"% {OURS}": 100 * fmean(accuracy for _, accuracy in ours),
        "% MLP": 100 * fmean(_mlp_accuracy(table, fold, seed, quick) for fold in folds),
        "inputs": max(network.inputs for network, _ in ours),
        "doubled": sum(copies_of(network) == 2 for network, _ in ours),
    }
    return Comparison(name, f"{_FOLDS} folds", figures)


def _mlp_accuracy(table: _Table, fold: NDArray[np.bool_], seed: int, quick: bool) -> float:
    x, y = table
    mlp = require("sklearn.neural_network").MLPClassifier(
        (_UNITS,), max_iter=20 if quick else 500, random_state=seed % 2**32
    )
    scaler = require("sklearn.preprocessing").StandardScaler().fit(x[~fold])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", require("sklearn.exceptions").ConvergenceWarning)
        mlp.fit(scaler.transform(x[~fold]), y[~fold])
    return float(mlp.score(scaler.transform(x[fold]), y[fold]))
