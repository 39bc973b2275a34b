"""Training a network on a data file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from ..convolution import Convolution, Window
from ..encoding import Bit, Encoding
from ..errors import InputError, argument, check_integer, quote
from ..files import PathLike
from ..limits import MAX_CLASSES
from ..model.network import ClassName, Network
from ..progress import Progress
from ..rules import Fit, Resources, train
from ..rules.user import RuleFunction
from ..tables.columns import Column, Dataset, open_for
from ..tables.labels import read_label_file
from ..tables.table import MAX_ROWS
from .prediction import Confusion, confusion
from .source import Source, label_notes, one_hot_warnings
from .trainer import EncodedRows, Recipe, Trainer, frozen_encoding, packed_rows

MAX_FOLDS = 1_000

# The "train" rows and any "holdout" and "test" rows, and the notes on their encoding.
_Sets = tuple[dict[str, EncodedRows], list[str]]


@dataclass(frozen=True)
class FileFit(Fit):
    """A network trained on a data file, with how the file was read and how the network scores.

    It has every attribute of `Fit`. The network holds the file's encoding and its class names.

    Attributes
    ----------
    reading : str
        How the file was read, in one line.
    label_column : int or None
        The column that held the labels, counted from 1. None if they were stored apart.
    notes : tuple of str
        Choices that might surprise, such as skipped columns.
    warnings : tuple of str
        What may be wrong, such as a row taken for a title, or a category not seen in training.
    confusion : dict
        The confusion on the "train" rows, and on the "holdout" and "test" rows if there are any.
    fold_accuracies : tuple of float or None
        With `folds`: the accuracy on each fold, of a network that was trained on the others.
    """

    reading: str
    label_column: int | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    confusion: dict[str, Confusion]
    fold_accuracies: tuple[float, ...] | None = None

    @property
    def holdout_accuracy(self) -> float | None:
        """The fraction of the held-out rows that the network gets right, if there were any."""
        return self.confusion["holdout"].accuracy if "holdout" in self.confusion else None

    @property
    def test_accuracy(self) -> float | None:
        """The accuracy on the test file, or without one, on the held-out rows."""
        test = self.confusion.get("test")
        return test.accuracy if test else self.holdout_accuracy


def train_file(
    path: PathLike,
    rule: str | RuleFunction | None = None,
    pairs: int | None = None,
    seed: int = 0,
    *,
    label: Column | None = None,
    labels: PathLike | None = None,
    header: bool | None = None,
    encode: str | Iterable[str] = (),
    keep_case: bool = False,
    holdout: int | None = None,
    test: PathLike | None = None,
    test_labels: PathLike | None = None,
    labels_one_hot: int | None = None,
    encoding: Network | Encoding | PathLike | None = None,
    copies: int | None = None,
    folds: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> FileFit:
    """Read a labelled table, encode its columns, and train a network on them.

    Parameters
    ----------
    path : path
        A CSV, Excel, ODS, Parquet, ARFF, LIBSVM, IDX, NPY or NPZ file.
    rule, pairs, seed, progress, **options
        As for `train`. `options` are its other keyword arguments, such as `hidden` and `conv`.
        In place of `input_range`, give `encode="integer"`.
    label : str or int, optional
        The label's column, by name or by position from 1. By default the last.
    labels : path, optional
        A file of labels, one to a row, for a table that has none.
    header : bool, optional
        Whether the first row names the columns. By default its cells decide.
    encode : str or iterable of str
        Encoders in place of the automatic ones, each as "KIND" or "COLUMN=KIND".
    keep_case : bool
        Whether categories and classes that differ only in case are different.
    holdout : int, optional
        K keeps every K-th row from the encoders and the rule, and scores the network on those.
    test, test_labels : path, optional
        A second file on which to score the network, and its labels if it has none. By default,
        the test arrays of an NPZ file that has them.
    labels_one_hot : int, optional
        K says that the last K columns are the class, with a 1 in one of them.
    encoding : Network, path or Encoding, optional
        Keep this encoding instead of fitting one. A network's order of classes is kept too.
    copies : {1, 2}, optional
        How often each input bit is presented. With 2, ste can give it the weight 0. By default
        as in `encoding`, or else whichever does better.
    folds : int, optional
        K first cross-validates in K stratified folds of the training rows.

    Returns
    -------
    FileFit
        Its network can predict from rows of the same layout.

    Raises
    ------
    InputError
        If a file cannot be read, or an option is wrong.
    """
    arguments = dict(locals())
    del arguments["path"], arguments["options"]
    training = FileTraining(path, arguments | options)
    return training.run(training.recipe)


class FileTraining:
    """A file that has been read, on which recipes can be tried and then one can be `run`.

    `arguments` are any of the keyword arguments of `train_file`.

    Attributes
    ----------
    recipe, resources, folds
        What the arguments ask for.
    trainer, rows
        The table, and the mask of its rows that are not held out.
    """

    def __init__(self, path: PathLike, arguments: Mapping[str, Any]) -> None:
        known = {*signature(train_file).parameters, *signature(train).parameters}
        if unknown := arguments.keys() - (known - {"x", "y", "input_range", "path", "options"}):
            raise TypeError(f"train_file() got an unexpected keyword argument {min(unknown)!r}")
        # All that can be checked without the data is checked before it is read.
        self._given = given = arguments.get
        self.resources = Resources.checked(given("threads"), given("progress"), given("time_limit"))
        self.recipe = Recipe.of(arguments)
        self.folds = _count(argument("folds"), given("folds"), MAX_FOLDS)
        self._one_hot = _count(argument("labels_one_hot"), given("labels_one_hot"), MAX_CLASSES)
        name = f"{argument('holdout')} holds out every K-th row, so K"
        self._holdout = _count(name, given("holdout"), MAX_ROWS)
        if given("test_labels") is not None and given("test") is None:
            raise InputError(
                f"{argument('test_labels')} are the labels of a test file; "
                f"give {argument('test')} too"
            )
        if self._one_hot and given("label") is not None:
            raise InputError(
                f"{argument('label')} and {argument('labels_one_hot')} both say where the labels "
                "are; give only one"
            )
        frozen, earlier_classes = frozen_encoding(given("encoding"))

        source = Source(
            path,
            label=given("label"),
            labels=given("labels"),
            header=given("header"),
            one_hot=self._one_hot,
            frozen=frozen,
            progress=self.resources.progress,
        )
        self._warnings = list(source.warnings)
        classes, self._notes = self._classes(source, earlier_classes)
        self._test = given("test")
        if self._test is None and (arrays := source.table.test_arrays):
            if not Path(path).is_file():
                raise InputError(f"{path}: {arrays} cannot be read from a pipe; save it to a file")
            self._test = path
            self._notes.append(f"The test rows are the file's arrays {arrays}")
        self.trainer = Trainer(source, classes, source.labels.indices(classes))
        self.rows = np.ones(source.rows, np.bool_)
        if self._holdout:
            self.rows[self._holdout - 1 :: self._holdout] = False
            if self.rows.all():
                raise InputError(
                    f"{source.table.source}: {argument('holdout', self._holdout)} holds out none "
                    f"of {source.rows:,} rows; give a smaller number"
                )

    def _classes(
        self, source: Source, earlier: Sequence[ClassName]
    ) -> tuple[Sequence[ClassName], list[str]]:
        """The classes, and notes. `earlier` ones keep their numbers, on which hardware relies."""
        if earlier and not source.labels.strangers(earlier):
            return earlier, []
        classes, notes = source.labels.classes(keep_case=self.recipe.keep_case)
        if earlier:
            self._warnings.append(
                f"the classes are now {quote(classes)}, but those of {argument('encoding')} were "
                f"{quote(list(earlier))}; update whatever reads the network's answers"
            )
        return classes, notes

    def run(self, recipe: Recipe) -> FileFit:
        """Cross-validate if that was asked for, train on all training rows, and score."""
        # Encoded now, so that a wrong test file does not cost a whole training run.
        sets = self.encode(recipe)
        if not self.folds:
            return self.fit(recipe, sets, self.resources)
        resources = self.resources._replace(time_limit=self.resources.time_limit / (self.folds + 1))
        accuracies = self.trainer.cross_validate(recipe, self.rows, self.folds, resources)
        return replace(self.fit(recipe, sets, resources), fold_accuracies=tuple(accuracies))

    def encode(self, recipe: Recipe) -> _Sets:
        """Fit the encoders, and encode the training rows and any that are to be scored."""
        seen, notes = self.trainer.training_rows(recipe, self.rows)
        sets = {"train": seen}
        if self._holdout:
            sets["holdout"] = self.trainer.encoded(seen.encoding, ~self.rows)
        if self._test is not None:
            sets["test"] = self._test_rows(self._test, seen.encoding)
        return sets, notes

    def fit(self, recipe: Recipe, encoded: _Sets, resources: Resources) -> FileFit:
        """Train on all training rows, and score."""
        sets, encoding_notes = encoded
        seen, source = sets["train"], self.trainer.source
        fit = self.trainer.fit(recipe, seen, resources)
        network = self._finished(fit.network)
        guessed = label_notes(source) if self._given("label") is None else ()
        if recipe.setup.copies is None and network.inputs > seen.encoding.width:
            encoding_notes = [
                *encoding_notes,
                "Two copies of each bit, which let a unit ignore it, did better in a rehearsal; "
                f"for one, give {argument('copies', 1)}",
            ]
        noticed = (line for rows in sets.values() for line in rows.warnings)
        return FileFit(
            **vars(replace(fit, network=network)),
            reading=source.table.reading,
            label_column=None
            if source.label is None or self._given("labels")
            else source.label + 1,
            notes=(*self._notes, *guessed, *encoding_notes),
            warnings=(*self._warnings, *self._label_warnings(seen), *noticed),
            confusion={
                name: confusion(network, rows.patterns, rows.truth) for name, rows in sets.items()
            },
        )

    def _finished(self, network: Network) -> Network:
        """Record how the file was read, and drop an encoding that says nothing."""
        reading = {"holdout": self._holdout, "labels_one_hot": self._one_hot}
        provenance = network.provenance | {key: x for key, x in reading.items() if x}
        says_nothing = network.encoding == Encoding([Bit()] * network.inputs)
        encoding = None if says_nothing else network.encoding
        return network.replace(encoding=encoding, provenance=provenance)

    def _label_warnings(self, seen: EncodedRows) -> Iterator[str]:
        classes = self.trainer.classes
        yield from one_hot_warnings(self.trainer.source, seen.encoding)
        counts = np.bincount(seen.truth, minlength=len(classes))
        if counts.max() == len(seen.truth):
            yield (
                f"every row has the label {quote(classes[seen.truth[0]])}, but a network is no set "
                "or block list: half or more of all other inputs get that answer too; add rows of "
                "another label"
            )
        elif self.folds and counts.min() < self.folds:
            rarest = quote(classes[int(counts.argmin())])
            yield (
                f"the class {rarest} has fewer rows ({counts.min():,}) than there are folds, "
                "so some folds lack it; add rows, or use fewer folds"
            )

    def _pixel_order(self) -> Convolution | None:
        """A layer that takes the training images, to which a test file's axes are matched."""
        if (picture := self.recipe.setup.picture) is None:
            return None
        image = picture.height, picture.width, picture.colours
        return Convolution(image, Window(1), channels_first=picture.channels_first)

    def _test_rows(self, path: PathLike, encoding: Encoding) -> EncodedRows:
        classes, labels = self.trainer.classes, self._given("test_labels")
        given = None
        if labels is not None:
            given = read_label_file(labels, classes, one_hot=bool(self._one_hot))
        with open_for(path, encoding, classes, self._given("header")) as table:
            one_hot = classes if self._one_hot else ()
            # Of the training file's own test arrays, a note has told already.
            table = table if self._given("test") is not None else replace(table, warnings=())
            once = replace(encoding, copies=1)
            dataset = Dataset(table, once, one_hot=one_hot, convolution=self._pixel_order())
            if given is None and not dataset.labelled:
                raise InputError(
                    f"{path}: there are no labels to test against; add their column, "
                    f"or give {argument('test_labels')}"
                )
            patterns = packed_rows(dataset.inputs(), table.source, self.resources.progress)
            truth = dataset.labels(given, len(patterns), classes)
        return EncodedRows(encoding, patterns, truth.indices(classes), dataset.warnings(classes))


def _count(name: str, value: object, most: int) -> int | None:
    return None if value is None else check_integer(name, value, 2, most)
