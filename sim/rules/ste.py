"""The rule `ste`: gradient descent through the signs, for any depth and number of classes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from ..errors import InputError, argument, check_below, check_between, check_integer
from ..limits import MAX_LAYERS, MAX_REACH
from ..model.network import Network
from .rule import MAX_SWEEPS, Fitted, Resources, Rule, Samples, Setup, option

if TYPE_CHECKING:
    from .ste_descent import Descent

MAX_WEIGHTS = 1 << 24
MAX_SIGNALS = 1 << 17
MAX_PRODUCTS = 1 << 28
_BATCH_SAMPLES = 100

_LEARNING_RATE = 0.05
_USUAL_EPOCHS, _MOST_EPOCHS = 30, 2_000
_FEWEST_STEPS, _MOST_STEPS = 6_000, 30_000
# The default's limit on steps times products, which takes a few minutes.
_MOST_UPDATES = 2 * 10**10
_MOST_DROPOUT = 0.5
_ESSENTIAL_INPUTS = 64
# Shifts disturb the inputs too, so they leave this share of the dropout.
_DROPOUT_WITH_SHIFTS = 1 / 4
# By default, an image moves by a pixel for each so many of its shorter side.
_SIDE_A_SHIFT = 24

# A rehearsal has this share of the usual steps, and of the time limit.
_REHEARSAL_SHARE = 1 / 8
# It asks whether the data have columns to ignore, which layers of this width can tell.
_MOST_REHEARSAL_UNITS = 64
# Rehearsals are judged on a quarter of the rows, up to this many.
_MOST_JUDGING_ROWS = 1 << 12
# Two copies must be right on this share of those rows more, and by this many standard deviations.
_LEAST_GAIN, _LEAST_DEVIATIONS = 0.01, 2


@dataclass(frozen=True)
class StraightThrough(Rule):
    """Each weight is the sign of a real number, which Adam moves as if the sign had a slope."""

    name = "ste"
    builds = ("neuron", "hidden", "classes")
    is_general = True

    epochs: int | None = option(None, check_integer, 1, MAX_SWEEPS)
    learning_rate: float | None = option(None, check_between, 0, 10)
    dropout: float | None = option(None, check_below, 1)
    shift: int | None = option(None, check_integer, 0, MAX_SIGNALS)

    def check(self, setup: Setup) -> None:
        for count, most, what in (
            (_weights(setup), MAX_WEIGHTS, "weights"),
            (sum(setup.shape), MAX_SIGNALS, "inputs and units"),
            (_products(setup), MAX_PRODUCTS, "products for each sample"),
            (len(setup.sizes), MAX_LAYERS, "layers"),
        ):
            if count > most:
                raise InputError(
                    f"ste trains at most {most:,} {what}, not {count:,}; "
                    "use fewer inputs or smaller layers"
                )
        largest = max(map(abs, setup.input_range or (1,)))
        if (summed := setup.sizes[0].fan_in * (setup.copies or 1)) * largest > MAX_REACH:
            raise InputError(
                f"a sum of {summed:,} integers of up to {largest:,} may pass {MAX_REACH:,}; "
                "use fewer inputs or fewer bits"
            )
        if setup.scales and setup.classes == 2:
            raise InputError(
                f"two classes have one output and need no scale; leave out {argument('scales')}"
            )
        if self.shift:
            if not setup.picture:
                raise InputError(f"{argument('shift')} moves images; give {argument('image')} too")
            check_integer(argument("shift"), self.shift, 0, _side(setup) // 2)

    def with_defaults(self, setup: Setup, samples: int) -> Self:
        """The rule with a value chosen for each option that was not given."""
        shift = _side(setup) // _SIDE_A_SHIFT if self.shift is None else self.shift
        dropout = _usual_dropout(setup, samples, shift) if self.dropout is None else self.dropout
        return replace(
            self,
            epochs=self.epochs or _usual_epochs(setup, samples),
            learning_rate=self.learning_rate or _LEARNING_RATE,
            dropout=dropout,
            shift=shift,
        )

    def provenance(self, setup: Setup, samples: int) -> dict[str, object]:
        options = dict(vars(self.with_defaults(setup, samples)))
        if not setup.image:
            del options["shift"]
        return {"seed": setup.seed, **options}

    def fit(self, samples: Samples, setup: Setup) -> Network:
        return self._store(samples, setup).network

    def fit_many(self, jobs: Sequence[tuple[Samples, Setup]], threads: int) -> list[Fitted]:
        return [self._store(*job) for job in jobs]

    def _store(self, samples: Samples, setup: Setup) -> Fitted:
        """End at the first network within epsilon, since experiments ask only for storage."""
        descent, notes = self._start(samples, setup, math.inf)
        for _ in notes:
            if descent.has_stored:
                break
        return Fitted(descent.best, descent.epochs, self.with_defaults(setup, len(samples)).epochs)

    def train(self, samples: Samples, setup: Setup, resources: Resources) -> tuple[Network, bool]:
        """Run every epoch, since a user's network must also do well on new samples."""
        descent, notes = self._start(samples, setup, resources.time_limit)
        for note in notes:
            resources.progress(note)
        return descent.best, descent.hurried

    def choose_copies(self, samples: Samples, setup: Setup, resources: Resources) -> int:
        """Rehearse both briefly. Take 2, which cost more, only if clearly better on unseen rows."""
        from .ste_descent import generator

        # Two copies would double the busiest layer of a convolutional network.
        if setup.conv or not self._suits(replace(setup, copies=2)):
            return 1
        rule = self.with_defaults(setup, len(samples))
        usual = StraightThrough()._steps(setup, len(samples))
        steps = min(math.ceil(_REHEARSAL_SHARE * usual), self._steps(setup, len(samples)))
        order = generator(setup).permutation(len(samples))
        judging = min(len(samples) // 4, _MOST_JUDGING_ROWS)
        unseen = samples.take(order[:judging])
        seen = samples.take(order[judging:][: steps * _BATCH_SAMPLES])
        rule = replace(rule, epochs=-(-steps // _batch_count(len(seen))))
        limit = _REHEARSAL_SHARE * resources.time_limit
        hidden = setup.hidden and [min(units, _MOST_REHEARSAL_UNITS) for units in setup.hidden]

        def errors(copies: int) -> int:
            descent, notes = rule._start(seen, replace(setup, hidden=hidden, copies=copies), limit)
            for note in notes:
                resources.progress(f"trying {argument('copies', copies)}, {note}")
            return unseen.errors(descent.best)

        def is_clear_gain(before: int, after: int) -> bool:
            noise = _LEAST_DEVIATIONS * math.sqrt(before + after)
            return before - after > max(noise, _LEAST_GAIN * judging)

        # A rehearsal is left out where not even a perfect result would decide.
        if not is_clear_gain(judging, 0) or not is_clear_gain(single := errors(1), 0):
            return 1
        return 2 if is_clear_gain(single, errors(2)) else 1

    def _suits(self, setup: Setup) -> bool:
        with suppress(InputError):
            self.check(setup)
            return True
        return False

    def _start(
        self, samples: Samples, setup: Setup, limit: float
    ) -> "tuple[Descent, Iterator[str]]":
        from .ste_descent import Descent

        options = vars(self.with_defaults(setup, len(samples)))
        descent = Descent(samples, setup, limit)
        return descent, descent.run(_batch_count(len(samples)), **options)

    def _steps(self, setup: Setup, samples: int) -> int:
        return (self.epochs or _usual_epochs(setup, samples)) * _batch_count(samples)

    def work(self, setup: Setup, samples: int) -> int:
        steps = self._steps(setup, samples)
        batch = min(samples, _BATCH_SAMPLES)
        step = 6 * 10**6 * (len(setup.shape) - 1)
        return steps * (step + batch * (100 * sum(setup.shape) + 8 * _products(setup)))

    def usual_capacity(self, setup: Setup) -> int:
        return _weights(setup) // 2 + 1


def _batch_count(samples: int) -> int:
    """The steps in an epoch."""
    return max(1, -(-samples // _BATCH_SAMPLES))


def _weights(setup: Setup) -> int:
    return sum(size.units * size.fan_in for size in setup.sizes)


def _products(setup: Setup) -> int:
    return sum(size.products for size in setup.sizes)


def _side(setup: Setup) -> int:
    """The shorter side of an image, or 0."""
    return min(picture.height, picture.width) if (picture := setup.picture) else 0


def _usual_epochs(setup: Setup, samples: int) -> int:
    batches = _batch_count(samples)
    wanted = max(_USUAL_EPOCHS * batches, _FEWEST_STEPS)
    steps = min(wanted, _MOST_STEPS, _MOST_UPDATES // _products(setup))
    return min(-(-steps // batches), _MOST_EPOCHS)


def _usual_dropout(setup: Setup, samples: int, shift: int) -> float:
    """More dropout where many inputs and few samples invite overfitting. None up to 64 inputs."""
    if setup.is_neuron or setup.conv:
        return 0.0
    spare = max(setup.inputs - _ESSENTIAL_INPUTS, 0)
    share = _DROPOUT_WITH_SHIFTS if shift else 1
    return round(share * min(4 * spare / samples, _MOST_DROPOUT), 2)
