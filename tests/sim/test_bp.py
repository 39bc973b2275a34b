from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import ndtr

from threshnet.sim import InputError, pack
from threshnet.sim.kernels import belief
from threshnet.sim.rules import bp, bp_solver
from threshnet.sim.rules.bp import BeliefPropagation
from threshnet.sim.rules.bp_solver import STYLES, Assumptions, BeliefAttempt, BeliefSolver, attempts
from threshnet.sim.rules.rule import Samples, Setup
from threshnet.sim.rules.searching import Problem

from ..reference import plain_predict, random_signs
from .test_searching import assert_is_the_papers, problem_of

SHAPES = [(None, False), (1, False), (1, True), (2, False), (3, False), (3, True)]


def random_data(inputs, samples, seed=0, positives=0.5):
    rng = np.random.default_rng(seed)
    labels = np.where(rng.random(samples) < positives, 1, -1).astype(np.int8)
    return random_signs(rng, samples, inputs), labels


def solver_of(problem):
    return BeliefSolver(problem, bp.block_work(problem.setup))


def errors_left(x, y, setup, sweeps=None):
    """Search, and check what every search promises."""
    problem = problem_of(x, y, setup)
    found = list(BeliefPropagation(sweeps).search(problem))
    assert all(later.cost <= earlier.cost for earlier, later in pairwise(found))
    for candidate in (found[0], found[len(found) // 2], found[-1]):
        network = candidate.build()
        assert_is_the_papers(network, setup.pairs, setup.free_rows)
        errors = np.count_nonzero((plain_predict(network, x)[:, 0] > 0) != (y > 0))
        assert errors == candidate.cost + problem.contradictions
    return errors


def enumerated_log_chance(means, deviations, y, quorum, doubt, reaches):
    """ln(Z + doubt) for each pattern, by listing every way that the voters can vote."""
    chance = np.zeros(len(y))
    yes = ndtr(means / deviations) - ndtr((means - reaches) / deviations) + (reaches < 0)
    for votes in product((-1, 1), repeat=means.shape[1]):
        agrees = (votes.count(1) >= quorum) == (y > 0)
        chance += agrees * np.where(np.array(votes) > 0, yes, 1 - yes).prod(axis=1)
    return np.log(chance + doubt)


def finite_differences(function, means, delta=1e-3):
    """The first derivative in each voter's mean, and minus the second."""
    shifts = delta * np.eye(means.shape[1])
    up, down = (np.array([function(means + way * row) for row in shifts]).T for way in (1, -1))
    return (up - down) / (2 * delta), (2 * function(means)[:, None] - up - down) / delta**2


def beliefs_of(solver, row):
    beliefs = solver.state.beliefs.reshape(len(solver.state.rows), belief.BELIEF_ROWS, -1)
    return beliefs[:, row, : solver.data.inputs].astype(float)


def by_pattern(pulls, count):
    return pulls.transpose(0, 2, 1).reshape(-1, pulls.shape[1])[:count].astype(float)


@pytest.mark.parametrize(
    ("pairs", "free_rows", "style"),
    [
        *((*shape, Assumptions(0, 0.5, 0, 0.6)) for shape in SHAPES),
        *((*shape, Assumptions(0.05, 2, 1, 0.8)) for shape in SHAPES),
        *((pairs, False, Assumptions(0, 0.5, 0, 0.6, width=1.5)) for pairs in (1, 2, 5)),
    ],
)
def test_a_sweep_follows_the_equations(pairs, free_rows, style):
    inputs, count = 150, 100
    x, y = random_data(inputs, count, positives=0.4)
    x[:90, :20] = 1
    centres = np.where(np.arange(inputs) < 20, x.mean(axis=0), 0)
    solver = solver_of(problem_of(x, y, Setup(inputs, pairs, free_rows=free_rows)))
    solver.start(BeliefAttempt(style, 20, 0.1))
    data, state, run = solver.data, solver.state, solver.run
    run["goal"] = -1
    belief.advance(data, state, 3 * 2)
    old_pulls = by_pattern(state.pulls, count)
    belief.advance(data, state, 2)

    # The patterns' half, with derivatives that owe nothing to the kernel's formulas.
    means, evidence, field, prior = (
        beliefs_of(solver, row)
        for row in (belief.MEAN, belief.EVIDENCE, belief.FIELD, belief.PRIOR)
    )
    bias, old_bias_pull = state.biases["value"].copy(), state.biases["pull"].copy()
    variance = (1 - means**2) @ (1 - centres**2)
    cavity = (x - centres) @ means.T + bias - variance * old_pulls
    deviations = np.sqrt(variance + style.blur)
    sides = np.where(np.arange(len(means)) < state.quorum - 1, -1, 1)
    reaches = sides * (18 if style.width else np.inf)
    pulls, stiffnesses = finite_differences(
        lambda at: enumerated_log_chance(at, deviations, y, state.quorum, style.doubt, reaches),
        cavity,
    )
    step = state.coefficients[belief.STEP]
    damped = old_pulls + step * (pulls - old_pulls)
    np.testing.assert_allclose(by_pattern(state.pulls, count), damped, atol=2e-6)
    totals = state.voter_totals.reshape(len(means), belief.VOTER_TOTALS, -1).sum(axis=2)
    pull, stiffness = pulls.sum(axis=0), stiffnesses.sum(axis=0)
    np.testing.assert_allclose(totals[:, belief.STIFFNESS], stiffness, atol=2e-5)

    # The weights' half.
    step, stiffness = float(run["step"]), np.maximum(stiffness, 0)
    bias_spread = (1 - means**2) @ centres**2
    expected = means @ centres - run["cut"] - bias_spread * old_bias_pull
    freedom = bias_spread + (style.slack * inputs if pairs else 0)
    bias_pull = (pull + stiffness * (bias - expected)) / (1 + stiffness * freedom)
    bias_stiffness = stiffness / (1 + stiffness * freedom)
    reaction = np.outer(stiffness, 1 - centres**2) + np.outer(bias_stiffness, centres**2)
    heard = pulls.T @ (x - centres) + np.outer(bias_pull, centres) + reaction * means + prior
    field = evidence + step * (heard - evidence) + 4 / 20 * field
    bias += step * (expected + freedom * bias_pull - bias)
    belief.advance(data, state, 1)
    np.testing.assert_allclose(beliefs_of(solver, belief.MEAN), np.tanh(field), atol=2e-5)
    np.testing.assert_allclose(state.biases["value"], bias, atol=1e-3)


@pytest.mark.parametrize(
    ("inputs", "pairs", "free_rows", "load"),
    [
        (501, None, False, 0.68),
        (500, None, False, 0.68),
        (101, 1, False, 0.65),
        (100, 4, False, 0.65),
        (101, 4, True, 0.5),
        (63, 33, False, 0.4),
    ],
)
def test_stores_many_random_labels(inputs, pairs, free_rows, load):
    setup = Setup(inputs, pairs, free_rows=free_rows)
    assert errors_left(*random_data(inputs, round(load * inputs * setup.rows)), setup) == 0


@pytest.mark.parametrize(("pairs", "free_rows"), SHAPES)
@pytest.mark.parametrize("inputs", [1, 2, 5, 64, 65])
def test_any_problem_gets_a_true_cost_and_sound_messages(inputs, pairs, free_rows):
    setup = Setup(inputs, pairs, free_rows=free_rows)
    for count, positives in product((1, 3, 700), (0, 0.1, 0.5, 1)):
        x, y = random_data(inputs, count, positives=positives)
        errors = errors_left(x, y, setup, sweeps=300)
        if (pairs or 0) > 1:
            assert errors <= min(np.sum(y > 0), np.sum(y < 0))
        if len(problem := problem_of(x, y, setup)):
            solver = solver_of(problem)
            for style in STYLES:
                list(solver.attempt(BeliefAttempt(style, 60, 0.1)))
                assert np.isfinite(solver.state.beliefs).all()
                assert np.isfinite(solver.state.pulls).all()
                network = solver.snapshot()()
                assert_is_the_papers(network, setup.pairs, setup.free_rows)
                errors = np.count_nonzero(plain_predict(network, x)[:, 0] != y)
                assert errors == solver.cost + problem.contradictions


@pytest.mark.parametrize(("pairs", "free_rows"), SHAPES)
def test_contradictions_alone_leave_no_pattern(pairs, free_rows):
    x, y = np.ones((2, 7), np.int8), np.array([1, -1])
    assert errors_left(x, y, Setup(7, pairs, free_rows=free_rows)) == 1


@pytest.mark.parametrize("positives", [0.1, 0.9])
def test_unbalanced_labels_are_easier(positives):
    assert errors_left(*random_data(101, 400, positives=positives), Setup(101, 4)) == 0


@pytest.mark.parametrize("inputs", [10, 11])
def test_finds_the_best_small_neuron_when_none_is_right(inputs):
    x, y = random_data(inputs, 40)
    every_row = np.array(list(product((-1, 1), repeat=inputs)))
    fewest = ((every_row @ x.T > 0) != (y > 0)).sum(axis=1).min()
    assert errors_left(x, y, Setup(inputs)) == fewest > 0


def test_recovers_a_teacher_from_noisy_labels():
    x, flips = random_data(101, 2000, positives=0.9)
    y = np.sign(x.astype(int) @ random_data(101, 1, seed=1)[0][0]) * flips
    assert errors_left(x, y, Setup(101), sweeps=600) == np.sum(flips < 0)


def test_learns_a_threshold_on_sparse_inputs():
    rng = np.random.default_rng(0)
    x = np.where(rng.random((600, 60)) < 0.15, 1, -1)
    teacher = np.where(np.arange(60) < 45, 1, -1)
    assert errors_left(x, np.where(x @ teacher > -21, 1, -1), Setup(60, 1)) == 0


def test_one_pair_learns_exclusive_or():
    x = np.array(list(product((-1, 1), repeat=2)))
    for sign in (1, -1):
        assert errors_left(x, sign * x.prod(axis=1), Setup(2, 1)) == 0


def test_stops_within_epsilon():
    x, y = random_data(201, 130)
    assert errors_left(x, y, Setup(201)) == 0
    assert 0 < errors_left(x, y, Setup(201, epsilon=0.1)) <= 13


@pytest.mark.parametrize("sweeps", [1, 777])
def test_spends_exactly_its_budget(sweeps):
    problem = problem_of(*random_data(31, 200), Setup(31))
    *_, last = BeliefPropagation(sweeps).search(problem)
    assert last.note.endswith(f"sweep {sweeps} of {sweeps}")


def test_depends_on_seed_and_trial_but_not_on_pauses(monkeypatch):
    x, y = random_data(51, 300)
    samples, setup = Samples(pack(x), y), Setup(51, 3)
    fit = BeliefPropagation(sweeps=400).fit
    network = fit(samples, setup)
    assert fit(samples, replace(setup, seed=1)) != network
    assert fit(samples, replace(setup, trial=1)) != network
    monkeypatch.setattr(bp_solver, "_WORK_A_CALL", 1)
    monkeypatch.setattr("threshnet.sim.kernels.runtime.blocks._BITS_AT_ONCE", 1)
    assert len(list(BeliefPropagation(sweeps=400).search(Problem.of(samples, setup)))) > 400
    assert fit(samples, setup) == network


def test_the_best_style_gets_the_long_attempts():
    made = []
    plan = attempts(Setup(1001, 1), 10**5, lambda: int(made[-1].style != STYLES[2]))
    for _ in range(30):
        made.append(next(plan))
    assert {attempt.style for attempt in made} == set(STYLES)
    assert {attempt.style for attempt in made if attempt.sweeps > 1001} == {STYLES[2]}


def test_the_default_budget_shrinks_as_sweeps_get_dearer():
    budgets = [BeliefPropagation().budget(Setup(784, 4), count) for count in (10, 10**4, 10**6)]
    assert budgets[0] == 200 * 4 * 784 > budgets[1] > budgets[2] > 0


def test_refuses_what_would_not_fit_in_memory(monkeypatch):
    with pytest.raises(InputError, match="at most 1,024 distinct rows and 8,388,608 weights"):
        BeliefPropagation().check(Setup(10, 513, free_rows=True))
    with pytest.raises(InputError, match="not 9 rows of 1,000,000; use fewer pairs"):
        BeliefPropagation().check(Setup(10**6, 9))
    monkeypatch.setattr(bp, "MAX_MESSAGES", 100)
    with pytest.raises(InputError, match="at most 25 distinct patterns for 4 rows, not 26"):
        errors_left(*random_data(40, 26), Setup(40, 4))


@pytest.mark.parametrize("pairs", [None, 4])
def test_tells_zeros_from_ones(public_data, pairs):
    table = np.loadtxt(public_data / "datasets" / "mnist_5k.csv.gz", np.uint8, delimiter=",")
    table = table[table[:, -1] < 2]
    assert errors_left(table[:, :-1] >= 128, table[:, -1], Setup(784, pairs), sweeps=2000) == 0


def test_tells_mushrooms_apart(public_data):
    path = public_data / "datasets" / "agaricus-lepiota.data"
    labels, *columns = np.loadtxt(path, str, delimiter=",", skiprows=1).T
    x = np.hstack([column[:, None] == np.unique(column) for column in columns])
    assert errors_left(x, labels == labels[0], Setup(x.shape[1], 4), sweeps=10_000) == 0
