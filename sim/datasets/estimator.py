"""`ThresholdClassifier`, the scikit-learn estimator."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..encoding.encoders import Bit, Encoder, Encoding, Integer, Threshold
from ..errors import InputError, missing_extra, quote, warn_caller
from ..files import PathLike
from ..model.network import ClassName, Network, with_scales
from ..rules import Resources
from ..rules.user import RuleFunction
from ..tables.levels import equal_steps
from ..tables.rows import table_of
from .prediction import class_indices
from .source import Source
from .trainer import Recipe, Trainer, frozen_encoding

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError:
    raise missing_extra("ThresholdClassifier needs scikit-learn 1.6 or later", "sklearn") from None

_USUAL_HIDDEN = 64
_NO_LABEL = frozenset(["None", "nan", "<NA>", "NaT", "inf", "-inf"])


class ThresholdClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier that encodes columns, and trains binary weights on them.

    It takes arrays, and pandas or polars frames with numbers, text and missing values. A frame's
    columns are matched by name. Each column is encoded as `train_file` would encode it.

    Parameters
    ----------
    hidden : int or sequence of int, optional
        The sizes of the hidden layers, or 0 for none. By default one layer of 64, unless `pairs`
        or a rule other than "ste" is given.
    encode, encoding, copies, keep_case
        As for `train_file`, but the classes are always numbered in sorted order.
    rule, pairs, free_rows, epochs, learning_rate, dropout, epsilon, sweeps, time_limit, threads
        As for `train`.
    image, conv, shift, scales
        As for `train`, but each image is a flat row.
    random_state : int, RandomState or None
        An integer is the `seed` of `train`. Otherwise a seed is drawn, as scikit-learn does.

    Attributes
    ----------
    network_ : Network
        What was learned, with its encoding. It can be saved, exported or built as it is.
    classes_ : array
        The labels, sorted. Class i of the network is `classes_[i]`.
    notes_ : tuple of str
        Choices that might surprise, such as skipped columns.
    n_features_in_, feature_names_in_
        The number of columns, and their names if they had any.

    Examples
    --------
    >>> rows = [[4.1, "green"], [6.3, "red"], [5.2, "green"], [7.0, None]]
    >>> model = ThresholdClassifier(8).fit(rows, ["no", "yes", "no", "yes"])
    >>> model.predict([[6.5, "red"]]).tolist()
    ['yes']
    """

    def __init__(
        self,
        hidden: int | Sequence[int] | None = None,
        *,
        encode: str | Iterable[str] = (),
        encoding: Network | Encoding | PathLike | None = None,
        copies: int | None = None,
        keep_case: bool = False,
        rule: str | RuleFunction | None = None,
        pairs: int | None = None,
        free_rows: bool = False,
        epochs: int | None = None,
        learning_rate: float | None = None,
        dropout: float | None = None,
        epsilon: float = 0.0,
        sweeps: int | None = None,
        time_limit: float | None = None,
        threads: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        image: Sequence[int] | None = None,
        conv: Sequence[tuple[int, int]] | None = None,
        shift: int | None = None,
        scales: bool = False,
    ) -> None:
        self.hidden, self.rule, self.pairs, self.free_rows = hidden, rule, pairs, free_rows
        self.encode, self.encoding, self.keep_case = encode, encoding, keep_case
        self.copies, self.epochs, self.dropout = copies, epochs, dropout
        self.learning_rate, self.epsilon, self.sweeps = learning_rate, epsilon, sweeps
        self.time_limit, self.threads, self.random_state = time_limit, threads, random_state
        self.image, self.conv, self.shift, self.scales = image, conv, shift, scales

    def fit(self, X: Any, y: ArrayLike) -> Self:  # noqa: N803
        """Fit the encoders and train the network. `y` holds a label for each row of `X`."""
        recipe = self._recipe()
        resources = Resources.checked(self.threads, None, self.time_limit)
        frozen, earlier = frozen_encoding(self.encoding)
        classes, truth = _classes(y)
        rows = self._rows(X, reset=True)
        check_consistent_length(rows, truth)
        self._columns = list(getattr(rows, "columns", ()))

        source = Source(
            table_of(rows), frozen=frozen, label_use="absent", progress=resources.progress
        )
        names = list(map(_class_name, classes.tolist()))
        if earlier and list(map(str, earlier)) != list(map(str, names)):
            source.warnings.append(
                f"the classes are numbered as {quote(names)}, but those of `encoding` were "
                f"{quote(list(earlier))}; update whatever reads the answers of `network_`"
            )
        trainer = Trainer(source, names, truth)
        seen, notes = trainer.training_rows(recipe, np.ones(len(truth), np.bool_))
        if frozen is None:
            seen = replace(seen, encoding=_lenient(seen.encoding))
        # Many tables have constant columns, and skipping those loses nothing.
        usual = "Skipped as constant", "Each row is an image"
        surprises = [note for note in notes if not note.startswith(usual)]
        for line in (*source.warnings, *surprises, *seen.warnings):
            warn_caller(line)
        self.network_ = trainer.fit(recipe, seen, resources).network
        self.classes_, self.notes_ = classes, tuple(notes)
        return self

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        """Give the label of each row, which is the answer of `network_` and of its hardware."""
        bits = self._bits(X)
        return np.asarray(self.classes_[class_indices(self.network_, self.network_.predict(bits))])

    def decision_function(self, X: Any) -> NDArray[np.float64]:  # noqa: N803
        """Give the network's integer scores, with a fraction added that settles ties as it does.

        Two classes have one score for each row, which is above 0 for `classes_[1]`.
        """
        bits, network = self._bits(X), self.network_
        plain = network.replace(output="scores", tie_order=None, scales=None, biases=None)
        scores = with_scales(network, plain.predict(bits)).astype(np.float64)
        units = scores.shape[1]
        if units == 1:
            return scores[:, 0]
        ranks = np.argsort(network.tie_order or range(units))
        return np.asarray(scores + (units - 1 - ranks) / units)

    def _recipe(self) -> Recipe:
        hidden: object = self.hidden
        if hidden is None and self.pairs is None and self.rule in (None, "ste"):
            hidden = _USUAL_HIDDEN
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(1 << 31)
        sizes = [hidden] if isinstance(hidden, numbers.Integral) else hidden
        return Recipe.of(self.get_params() | {"hidden": sizes, "seed": seed})

    def _bits(self, rows: Any) -> NDArray[np.signedinteger[Any]]:
        check_is_fitted(self, "network_")
        if self._columns and set(getattr(rows, "columns", ())) == set(self._columns):
            rows = rows[self._columns]
        rows = self._rows(rows, reset=False)
        if hasattr(self, "feature_names_in_") and not hasattr(rows, "columns"):
            # An array has the columns in the order of `fit`, which a given encoding may not.
            rows = dict(zip(self.feature_names_in_, rows.T, strict=True))
        return self.network_.encode(rows)

    def _rows(self, rows: Any, *, reset: bool) -> Any:
        """Check the rows as scikit-learn does, but leave their text and their gaps alone."""
        if hasattr(rows, "toarray"):  # A sparse matrix.
            rows = rows.toarray()
        elif np.ma.isMaskedArray(rows):
            rows = rows.tolist()  # None where a value is masked.
        if not hasattr(rows, "columns"):
            # As objects, a list's numbers stay numbers beside its text.
            dtype = object if isinstance(rows, list | tuple) else None
            rows = check_array(rows, dtype=dtype, ensure_all_finite=False, estimator=self)
        return validate_data(self, rows, reset=reset, skip_check_array=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.string = inputs.sparse = True
        return tags


def _classes(y: ArrayLike | None) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The different labels in sorted order, and each row's index among them."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    labels = column_or_1d(np.asarray(y), warn=True)
    # A list holds None for a masked label, and keeps a NaN among texts apart from them.
    listed: list[object] = np.ma.asarray(y, object).ravel().tolist()
    for index, label in enumerate(listed):
        if not isinstance(label, str) and str(label) in _NO_LABEL:
            raise InputError(f"y[{index}] is {label}; give the row a label, or leave it out")
    try:
        classes, truth = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("y mixes labels that cannot be sorted; make them all text") from None
    if 2 * len(classes) > len(labels):  # Then they may be measurements.
        check_classification_targets(labels)
    if len(classes) == 1:
        raise InputError(f"y has only one class, {quote(classes[0])}; add rows of another")
    return classes, truth


def _class_name(label: object) -> ClassName:
    """A network's classes are integers or texts."""
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label if type(label) is int else str(label)


def _lenient(encoding: Encoding) -> Encoding:
    """Let bits and integers take a gap or another number too, as a fold of the rows may hold."""
    lenient: dict[Encoder, Encoder] = {Bit(): Threshold(0.5)}
    for each in set(encoding.columns):
        if isinstance(each, Integer):
            count = each.high - each.low + 1
            lenient[each] = equal_steps(each.input_range, each.low, count, None, None)
    return replace(encoding, columns=tuple(lenient.get(each, each) for each in encoding.columns))
