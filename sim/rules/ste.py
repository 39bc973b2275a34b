"""The rule `ste`: gradient descent through the signs, for any depth and number of classes."""

from dataclasses import replace
from itertools import pairwise

from ..errors import InputError
from ..model.network import Network
from ..progress import Progress
from .rule import Rule, Samples, Settings

MAX_WEIGHTS = 1 << 24
MAX_SIGNALS = 1 << 17
BATCH_ROWS = 100

_LEARNING_RATE = 0.05
_USUAL_EPOCHS, _MOST_EPOCHS = 30, 2_000
_FEWEST_STEPS, _MOST_STEPS = 6_000, 30_000
# Steps times weights: a few minutes.
_MOST_UPDATES = 2 * 10**10
_MOST_DROPOUT = 0.5
_ESSENTIAL_INPUTS = 64


class StraightThrough(Rule):
    """Adam moves a real number behind each weight, as if the signs had a slope."""

    name = "ste"
    is_steady = True
    is_general = True

    def check(self, settings: Settings) -> None:
        if settings.pairs is not None:
            raise InputError("ste does not build pairs; leave out --pairs, or use the rule bp")
        if settings.sweeps is not None:
            raise InputError("ste does not use --sweeps; leave it out")
        for count, most, what in (
            (_weights(settings), MAX_WEIGHTS, "weights"),
            (sum(settings.shape), MAX_SIGNALS, "inputs and units"),
        ):
            if count > most:
                raise InputError(
                    f"ste trains at most {most:,} {what}, not {count:,}; "
                    "use fewer inputs or smaller layers"
                )

    def with_defaults(self, settings: Settings, samples: int) -> Settings:
        """The settings with every choice made that was left to the rule."""
        dropout = settings.dropout
        return replace(
            settings,
            epochs=settings.epochs or _usual_epochs(settings, samples),
            learning_rate=settings.learning_rate or _LEARNING_RATE,
            dropout=_usual_dropout(settings, samples) if dropout is None else dropout,
        )

    def parameters(self, settings: Settings) -> dict[str, object]:
        names = ("seed", "epochs", "learning_rate", "dropout")
        return {name: value for name in names if (value := getattr(settings, name)) is not None}

    def descend(
        self,
        samples: Samples,
        settings: Settings,
        time_limit: float | None = None,
        progress: Progress | None = None,
    ) -> tuple[Network, bool]:
        """The best network, and whether it was trained without hurrying for the time limit."""
        from .ste_descent import Descent

        descent = Descent(samples, self.with_defaults(settings, len(samples)), time_limit)
        for note in descent.run():
            if progress:
                progress(note)
        return descent.best, not descent.hurried

    def fit(self, samples: Samples, settings: Settings) -> Network:
        """For experiments, which ask only for storage: end at the first network within epsilon."""
        from .ste_descent import Descent

        descent = Descent(samples, self.with_defaults(settings, len(samples)))
        for _ in descent.run():
            if descent.has_stored:
                break
        return descent.best

    def work(self, settings: Settings, samples: int) -> int:
        steps = (settings.epochs or _usual_epochs(settings, samples)) * batch_count(samples)
        rows = min(samples, BATCH_ROWS)
        step = 6 * 10**6 * (len(settings.shape) - 1)
        return steps * (step + rows * (100 * sum(settings.shape) + 8 * _weights(settings)))

    def usual_capacity(self, settings: Settings) -> int:
        return _weights(settings) // 2 + 1


def batch_count(samples: int) -> int:
    """The steps in an epoch."""
    return max(1, -(-samples // BATCH_ROWS))


def _weights(settings: Settings) -> int:
    return sum(inputs * units for inputs, units in pairwise(settings.shape))


def _usual_epochs(settings: Settings, samples: int) -> int:
    batches = batch_count(samples)
    wanted = max(_USUAL_EPOCHS * batches, _FEWEST_STEPS)
    steps = min(wanted, _MOST_STEPS, _MOST_UPDATES // _weights(settings))
    return min(-(-steps // batches), _MOST_EPOCHS)


def _usual_dropout(settings: Settings, samples: int) -> float:
    """Many inputs for few samples invite learning by heart. Of a few inputs, each may be vital."""
    if settings.is_neuron:
        return 0.0
    spare = max(settings.inputs - _ESSENTIAL_INPUTS, 0)
    return round(min(4 * spare / samples, _MOST_DROPOUT), 2)
