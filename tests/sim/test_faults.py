"""Imperfect hardware, against plain numpy on the documented draws and against enumeration."""

import hashlib
import itertools
from fractions import Fraction

import numpy as np
import pytest

from threshnet.sim import (
    InputError,
    Network,
    capacity,
    pack,
    random_samples,
    success_curve,
    train,
    unpack,
)
from threshnet.sim.kernels.trials import Draws, hebb, steps
from threshnet.sim.kernels.trials.draws import stream_words
from threshnet.sim.kernels.trials.faults import mask_words
from threshnet.sim.model.faults import Faults
from threshnet.sim.montecarlo.experiment import Experiment
from threshnet.sim.rules import Resources, Samples, Setup, choose_rule
from threshnet.sim.rules.hebb import Hebb
from threshnet.sim.theory import hebbian as mean_error
from threshnet.sim.theory import window
from threshnet.sim.theory.faults import HebbianModel

ALL = {"weight_flips": 0.03, "stuck_at_0": 0.05, "stuck_at_1": 0.1, "input_flips": 0.04}
SEED = 2**63 + 5


def documented_mask(trial, stream, chance, rows, inputs):
    """docs/formats.md, word for word."""
    width = 64 * -(-inputs // 64)
    mask = np.zeros(rows * width, bool)
    if chance:
        limits = [2**63]
        for _ in range(1024):
            limits.append(min(int(limits[-1] * (1 - Fraction(chance))), 2**63 - 1))
        count = int(mask.size * (1.5 * chance + 0.002)) + 100
        uniform = stream_words(SEED, trial, stream, count) >> np.uint64(1)
        gaps = 1024 - np.searchsorted(np.array(limits[:0:-1], np.uint64), uniform, "right")
        ends = np.cumsum(np.minimum(gaps + 1, 1024))
        assert ends[-1] > mask.size
        mask[ends[(gaps < 1024) & (ends <= mask.size)] - 1] = True
    return mask.reshape(rows, width)[:, :inputs]


def counted(votes, bits):
    counts = np.zeros(votes.shape[1], int)
    top = 2 ** ((bits or 40) - 1)
    for vote in votes:
        counts = np.clip(counts + vote, 1 - top, top)
    return np.where(counts > 0, 1, -1)


def plain_network(x, y, pairs, rule, grouped, bits):
    """The stored rows, and the thresholds of each."""
    votes, inputs = x * y[:, None], x.shape[1]
    if pairs is None:
        return counted(votes, bits)[None], np.array([[0, inputs]])

    def cut(rows, count):
        return [rows[j * len(rows) // count : (j + 1) * len(rows) // count] for j in range(count)]

    plus, minus = np.flatnonzero(y > 0), np.flatnonzero(y < 0)
    share = min(max(int(Fraction(pairs * len(plus), len(y)) + Fraction(1, 2)), 1), pairs - 1)
    if rule == "hebb-positive":
        groups = cut(plus, pairs)
    elif grouped:
        groups = cut(np.arange(len(y)), pairs)
    else:
        groups = cut(plus, share) + cut(minus, pairs - share)
    thresholds = np.full((pairs, 2), inputs)
    for pair, group in enumerate(groups):
        if len(group):
            thresholds[pair] = int(y[group[0]]) * np.array(window(inputs, len(group), 0.5))
    if rule == "hebb-positive":
        thresholds[:, 1] = inputs
    return np.array([counted(votes[group], bits) for group in groups]), thresholds


def plain_errors(rows, thresholds, x, y, trial, faults):
    """`rows` are stored once each. `thresholds` has those of a row's plus and minus units."""
    stuck = faults.stuck_at_0
    ones = min(1, faults.stuck_at_1 / (1 - stuck)) if stuck < 1 else 0
    rows = np.where(documented_mask(trial, 3, faults.weight_flips, *rows.shape), -rows, rows)
    rows = np.where(documented_mask(trial, 5, ones, *rows.shape), 1, rows)
    rows = np.where(documented_mask(trial, 4, stuck, *rows.shape), -1, rows)
    x = np.where(documented_mask(trial, 6, faults.input_flips, *x.shape), -x, x)
    fields = x.astype(int) @ rows.T
    fired = (fields > thresholds[:, 0]).sum(axis=1) > (fields > thresholds[:, 1]).sum(axis=1)
    return int(np.count_nonzero(fired != (y > 0)))


@pytest.mark.parametrize(
    ("shape", "options", "answer", "digest"),
    [
        ((63,), {}, 8, "aae599cdc876bd6a"),
        ((100, 4), {}, 8, "0241e4ea384c7c9e"),
        ((65, 3), {"label_model": "independent", "epsilon": 0.1}, 5, "cd142f29d88ef9ee"),
        ((130, 2), {"rule": "hebb-positive"}, 11, "75853fd3e0914c90"),
    ],
)
def test_results_on_perfect_hardware_are_pinned(shape, options, answer, digest):
    result = capacity(*shape, trials=400, seed=7, **dict.fromkeys(ALL, 0), **options)
    points = [(p.samples, p.trials, p.success, p.mean_error) for p in result.curve]
    assert result.capacity == answer
    assert hashlib.sha256(repr(points).encode()).hexdigest()[:16] == digest


def test_perfect_hardware_uses_the_kernel_without_faults(monkeypatch):
    damages, kernel = [], hebb._neuron_trials
    monkeypatch.setattr(
        hebb, "_neuron_trials", lambda *given: damages.append(given[3]) or kernel(*given)
    )
    wide = success_curve(63, samples=[8], trials=50, counter_bits=4)
    assert wide.curve == success_curve(63, samples=[8], trials=50).curve
    assert set(damages) == {None}


@pytest.mark.parametrize("chance", [1e-30, 1e-4, 0.003, 0.1, 0.5, 0.97, 1.0])
def test_masks_are_as_documented_and_have_their_chance(chance):
    mask = unpack(mask_words(SEED, 9, 2, chance, 4000)[None], 256_000) > 0
    np.testing.assert_array_equal(mask, documented_mask(9, 5, chance, 1, 256_000))
    for bits, expected in ((mask, chance), (mask[:, ::2] & mask[:, 1::2], chance**2)):
        spread = np.sqrt(bits.size * expected * (1 - expected))
        assert abs(bits.sum() - bits.size * expected) <= 4 * spread + 1e-9


@pytest.mark.parametrize(
    ("inputs", "samples", "pairs", "rule", "labels", "bits", "faults"),
    [
        (1, 5, None, "hebb", "independent", 1, ALL),
        (70, 21, None, "hebb", "independent", None, ALL),
        (64, 40, None, "hebb", "independent", 3, {}),
        (31, 12, None, "hebb", "independent", None, {"stuck_at_0": 0.3, "stuck_at_1": 0.7}),
        (577, 500, None, "hebb", "independent", 5, ALL),
        (600, 54, 9, "hebb", "grouped", 2, ALL),
        (600, 54, 9, "hebb", "grouped", None, {"weight_flips": 0.2}),
        (1100, 300, 2, "hebb", "grouped", 4, {"input_flips": 0.01}),
        (130, 40, 3, "hebb", "independent", 1, {"stuck_at_1": 0.2}),
        (1100, 300, 5, "hebb", "independent", 3, ALL),
        (40, 6, 10, "hebb", "independent", 1, {"weight_flips": 0.3}),
        (130, 40, 3, "hebb-positive", "independent", 2, ALL),
        (65, 36, 3, "hebb-positive", "grouped", 2, {"stuck_at_0": 0.1}),
    ],
)
def test_kernels_equal_plain_numpy(monkeypatch, inputs, samples, pairs, rule, labels, bits, faults):
    faults, trials = Faults(**faults), range(3, 9)
    setup = Setup(inputs, pairs, label_model=labels, seed=SEED, faults=faults)
    draws = Draws(inputs, samples, SEED, setup.groups)
    chosen = choose_rule(rule, setup, counter_bits=bits)
    expected = []
    for trial in trials:
        x, y = unpack(draws.patterns(trial), inputs), draws.labels(trial)
        rows, thresholds = plain_network(x, y, pairs, rule, labels == "grouped", bits)
        expected.append(plain_errors(rows, thresholds, x, y, trial, faults))
        trained = train(x, y, rule, pairs, label_model=labels, counter_bits=bits).network
        np.testing.assert_array_equal(trained.layers[0].weights[::2], rows)
        assert trained.provenance.get("counter_bits") == bits
    assert any(expected)
    assert chosen.trial_kernel(setup)(draws, trials, 2).tolist() == expected
    experiment = Experiment(chosen, setup, Resources.checked(1))
    assert experiment.recall_errors(draws, trials).errors.tolist() == expected
    # Again with each block drawn twice, and a kernel call for each step.
    monkeypatch.setattr(steps, "KEPT_WORDS", 1)
    monkeypatch.setattr(steps, "CALL_WORK", 1)
    assert chosen.trial_kernel(setup)(draws, trials, 1).tolist() == expected


@pytest.mark.parametrize(
    ("rule", "inputs", "pairs", "free_rows"),
    [
        ("exact", 9, None, False),
        ("exact", 4, 1, False),
        ("sbpi", 31, 3, False),
        ("bp", 31, 2, True),
        ("ste", 15, None, False),
    ],
)
def test_faults_strike_what_a_search_found(rule, inputs, pairs, free_rows):
    faults = Faults(0.1, 0.1, 0.1, 0.05)
    setup = Setup(inputs, pairs, seed=SEED, free_rows=free_rows, faults=faults)
    chosen, expected = choose_rule(rule, setup), []
    for index in range(4):
        x, y = random_samples(inputs, 8, seed=SEED, trial=index)
        trial = (8 << 32) + index
        perfect = Setup(inputs, pairs, seed=SEED, free_rows=free_rows, trial=trial)
        layer = chosen.fit(Samples(pack(x), y), perfect).layers[0]
        thresholds = np.full((setup.rows, 2), inputs)
        if pairs and not free_rows:
            thresholds = layer.thresholds.reshape(-1, 2)
        else:
            thresholds[np.arange(layer.units), np.arange(layer.units) % 2] = layer.thresholds
        rows = layer.weights[:: layer.units // setup.rows]
        expected.append(plain_errors(rows, thresholds, x, y, trial, faults))
    options = {"rule": rule, "free_rows": free_rows, "seed": SEED, "epsilon": 0.3, **vars(faults)}
    (point,) = success_curve(inputs, pairs, samples=[8], trials=4, **options).curve
    assert point.mean_error == sum(expected) / 32 > 0


@pytest.mark.parametrize("bits", [None, 1, 2, 3])
@pytest.mark.parametrize(("pairs", "size"), [(None, 6), (None, 9), (2, 4), (2, 5)])
def test_exact_mean_error_equals_enumeration(bits, pairs, size):
    inputs, faults = 3, Faults(**ALL)
    signs = np.array([-1, 1])
    votes = np.array(list(itertools.product(signs, repeat=size))).T
    kept = 1 - ALL["stuck_at_0"] - ALL["stuck_at_1"]
    is_one = ALL["stuck_at_1"] + kept * np.where(counted(votes, bits) > 0, 0.97, 0.03)
    read = np.array([1 - is_one, is_one])
    # For one input: the chance of each recalled bit, own weight and other weight.
    cases = list(itertools.product(range(2), repeat=3))
    a, b = window(inputs, size, 0.5)
    total = 0.0
    for age, label, other_label in itertools.product(range(size), signs, signs):
        seen = [np.where(votes[age] * label == sign, 0.96, 0.04) for sign in signs]
        chance = {(x, w, v): (seen[x] * read[w]).mean() * read[v].mean() for x, w, v in cases}
        for bits_of in itertools.product(cases, repeat=inputs):
            x, w, v = signs[np.array(bits_of)].T
            output = x @ w
            if pairs:
                sides = ((x @ w, label), (x @ v, other_label))
                output = sum(int(s > sign * a) - int(s > sign * b) for s, sign in sides)
            total += np.prod([chance[case] for case in bits_of]) * ((output > 0) != (label > 0))
    exact = HebbianModel(inputs, pairs, size, 0.5, faults, bits).exact_error()
    assert exact == pytest.approx(total / (4 * size), rel=1e-12)


@pytest.mark.parametrize(
    ("pairs", "samples", "options"),
    [
        (None, 30, ALL),
        (None, 60, {"counter_bits": 4}),
        (None, 400, {"counter_bits": 2, **ALL}),
        (4, 28, ALL),
        (4, 24, {"counter_bits": 2, "stuck_at_0": 0.2}),
    ],
)
def test_mean_error_agrees_with_its_formula(pairs, samples, options):
    (point,) = success_curve(200, pairs, samples=[samples], trials=4000, **options).curve
    assert abs(point.mean_error - point.exact_mean_error) < 4 * point.stderr


@pytest.mark.parametrize(
    ("inputs", "pairs", "size", "stuck"),
    [(1000, 3, 2, 0.9), (256, 1024, 12, 0.6), (300, 999, 2, 0)],
)
def test_thinned_sum_holds_for_biased_weights_and_many_pairs(
    monkeypatch, inputs, pairs, size, stuck
):
    arguments = (inputs, pairs, size, 0.5, Faults(stuck_at_0=stuck), None)
    thinned = HebbianModel(*arguments).exact_error()
    monkeypatch.setattr(mean_error, "_SPACING", 0)
    assert thinned == pytest.approx(HebbianModel(*arguments).exact_error(), rel=1e-10)


def test_no_formula_gives_none():
    def exact(pairs, samples, **options):
        curve = success_curve(20, pairs, samples=[samples], trials=1, **options).curve
        return curve[0].exact_mean_error

    assert exact(2, 10, label_model="independent", **ALL) is None
    assert exact(2, 200, counter_bits=3) is None
    assert exact(None, 10**5, counter_bits=10) is None
    assert exact(None, 10**5, counter_bits=16) == exact(None, 10**5)


@pytest.mark.parametrize("options", [{}, {"epsilon": 0.2}, {"rule": "exact"}, {"pairs": 4}])
def test_ruined_hardware_stores_nothing(options):
    result = capacity(11, trials=100, input_flips=0.5, **options)
    assert (result.capacity, result.interval) == (0, (0, 0))


@pytest.mark.parametrize("predicts", [True, False])
def test_search_finds_success_that_starts_late(monkeypatch, predicts):
    """A quarter of the samples are lost at any small size, and it takes many to average that."""
    options = {"rule": "hebb-positive", "epsilon": 0.34, "input_flips": 0.3, "trials": 300}
    if not predicts:
        rough = Hebb.rough_mean_error

        def hopeless(rule, setup, samples):
            return 0.5 if setup.faults else rough(rule, setup, samples)

        monkeypatch.setattr(Hebb, "rough_mean_error", hopeless)
    *small, middle, large = success_curve(255, 32, samples=[1, 2, 3, 4, 59, 200], **options).curve
    assert max(point.success for point in [*small, large]) < 0.9 < middle.success
    result = capacity(255, 32, **options)
    assert 59 <= result.capacity < 200
    assert 1 in result.dips


def test_sauer_bound_stays_below_the_counting_bound():
    for options in (ALL, {"input_flips": 1.0, "weight_flips": 1.0}, {"counter_bits": 2}):
        bounds = success_curve(15, samples=range(1, 40), trials=300, **options).bounds
        assert 1 <= bounds["sauer"] <= bounds["counting"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"weight_flips": 1.5},
            "`weight_flips`, a chance for each bit, must be .* 0 to 1, not 1.5",
        ),
        ({"input_flips": float("nan")}, "input_flips.* not nan"),
        ({"stuck_at_0": "0.1"}, "stuck_at_0.* not '0.1'"),
        ({"stuck_at_0": 0.6, "stuck_at_1": 0.6}, "must add up to at most 1, not 1.2"),
        ({"counter_bits": 0}, "`counter_bits` must be an integer from 1 to 32, not 0"),
        ({"counter_bits": 4, "rule": "bp"}, "bp does not use `counter_bits`; .* the rule hebb"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        capacity(31, **options)


def test_commands_take_the_flags(cli, tmp_path):
    flags = [word for name, value in ALL.items() for word in (f"--{name.replace('_', '-')}", value)]
    command = ["capacity", "--inputs", 63, "--samples", 9, "--counter-bits", 2, *flags]
    result = cli(*command, "--json").json()
    assert result.items() >= {**ALL, "counter_bits": 2}.items()
    expected = success_curve(63, samples=[9], counter_bits=2, **ALL).curve[0]
    assert result["curve"][0]["mean_error"] == expected.mean_error
    assert "input flips 0.04, 2-bit counters" in cli(*command).stdout
    (tmp_path / "rows.csv").write_text("1,0,1\n1,0,1\n1,0,0\n")
    assert cli("train", "rows.csv", "-o", "net.json", "--counter-bits", 1).status == 0
    provenance = Network.load("net.json").provenance
    assert (provenance["rule"], provenance["counter_bits"]) == ("hebb", 1)
