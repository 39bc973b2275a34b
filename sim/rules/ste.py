"""The rule `ste`: gradient descent through the signs, for any depth and number of classes."""

import math
import time
from collections.abc import Callable

import numpy as np

from ..bits import unpack
from ..errors import InputError
from ..network import Network
from .rule import Rule, Samples, Settings


class StraightThrough(Rule):
    name = "ste"
    is_general = True

    def fit(self, samples: Samples, settings: Settings) -> Network:
        return self.descend(samples, settings)[0]

    def check(self, settings: Settings) -> None:
        if settings.pairs is not None:
            raise InputError("ste does not build pairs; give --hidden instead of --pairs")
        if settings.sweeps is not None:
            raise InputError("ste counts its passes in --epochs; leave out --sweeps")

    def with_defaults(self, settings: Settings, samples: int) -> Settings:
        return settings

    def descend(
        self,
        samples: Samples,
        settings: Settings,
        time_limit: float | None = None,
        progress: Callable[[str], None] | None = None,
    ) -> tuple[Network, bool]:
        from .ste_folding import fold
        from .ste_model import Model

        deadline = time.monotonic() + (time_limit or math.inf)
        rng = np.random.default_rng([settings.seed, settings.trial])
        model = Model(settings.shape, rng)
        batches = -(-len(samples) // 100)
        epochs = settings.epochs or -(-3000 // batches)
        outputs = np.arange(settings.classes) if settings.classes > 2 else np.ones(1)
        for epoch in range(epochs):
            rate = (settings.learning_rate or 0.02) * (1 + math.cos(math.pi * epoch / epochs)) / 2
            for rows in np.array_split(rng.permutation(len(samples)), batches):
                x = unpack(samples.patterns[rows], settings.inputs).astype(np.float32)
                x *= rng.random(x.shape) >= (settings.dropout or 0)
                model.find_gradients(x, (samples.labels[rows, None] == outputs).astype(np.float32))
                model.step(rate)
                if time.monotonic() > deadline:
                    return fold(model, samples.patterns), False
            if progress:
                progress(f"epoch {epoch + 1:,} of {epochs:,}")
        return fold(model, samples.patterns), True
