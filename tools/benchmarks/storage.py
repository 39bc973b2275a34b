"""Filling large networks by annealing: the speed of an epoch, the loads, and a full board."""

import math
import tempfile
import time
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ...sim import pack, random_samples, train, unpack
from ...sim.kernels.runtime.floats import Floats
from ...sim.kernels.runtime.vectors import Words
from ...sim.kernels.search import annealing
from ...sim.kernels.search.annealing import FIRST_FIRMNESS, Means
from ...sim.model.bits import random_signs
from ...sim.rules import Samples, Setup
from ...sim.rules.anneal import sweep_work
from ...sim.rules.anneal_solver import AnnealSolver
from ...sim.rules.searching import Problem
from .isolated import in_fresh_process
from .measuring import OURS, Comparison, Contender, best_rates

# Inputs, pairs and samples per weight.
_LARGE, _SMALL = (256, 400, 0.55), (64, 40, 0.4)
# The same, and the number of instances.
_LOADS = (
    (256, 32, 0.62, 6),
    (256, 32, 0.68, 6),
    (256, 128, 0.58, 6),
    (256, 128, 0.62, 6),
    (*_LARGE, 3),
    (64, 512, 0.52, 6),
)
# Every epoch costs the same, so one is timed. These are the epochs and the stride.
_ONE_EPOCH = (1, 0.05)
# The kernels round their products, so their gradients are close to numpy's and not equal.
LARGEST_DIFFERENCE = 0.05
# The constant factors that the kernels leave in a velocity.
_PULL_SCALE = (annealing.PULL_ONE * annealing.CHANCE[0] * 2) / (
    annealing.MEAN_ONE * annealing.REACH**2 * math.sqrt(2 * math.pi)
)


def run_epoch(seed: int, quick: bool) -> Iterator[Comparison]:
    inputs, pairs, load = _SMALL if quick else _LARGE
    x, y = random_samples(inputs, math.ceil(load * inputs * pairs), seed=seed)
    problem = Problem.of(Samples(pack(x), y), Setup(inputs, pairs, seed=seed))
    work = sweep_work(problem.setup, len(problem))
    one, two = AnnealSolver(problem, work), AnnealSolver(replace(problem, threads=2), work)
    agrees = np.array_equal(_epoch(one).weights, _epoch(two).weights)
    start, patterns = one.new_means(*_ONE_EPOCH), _centred_patterns(one)
    alone = Contender(partial(_epoch, one), 1)

    plain = Contender(partial(_plain_epoch, patterns, start, start.order), 1)
    rates = best_rates({OURS: alone, "numpy": plain}, quick)
    case = f"an epoch, N = {inputs}, L = {pairs}, {len(x):,} patterns: ms"
    yield _times(case, rates, "numpy", difference_from_numpy(one) < LARGEST_DIFFERENCE)

    shared = Contender(partial(_epoch, two), 1)
    rates = best_rates({OURS: shared, "1 thread": alone}, quick, time.perf_counter)
    yield _times("the same on 2 threads: ms", rates, "1 thread", agrees)

    _fill(*_SMALL, seed, 0)  # Compiles here, so that the compiler's memory is not counted.
    peak = {OURS: in_fresh_process(_fill, inputs, pairs, load, seed, 0).mebibytes}
    yield Comparison("the whole training: MiB", "ms or MiB", peak)


def _times(case: str, rates: dict[str, float], peer: str, agrees: bool) -> Comparison:
    times = {name: 1000 / rate for name, rate in rates.items()}
    return Comparison(case, "ms or MiB", times, peer, rates[OURS] / rates[peer], agrees)


def _epoch(solver: AnnealSolver, means: Means | None = None) -> Means:
    means = means or solver.new_means(*_ONE_EPOCH)
    for _ in solver.anneal(means):
        pass
    return means


def difference_from_numpy(solver: AnnealSolver) -> float:
    """The relative difference from numpy of the weights and their velocities after an epoch."""
    start = solver.new_means(*_ONE_EPOCH)
    end = _epoch(solver, deepcopy(start))
    expected = _plain_epoch(_centred_patterns(solver), start, end.order)
    return max(
        float(np.linalg.norm(_by_row(end, field) - plain) / np.linalg.norm(plain))
        for field, plain in zip((annealing.LATENT, annealing.VELOCITY), expected, strict=True)
    )


def _by_row(means: Means, field: int) -> Floats:
    """One field of the weights, as (rows, inputs)."""
    exists = means.rows[:, annealing.SIGN] != 0
    rows: Floats = means.weights[:, :, field].transpose(0, 2, 1)[exists]
    return rows


class _Patterns(NamedTuple):
    centred: Floats  # (blocks, 64, inputs)
    variances: Floats  # Of each input.


def _centred_patterns(solver: AnnealSolver) -> _Patterns:
    data = solver.data
    blocks, words, _ = data.words.shape
    signs = unpack(data.words.transpose(0, 2, 1).reshape(-1, words), data.inputs)
    centres = data.centres[: data.inputs]
    return _Patterns((signs - centres).reshape(blocks, -1, data.inputs), 1 - centres**2)


def _plain_epoch(patterns: _Patterns, start: Means, order: Words) -> tuple[Floats, Floats]:
    """The latent weights and their velocities after the same steps in float32 numpy."""
    exists = start.rows[:, annealing.SIGN] != 0
    signs, thresholds = (start.rows[:, at][exists] for at in (annealing.SIGN, annealing.THRESHOLD))
    margin, blur = start.numbers[annealing.MARGIN], start.numbers[annealing.BLUR]
    latents, batches = _by_row(start, annealing.LATENT), int(start.run["batches"][0])
    velocities, drifts = np.zeros_like(latents), np.zeros_like(thresholds)
    bell = np.array(annealing.CHANCE[::-1], np.float32)

    def rescaled(latents: Floats, firmness: float) -> Floats:
        squares = latents.clip(-1, 1) ** 2
        soft = np.where(np.abs(latents) > 1, 0, squares) @ patterns.variances + 1e-3
        scales = 1 + ((firmness - squares) @ patterns.variances / (2 * soft)).clip(-0.2, 0.2)
        scaled: Floats = latents * scales[:, None]
        return scaled.clip(-annealing.LATENT_LIMIT, annealing.LATENT_LIMIT)

    latents = rescaled(latents, FIRST_FIRMNESS)
    for step in range(batches):
        batch = order[len(order) * step // batches : len(order) * (step + 1) // batches]
        x = patterns.centred[batch].reshape(-1, latents.shape[1])
        importance, means = start.importance[batch].ravel(), latents.clip(-1, 1)
        units = 1 / np.sqrt((1 - means**2) @ patterns.variances + annealing.FIELD_BLUR)
        positions = ((x @ means.T - thresholds) * (units / annealing.REACH)).clip(-1, 1)
        squares = positions * positions
        leads = positions * np.polyval(bell, squares)
        sharpness = 1 / np.sqrt((0.25 - leads * leads).sum(axis=1) + blur)
        labels = np.sign(importance)
        z = ((labels * ((leads + 0.5) @ signs - 0.5) + margin) * sharpness).clip(-6, 6)
        forces = np.exp(-z * z / 2) / ndtr(z) * sharpness * np.abs(importance)
        pulls = np.outer(forces * labels, signs) + (forces * z * sharpness)[:, None] * leads
        rest = 1 - squares
        pulls *= np.square(rest * rest) * rest * units
        pulls *= _PULL_SCALE
        velocities = annealing.INERTIA * velocities + pulls.T @ x
        drifts = annealing.INERTIA * drifts - pulls.sum(axis=0)

        firmness = 0.999 - (0.999 - FIRST_FIRMNESS) * (1 - (step + 1) / batches) ** 2
        stride = float(start.run["stride"][0]) * (1 - firmness) ** 0.28
        tiles = np.split(velocities, range(annealing.TILE, len(signs), annealing.TILE))
        rates = np.concatenate([np.repeat(stride / np.sqrt(np.mean(t * t)), len(t)) for t in tiles])
        thresholds = thresholds + drifts * rates * start.numbers[annealing.THRESHOLD_STRIDE]
        latents = rescaled(latents + velocities * rates[:, None], firmness)
    return latents, velocities


def run_loads(seed: int, quick: bool) -> Iterator[Comparison]:
    """Whole trainings with the default setup, on all threads and by the wall clock."""
    _fill(*_SMALL, seed, 0)
    for inputs, pairs, load, instances in [(*_SMALL, 2)] if quick else _LOADS:
        fills = [_fill(inputs, pairs, load, seed, trial) for trial in range(instances)]
        errors, seconds = zip(*fills, strict=True)
        figures = {
            "instances": instances,
            "solved": errors.count(0),
            "median s": median(seconds),
            "slowest s": max(seconds),
            "patterns": math.ceil(load * inputs * pairs),
        }
        case = f"N = {inputs}, L = {pairs}, {load:.2f} a weight"
        yield Comparison(case, "anneal", figures)


def run_board(seed: int, quick: bool) -> Iterator[Comparison]:
    """Fill a network, build it for an iCEBreaker, and recall every pattern on the built core."""
    from ...boards import build
    from ...hdl import SimulatorBackend
    from .on_boards import simulator_for

    if not (simulator := simulator_for(quick)):
        return
    inputs, pairs, load = (32, 4, 0.4) if quick else _LARGE
    x, y = random_samples(inputs, math.ceil(load * inputs * pairs), seed=seed)
    network = train(x, y, "anneal", pairs, seed).network
    with tempfile.TemporaryDirectory() as folder:
        built = build(network, "icebreaker", folder, arch="folded", dry_run=quick)
    core = {"arch": "folded", "cycles": built.cycles_per_vector, "target": "ice40"}
    with SimulatorBackend(simulator, stream_width=8, **core) as backend:
        backend.load(network)
        recalled = int(np.count_nonzero(backend.predict(x)[:, 0] == y))
    others = random_signs(np.random.default_rng(seed), len(x), inputs)
    figures = {
        "patterns": len(x),
        "recalled": recalled,
        "% of others +1": 100 * float(np.mean(network.predict(others) > 0)),
        "cells": built.cells or 0,
        "RAM blocks": built.ram_blocks or 0,
        "cycles": built.cycles_per_vector,
        "MHz": built.fmax_mhz or 0,
    }
    case = f"N = {inputs}, L = {pairs}"
    yield Comparison(case, "iCEBreaker", figures, agrees=recalled == len(x))


def _fill(inputs: int, pairs: int, load: float, seed: int, trial: int) -> tuple[int, float]:
    """The errors that a training leaves, and its seconds."""
    x, y = random_samples(inputs, math.ceil(load * inputs * pairs), seed=seed, trial=trial)
    start = time.perf_counter()
    return train(x, y, "anneal", pairs, seed).errors, time.perf_counter() - start
