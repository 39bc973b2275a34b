"""What all rules that search have in common, and SBPI."""

from itertools import product

import numpy as np
import pytest

from threshnet.hdl import cosimulate
from threshnet.sim import InputError, capacity, pack, random_samples, success_curve, train, unpack
from threshnet.sim.kernels.trials.draws import stream_words
from threshnet.sim.rules import Samples, Setup
from threshnet.sim.rules.searching import Committee, Problem

from ..reference import plain_predict, random_signs

ARCHITECTURES = [{}, {"pairs": 1}, {"pairs": 4}, {"pairs": 3, "free_rows": True}]
iterative = pytest.mark.parametrize("rule", ["sbpi", "bp"])
for_pairs = pytest.mark.parametrize("rule", ["sbpi", "bp", "anneal"])


def problem_of(x, y, setup):
    return Problem.of(Samples(pack(x), np.where(y > 0, 1, -1).astype(np.int8)), setup)


def plain_errors(fit, x, y):
    return np.count_nonzero(plain_predict(fit.network, x)[:, 0] != y)


def assert_is_the_papers(network, pairs=None, free_rows=False):
    hidden, last = network.layers[0], network.layers[-1]
    assert last.thresholds.tolist() == [0]
    assert network.shape[1:] == ((2 * pairs, 1) if pairs else (1,))
    if pairs:
        assert last.weights.tolist() == [[1, -1] * pairs]
        assert np.abs(hidden.thresholds).max() <= network.inputs
        assert free_rows or np.array_equal(hidden.weights[::2], hidden.weights[1::2])


def plain_sbpi(x, y, seed, sweeps):
    """One neuron with odd integer states. Returns the weights after each sweep."""
    count, inputs = x.shape
    words = -(-inputs // 64)
    stream = stream_words(seed, 0, 2, 256 + count * sweeps)
    states = unpack(stream[None, :words], inputs)[0].astype(int)
    draws, order, history = iter(stream[256:].tolist()), list(range(count)), [np.sign(states)]
    for _ in range(sweeps):
        for position in range(count):
            draw = next(draws)
            other = position + ((draw & 0x7FFF_FFFF) * (count - position) >> 31)
            order[position], order[other] = order[other], order[position]
            sample, label = x[order[position]], y[order[position]]
            margin = label * (np.sign(states) @ sample - 1)  # N is even, so 1 lies between fields.
            if margin < 0:
                states += 2 * label * sample
            elif margin == 1 and draw >> 32 & 0xFFFF < round(0.3 * 65536):
                states += 2 * label * sample * (np.sign(states) == label * sample)
            states = states.clip(-255, 255)
        history.append(np.sign(states))
    return history, np.abs(states).max()


@pytest.mark.parametrize(
    ("inputs", "count", "sweeps"), [(70, 45, 12), (514, 400, 6), (10, 14, 900)]
)
def test_sbpi_is_the_plain_rule(inputs, count, sweeps):
    x, y = (values.astype(int) for values in random_samples(inputs, count, seed=3))
    history, largest = plain_sbpi(x, y, seed=5, sweeps=sweeps)
    errors = [np.count_nonzero((x @ weights > 0) != (y > 0)) for weights in history]
    fit = train(x, y, "sbpi", seed=5, sweeps=sweeps)
    assert fit.network.layers[0].weights[0].tolist() == history[np.argmin(errors)].tolist()
    assert (largest == 255) == (inputs != 70)  # The other two runs reach saturation.


def test_sbpi_stores_seven_tenths_of_a_pattern_a_weight():
    (point,) = success_curve(1001, samples=[701], rule="sbpi", trials=20).curve
    assert point.success >= 0.5


@pytest.mark.parametrize("free_rows", [False, True])
@pytest.mark.parametrize(("pairs", "threshold"), [(1, -7), (2, 0), (3, 6), (4, -2)])
def test_a_committee_is_the_papers_network(pairs, threshold, free_rows):
    rng = np.random.default_rng(0)
    setup = Setup(7, pairs, free_rows=free_rows)
    rows, x = random_signs(rng, setup.rows, 7), random_signs(rng, 500, 7)
    quorum = setup.rows // 2 + 1
    network = Committee(setup, quorum, threshold).network(rows)
    votes = (x @ rows.T > threshold).sum(axis=1)
    np.testing.assert_array_equal(plain_predict(network, x)[:, 0] > 0, votes >= quorum)


@iterative
@pytest.mark.parametrize("options", ARCHITECTURES, ids=str)
@pytest.mark.parametrize("inputs", [64, 65])
def test_a_light_load_is_solved_within_the_architecture(rule, options, inputs):
    x, y = random_samples(inputs, 20 * options.get("pairs", 1))
    fit = train(x, y, rule, **options)
    assert (fit.status, fit.errors, plain_errors(fit, x, y)) == ("solved", 0, 0)
    assert_is_the_papers(fit.network, **options)
    if options.get("free_rows"):
        assert len(fit.network.layers[0].distinct_rows.weights) == 2 * options["pairs"]
    assert train(x, y, rule, **options).network == fit.network
    assert train(x, y, rule, seed=1, **options).network.layers != fit.network.layers


@for_pairs
@pytest.mark.parametrize("options", ARCHITECTURES[1:], ids=str)
@pytest.mark.parametrize("positives", [0, 4, 46, 50])
def test_unbalanced_labels(rule, options, positives):
    x, _ = random_samples(100, 50)
    fit = train(x, np.arange(50) < positives, rule, **options)
    assert fit.status == "solved"


@iterative
def test_out_of_budget_gives_the_best_seen(rule):
    x, y = random_samples(101, 150)
    fits = [train(x, y, rule, sweeps=sweeps) for sweeps in (1, 300)]
    assert [fit.status for fit in fits] == ["out of budget"] * 2
    assert [fit.errors for fit in fits] == [plain_errors(fit, x, y) for fit in fits]
    assert fits[0].errors > fits[1].errors > 0


@pytest.mark.parametrize("rule", ["sbpi", "bp", "exact"])
def test_a_rule_stops_once_it_is_within_epsilon(rule):
    x, y = random_samples(23, 40)
    best, content = train(x, y, rule), train(x, y, rule, epsilon=0.4)
    assert content.status == "solved"
    assert best.errors < content.errors <= 16


@pytest.mark.parametrize(
    ("rule", "options"),
    [*product(["sbpi", "bp", "exact", "hebb"], [{}, {"pairs": 2}]), ("anneal", {"pairs": 2})],
    ids=str,
)
def test_duplicates_and_contradictions(rule, options):
    x, y = random_samples(8, 3, seed=2)
    rows, labels = x[[0, 0, 0, 1, 1, 2, 2]], y[[0, 0, 0, 1, 1, 2, 2]] * [1, 1, -1, 1, -1, 1, 1]
    fit = train(rows, labels, rule, **options)
    assert (fit.status, fit.contradictions) == ("impossible", 2)
    assert fit.errors == plain_errors(fit, rows, labels)
    assert fit.errors == 2 or rule == "hebb"
    only_a_tie = train(rows[3:5], labels[3:5], rule, **options)
    assert (only_a_tie.errors, only_a_tie.contradictions) == (1, 1)


def test_opposite_inputs_with_one_label_contradict_an_odd_neuron():
    fit = train([[1, 1, -1], [-1, -1, 1]], [1, 1], "sbpi")
    assert fit.reason == "samples contradict each other, so no N-1 network gets fewer than 1 wrong"
    assert train([[1, 1], [-1, -1]], [-1, -1], "sbpi").status == "solved"


@iterative
def test_a_time_limit_ends_an_endless_budget(rule):
    notes = []
    fit = train(
        *random_samples(201, 400), rule, sweeps=10**9, time_limit=0.2, progress=notes.append
    )
    assert fit.status == "out of budget"
    assert notes[-1].endswith(f"{fit.errors} wrong at best")


@pytest.mark.parametrize(
    ("inputs", "options", "rule"),
    [
        (20, {}, "exact"),
        (21, {}, "bp"),
        (5, {"pairs": 1}, "bp"),
        (256, {"pairs": 15}, "bp"),
        (256, {"pairs": 16}, "anneal"),
        (256, {"pairs": 8, "free_rows": True}, "anneal"),
        (40_000, {"pairs": 16}, "bp"),
        (5, {"pairs": 2, "label_model": "grouped"}, "hebb"),
    ],
)
def test_the_default_rule(inputs, options, rule):
    x, y = random_samples(inputs, 4, groups=2)
    assert train(x, y, **options).network.provenance["rule"] == rule


def parity(inputs):
    x = (np.arange(1 << inputs)[:, None] >> np.arange(inputs)) & 1
    return x, x.sum(axis=1) % 2


@pytest.mark.parametrize(
    ("table", "pairs", "first", "winner"),
    [(random_samples(64, 630), 15, "bp", "anneal"), (parity(8), 16, "anneal", "bp")],
)
def test_where_the_default_rule_leaves_errors_its_rival_is_tried(table, pairs, first, winner):
    fit = train(*table, pairs=pairs, sweeps=1000)
    assert fit.errors < train(*table, first, pairs, sweeps=1000).errors
    assert fit.network == train(*table, winner, pairs, sweeps=1000).network


def test_no_rival_is_tried_past_its_limits_or_the_time_or_the_contradictions():
    x, y = random_samples(64, 2000)
    for table, options in [
        ((x, y), {"pairs": 1025, "sweeps": 1}),
        ((x, y), {"pairs": 16, "sweeps": 10**9, "time_limit": 0.05}),
        ((x[[0, 0, 1, 2]], [0, 1, 0, 1]), {"pairs": 16}),
    ]:
        notes = []
        assert train(*table, **options, progress=notes.append).errors
        assert {note.partition(":")[0] for note in notes} == {"anneal"}


@pytest.mark.parametrize("rule", ["sbpi", "bp", "exact"])
def test_threads_do_not_change_a_curve(rule):
    one, two = (
        success_curve(21, samples=[12, 18], rule=rule, trials=12, threads=threads).curve
        for threads in (1, 2)
    )
    assert one == two
    assert one[0].success > one[1].success


def test_no_rule_beats_exact_and_both_beat_hebb():
    hebb, sbpi, exact = (
        capacity(19, rule=rule, eta=0.5, trials=100).capacity for rule in ("hebb", "sbpi", "exact")
    )
    assert 1.5 * hebb < sbpi <= exact


def test_free_rows_raise_the_counting_bound():
    result = success_curve(63, 2, samples=[5], rule="sbpi", free_rows=True, trials=2)
    assert (result.label_model, result.k, result.bounds["counting"]) == ("independent", None, 276)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"free_rows": True}, "free rows are those of N-2L-1; give `pairs`"),
        (
            {"rule": "hebb", "sweeps": 3},
            "hebb does not use `sweeps`; leave it out, or use the rule sbpi or bp",
        ),
        ({"sweeps": 0}, "`sweeps` must be an integer from 1 to 1,000,000,000, not 0"),
        ({"time_limit": 0}, "`time_limit` must be above 0 and finite, not 0"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError) as refusal:
        train(*random_samples(5, 4), **options)
    assert str(refusal.value) == message


@pytest.mark.verilator
def test_a_network_that_bp_filled_recalls_every_pattern_in_verilator():
    x, y = random_samples(201, 500)
    fit = train(x, y, "bp", 4)
    assert plain_errors(fit, x, y) == 0
    result = cosimulate(fit.network, simulator="verilator", data=x)
    assert result.passed
    assert result.vectors > len(x)


def test_a_search_that_would_not_fit_in_memory_is_refused():
    with pytest.raises(InputError, match=r"^the capacity is near or past the limit of 10,730 sam"):
        capacity(100_000, rule="bp")
