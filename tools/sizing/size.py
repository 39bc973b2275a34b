"""The public function: it shares the budget between the rules, and ranks what they offer."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral

from ...boards.bitstream.advice import refusal
from ...boards.bitstream.catalog import find_board
from ...boards.bitstream.fit import Request
from ...boards.bitstream.platforms import BoardInfo, chip_of
from ...hdl.lib.options import MAX_VECTOR_BITS
from ...sim import InputError, Network
from ...sim.errors import check_choice, check_integer, check_real, quote
from ...sim.kernels.runtime.threads import check_threads
from ...sim.progress import Progress
from ...sim.rules import Settings, choose_rule
from . import forecast, hardware, search
from .bounds import impossibility, least_pairs
from .goal import Goal, network_name
from .results import Offer, Omission, Sizing
from .search import Finding
from .trials import Trials

# In the units of Rule.work: about 40 s of one AVX-512 core.
_BUDGET = 4 * 10**12
# The most of it that each rule may take. The last get what the others leave.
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

# The findings, best first; the rules that were left out; and why there is no finding, if so.
_Outcome = tuple[list[Finding], list[Omission], str | None]


@dataclass
class _Budget:
    """Hands each rule its trials. A rule on its own gets the whole."""

    total: float
    threads: int | None
    progress: Progress

    def shared(
        self, rules: Sequence[str], shares: dict[str, float]
    ) -> Iterator[tuple[str, Trials]]:
        left = self.total
        for rule in filter(rules.__contains__, shares):
            work = min(shares[rule] * self.total, max(left, _LEAST_SHARE * self.total))
            trials = Trials(work if len(rules) > 1 else self.total, self.threads, self.progress)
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
    """The smallest network that stores `samples` random patterns, or the most that `board` stores.

    To store is to get at most the fraction `epsilon` wrong, with a chance of at least 1 - `eta`.
    A request that cannot be met gives a result whose `reason` says why. See docs/sizing.md.

    Parameters
    ----------
    board
        As for `build`: a name, "FILE.py:CLASS" or "MODULE:CLASS".
    rule
        Consider only this one.
    effort
        Multiplies the budget, which counts work and not seconds.
    threads
        By default one for each CPU. They never change the result.
    """
    progress = progress or (lambda _: None)
    inputs = check_integer("inputs", inputs, 1, MAX_VECTOR_BITS)
    checked = Settings(inputs, seed=seed, epsilon=epsilon)
    eta, effort = check_real("eta", eta, 1e-4, 0.99), check_real("effort", effort, 0.01, 100)
    goal = Goal(inputs, checked.epsilon, eta, checked.seed, effort)
    budget = _Budget(
        _BUDGET * effort, threads if threads is None else check_threads(threads), progress
    )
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

    progress("estimating the hardware")
    priced = [_offer(finding, info) for finding in findings]
    if samples is None:
        priced.sort(key=lambda pair: not pair[0].fits)
    best = priced[0][0] if priced else None
    chip = chip_of(info) if info else None
    if info and chip and best and not best.fits:
        reason = str(refusal(priced[0][1], Request(), info, chip))
    samples = best.samples if best else samples or 0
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
        build_command=None if reason else _build_command(board),
        left_out=tuple(left_out),
    )


def _rules(inputs: int, rule: str | None) -> list[str]:
    if rule is None:
        return [name for name in forecast.RULES if name != "exact" or inputs <= _MOST_EXACT_INPUTS]
    check_choice("the rule", rule, forecast.RULES)
    if rule == "exact":
        choose_rule(rule, Settings(inputs))
    return [rule]


def _checked_samples(goal: Goal, samples: int) -> int:
    if isinstance(samples, Integral) and goal.most_samples < samples <= _MOST_ESTIMATED_SAMPLES:
        raise InputError(
            f"samples must be at most {goal.most_samples:,} for {goal.inputs:,} inputs, not "
            f"{samples:,}: {forecast.annealing_cost(goal, samples)}; lower --samples"
        )
    return check_integer("samples", samples, 1, goal.most_samples)


def _for_samples(goal: Goal, rules: list[str], samples: int, budget: _Budget) -> _Outcome:
    """Each rule in turn tries to undercut the best that is confirmed so far."""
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
        f"{who} was found to store {samples:,} patterns of {goal.inputs:,} bits, though nothing "
        f"proves it impossible; {_advice(goal, rules, samples)}"
    )
    return [], left_out, reason


def _omission(goal: Goal, rule: str, samples: int, failed: int) -> Omission:
    """Why a rule was tried with no more pairs than those with which it `failed`."""
    useful = forecast.most_pairs(goal, rule, samples)
    if useful <= failed or useful < least_pairs(goal, samples):
        return Omission(rule, f"it is tried with no network larger than {network_name(useful)}")
    if goal.doomed_share(samples) > goal.eta:
        return Omission(rule, "too many of its trials would hold contradictory patterns")
    beyond = f" past {network_name(failed)}" if failed >= 0 else ""
    return Omission(rule, f"its trials{beyond} outgrow the budget")


def _advice(goal: Goal, rules: list[str], samples: int) -> str:
    """The nearest requests that anneal's extrapolation meets."""

    def would_do(other: Goal) -> bool:
        return search.extrapolate_pairs(other, "anneal", samples, failed=-1) is not None

    if "anneal" not in rules and would_do(goal):
        return "anneal should do it; leave out --rule"
    wider = range(goal.inputs + 1, min(goal.inputs + _MOST_ADDED_INPUTS, MAX_VECTOR_BITS) + 1)
    looser = [percent / 100 for percent in range(1, 41) if percent / 100 > goal.epsilon]
    nearest = (
        next((f"--inputs {n}" for n in wider if would_do(replace(goal, inputs=n))), ""),
        next((f"--epsilon {e}" for e in looser if would_do(replace(goal, epsilon=e))), ""),
    )
    if flags := " or with ".join(filter(None, nearest)):
        return f"anneal should do it with {flags}; else lower --samples or raise --effort"
    return "raise --effort or --epsilon, use more inputs, or lower --samples"


def _for_board(goal: Goal, rules: list[str], board: BoardInfo | None, budget: _Budget) -> _Outcome:
    if board is None:
        raise InputError("give --samples to size a network, or --board to see how much it stores")
    if (chip := chip_of(board)) is None:
        raise InputError(
            f"the size of {board.name}'s {board.chip} is unknown, since it needs "
            f"{board.toolchain}; give --samples, and compare the cost with its data sheet"
        )
    budget.progress(f"finding the largest network that fits {board.name}")
    if (room := hardware.room_for_pairs(goal, chip)) < 0:
        return (
            [],
            [],
            f"not even N-1 with {goal.inputs:,} inputs fits {board.name}; use a larger board",
        )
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
    findings.sort(key=lambda f: (-f.plan.samples, f.plan.pairs, forecast.RULES.index(f.plan.rule)))
    reason = None if findings else "no size could be confirmed; raise --effort or --eta"
    return findings, left_out, reason


def _offer(finding: Finding, board: BoardInfo | None) -> tuple[Offer, Network]:
    plan = finding.plan
    if finding.evidence:
        network = hardware.trained_network(plan)
    else:
        network = hardware.stand_in(plan.goal.inputs, plan.pairs)
    cost, fits = hardware.cost_of(network, plan.pairs, chip_of(board) if board else None)
    offer = Offer(
        rule=plan.rule,
        pairs=plan.pairs or None,
        samples=plan.samples,
        k=plan.k,
        sweeps=plan.sweeps,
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


def _build_command(board: str | None) -> str:
    return f"threshnet build net.json --board {shlex.quote(board or 'BOARD')} -o out"
