"""`size` and its result. It shares the budget between the rules, and ranks what they offer."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

from ...boards.bitstream.advice import refusal
from ...boards.bitstream.catalog import find_board
from ...boards.bitstream.fit import CoreRequest
from ...boards.bitstream.platforms import BoardInfo, chip_of
from ...hdl.lib.options import MAX_VECTOR_BITS
from ...hdl.toolchain.chips import Chip
from ...sim import InputError, Network
from ...sim.errors import argument, check_choice, check_integer, check_real, quote
from ...sim.progress import Progress
from ...sim.rules import Resources, Setup, choose_rule
from . import forecast, hardware, search
from .forecast import RANKED_RULES
from .goal import Goal, impossibility, least_pairs, network_name
from .hardware import HardwareCost
from .search import Evidence, Finding, Trials

# In the units of Rule.work: about 40 s of one AVX-512 core.
_BUDGET = 4 * 10**12
# The largest share of it that each rule may take, in turn. The last get what the others leave.
_SHARES_FOR_SAMPLES = {
    "exact": 0.1,
    "anneal": 0.7,
    "bp": 0.7,
    "sbpi": 0.2,
    "hebb-positive": 0.1,
    "hebb": 0.05,
}
_SHARES_FOR_BOARD = {
    "exact": 0.05,
    "hebb-positive": 0.3,
    "hebb": 0.1,
    "sbpi": 0.1,
    "anneal": 0.5,
    "bp": 0.3,
}
_LEAST_SHARE = 0.05
_MOST_EXACT_INPUTS = 20
_MOST_ADDED_INPUTS = 128
_MOST_ESTIMATED_SAMPLES = 10**12


@dataclass(frozen=True)
class Offer:
    """A network that stores `samples` samples, with the way to train it and its cost.

    Attributes
    ----------
    k, sweeps
        The rule's options, or None where it has none.
    extrapolated
        Whether the size comes from a formula. If not, `evidence` confirms it.
    smaller
        Trials of a smaller network under the same rule, if there is one and `samples` was given.
    budget_limited
        Whether more effort might find a better offer by this rule.
    fits
        None without a board, or for one whose size is unknown.
    train_seconds
        About how long one core with AVX-512 takes to train it, once the data is read.
    """

    rule: str
    pairs: int | None
    samples: int
    k: float | None
    sweeps: int | None
    extrapolated: bool
    evidence: Evidence | None
    smaller: Evidence | None
    budget_limited: bool
    cost: HardwareCost
    fits: bool | None
    train_command: str
    train_seconds: float


@dataclass(frozen=True)
class Omission:
    """A rule that was not tried at every size where it might have given a better offer."""

    rule: str
    reason: str


@dataclass(frozen=True)
class Sizing:
    """The result of `size`, for random samples with independent labels. It is also the JSON.

    Attributes
    ----------
    samples, pairs, rule, extrapolated, fits
        Those of the best offer. `pairs` is None for N-1, and `rule` if there is no offer.
    least_pairs
        No network with fewer pairs stores `samples`, by counting. 0 leaves room for N-1.
    reason
        Why there is no offer or the best does not fit, and what would do. Else None.
    offers
        The best first. The first that is not extrapolated is the best confirmed one.
    left_out
        The rules that were not searched in full, and why.
    build_command
        The command that builds the trained network, or None if there is a `reason`.
    inputs, epsilon, eta, seed, effort, board
        As given to `size`.
    """

    inputs: int
    epsilon: float
    eta: float
    seed: int
    effort: float
    board: str | None
    samples: int
    pairs: int | None
    rule: str | None
    extrapolated: bool
    fits: bool | None
    least_pairs: int
    reason: str | None
    offers: tuple[Offer, ...]
    build_command: str | None
    left_out: tuple[Omission, ...] = ()


# The findings, best first; the rules that were left out; and why there is no finding, if so.
_Outcome = tuple[list[Finding], list[Omission], str | None]


@dataclass
class _Budget:
    """The work that the rules share. If only one rule is asked for, it gets all of it."""

    total: float
    resources: Resources

    def shared(
        self, rules: Sequence[str], shares: dict[str, float]
    ) -> Iterator[tuple[str, Trials]]:
        left = self.total
        for rule in filter(rules.__contains__, shares):
            work = min(shares[rule] * self.total, max(left, _LEAST_SHARE * self.total))
            trials = Trials(work if len(rules) > 1 else self.total, self.resources)
            yield rule, trials
            left -= trials.spent


def size(
    inputs: int,
    samples: int | None = None,
    *,
    epsilon: float = 0.0,
    eta: float = 0.1,
    board: str | None = None,
    rule: str | None = None,
    effort: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Sizing:
    """Find the smallest network that stores `samples` random samples, or the most a board stores.

    To store is to get at most the fraction `epsilon` wrong, with a chance of at least 1 - `eta`.
    docs/sizing.md explains the offers.

    Parameters
    ----------
    inputs : int
        The width of a pattern.
    samples : int, optional
        How many to store. Without it, find the most that `board` stores.
    epsilon, eta, seed, threads, progress
        As for `capacity`.
    board : str, optional
        As for `build`: a name, "FILE.py:CLASS" or "MODULE:CLASS".
    rule : str, optional
        Consider only this one of "exact", "anneal", "bp", "sbpi", "hebb-positive" and "hebb".
    effort : float
        Multiplies the budget, by 0.01 to 100. The budget counts work and not seconds.

    Returns
    -------
    Sizing
        If the request cannot be met, its `reason` says why.

    Raises
    ------
    InputError
        If an argument is out of range, or neither `samples` nor `board` is given.
    """
    resources = Resources.checked(threads, progress)
    inputs = check_integer(argument("inputs"), inputs, 1, MAX_VECTOR_BITS)
    checked = Setup(inputs, seed=seed, epsilon=epsilon)
    eta = check_real(argument("eta"), eta, 1e-4, 0.99)
    effort = check_real(argument("effort"), effort, 0.01, 100)
    goal = Goal(inputs, checked.epsilon, eta, checked.seed, effort)
    budget = _Budget(_BUDGET * effort, resources)
    rules = _rules(inputs, rule)
    if board is not None and not isinstance(board, str):
        raise InputError(f"a board is a name or FILE.py:CLASS, not {quote(board)}")
    info = None if board is None else find_board(board)[1]
    if samples is None:
        findings, left_out, reason = _for_board(goal, rules, info, budget)
    else:
        samples = _checked_samples(goal, samples)
        findings, left_out, reason = _for_samples(goal, rules, samples, budget)
    if rule is None and "exact" not in rules:
        left_out.insert(0, Omission("exact", f"it is tried up to {_MOST_EXACT_INPUTS} inputs"))

    resources.progress("estimating the hardware")
    chip = chip_of(info) if info else None
    priced = [_offer(finding, chip) for finding in findings]
    if samples is None:
        priced.sort(key=lambda pair: not pair[0].fits)
    best = priced[0][0] if priced else None
    if info and chip and best and not best.fits:
        reason = str(refusal(priced[0][1], CoreRequest(), info, chip))
    samples = best.samples if best else samples or 0
    build_command = f"threshnet build net.json --board {shlex.quote(board or 'BOARD')} -o out"
    return Sizing(
        **vars(goal),
        board=info.name if info else None,
        samples=samples,
        pairs=best.pairs if best else None,
        rule=best.rule if best else None,
        extrapolated=bool(best and best.extrapolated),
        fits=best.fits if best else False if chip else None,
        least_pairs=least_pairs(goal, samples) if samples else 0,
        reason=reason,
        offers=tuple(offer for offer, _ in priced),
        build_command=None if reason else build_command,
        left_out=tuple(left_out),
    )


def _rules(inputs: int, rule: str | None) -> list[str]:
    if rule is None:
        return [name for name in RANKED_RULES if name != "exact" or inputs <= _MOST_EXACT_INPUTS]
    check_choice(argument("rule"), rule, RANKED_RULES)
    if rule == "exact":
        choose_rule(rule, Setup(inputs))
    return [rule]


def _checked_samples(goal: Goal, samples: int) -> int:
    if isinstance(samples, Integral) and goal.most_samples < samples <= _MOST_ESTIMATED_SAMPLES:
        raise InputError(
            f"{argument('samples')} must be at most {goal.most_samples:,} for {goal.inputs:,} "
            f"inputs, not {samples:,}: {forecast.annealing_cost(goal, samples)}; "
            f"lower {argument('samples')}"
        )
    return check_integer(argument("samples"), samples, 1, goal.most_samples)


def _for_samples(goal: Goal, rules: list[str], samples: int, budget: _Budget) -> _Outcome:
    """Find the smallest network. Each rule tries only fewer pairs than the best so far."""
    if reason := impossibility(goal, samples):
        return [], [], reason
    best: Finding | None = None
    searched: dict[str, int] = {}  # The most pairs with which each rule was seen to fail.
    finders = set()
    for rule, trials in budget.shared(rules, _SHARES_FOR_SAMPLES):
        most = best.plan.pairs - 1 if best else goal.most_pairs
        if found := search.fewest_pairs(goal, rule, samples, most, trials):
            best = found
            finders.add(rule)
        searched[rule] = max((plan.pairs for plan in trials.failed), default=-1)
    findings = [best] if best else []

    estimates = [
        found
        for rule in forecast.EXTRAPOLATED
        if rule in rules
        and (found := search.extrapolate_pairs(goal, rule, samples, searched[rule]))
    ]
    estimate = min(estimates, key=lambda found: found.plan.pairs, default=None)
    if estimate and (best is None or estimate.plan.pairs < best.plan.pairs):
        findings.insert(0, estimate)
        finders.add(estimate.plan.rule)

    most = findings[0].plan.pairs - 1 if findings else goal.most_pairs
    left_out = [
        _omission(goal, rule, samples, failed)
        for rule, failed in searched.items()
        if rule not in finders
        and max(failed + 1, least_pairs(goal, samples), forecast.fewest_pairs(rule)) <= most
    ]
    if findings:
        return findings, left_out, None
    who = "no rule" if len(rules) > 1 else f"no network trained by {rules[0]}"
    reason = (
        f"{who} was found to store {samples:,} samples of {goal.inputs:,} bits, though nothing "
        f"proves it impossible; {_advice(goal, rules, samples)}"
    )
    return [], left_out, reason


def _omission(goal: Goal, rule: str, samples: int, failed: int) -> Omission:
    """Explain why a rule was not tried past `failed`, the most pairs with which it failed."""
    useful = forecast.most_pairs(goal, rule, samples)
    if useful <= failed or useful < least_pairs(goal, samples):
        return Omission(rule, f"it is tried with no network larger than {network_name(useful)}")
    if goal.doomed_share(samples) > goal.eta:
        return Omission(rule, "too many of its trials would hold contradictory patterns")
    beyond = f" past {network_name(failed)}" if failed >= 0 else ""
    return Omission(rule, f"its trials{beyond} outgrow the budget")


def _advice(goal: Goal, rules: list[str], samples: int) -> str:
    """Suggest the nearest requests that anneal should meet, by its extrapolation."""

    def would_do(other: Goal) -> bool:
        return search.extrapolate_pairs(other, "anneal", samples, failed=-1) is not None

    if "anneal" not in rules and would_do(goal):
        return f"anneal should do it; leave out {argument('rule')}"
    wider = range(goal.inputs + 1, min(goal.inputs + _MOST_ADDED_INPUTS, MAX_VECTOR_BITS) + 1)
    looser = [percent / 100 for percent in range(1, 41) if percent / 100 > goal.epsilon]
    nearest = (
        next((argument("inputs", n) for n in wider if would_do(replace(goal, inputs=n))), ""),
        next((argument("epsilon", e) for e in looser if would_do(replace(goal, epsilon=e))), ""),
    )
    lower, effort = f"lower {argument('samples')}", f"raise {argument('effort')}"
    if changes := " or with ".join(filter(None, nearest)):
        return f"anneal should do it with {changes}; else {lower} or {effort}"
    return f"{effort} or {argument('epsilon')}, use more inputs, or {lower}"


def _for_board(goal: Goal, rules: list[str], board: BoardInfo | None, budget: _Budget) -> _Outcome:
    if board is None:
        raise InputError(
            f"give {argument('samples')} to size a network, "
            f"or {argument('board')} to see how much it stores"
        )
    if (chip := chip_of(board)) is None:
        raise InputError(
            f"the size of {board.name}'s {board.chip} is unknown, since it needs "
            f"{board.toolchain}; give {argument('samples')}, and compare the cost with its "
            "data sheet"
        )
    budget.resources.progress(f"finding the largest network that fits {board.name}")
    if (room := hardware.room_for_pairs(goal, chip)) < 0:
        reason = f"not even N-1 with {goal.inputs:,} inputs fits {board.name}; use a larger board"
        return [], [], reason
    findings, left_out = [], []
    for rule, trials in budget.shared(rules, _SHARES_FOR_BOARD):
        found = search.most_samples(goal, rule, room, trials)
        offered = [found] if found else []
        if rule in forecast.EXTRAPOLATED:
            estimate = search.extrapolate_samples(goal, rule, room)
            if estimate and estimate.plan.samples > (found.plan.samples if found else 0):
                offered.append(estimate)
        findings += offered
        if not offered:
            left_out.append(Omission(rule, "no size was confirmed within the budget"))
    findings.sort(key=lambda f: (-f.plan.samples, f.plan.pairs, RANKED_RULES.index(f.plan.rule)))
    reason = f"no size could be confirmed; raise {argument('effort')} or {argument('eta')}"
    return findings, left_out, None if findings else reason


def _offer(finding: Finding, chip: Chip | None) -> tuple[Offer, Network]:
    plan = finding.plan
    if finding.evidence:
        network = hardware.trained_network(plan)
    else:
        network = hardware.stand_in(plan.goal.inputs, plan.pairs)
    cost, fits = hardware.cost_of(network, plan.pairs, chip)
    offer = Offer(
        rule=plan.rule,
        pairs=plan.pairs or None,
        samples=plan.samples,
        k=plan.options.get("k"),
        sweeps=plan.options.get("sweeps"),
        extrapolated=finding.evidence is None,
        evidence=finding.evidence,
        smaller=finding.smaller,
        budget_limited=finding.budget_limited,
        cost=cost,
        fits=fits,
        train_command=plan.train_command,
        train_seconds=round(forecast.training_seconds(plan), 1),
    )
    return offer, network
