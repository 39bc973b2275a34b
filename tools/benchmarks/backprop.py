"""The speed of backpropagation in vector lanes, against one float64 training at a time."""

import math
from collections.abc import Iterator
from functools import partial

import numba
import numpy as np
from numpy.typing import NDArray

from ...sim.kernels.backprop import check_period
from ...sim.shattering.backprop import Backprop
from .measuring import OURS, Comparison, Contender, best_rates, faster

Doubles = NDArray[np.float64]

# Inputs, hidden units and points.
_CASES = ((2, 5, 6), (2, 20, 6), (2, 100, 6), (20, 100, 16))
_TIMED_JOBS = 64
_COMPARED_JOBS = 16


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    """Outcomes are compared on random labels, and speed on labels that cannot be learned."""
    rng = np.random.default_rng(seed)
    for inputs, hidden, samples in _CASES:
        rule = Backprop(inputs, hidden, updates=2_000 if quick else 100_000)
        points = rng.normal(size=(_TIMED_JOBS, samples, inputs))
        labels = rng.choice([-1.0, 1.0], (_TIMED_JOBS, samples))
        some = points[:_COMPARED_JOBS], labels[:_COMPARED_JOBS]
        agrees = np.array_equal(rule.learns(*some, 1), plain_learns(rule, *some))

        # One point has both labels, so every training uses all its updates.
        points[:, -1], labels[:, -1] = points[:, 0], -labels[:, 0]
        contenders = {
            OURS: Contender(partial(rule.learns, points, labels, 1), _TIMED_JOBS),
            "alone": Contender(partial(rule.learns, points[:1], labels[:1], 1), 1),
            "plain": Contender(partial(plain_learns, rule, points[:1], labels[:1]), 1),
        }
        rates = best_rates(contenders, quick)
        case = f"d = {inputs}, h = {hidden}, {rule.updates:,} updates"
        yield faster(case, "trainings/s", rates, "plain", agrees)


def plain_learns(rule: Backprop, points: Doubles, labels: Doubles) -> list[bool]:
    """What `rule.learns` answers, for a rule with hidden units and without momentum."""
    first, second = np.split(rule.initial_weights(), [rule.hidden * (rule.inputs + 1)])
    incoming = first.reshape(rule.hidden, -1).T
    settings = rule.learning_rate, rule.updates, check_period(points.shape[1])
    return [
        _train(incoming.copy(), second.copy(), np.insert(x, 0, 1, axis=1), y, *settings)
        for x, y in zip(points, labels, strict=True)
    ]


# The inner loops run over hidden units, where the compiler vectorises all but the exponential.
@numba.njit(fastmath=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _train(
    incoming: Doubles,
    outgoing: Doubles,
    x: Doubles,
    y: Doubles,
    rate: float,
    updates: int,
    period: int,
) -> bool:
    hidden = np.empty(incoming.shape[1])
    deltas = np.empty_like(hidden)
    for update in range(1, updates + 1):
        sample = (update - 1) % len(x)
        output = _output(incoming, outgoing, x[sample], hidden)
        delta = rate * ((y[sample] > 0) - output) * output * (1 - output)
        outgoing[0] += delta
        for unit in range(len(hidden)):
            deltas[unit] = delta * outgoing[unit + 1] * hidden[unit] * (1 - hidden[unit])
            outgoing[unit + 1] += delta * hidden[unit]
        for index in range(len(incoming)):
            signal = x[sample, index]
            for unit in range(len(hidden)):
                incoming[index, unit] += deltas[unit] * signal
        if update % period == 0 or update == updates:
            for sample in range(len(x)):
                if (_output(incoming, outgoing, x[sample], hidden) - 0.5) * y[sample] <= 0:
                    break
            else:
                return True
    return False


@numba.njit(fastmath=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _output(incoming: Doubles, outgoing: Doubles, pattern: Doubles, hidden: Doubles) -> float:
    hidden[:] = 0
    for index in range(len(incoming)):
        signal = pattern[index]
        for unit in range(len(hidden)):
            hidden[unit] += incoming[index, unit] * signal
    field = outgoing[0]
    for unit in range(len(hidden)):
        hidden[unit] = 1 / (1 + math.exp(-hidden[unit]))
        field += outgoing[unit + 1] * hidden[unit]
    return 1 / (1 + math.exp(-field))
