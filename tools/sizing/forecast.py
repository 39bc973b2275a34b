"""Fits to past trainings: each rule's best options, its cost, and about how much it stores.

Only `extrapolated_samples` can become an answer. The rest decides where a search starts.
"""

import math
from bisect import bisect_left
from dataclasses import replace
from itertools import takewhile

import numpy as np

from ...sim import InputError
from ...sim.progress import WORK_A_SECOND
from ...sim.rules import Setup, anneal, bp, choose_rule
from ...sim.rules.hebb import Hebb
from ...sim.rules.registry import RULES
from ...sim.theory import neuron_mean_error, window
from ...sim.theory.binomial import at_most, entropy
from .goal import Goal, TrainingPlan, network_name

HEBBIAN = ("hebb-positive", "hebb")
# Of two equal networks, the earlier rule's is offered: it asks less of the data.
RANKED_RULES = ("exact", "anneal", "bp", "sbpi", *HEBBIAN)
EXTRAPOLATED = ("anneal", "bp")

# The sweeps in bp's first round of attempts, and in its first two rounds.
_BP_ROUND, _BP_ROUNDS = 3_100, 15_500
_CHEAP_SWEEP = 6 * 10**6
# Most trials of bp that succeed at all do so within this many sweeps.
_BP_PATIENCE = 8_000
_SBPI_SWEEPS = 1_000
# The sweeps in two attempts of anneal, and what a trial that succeeds spends on average.
_ANNEAL_SWEEPS, _ANNEAL_SPENT = 1_200, 350
# Past these, more pairs store no more.
_MOST_PAIRS = {"bp": 256, "sbpi": 32}
# Extrapolate only within the range of the trainings in docs/measurements.md.
_FEWEST_EXTRAPOLATED_INPUTS = {"anneal": 12, "bp": 32}
_MOST_BP_WEIGHTS = 1 << 14
# The work that a searching rule spends in Python, between its kernels.
_SEARCH_OVERHEAD = 3 * 10**8
_SPENT_ON_SUCCESS = {"exact": 0.5, "bp": 0.45, "sbpi": 0.25}
_KS = [step / 20 for step in range(1, 15)]


def plan(goal: Goal, rule: str, pairs: int, samples: int) -> TrainingPlan:
    """A plan with the options that suit this size."""
    bare = TrainingPlan(goal, rule, pairs, samples)
    if rule == "bp":
        is_cheap = bp.sweep_work(bare.setup, samples) <= _CHEAP_SWEEP * goal.effort
        sweeps = min(_BP_ROUNDS, bp.BeliefPropagation().budget(bare.setup, samples))
        return replace(bare, options={"sweeps": sweeps if is_cheap else _BP_ROUND})
    if rule in ("sbpi", "anneal"):
        return replace(bare, options={"sweeps": _SBPI_SWEEPS if rule == "sbpi" else _ANNEAL_SWEEPS})
    if rule in HEBBIAN and pairs:
        return replace(bare, options={"k": _best_window(bare)[1]})
    return bare


def trial_work(plan: TrainingPlan, *, succeeds: bool = True) -> int:
    """A trial's cost, in the units of Rule.work. One that succeeds spends only some sweeps."""
    setup = plan.setup
    work = plan.trainer.work(setup, plan.samples)
    if plan.rule in HEBBIAN:
        return 2 * work if plan.pairs else work  # Many pairs outgrow the cache.
    if plan.rule == "anneal":
        sweeps = _ANNEAL_SPENT if succeeds else _ANNEAL_SWEEPS
        return _SEARCH_OVERHEAD + sweeps * anneal.sweep_work(setup, plan.samples)
    if plan.rule == "bp":
        sweeps = bp.BeliefPropagation(**plan.options).budget(setup, plan.samples)
        sweeps = min(sweeps, _BP_PATIENCE) if succeeds else sweeps
        whole = sweeps * bp.sweep_work(setup, plan.samples)
    else:
        whole = 2 * work  # A search's Rule.work is of a trial that ends half-way.
    return _SEARCH_OVERHEAD + (int(whole * _SPENT_ON_SUCCESS[plan.rule]) if succeeds else whole)


def training_seconds(plan: TrainingPlan) -> float:
    """About how long one AVX-512 core takes to train the plan's network."""
    if plan.rule == "anneal":
        return anneal.Anneal(**plan.options).training_work(plan.setup, plan.samples) / WORK_A_SECOND
    return trial_work(plan) / WORK_A_SECOND


def fewest_pairs(rule: str) -> int:
    """0, or 1 for a rule that does not build N-1."""
    return int("neuron" not in RULES[rule].builds)


def most_pairs(goal: Goal, rule: str, samples: int) -> int:
    """The most pairs that are of use to the rule."""
    if rule == "exact":
        return len(list(takewhile(lambda n: _exact_takes(goal, n), range(goal.most_pairs)))) - 1
    # A pair for each positive sample, with four standard deviations to spare.
    useful = samples // 2 + 2 * math.isqrt(samples) if rule == "hebb-positive" else samples
    return min(goal.most_pairs, _MOST_PAIRS.get(rule, goal.most_pairs), max(useful, 2))


def _exact_takes(goal: Goal, pairs: int) -> bool:
    try:
        choose_rule("exact", Setup(goal.inputs, pairs or None))
    except InputError:
        return False
    return True


def _bearable_errors(goal: Goal, samples: int) -> float:
    """The mean number of errors at which about 1 - eta of all trials stay within epsilon."""
    allowed = goal.allowed_errors(samples)
    return goal.eta + max(0, allowed - 1.5 * math.sqrt(allowed))


def seems_enough(goal: Goal, rule: str, pairs: int, samples: int) -> bool:
    """A guess at whether the rule meets the goal."""
    bearable = _bearable_errors(goal, samples)
    if goal.clashes(samples) > bearable:
        return False
    if rule in HEBBIAN:
        bare = TrainingPlan(goal, rule, pairs, samples)
        error = _best_window(bare)[0] if pairs else neuron_mean_error(goal.inputs, samples)
        return bool(error * samples <= bearable)
    rows = max(pairs, 1)
    if rule == "anneal":
        usual = anneal.Anneal().usual_capacity(Setup(goal.inputs, rows))
        load = 0.96 * usual / (rows * goal.inputs)
    elif rule == "sbpi":
        load = min(0.55 * rows**0.6, 3.2) / rows
    else:
        load = min(0.8 - 0.072 * math.log2(rows), 0.7)
    return samples * math.pow(1 - 2 * goal.epsilon, 2.5) <= load * rows * goal.inputs


def extrapolated_pairs(goal: Goal, rule: str) -> range:
    """The sizes at which `extrapolated_samples` is offered."""
    if goal.inputs < _FEWEST_EXTRAPOLATED_INPUTS[rule]:
        return range(0)
    most = goal.most_pairs
    if rule == "bp":
        most = min(most, _MOST_PAIRS["bp"], _MOST_BP_WEIGHTS // goal.inputs)
    return range(fewest_pairs(rule), most + 1)


def extrapolated_samples(goal: Goal, rule: str, pairs: int) -> int:
    """How many samples the rule stores, by a fit that lies below its measured trainings.

    It never falls as pairs are added, and stops short of patterns that contradict each other.
    """
    rows, inputs = max(pairs, 1), goal.inputs
    if rule == "bp":
        load = min(0.5, 0.7 - 0.07 * math.log2(rows)) * (1 + 3 * min(goal.epsilon, 0.1))
    else:
        falling = 0.82 - (0.03 + 0.45 / inputs) * math.log2(rows)
        load = min(0.66, 1.16 - 0.05 * math.log2(inputs), falling)
        load /= (1 - entropy(min(goal.epsilon, 0.4))) ** 0.8
        # At worst, a pair matches one pattern of the rarer label.
        load = max(load, 1.9 / inputs)
    stored = int(load * rows * inputs)
    sizes = range(1, goal.most_samples + 1)
    return min(stored, bisect_left(sizes, True, key=lambda n: goal.doomed_share(n) > goal.eta))


def extrapolated_plan(goal: Goal, rule: str, pairs: int, samples: int) -> TrainingPlan:
    # At these sizes bp's own budget ends before its first long attempt.
    return TrainingPlan(goal, rule, pairs, samples, {"sweeps": _BP_ROUNDS} if rule == "bp" else {})


def annealing_cost(goal: Goal, samples: int) -> str:
    """What training would cost, for the refusal of a request that is past a limit."""
    pairs = math.ceil(2 * samples / goal.inputs)
    network = "the largest core" if pairs > goal.most_pairs else network_name(pairs)
    cost = anneal.Anneal().cost_text(Setup(goal.inputs, min(pairs, goal.most_pairs)), samples)
    return f"training {network} on them would take {cost}"


def _best_window(plan: TrainingPlan) -> tuple[float, float]:
    """About the least mean error of a Hebbian N-2L-1, and the k that gives it."""
    inputs, positive_only = plan.goal.inputs, plan.rule == "hebb-positive"
    stored = (plan.samples + math.sqrt(plan.samples)) / 2 if positive_only else plan.samples
    mean_size = max(stored / plan.pairs, 1)
    missed, strays = np.zeros(len(_KS)), np.zeros(len(_KS))
    for size in (int(mean_size), int(mean_size) + 1):
        share = 1 - abs(size - mean_size)
        # The windows as numbers of inputs that agree with the row.
        ends = (np.array([window(inputs, size, k) for k in _KS]) + inputs) // 2
        if positive_only:
            ends[:, 1] = inputs
        agreement = (1 + _majority_agreement(size)) / 2
        missed += share * size / mean_size * (1 - _between(ends, inputs, agreement))
        strays += share * min(plan.pairs, stored) * _between(ends, inputs, 0.5)
    # Under hebb, half the pairs are negative, and one that strays undoes a positive one.
    errors = (np.clip(missed, 0, 1) - np.expm1(-strays)) / 2
    # Where several do as well as need be, the usual k leaves room on both sides.
    errors = np.maximum(errors, 1e-4 * plan.goal.eta / plan.samples)
    best = min(range(len(_KS)), key=lambda i: (errors[i], abs(_KS[i] - Hebb.k)))
    return float(errors[best]), _KS[best]


def _between(ends: np.ndarray, draws: int, chance: float) -> np.ndarray:
    return np.diff(at_most(ends, draws, chance))[:, 0]


def _majority_agreement(voters: int) -> float:
    """The correlation of one fair vote with the majority."""
    half = voters // 2
    log_ways = math.lgamma(2 * half + 1) - 2 * math.lgamma(half + 1)
    return math.exp(log_ways - 2 * half * math.log(2))
