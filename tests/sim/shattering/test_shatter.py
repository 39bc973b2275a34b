from dataclasses import replace
from itertools import combinations, islice, product
from math import comb, log2

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import linprog

from threshnet.sim import InputError, shatter, train
from threshnet.sim.kernels.trials.draws import stream_words
from threshnet.sim.shattering import measure, search
from threshnet.sim.shattering.backprop import Backprop
from threshnet.sim.shattering.labellings import Labellings, gaussian_kernel
from threshnet.sim.shattering.learners import choose_learner
from threshnet.sim.shattering.measure import Witness
from threshnet.sim.shattering.points import normal_points
from threshnet.sim.shattering.search import random_subsets, unlike_subsets
from threshnet.sim.theory import baum_haussler_upper_bound, baum_lower_bound
from threshnet.sim.theory.bounds import real_weight_bounds

from ...oracles import ORACLES


def labellings(size):
    return np.array(list(product([-1, 1], repeat=size)))


def cube(inputs):
    return labellings(inputs)[:, ::-1]


def truth_tables(inputs, pairs=None, free_rows=False):
    """Every function of the architecture, as a row of bools over the cube."""
    fields = cube(inputs) @ cube(inputs).T
    if pairs is None:
        return np.unique(fields > 0, axis=0)
    units = (fields[:, None] > np.arange(-inputs, inputs + 1)[:, None]).astype(np.int8)
    if free_rows:
        units = np.unique(units.reshape(-1, 1 << inputs), axis=0)[None]
    pair = np.unique((units[:, :, None] - units[:, None]).reshape(-1, 1 << inputs), axis=0)
    total = pair
    for _ in range(pairs - 1):
        total = np.unique((total[:, None] + pair).reshape(-1, 1 << inputs), axis=0)
    return np.unique(total > 0, axis=0)


def first_shattered(tables, size):
    for subset in combinations(range(tables.shape[1]), size):
        if np.bincount(tables[:, subset] @ (1 << np.arange(size)), minlength=1 << size).all():
            return list(subset)
    return None


@pytest.mark.parametrize("inputs", [1, 2, 3, 4, 5])
def test_a_linear_classifier_shatters_one_more_than_its_dimension(inputs):
    result = shatter(inputs, hidden=0, subsets=100, updates=20_000)
    assert (result.effective_capacity, result.ended) == (inputs + 1, "failed")
    assert (result.exhaustive, result.vc_dimension, result.sizes[-1].subsets) == (False, None, 100)
    x = np.column_stack([result.witness.points, np.ones(inputs + 1)])
    for y in labellings(inputs + 1):
        margins = {"A_ub": -y[:, None] * x, "b_ub": -np.ones(len(y))}
        assert linprog(np.zeros(len(y)), **margins, bounds=(None, None)).success


def test_rounds_find_what_trying_each_subset_in_turn_finds():
    options = {"hidden": 3, "updates": 3000, "init_range": 0.5, "init_seed": 2, "momentum": 0.3}
    result = shatter(2, subsets=60, seed=5, scale=2, threads=1, **options)
    network, points = Backprop(2, **options), 2 * normal_points(200, 2, 5)
    for row in result.sizes:
        y, found = labellings(row.size), None
        for number, subset in enumerate(islice(random_subsets(200, row.size, 5), 60), 1):
            if network.learns(np.tile(points[list(subset)], (len(y), 1, 1)), y).all():
                found, witness = number, list(subset)
                break
        assert (row.shattered, row.subsets) == (bool(found), found or 60)
    assert max(row.subsets for row in result.sizes[:-1]) > 2
    assert result.witness == Witness(witness, points[witness].tolist())
    assert result == shatter(2, subsets=60, seed=5, scale=2, threads=3, **options)
    assert result.recheck()
    in_line = Witness([0, 1, 2], [[0, 0], [1, 1], [1, 1]])
    assert not replace(result, witness=in_line).recheck()


@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        (12, {"rule": "hebb"}),
        (9, {"rule": "hebb", "pairs": 3, "k": 0.4}),
        (9, {"rule": "hebb-positive", "pairs": 2}),
        (6, {"rule": "sbpi", "sweeps": 20, "seed": 3}),
        (4, {"rule": "sbpi", "pairs": 1, "free_rows": True, "sweeps": 5}),
        (5, {"rule": "bp", "sweeps": 10}),
        (4, {"rule": "bp", "pairs": 1, "sweeps": 10}),
        (3, {"rule": "anneal", "pairs": 2, "sweeps": 30}),
        (3, {"rule": "ste", "epochs": 40, "learning_rate": 0.3}),
    ],
)
def test_train_learns_all_of_a_binary_witness_and_of_no_larger_subset(inputs, options):
    def is_shattered(x):
        return all(train(x, y, **options).errors == 0 for y in labellings(len(x)))

    points = np.unique(np.random.default_rng(1).choice([-1, 1], (30, inputs)), axis=0)
    result = shatter(data=points, subsets=6, **options)
    size = result.effective_capacity
    assert 1 <= size <= result.bounds["counting"]
    assert result.witness.points == points[result.witness.indices].tolist()
    assert is_shattered(result.witness.points)
    assert result.recheck()
    larger = islice(random_subsets(len(points), size + 1, options.get("seed", 0)), 6)
    assert not any(is_shattered(points[list(subset)]) for subset in larger)
    assert result.vc_dimension is None


@pytest.mark.parametrize(
    ("inputs", "pairs", "free_rows"),
    [
        *((inputs, None, False) for inputs in (1, 2, 3, 4)),
        *product((2, 3, 4), [1], (False, True)),
        (2, 2, False),
        (3, 2, False),
    ],
)
def test_exact_gives_the_vc_dimension_of_brute_force(inputs, pairs, free_rows):
    tables = truth_tables(inputs, pairs, free_rows)
    if pairs == 1:
        (counts,) = (row for row in ORACLES["function_counts"] if row["N"] == inputs)
        assert len(tables) == counts["unshared" if free_rows else "shared"]
    result = shatter(inputs, rule="exact", pairs=pairs, free_rows=free_rows, subsets=None)
    assert result.exhaustive
    assert result.witness.indices == first_shattered(tables, result.vc_dimension)
    assert first_shattered(tables, result.vc_dimension + 1) is None
    assert result.bounds.get("construction") == pairs
    assert result.vc_dimension <= min(log2(len(tables)), result.bounds["counting"])


@pytest.mark.parametrize(
    "options", [{"subsets": 50}, {"most": 2}, {"points": 8}, {"rule": "bp", "points": 6}]
)
def test_only_a_whole_exact_search_is_a_proof(options):
    assert shatter(4, **{"rule": "exact", "subsets": None} | options).vc_dimension is None


def test_every_subset_is_tried_when_there_are_few():
    result = shatter(3, rule="hebb")
    assert result.exhaustive
    assert result.sizes[-1].subsets == comb(8, result.effective_capacity + 1)
    assert result.vc_dimension is None


def test_the_cubes_symmetry_leaves_one_subset_of_each_kind():
    # Boolean functions of four variables by weight, up to permuting and negating inputs (Polya).
    counts = [sum(1 for _ in unlike_subsets(4, size)) for size in range(1, 17)]
    assert counts == [1, 4, 6, 19, 27, 50, 56, 74, 56, 50, 27, 19, 6, 4, 1, 1]


@pytest.mark.parametrize("inputs", [1, 2, 3, 4, 5])
def test_complements_are_skipped_only_where_the_functions_have_them(inputs):
    tables = truth_tables(inputs)
    is_closed = {*map(bytes, tables)} == {*map(bytes, ~tables)}
    assert choose_learner("exact", inputs, 0, {}).is_symmetric == is_closed
    for rule in ("backprop", "hebb", "sbpi", "bp", "ste"):
        assert not choose_learner(rule, inputs, 0, {}).is_symmetric
    assert not choose_learner("exact", inputs, 0, {"pairs": 1}).is_symmetric


@pytest.mark.parametrize("size", [1, 2, 5, 9])
def test_each_labelling_comes_once_and_the_hardest_first(size):
    points = normal_points(size, 4, 0)
    kernel = np.exp(-np.square(points[:, None] - points).sum(axis=2) / 32)
    assert np.allclose(gaussian_kernel(points, 4), kernel)
    order = Labellings(kernel, symmetric=False)
    y = np.concatenate([order.take(start, start + 2) for start in range(0, order.count, 2)])
    assert sorted(y.tolist()) == labellings(size).tolist()
    first, second = np.split(y, 2)
    assert (first == -second).all()
    hardness = (first * np.linalg.solve(kernel, first.T).T).sum(axis=1)
    assert (np.diff(hardness) <= 1e-6 * hardness[0]).all()


def test_points_and_subsets_are_drawn_as_documented():
    words = stream_words(7, 0, 9, 6).tolist()
    expected = stats.norm.ppf([((word >> 12) + 0.5) / 2**52 for word in words])
    assert np.allclose(normal_points(3, 2, 7).ravel(), expected)
    assert stats.kstest(normal_points(2000, 2, 0).ravel(), "norm").pvalue > 0.01
    first, second = stream_words(7, 2 << 32, 10, 2).tolist()
    assert next(random_subsets(200, 2, 7)) == tuple(sorted([first % 199, second % 200]))
    assert sorted(islice(random_subsets(6, 3, 0), 20)) == list(combinations(range(6), 3))


@pytest.mark.parametrize(
    ("inputs", "hidden", "weights", "lower", "upper"),
    [
        (2, 1, 5, 0, 24),  # The paper prints 3, which is W - 2h.
        (2, 2, 9, 4, 54),
        (2, 5, 21, 8, 169),
        (2, 10, 41, 20, 401),
        (2, 20, 81, 40, 945),
        (2, 50, 201, 100, 2860),
        (2, 100, 401, 200, 6496),
        (1, 100, 301, 100, 4876),
        (5, 100, 701, 500, 11357),
        (10, 100, 1201, 1000, 19458),
        (20, 100, 2201, 2000, 35660),
    ],
)
def test_the_bounds_are_those_of_tables_2_and_7(inputs, hidden, weights, lower, upper):
    assert real_weight_bounds(inputs, hidden) == {
        "weights": weights,
        "baum_lower": lower,
        "baum_lower_rough": weights - 2 * hidden,
        "baum_haussler_upper": upper,
    }


@pytest.mark.parametrize("bound", [baum_lower_bound, baum_haussler_upper_bound])
@pytest.mark.parametrize("shape", [(0, 2), (2, -1), (2, np.nan), (2.5, 2), (10**400, 2), ("2", 2)])
def test_baums_bounds_check_their_arguments(bound, shape):
    with pytest.raises(InputError):
        bound(*shape)


def test_wide_data_gets_a_lower_bound_unless_more_is_asked_for():
    options = {"data": np.eye(30), "hidden": 0, "learning_rate": 1}
    result = shatter(**options)
    assert (result.effective_capacity, result.ended) == (12, "most")
    assert "give `most=13`, or up to 21" in result.notes[-1]
    further = shatter(most=13, **options)
    assert (further.effective_capacity, further.notes) == (13, [])
    with pytest.raises(InputError, match=r"2\^22 labellings.* give `most=12` "):
        shatter(most=22, **options)
    with pytest.raises(InputError, match="threads"):
        result.recheck(threads=0)


def test_the_papers_largest_dimension_is_within_the_limit():
    assert shatter(20, updates=1, subsets=1).ended == "failed"
    with pytest.raises(InputError, match=r"2\^22 labellings, which would take up to \d+ \w+ on"):
        shatter(21)
    capped = shatter(100, hidden=0, most=3)
    assert (capped.effective_capacity, capped.ended, capped.exhaustive) == (3, "most", False)


def test_a_run_that_grows_into_the_limit_keeps_its_witness(monkeypatch):
    for module in (measure, search):
        monkeypatch.setattr(module, "MAX_SIZE", 3)
    result = shatter(3, rule="exact", pairs=1, subsets=None)
    assert (result.effective_capacity, result.ended, result.vc_dimension) == (3, "limit", None)
    assert "2^4 labellings" in result.notes[0]
    assert result.recheck()


def test_a_rule_may_shatter_nothing():
    result = shatter(1, updates=1, learning_rate=1e-9, init_range=1, hidden=2, subsets=5)
    assert (result.effective_capacity, result.witness) == (0, Witness([], []))


def test_equal_rows_are_one_point():
    result = shatter(data=[[0.0, 1], [-0.0, 1], [2, 0], [2, 0], [-1, -1]], hidden=0)
    assert (result.points, result.ended, result.witness.indices) == (3, "points", [0, 2, 4])


@pytest.mark.parametrize("data", [[[1, np.nan]], [[np.inf, 0]], [1, 2], [["a"]], np.empty((0, 2))])
def test_an_array_must_be_a_matrix_of_finite_numbers(data):
    with pytest.raises(InputError):
        shatter(data=data)


@pytest.mark.parametrize("encode", [None, 3])
def test_encode_must_be_text_or_a_list(encode):
    with pytest.raises(InputError, match="`encode` must be a list"):
        shatter(2, encode=encode)
