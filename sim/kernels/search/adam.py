"""One step of Adam on latent weights, in a single pass over memory."""

import numpy as np

from ..runtime.floats import Floats
from ..runtime.jit import kernel

MEAN_DECAY = 0.9
SQUARE_DECAY = 0.999
# Keeps the moments of an idle parameter out of the subnormal range, where arithmetic is slow.
_FLOOR = 1e-20


@kernel
def adam_step(
    values: Floats,
    signs: Floats,
    gradient: Floats,
    mean: Floats,
    square: Floats,
    rate: float,
    kept: float,
    bound: float,
    gap: float,
) -> None:
    """Multiply flat `values` by `kept`, step them, clip them to +-`bound`, and write their signs.

    `rate` includes Adam's correction for moments that start at 0. A value above -`gap` and up to
    `gap` gets the sign 0, so with no gap there are only two signs.
    """
    floor, top, edge = np.float32(_FLOOR), np.float32(bound), np.float32(gap)
    mean_share, square_share = np.float32(1 - MEAN_DECAY), np.float32(1 - SQUARE_DECAY)
    for i in range(len(values)):
        slope = gradient[i]
        new_mean = mean[i] + mean_share * (slope - mean[i]) + floor
        new_square = square[i] + square_share * (slope * slope - square[i]) + floor
        value = np.float32(kept) * values[i] - np.float32(rate) * new_mean / np.sqrt(new_square)
        value = top if value > top else value
        value = -top if value < -top else value
        mean[i], square[i], values[i] = new_mean, new_square, value
        signs[i] = np.float32(value > edge) - np.float32(value <= -edge)
