import os
import signal
import subprocess
import time
from dataclasses import replace
from itertools import count, pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from threshnet.hdl import cosimulate
from threshnet.sim import InputError, capacity, random_samples, success_curve, train
from threshnet.sim.kernels.search import annealing
from threshnet.sim.rules import Setup, anneal, anneal_solver, searching, training
from threshnet.sim.rules.anneal import AnnealAttempt
from threshnet.sim.rules.anneal_solver import AnnealSolver
from threshnet.tools.benchmarks.storage import LARGEST_DIFFERENCE, difference_from_numpy

from ..reference import plain_predict, random_signs
from .kernels.processes import ROOT, command
from .test_searching import assert_is_the_papers, plain_errors, problem_of

either_rows = pytest.mark.parametrize("free_rows", [False, True])


def solver_of(problem):
    return AnnealSolver(problem, anneal.sweep_work(problem.setup, len(problem)))


def skewed(inputs, samples, on=0.5, positive=0.5):
    rng = np.random.default_rng(0)
    x, y = rng.random((samples, inputs)) < on, rng.random(samples) < positive
    return np.where(x, 1, -1), np.where(y, 1, -1)


@pytest.fixture
def eager_threads(monkeypatch):
    """As many threads as are asked for, however small the problem and the machine."""
    monkeypatch.setattr(anneal_solver, "_LEAST_SHARE", 1)
    monkeypatch.setattr(anneal_solver, "default_threads", lambda: 64)


@either_rows
@pytest.mark.parametrize(
    ("inputs", "pairs", "on", "positive"), [(64, 16, 0.5, 0.5), (131, 37, 0.2, 0.8)]
)
def test_an_epoch_is_the_plain_one(inputs, pairs, on, positive, free_rows):
    setup = Setup(inputs, pairs, free_rows=free_rows)
    problem = problem_of(*skewed(inputs, 1500, on, positive), setup)
    assert difference_from_numpy(solver_of(problem)) < LARGEST_DIFFERENCE


def test_a_wrong_epoch_is_noticed(monkeypatch):
    solver = solver_of(problem_of(*skewed(64, 1500), Setup(64, 16)))
    solver.load_kernels()
    monkeypatch.setattr(annealing, "INERTIA", 0.7)  # Only numpy's epoch sees this.
    assert difference_from_numpy(solver) > LARGEST_DIFFERENCE


def test_the_chance_to_fire_is_close_to_the_normal_one():
    from scipy.special import ndtr

    positions = np.linspace(-1, 1, 201)
    chances = positions * np.polyval(annealing.CHANCE[::-1], positions**2) + 0.5
    assert chances[[0, -1]] == pytest.approx([0, 1])
    assert chances == pytest.approx(ndtr(positions * annealing.REACH), abs=0.03)


@either_rows
@pytest.mark.parametrize("positive", [0.3, 0.7])
def test_every_cost_is_that_of_the_integer_network(monkeypatch, positive, free_rows):
    monkeypatch.setattr(anneal_solver, "_WORK_A_CALL", 1)
    x, y = skewed(70, 1100, on=0.4, positive=positive)
    x, y = np.repeat(x, 1 + np.arange(1100) % 3, axis=0), np.repeat(y, 1 + np.arange(1100) % 3)
    solver = solver_of(problem_of(x, y, Setup(70, 9, free_rows=free_rows)))
    means = solver.new_means(10, 0.2)
    list(solver.anneal(means))
    seen = {}
    for _ in solver.polish(means, 6):
        seen[solver.cost] = solver.snapshot()
    costs = [cost for cost in seen if cost < len(x)]
    assert len(costs) > 2
    for cost in costs:
        assert np.count_nonzero(plain_predict(seen[cost](), x)[:, 0] != y) == cost


@pytest.mark.parametrize(
    ("inputs", "pairs", "free_rows", "load"),
    [
        (256, 32, False, 0.62),
        (129, 33, False, 0.62),
        (63, 101, False, 0.55),
        (100, 17, True, 0.55),
        (101, 16, True, 0.55),
    ],
)
def test_a_heavy_load_is_stored_within_the_architecture(inputs, pairs, free_rows, load):
    x, y = random_samples(inputs, int(load * inputs * pairs * (1 + free_rows)))
    fit = train(x, y, pairs=pairs, free_rows=free_rows)
    assert (fit.network.provenance["rule"], fit.status) == ("anneal", "solved")
    assert plain_errors(fit, x, y) == 0
    assert_is_the_papers(fit.network, pairs, free_rows)


@either_rows
@pytest.mark.parametrize(
    ("on", "positive", "samples"),
    [(0.5, 0.1, 2400), (0.5, 0.9, 2400), (0.5, 0.01, 4000), (0.15, 0.5, 1200), (0.9, 0.7, 1200)],
)
def test_unbalanced_labels_and_biased_inputs(on, positive, samples, free_rows):
    x, y = skewed(128, samples, on, positive)
    fit = train(x, y, "anneal", 24 // (1 + free_rows), free_rows=free_rows)
    assert plain_errors(fit, x, y) == 0


def test_a_sorted_file_with_constant_and_repeated_columns():
    x, y = random_samples(64, 900)
    x, order = np.column_stack([x, x[:, :20], np.ones((900, 30), int)]), np.argsort(y)
    assert train(x[order], y[order], "anneal", 32).errors == 0


@either_rows
@pytest.mark.parametrize(("inputs", "pairs"), [(1, 1), (1, 3), (2, 2), (3, 40)])
def test_every_labelling_of_a_few_inputs_gives_a_sound_network(inputs, pairs, free_rows):
    x = (np.arange(1 << inputs)[:, None] >> np.arange(inputs) & 1) * 2 - 1
    for labels in range(0, 1 << len(x), 1 + 8 * (inputs > 2)):
        y = (labels >> np.arange(len(x)) & 1) * 2 - 1
        fit = train(x, y, "anneal", pairs, free_rows=free_rows, sweeps=400)
        assert np.abs(fit.network.layers[0].thresholds).max() <= inputs
        assert fit.errors == plain_errors(fit, x, y)
        assert fit.errors == 0 or pairs < len(x)


def test_spare_rows_take_on_patterns_that_no_search_reaches():
    x, y = skewed(128, 4000, positive=0.01)
    solver = solver_of(problem_of(x, y, Setup(128, 64)))
    means = solver.new_means(1, 0.2)
    means.rows[:, annealing.THRESHOLD] = 127  # Random rows that fire on nothing.
    list(solver.polish(means, 20))
    assert solver.cost == 0


def test_a_repeated_pattern_counts_for_its_copies():
    x, y = random_samples(64, 900)
    x, y = np.vstack([x, *[x[:100]] * 6]), np.hstack([y, *[y[:100]] * 6])
    wrong = plain_predict(train(x, y, "anneal", 8, sweeps=300).network, x)[:, 0] != y
    assert wrong[:100].mean() < wrong[100:900].mean() / 4


def test_epsilon_allows_more_than_the_network_holds():
    x, y = random_samples(128, 128 * 20)
    fit = train(x, y, "anneal", 20, epsilon=0.08)
    assert fit.status == "solved"
    assert 0 < plain_errors(fit, x, y) <= 0.08 * len(x)


@pytest.mark.usefixtures("eager_threads")
@either_rows
def test_neither_threads_nor_pauses_change_the_result(monkeypatch, free_rows):
    x, y = random_samples(100, 6000)
    options = {"rule": "anneal", "pairs": 40, "free_rows": free_rows, "sweeps": 30}
    network = train(x, y, threads=1, **options).network
    assert solver_of(replace(problem_of(x, y, Setup(100, 40)), threads=5)).workers == 5
    assert train(x, y, threads=2, **options).network == network
    monkeypatch.setattr(anneal_solver, "_WORK_A_CALL", 10**7)
    assert train(x, y, threads=5, **options).network == network
    assert train(x, y, seed=1, **options).network.layers != network.layers


def test_a_time_limit_hurries_the_schedule_to_its_end(monkeypatch):
    # A clock that moves 10 ms each time it is read, so that no machine's speed matters.
    ticks = count()
    clock = SimpleNamespace(monotonic=lambda: next(ticks) / 100)
    for module in (anneal, anneal_solver, searching, training):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(anneal_solver, "_WORK_A_CALL", 10**8)
    x, y = random_samples(128, 5900)
    runs = []
    for limit in (None, 1.2):
        notes = []
        fit = train(x, y, "anneal", 64, sweeps=600, time_limit=limit, progress=notes.append)
        runs.append((sum("attempt 1, annealing" in note for note in notes), fit.errors))
    (slow, _), (hurried, errors) = runs
    assert hurried < slow / 4
    assert errors < 0.04 * len(x)  # Rounding a quarter of the way in leaves a fifth wrong.


def test_progress_rises_and_the_budget_is_kept():
    notes = []
    fit = train(*random_samples(256, 50_000), "anneal", 256, sweeps=90, progress=notes.append)
    shares = [int(note.split()[4][:-1]) for note in notes if "annealing" in note]
    assert shares == sorted(shares)
    assert len(set(shares)) > 3
    assert notes[-1].endswith(f"of 90, {fit.errors:,} wrong at best")
    assert 60 < int(notes[-1].split()[5]) <= 90


@pytest.mark.parametrize("sweeps", [1, 2, 3, 100, 5000])
def test_an_attempt_fits_its_budget(sweeps):
    attempt = AnnealAttempt(400, 400, 0.2).within(sweeps)
    assert attempt.epochs >= 1
    assert attempt.epochs + attempt.polishing == min(sweeps, 800)


def test_fuller_problems_get_longer_attempts():
    setup = Setup(256, 128)
    epochs = [anneal.Anneal()._first_epochs(setup, bits) for bits in range(0, 40_000, 500)]
    assert (epochs[0], epochs[-1]) == (40, 400)
    assert all(a <= b for a, b in pairwise(epochs))


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_training_on_threads():
    script = """
        import signal
        from threshnet.sim import random_samples, train
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def progress(note):
            if "annealing" in note:
                print("started", flush=True)
        try:
            train(*random_samples(256, 300_000), "anneal", 2000, threads=2, progress=progress)
        except KeyboardInterrupt:
            print("interrupted")
    """
    with subprocess.Popen(command(script), cwd=ROOT, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(0.1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0].endswith("interrupted\n")
        finally:
            child.kill()


def test_it_stores_more_than_bp_where_it_is_the_default():
    options = {"samples": [360], "trials": 10, "sweeps": 3000}
    annealed, believed = (success_curve(64, 8, rule=r, **options) for r in ("anneal", "bp"))
    assert annealed.curve[0].success >= 0.8 > 0.2 >= believed.curve[0].success


def test_capacity_takes_the_rule():
    result = capacity(32, 4, rule="anneal", eta=0.5, trials=12, sweeps=600)
    assert 0.7 * 128 < result.capacity < result.bounds["counting"]


def test_other_inputs_get_either_answer_about_equally_often():
    network = train(*random_samples(128, 5000), "anneal", 64).network
    others = random_signs(np.random.default_rng(0), 5000, 128)
    assert 0.4 < np.mean(network.predict(others) > 0) < 0.6


@pytest.mark.verilator
def test_a_filled_network_recalls_every_pattern_in_verilator():
    x, y = skewed(64, 900, positive=0.55)
    fit = train(x, y, "anneal", 24)
    assert fit.errors == 0
    assert cosimulate(fit.network, simulator="verilator", data=x, arch="folded").passed


def test_refusals_give_the_time_and_the_memory():
    cost = r"would take about [\d,]+ (hours|days) of one core and [\d.]+ GiB"
    with pytest.raises(InputError, match=f"8,388,608 weights, not 20,000 x 512, which {cost}"):
        train(*random_samples(512, 4), pairs=20_000)
    with pytest.raises(InputError, match=f"one trial of [\\d,]+ {cost}"):
        capacity(256, 16_000, rule="anneal")
    with pytest.raises(InputError, match=f"at most 3,355,443 .* one trial of 9,000,000 {cost}"):
        success_curve(256, 4000, samples=[9_000_000], rule="anneal")
    with pytest.raises(
        InputError, match=f"at most 2,863,311 samples .* not 3,000,000, which {cost}"
    ):
        success_curve(256, 16_000, samples=[3_000_000], rule="anneal")
    with pytest.raises(InputError, match="anneal does not build N-1; give `pairs`"):
        train(*random_samples(5, 4), "anneal")
    with pytest.raises(InputError, match="`threads` must be an integer from 1"):
        train(*random_samples(5, 4), threads=0)
