"""The designs to choose from: a grid of encodings, hidden sizes and copies, cut to a board."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from math import isqrt
from typing import Any

import numpy as np

from ...boards import BoardInfo, DoesNotFitError
from ...boards.bitstream.advice import refusal
from ...boards.bitstream.fit import CoreRequest, first_design, leaves_room
from ...hdl.toolchain.chips import Chip
from ...sim import InputError, Network
from ...sim.datasets.trainer import Recipe
from ...sim.datasets.training import FileTraining
from ...sim.encoding import Encoding
from ...sim.errors import argument
from ...sim.model.bits import random_signs
from ...sim.model.network import shape_text
from ...sim.rules.ste import StraightThrough
from ...sim.rules.ste_folding import layer_of
from ...sim.rules.ste_model import TOP_SCALE
from ...sim.tables.choosing import EncoderRequest

_LEVELS = (1, 2, 4, 8, 16)
_HIDDEN = ((), (4,), (8,), (16,), (32,), (64,), (128,), (256,), (512,))
_USUAL_HIDDEN = (32,)
# Encodings whose widths differ by less than this factor are not both tried.
_FINEST_STEP = 1.2
# A quarter of ste's usual epochs does about as well, and pays for four times as many designs.
_SHORTENING = 4

Place = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Proposal:
    """A design that has not been trained.

    `levels` is None for the encoders that `train` would use without a board. `place` counts the
    steps from the usual design, along each axis of the grid. `work` is as in `Rule.work`.
    """

    recipe: Recipe
    levels: int | None
    place: Place
    work: int

    @property
    def copies(self) -> int:
        return self.recipe.setup.copies or 1

    @property
    def shape(self) -> tuple[int, ...]:
        bits, *units = self.recipe.setup.shape
        return (bits * self.copies, *units)

    @property
    def matrices(self) -> list[tuple[int, int]]:
        """The units and the fan-in of each layer."""
        sizes = enumerate(self.recipe.setup.sizes)
        return [(size.units, size.fan_in * (1 if k else self.copies)) for k, size in sizes]

    @property
    def weights(self) -> int:
        return sum(units * fan_in for units, fan_in in self.matrices)

    def steps_from(self, place: Place) -> int:
        return sum(abs(mine - theirs) for mine, theirs in zip(self.place, place, strict=True))


def fitting_proposals(training: FileTraining, board: BoardInfo, chip: Chip) -> list[Proposal]:
    """Those that fit with random weights, fewest weights first. What the user gave stays fixed."""
    grid = sorted(_grid(training), key=lambda each: each.weights)
    if not first_design(smallest := _stand_in(grid[0]), CoreRequest(), chip):
        raise DoesNotFitError(
            f"even as {shape_text(smallest.shape)}, {refusal(smallest, CoreRequest(), board, chip)}"
            f"; {_how_to_shrink(training)}"
        )

    def is_too_large(proposal: Proposal) -> bool:
        with suppress(InputError):  # It is beyond any core.
            return not leaves_room(_stand_in(proposal), CoreRequest(), chip)
        return True

    return grid[: bisect_left(grid, True, lo=1, key=is_too_large)]


def _grid(training: FileTraining) -> list[Proposal]:
    asked, frozen = training.recipe, training.trainer.source.frozen
    usual = training.trainer.encoding(asked, training.rows)[0]
    encodings = _encodings(training, usual)
    widths = _steps(sorted(encodings), next(iter(encodings)))
    hidden = asked.setup.hidden
    sizes = _steps(_HIDDEN, _USUAL_HIDDEN) if hidden is None else [(0, hidden)]
    # Two copies would double the busiest layer of a convolutional network.
    fixed_copies = asked.setup.copies or (frozen and frozen.copies) or int(bool(asked.setup.conv))
    all_copies = [(0, fixed_copies)] if fixed_copies else _steps((1, 2), 1)
    setup = replace(
        asked.setup, classes=len(training.trainer.classes), input_range=usual.input_range
    )
    rows, grid = int(training.rows.sum()), []
    for (x, width), (y, size), (z, copies) in product(widths, sizes, all_copies):
        shaped = replace(setup, inputs=width, hidden=size, copies=copies)
        usual_epochs = StraightThrough().with_defaults(shaped, rows).epochs or 0
        options = {"epochs": max(usual_epochs // _SHORTENING, 1), **asked.rule_options}
        recipe = replace(_with_levels(asked, encodings[width]), setup=shaped, rule_options=options)
        work = StraightThrough(epochs=options["epochs"]).work(shaped, rows)
        grid.append(Proposal(recipe, encodings[width], (x, y, z), work))
    return grid


def _steps(axis: Sequence[Any], usual: object) -> list[tuple[int, Any]]:
    """Number the values along an axis, so that the usual one is 0."""
    return list(enumerate(axis, -axis.index(usual)))


def _encodings(training: FileTraining, usual: Encoding) -> dict[int, int | None]:
    """For each number of inputs that an encoding gives, its levels. The usual one is first."""
    trainer, asked = training.trainer, training.recipe

    def width(levels: int | None) -> int:
        inputs = trainer.encoding(_with_levels(asked, levels), training.rows)[0].width
        return replace(asked.setup, inputs=inputs).inputs

    found: dict[int, int | None] = {usual.width // usual.copies: None}
    for levels in () if trainer.source.frozen or usual.input_range else _LEVELS:
        with suppress(InputError):  # There are too many bits, in all or for a convolution.
            bits = width(levels)
            if all(max(bits, other) >= _FINEST_STEP * min(bits, other) for other in found):
                found[bits] = levels
    return found


def _with_levels(recipe: Recipe, levels: int | None) -> Recipe:
    """The user's own requests come last, and so prevail."""
    ours = [EncoderRequest("thermometer", levels=levels)] if levels else []
    return replace(recipe, requests=[*ours, *recipe.requests])


def _stand_in(proposal: Proposal) -> Network:
    rng, setup = np.random.default_rng(0), proposal.recipe.setup
    layers, largest = [], max(map(abs, setup.input_range or (1,)))
    for index, (units, fan_in) in enumerate(proposal.matrices):
        spread = isqrt(fan_in) * (1 if index else (largest + 1) // 2)
        thresholds = rng.integers(-spread, spread, units)
        layers.append(layer_of(setup, index, random_signs(rng, units, fan_in), thresholds))
    if setup.classes == 2 or not setup.scales:
        if setup.scores:
            return Network(layers, "scores")
        return Network(layers, "argmax" if setup.classes > 2 else "bits")
    scales = rng.integers(1, TOP_SCALE, units, endpoint=True)
    layers[-1] = layer_of(setup, index, layers[-1].weights)
    return Network(layers, "argmax", scales=scales, biases=scales * thresholds)


def _how_to_shrink(training: FileTraining) -> str:
    if training.recipe.setup.hidden:
        return f"to try smaller ones, leave out {argument('hidden')}"
    if training.recipe.setup.conv:
        return f"give {argument('conv')} fewer channels, or use smaller images"
    if training.trainer.source.frozen:
        return f"to try fewer inputs, leave out {argument('encoding')}"
    return f"for fewer inputs, skip columns with {argument('encode', 'COLUMN=skip')}"
