"""`Network.predict` from unpacked input, with checking and packing, beside float32 numpy."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...sim.model.bits import random_signs
from ...sim.model.network import shape_text
from . import plain
from .results import OURS, Comparison
from .timing import Contender, best_rates

SHAPE = (784, 64, 64, 64, 10)
_BATCH = 10_000


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    rng = np.random.default_rng(seed)
    network = plain.random_classifier(rng, SHAPE)
    signs = random_signs(rng, _BATCH, network.inputs)
    by_numpy = plain.classifier(network, _BATCH)
    # Both get the same array. numpy must convert int8, and threshnet must read four times the
    # bytes of float32, so the two rows bracket what a user sees.
    for x in (signs, signs.astype(np.float32)):
        contenders = {
            OURS: Contender(partial(network.predict, x), _BATCH),
            "numpy": Contender(partial(by_numpy, x), _BATCH),
        }
        rates = best_rates(contenders, quick)
        yield Comparison(
            f"{shape_text(SHAPE)} from {x.dtype}",
            "rows/s",
            rates,
            "numpy",
            rates[OURS] / rates["numpy"],
            np.array_equal(network.predict(x), by_numpy(x)),
        )
