"""Training on some rows of a table and scoring on others, as often as a caller needs."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..encoding import Encoding
from ..errors import InputError, argument, naming, quote
from ..files import PathLike
from ..kernels.runtime.threefry import LABEL_STREAM
from ..model.bits import pack
from ..model.network import ClassName, Network, copies_of, encoding_of
from ..progress import Progress
from ..rules import Fit, Resources, Samples, Setup, given_options
from ..rules.images import Picture, check_rows
from ..rules.registry import choose_rules
from ..rules.rule import Patterns
from ..rules.training import train_packed
from ..rules.user import RuleFunction, loaded_rule
from ..tables.applying import Inputs, TableEncoder
from ..tables.choosing import EncoderRequest, parse_requests
from ..tables.table import Mask
from .prediction import confusion
from .source import Source, fit_encoding

MAX_PACKED_BYTES = 1 << 30


@dataclass(frozen=True)
class Recipe:
    """How rows become a network. The table decides the `inputs` and `classes` of the `setup`."""

    setup: Setup
    rule: str | RuleFunction | None
    rule_options: Mapping[str, Any]
    requests: Sequence[EncoderRequest]
    keep_case: bool

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """Pick the recipe from the arguments of `train_file`, and check it."""
        requests = parse_requests(arguments.get("encode") or ())
        if requests and arguments.get("encoding") is not None:
            raise InputError(
                f"{argument('encoding')} and {argument('encode')} both set the encoders; "
                "give only one"
            )
        setup = Setup.of(arguments, inputs=1, copies=arguments.get("copies"))
        keep_case = bool(arguments.get("keep_case"))
        rule = loaded_rule(arguments.get("rule"))
        return cls(setup, rule, given_options(arguments), requests, keep_case)


def frozen_encoding(
    given: Network | Encoding | PathLike | None,
) -> tuple[Encoding | None, Sequence[ClassName]]:
    """What the argument `encoding` stands for, and the classes of its network if it has any."""
    if given is None or isinstance(given, Encoding):
        return given, ()
    if not isinstance(given, Network | str | os.PathLike):
        raise InputError(
            f"{argument('encoding')} must be a Network, its file or an Encoding, not {quote(given)}"
        )
    network = given if isinstance(given, Network) else Network.load(given)
    return encoding_of(network), network.classes or ()


@dataclass(frozen=True)
class EncodedRows:
    """Rows as bits or integers, with each once however many copies the encoding gives.

    `truth` has each row's class index, and `warnings` what was noticed in the cells.
    """

    encoding: Encoding
    patterns: Patterns
    truth: NDArray[np.integer]
    warnings: Sequence[str]


@dataclass(frozen=True)
class Trainer:
    """A table and the class index of each of its rows. A `Mask` picks the rows to work on."""

    source: Source
    classes: Sequence[ClassName]
    truth: NDArray[np.integer]

    def training_rows(self, recipe: Recipe, rows: Mask) -> tuple[EncodedRows, list[str]]:
        """Encode rows by encoders fitted to them, or by the frozen ones. Also return notes."""
        encoding, notes = self.encoding(recipe, rows)
        return self.encoded(encoding, rows, is_fitted=not self.source.frozen), notes

    def encoding(self, recipe: Recipe, rows: Mask) -> tuple[Encoding, list[str]]:
        """The frozen encoding, or else one that is fitted to these rows, and notes."""
        source, image = self.source, recipe.setup.image
        encoding, notes = source.frozen, list[str]()
        if encoding is None:
            encoding, notes = fit_encoding(
                source, recipe.requests, rows, keep_case=recipe.keep_case, as_image=bool(image)
            )
        if image:
            with naming(source.table.source):
                notes.append(_image_note(encoding, image, source.table.axes))
        return encoding, notes

    def encoded(self, encoding: Encoding, rows: Mask, *, is_fitted: bool = False) -> EncodedRows:
        """Encode rows. `is_fitted` says that the encoders were fitted to these very rows."""
        table = self.source.table
        encoder = TableEncoder(replace(encoding, copies=1), table, self.source.columns)
        parts = (bits for block in self.source.blocks(rows) for bits in encoder.encode(block))
        patterns = packed_rows(parts, table.source, lambda _: None)
        warnings = encoder.warnings() if self.source.frozen else list(encoder.unseen.lines())
        if is_fitted:  # Then only a missing value is unseen: a shared encoder has no bit for it.
            warnings = [
                f"{table.place(first.row, first.column - 1)}: the value is missing; it counts as "
                f"the median, as do all {encoder.unseen.cells:,} under a fixed threshold"
                for first in encoder.unseen.listed()[:1]
            ]
        return EncodedRows(encoding, patterns, self.truth[rows], warnings)

    def fit(self, recipe: Recipe, rows: EncodedRows, resources: Resources) -> Fit:
        """Train a network, which gets the rows' encoding and the names of the classes."""
        encoding, count = rows.encoding, len(self.classes)
        inputs, input_range = replace(encoding, copies=1).width, encoding.input_range
        setup = replace(recipe.setup, inputs=inputs, input_range=input_range, classes=count)
        if self.source.frozen and setup.copies is None:
            setup = replace(setup, copies=encoding.copies)
        rules = choose_rules(recipe.rule, setup, **recipe.rule_options)
        truth = rows.truth.astype(np.int16)
        targets = truth if count > 2 else (2 * truth - 1).astype(np.int8)
        fit = train_packed(Samples(rows.patterns, targets), rules, setup, resources)
        encoding = replace(encoding, copies=copies_of(fit.network))
        network = fit.network.replace(classes=self.classes, encoding=encoding)
        return replace(fit, network=network)

    def folds(self, count: int, rows: Mask, seed: int) -> Iterator[Mask]:
        """Deal the rows out to `count` folds at random, class by class."""
        from ..kernels.trials.draws import stream_words  # Loads numba.

        indices = np.flatnonzero(rows)
        if count > len(indices):
            raise InputError(
                f"{self.source.table.source}: {argument('folds', count)} needs a row for each "
                f"fold, but there are {len(indices):,} to train on; give a smaller number"
            )
        draws = stream_words(seed, 0, LABEL_STREAM, len(indices))
        dealt = indices[np.lexsort((draws, self.truth[indices]))]
        for number in range(count):
            fold = np.zeros(len(rows), np.bool_)
            fold[dealt[number::count]] = True
            yield fold

    def validate(
        self, recipe: Recipe, rows: Mask, fold: Mask, resources: Resources
    ) -> tuple[Network, float]:
        """Train a network on the `rows` outside `fold`. Return it, and its accuracy on `fold`."""
        try:
            seen, _ = self.training_rows(recipe, rows & ~fold)
            unseen = self.encoded(seen.encoding, fold)
        except InputError:
            # A rare cell, such as the only gap in a column of bits, decides the kind of encoder.
            encoding = self.training_rows(recipe, rows)[0].encoding
            seen, unseen = self.encoded(encoding, rows & ~fold), self.encoded(encoding, fold)
        network = self.fit(recipe, seen, resources).network
        return network, confusion(network, unseen.patterns, unseen.truth).accuracy

    def cross_validate(
        self, recipe: Recipe, rows: Mask, count: int, resources: Resources
    ) -> list[float]:
        """The accuracy on each of `count` folds of the rows. The time limit is for each fold."""
        accuracies = []
        for number, fold in enumerate(self.folds(count, rows, recipe.setup.seed), 1):
            name = f"fold {number} of {count}"
            with naming(name):
                accuracies.append(self.validate(recipe, rows, fold, within(resources, name))[1])
        return accuracies


def _image_note(encoding: Encoding, image: Sequence[int], axes: Sequence[int]) -> str:
    """Check that the encoding makes such images, and say how they are read."""
    pixels = [encoder for encoder in encoding.columns if encoder.width]
    check_rows(image, len(pixels), axes)
    picture = Picture.of(image, len(pixels))
    by_place = np.array(pixels, object).reshape(picture.axes)
    if not (by_place == by_place[:, :1, :1]).all() or len({each.width for each in pixels}) > 1:
        raise InputError(
            f"{argument('image')} needs one encoder for all pixels of a channel, with as many bits "
            f"in each channel; leave out {argument('encoding')}"
        )
    order = "one after the other" if picture.channels_first else "side by side in each pixel"
    channels = f", with {picture.colours:,} channels {order}" * (picture.colours > 1)
    return f"Each row is an image {picture.height:,} high and {picture.width:,} wide{channels}"


def within(resources: Resources, stage: str) -> Resources:
    """Put the name of a stage before each note of progress."""
    return resources._replace(progress=lambda note: resources.progress(f"{stage}, {note}"))


def packed_rows(parts: Iterable[Inputs], source: str, progress: Progress) -> Patterns:
    """Join blocks of encoded rows. Bits are packed, and integers stay as they are."""
    # One growing buffer, since joining blocks at the end would hold everything twice.
    buffer, rows, kind = bytearray(), 0, np.dtype(np.uint64)
    for inputs in parts:
        patterns = pack(inputs) if inputs.dtype == np.bool_ else inputs
        buffer += patterns.tobytes()
        rows, kind = rows + len(patterns), patterns.dtype
        if len(buffer) > MAX_PACKED_BYTES:
            raise InputError(
                f"{source}: more than {8 * MAX_PACKED_BYTES:,} input bits; use fewer rows"
            )
        progress(f"{rows:,} rows of {source}")
    return np.frombuffer(buffer, kind).reshape(rows, -1)
