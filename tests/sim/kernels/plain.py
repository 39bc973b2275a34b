"""Threefry, the counter layout and the Hebbian rules, in plain Python and dense numpy."""

import math

import numpy as np

from threshnet.sim import unpack

WORD = (1 << 64) - 1
ROTATIONS = [(14, 16), (52, 57), (23, 40), (5, 37), (25, 33), (46, 12), (58, 22), (32, 32)]


def threefry(counter, key):
    keys = [*key, 0x1BD11BDAA9FC1A22 ^ key[0] ^ key[1] ^ key[2] ^ key[3]]
    x = [(word + addend) & WORD for word, addend in zip(counter, key, strict=True)]
    for turn in range(20):
        mixes = [(0, 3), (2, 1)] if turn % 2 else [(0, 1), (2, 3)]
        for (i, j), distance in zip(mixes, ROTATIONS[turn % 8], strict=True):
            x[i] = (x[i] + x[j]) & WORD
            x[j] = ((x[j] << distance | x[j] >> (64 - distance)) & WORD) ^ x[i]
        if turn % 4 == 3:
            number = turn // 4 + 1
            x = [(x[i] + keys[(number + i) % 5] + (i == 3) * number) & WORD for i in range(4)]
    return x


def stream_word(seed, trial, stream, j):
    return threefry([8 * (j // 32) + j % 8, trial, stream, 0], [seed, 0, 0, 0])[j // 8 % 4]


def sign(values):
    return np.where(values > 0, 1, -1)


def window_for(inputs, k=0.5):
    def window(size):
        mean = inputs * math.sqrt(2 / (math.pi * size))
        return math.floor((1 - k) * mean), min(inputs, math.floor((1 + k) * mean))

    return window


def samples_of(draws, trial):
    x = unpack(draws.patterns(trial), draws.inputs)
    return x.astype(np.int64), draws.labels(trial).astype(np.int64)


def neuron_errors(draws, trials):
    errors = []
    for trial in trials:
        x, y = samples_of(draws, trial)
        errors.append(int((sign(x @ sign(y @ x)) != y).sum()))
    return errors


def cut(samples, groups):
    return np.split(samples, [j * len(samples) // groups for j in range(1, groups)])


def pair_errors(draws, pairs, window, trials, positive_only=False, margin=0):
    errors = []
    for trial in trials:
        x, y = samples_of(draws, trial)
        positives, negatives = np.flatnonzero(y > 0), np.flatnonzero(y < 0)
        if positive_only:
            groups = cut(positives, pairs)
        elif draws.groups == pairs:
            groups = cut(np.arange(len(y)), pairs)
        else:
            share = min(max(math.floor(pairs * len(positives) / len(y) + 0.5), 1), pairs - 1)
            groups = cut(positives, share) + cut(negatives, pairs - share)
        total = np.zeros(len(y), np.int64)
        for group in filter(len, groups):
            label = y[group[0]]
            a, b = window(len(group))
            b = draws.inputs if positive_only else b
            fields = x @ sign(label * x[group].sum(axis=0))
            for weight, threshold in ((1, label * a), (-1, label * b)):
                unsure = (np.abs(fields - threshold) < margin) & (threshold < draws.inputs)
                total += np.where(unsure, -y, weight * sign(fields - threshold))
        errors.append(int((sign(total) != y).sum()))
    return errors
