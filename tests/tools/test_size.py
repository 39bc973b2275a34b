import math
import re
import shlex
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import binom

from threshnet.boards.bitstream.catalog import find_board
from threshnet.boards.bitstream.fit import CoreRequest, designs
from threshnet.boards.bitstream.platforms import chip_of
from threshnet.sim import InputError, Network, random_samples, success_curve, train
from threshnet.sim.rules import Resources
from threshnet.tools import size
from threshnet.tools.sizing import forecast, hardware, search
from threshnet.tools.sizing.goal import Goal, impossibility, least_pairs

QUICK = ("--effort", 0.05)


def goal(inputs, epsilon=0.0, seed=0):
    return Goal(inputs, epsilon, eta=0.1, seed=seed, effort=1.0)


@pytest.fixture(scope="module")
def answer():
    return size(40, 80, board="icestick", effort=0.1, threads=1)


def test_other_trials_bear_the_answer_out(answer):
    (offer,) = answer.offers
    assert (answer.rule, answer.fits, answer.extrapolated) == ("anneal", True, False)

    def success(pairs):
        options = {"rule": "anneal", "sweeps": offer.sweeps, "trials": 40, "seed": 99}
        return success_curve(40, pairs, samples=[80], **options).curve[0].success

    assert success(answer.pairs) >= 0.9 > success(answer.pairs - 1)
    assert offer.smaller.pairs == answer.pairs - 1
    assert offer.smaller.limit < 0.9 <= offer.evidence.limit
    assert binom.sf(offer.evidence.successes - 1, offer.evidence.trials, 0.9) <= 0.05


def test_threads_do_not_change_the_answer(answer):
    assert asdict(size(40, 80, board="icestick", effort=0.1, threads=3)) == asdict(answer)


def test_the_train_command_gives_a_network_of_the_stated_cost(cli, answer):
    x, y = random_samples(40, 80, seed=5)
    np.savetxt("DATA", np.column_stack([x, y]) > 0, fmt="%d", delimiter=",")
    (offer,) = answer.offers
    assert cli(*shlex.split(offer.train_command)[1:], "--json").json()["train_error"] == 0
    chip = chip_of(find_board("icestick")[1])
    design = next(designs(Network.load("net.json"), CoreRequest(), chip))
    assert design.cells == pytest.approx(offer.cost.cells, rel=0.1)
    assert offer.cost.weights == 40 * answer.pairs


@pytest.mark.parametrize(
    ("inputs", "samples", "epsilon"), [(1, 1, 0), (255, 10, 0), (64, 500, 0.49)]
)
def test_one_neuron_where_it_suffices(cli, inputs, samples, epsilon):
    flags = ("--inputs", inputs, "--samples", samples, "--epsilon", epsilon, "--rule", "hebb")
    result = cli("size", *flags, *QUICK, "--json").json()
    assert (result["pairs"], result["rule"], result["fits"]) == (None, "hebb", None)


def test_every_trial_is_fresh_and_independently_labelled(monkeypatch):
    calls = []

    def spy(*arguments, **options):
        calls.append(options)
        return success_curve(*arguments, **options)

    monkeypatch.setattr(search, "success_curve", spy)
    assert size(255, 60, rule="hebb", effort=0.05).pairs > 2
    assert {call["label_model"] for call in calls} == {"independent"}
    assert len({call["seed"] for call in calls}) == len(calls) > 5


@pytest.mark.parametrize(("chance", "fewest", "most"), [(0.895, 0, 12), (0.999, 140, 150)])
def test_retries_do_not_inflate_the_risk(monkeypatch, chance, fewest, most):
    random = np.random.default_rng(0)
    monkeypatch.setattr(
        search.Trials, "_failures", lambda self, plan, n: random.binomial(n, 1 - chance)
    )
    monkeypatch.setattr(search, "trial_work", lambda plan, succeeds=True: 10**11)
    plan, confirmed = forecast.plan(goal(64), "hebb", 0, 10), 0
    for _ in range(150):
        runner = search.Trials(math.inf, Resources.checked(1))
        confirmed += any(runner.confirm(plan) for _ in range(8))
    assert fewest <= confirmed <= most


@pytest.mark.parametrize("guess", [0, 30, 199])
def test_the_search_finds_a_sharp_edge_from_any_guess(monkeypatch, guess):
    monkeypatch.setattr(search.Trials, "_failures", lambda self, plan, n: n * (plan.samples > 41))
    runner = search.Trials(1e12, Resources.checked(1))
    found = search._hardest(
        range(1, 201), guess, lambda samples: forecast.plan(goal(64), "hebb", 0, samples), runner
    )
    assert found.plan.samples == 41


def test_an_extrapolated_answer_is_marked_and_comes_with_a_confirmed_one(cli):
    flags = ("size", "--inputs", 128, "--samples", 700, "--effort", 0.02)
    result = cli(*flags, "--json").json()
    first, second = result["offers"]
    assert result["extrapolated"]
    assert (first["rule"], first["evidence"]) == ("anneal", None)
    assert not second["extrapolated"]
    assert second["evidence"]["limit"] >= 0.9
    x, y = random_samples(128, 700)
    assert train(x, y, "anneal", first["pairs"], sweeps=first["sweeps"]).errors == 0
    text = cli(*flags).stdout
    assert all(
        words in text for words in ("EXTRAPOLATED", "Best confirmed", "--effort", "of one core")
    )


def test_extrapolation_stops_where_no_training_backs_it():
    assert 64 in forecast.extrapolated_pairs(goal(256), "bp")
    for rule, inputs, pairs in [
        ("bp", 64, 257),
        ("bp", 1024, 17),
        ("bp", 31, 4),
        ("anneal", 11, 4),
    ]:
        assert pairs not in forecast.extrapolated_pairs(goal(inputs), rule)


@pytest.mark.parametrize("epsilon", [0, 0.05])
@pytest.mark.parametrize("inputs", [12, 20, 31, 32, 64, 256, 4096])
def test_the_extrapolation_never_falls_or_jumps(inputs, epsilon):
    sizes = forecast.extrapolated_pairs(goal(inputs), "anneal")
    for pairs in {*sizes[:40], *sizes[:-1:97]}:
        stored, more = (
            forecast.extrapolated_samples(goal(inputs, epsilon), "anneal", n)
            for n in (pairs, pairs + 1)
        )
        assert stored <= more <= stored + inputs * (1 + epsilon)


@pytest.mark.parametrize(("fewest", "epsilon"), [(150, 0), (150, 0.15)])
def test_the_answer_grows_smoothly_from_confirmed_to_extrapolated(fewest, epsilon):
    options = {"epsilon": epsilon, "effort": 0.02, "rule": "anneal"}
    answers = [size(64, round(fewest * 1.25**n), **options) for n in range(14)]
    assert [answers[0].extrapolated, answers[-1].extrapolated] == [False, True]
    for fewer, more in pairwise(answer.pairs for answer in answers):
        assert fewer <= more <= 1.45 * fewer + 1


@pytest.mark.parametrize(
    ("samples", "board", "most_pairs"), [(5000, "icestick", 48), (40_000, "icebreaker", 400)]
)
def test_large_requests_fit_small_boards(samples, board, most_pairs):
    answer = size(256, samples, board=board, effort=0.01)
    assert (answer.rule, answer.fits) == ("anneal", True)
    assert answer.pairs <= most_pairs
    assert {"exact", "bp", "sbpi"} <= {omission.rule for omission in answer.left_out}


def test_a_board_with_more_memory_stores_more():
    boards = ("icestick", "tang_nano_9k", "icebreaker")
    answers = [size(256, board=board, rule="anneal", effort=0.01) for board in boards]
    assert all(answer.fits for answer in answers)
    assert [answer.offers[0].cost.spram_blocks for answer in answers] == [0, 0, 4]
    for smaller, larger in pairwise(answers):
        assert larger.samples > 1.2 * smaller.samples
        assert larger.offers[0].train_seconds > smaller.offers[0].train_seconds


def test_the_text_says_what_was_left_out_and_what_the_network_is_not(cli):
    text = cli("size", "--inputs", 256, "--samples", 20_000, "--effort", 0.01).stdout
    assert "Left out sbpi: it is tried with no network larger than L = 32.\n" in text
    assert "Left out bp: its trials outgrow the budget.\n" in text
    assert "Left out anneal" not in text
    assert "no set or block list" in text


def test_too_large_for_the_board(cli):
    flags = ("--inputs", 512, "--samples", 1200, "--rule", "hebb-positive", "--board", "icestick")
    result = cli("size", *flags, *QUICK, "--json").json(status=1)
    assert (result["fits"], result["build_command"]) == (False, None)
    assert result["offers"][0]["cost"]["ram_blocks"] > 16
    assert result["reason"].endswith("would do")


def test_the_most_that_a_board_stores(cli):
    flags = ("--inputs", 1024, "--board", "icestick", "--rule", "hebb-positive")
    result = cli("size", *flags, *QUICK, "--json").json()
    (offer,) = result["offers"]
    assert result["fits"]
    assert 0.8 * 16 * 4096 < offer["cost"]["weights"] <= 16 * 4096
    sizes = [result["samples"], result["samples"] * 5 // 4]
    options = {"rule": "hebb-positive", "k": offer["k"], "trials": 200, "seed": 99}
    stored, more = success_curve(1024, result["pairs"], samples=sizes, **options).curve
    assert stored.success >= 0.9 > more.success


def test_a_real_network_fits_where_its_stand_in_does():
    # Hebbian thresholds range widely, which on this chip takes RAM blocks from the weights.
    chip = chip_of(find_board("icebreaker")[1])
    pairs = hardware.room_for_pairs(goal(256), chip)
    network = hardware.trained_network(forecast.plan(goal(256), "hebb", pairs, 600))
    assert hardware.cost_of(network, pairs, chip)[1]


def test_a_board_of_unknown_size(cli):
    flags = ("size", "--inputs", 64, "--board", "arty_a7", "--rule", "hebb")
    assert cli(*flags, "--samples", 4, *QUICK, "--json").json()["fits"] is None
    assert "is unknown" in cli(*flags).refusal()


@pytest.mark.parametrize(
    ("inputs", "samples", "why"), [(8, 40, "opposite labels"), (64, 5_000_000, "any rule")]
)
def test_impossible_requests_say_why(cli, inputs, samples, why):
    result = cli("size", "--inputs", inputs, "--samples", samples, "--json").json(status=1)
    assert (result["rule"], result["offers"]) == (None, [])
    assert why in result["reason"]


def test_no_answer_names_requests_that_have_one():
    request = {"inputs": 20, "samples": 700, "epsilon": 0.0}
    advice = dict(re.findall(r"`(inputs|epsilon)=([\d.]+)`", size(**request, effort=0.02).reason))
    assert size(**request | {"inputs": int(advice["inputs"])}, effort=0.02).offers
    assert size(**request | {"epsilon": float(advice["epsilon"])}, effort=0.02).offers


def test_no_answer_by_one_rule_points_to_the_others():
    assert "leave out `rule`" in size(16, 100, rule="exact", effort=0.02).reason


def test_repeats_rule_a_request_out_only_past_the_exact_edge():
    # 10 and 14 patterns of 8 bits are free of contradiction with chances of 0.916 and 0.838.
    assert impossibility(goal(8), 10) is None
    assert impossibility(goal(8), 14)


@pytest.mark.parametrize(("samples", "epsilon"), [(10, 0), (500, 0), (2000, 0.1)])
def test_the_counting_bound_is_below_the_exact_count(samples, epsilon):
    near = sum(math.comb(samples, errors) for errors in range(int(epsilon * samples) + 1))
    pairs = 0
    while 10 * near * ((2**20 * 21**2) ** pairs if pairs else 2**20) < 9 * 2**samples:
        pairs += 1
    assert pairs - 1 <= least_pairs(goal(20, epsilon), samples) <= pairs


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "give --samples"),
        ("--samples 0", "samples must be"),
        ("--samples 9000000", "of one core and 1.8 GiB; lower --samples"),
        ("--samples 9 --epsilon 0.5", "epsilon must be"),
        ("--samples 9 --eta nan", "eta must be"),
        ("--samples 9 --effort 0", "effort must be"),
        ("--samples 9 --threads 0", "threads must be"),
        ("--samples 9 --rule ste", "--rule must be"),
        ("--samples 9 --rule exact", "exact takes at most"),
        ("--board icestik", "did you mean icestick"),
    ],
)
def test_refusals(cli, flags, words):
    assert words in cli("size", "--inputs", 64, *flags.split()).refusal()


def test_a_board_is_given_by_name():
    with pytest.raises(InputError, match="a board is a name"):
        size(64, 9, board=3)
