"""What `size` prints."""

import math
from collections.abc import Iterator

from ...sim.errors import argument
from ...sim.progress import duration_text
from ..reports.terminal import blocks_text, count, table
from .size import Offer, Sizing

_NOTABLE_SECONDS = 5


def size_lines(result: Sizing, *, by_rule: bool) -> Iterator[str]:
    """`by_rule` is for the question of what a board stores, which each rule answers."""
    asked = f"The most samples on {result.board}" if by_rule else count(result.samples, "sample")
    yield (
        f"{asked}, N = {result.inputs}, independent labels, epsilon {result.epsilon:g}, "
        f"eta {result.eta:g}, seed {result.seed}"
    )
    yield ""
    if not result.offers:
        yield f"No answer: {result.reason}"
        yield from _omissions(result)
        return
    if by_rule:
        yield from _table(result)
        yield ""
    best = result.offers[0]
    yield from _offer_lines("Most" if by_rule else "Smallest", best, result)
    if best.extrapolated:
        yield ""
        if confirmed := next((offer for offer in result.offers if offer.evidence), None):
            yield from _offer_lines("Best confirmed", confirmed, result)
        else:
            yield "No size could be confirmed within the budget."
    yield ""
    if result.least_pairs and not by_rule:
        yield f"By counting, no rule can do with fewer than {count(result.least_pairs, 'pair')}."
    yield from _omissions(result)
    if any(offer.budget_limited for offer in result.offers):
        yield f"The budget cut the simulation short; a larger {argument('effort')} goes further."
    # Only Hebbian pairs, which have a k, answer -1 to most inputs that they have not seen.
    if best.k is None:
        yield "This is no set or block list: about half of all other inputs also get +1."
    if result.reason:
        yield result.reason[0].upper() + result.reason[1:]
    else:
        yield f"After training: {result.build_command}"


def _omissions(result: Sizing) -> Iterator[str]:
    return (f"Left out {omission.rule}: {omission.reason}." for omission in result.left_out)


def _table(result: Sizing) -> list[str]:
    def basis(offer: Offer) -> str:
        if not offer.fits:
            return "does not fit"
        if offer.evidence is None:
            return "extrapolated"
        tally = f"{offer.evidence.successes:,} of {offer.evidence.trials:,}"
        return tally + ", cut short" * offer.budget_limited

    return table(
        ["rule", "samples", "pairs", "cells", "RAM blocks", "cycles", "trials"],
        (
            [
                offer.rule,
                f"{offer.samples:,}",
                f"{offer.pairs:,}" if offer.pairs else "N-1",
                f"{offer.cost.cells:,}",
                blocks_text(offer.cost.ram_blocks, offer.cost.spram_blocks),
                f"{offer.cost.cycles_per_vector:,}",
                basis(offer),
            ]
            for offer in result.offers
        ),
    )


def _offer_lines(title: str, offer: Offer, result: Sizing) -> Iterator[str]:
    cost = offer.cost
    stored = count(offer.samples, "sample")
    yield f"{title}: {_network(offer.pairs)}, rule {offer.rule}, stores {stored}"
    if evidence := offer.evidence:
        yield (
            f"  Confirmed: {evidence.successes:,} of {evidence.trials:,} fresh trials, so the "
            f"chance is at least {math.floor(evidence.limit * 1e4) / 1e4:g} "
            f"({evidence.confidence:.0%} confidence)"
        )
    else:
        yield "  EXTRAPOLATED from other trainings: not simulated, and no chance is promised"
    if smaller := offer.smaller:
        verdict = "too small" if smaller.limit < 1 - result.eta else "not ruled out"
        tally = f"{smaller.successes:,} of {smaller.trials:,} trials"
        if smaller.limit < 1:
            tally += f", so its chance is at most {math.ceil(smaller.limit * 1e4) / 1e4:g}"
        yield f"  {_network(smaller.pairs)} is {verdict}: {tally}"
    blocks = count(cost.ram_blocks, "RAM block")
    if cost.spram_blocks:
        blocks += f", with the weights in {count(cost.spram_blocks, 'SPRAM block')}"
    yield (
        f"  Cost: {count(cost.weights, 'weight')}; a {cost.arch} {cost.target} core and the link "
        f"take about {cost.cells:,} cells and {blocks}, "
        f"{count(cost.cycles_per_vector, 'cycle')} a vector"
    )
    if result.board:
        verdicts = {True: "yes", False: "no", None: "not checked; the chip's size is unknown"}
        yield f"  Fits {result.board}: {verdicts[offer.fits]}"
    yield f"  Train: {offer.train_command}"
    yield f"    where DATA is a table of {count(result.inputs, 'column')} of bits, and then a label"
    if offer.extrapolated or offer.train_seconds >= _NOTABLE_SECONDS:
        yield f"    That takes about {duration_text(offer.train_seconds)} of one core"


def _network(pairs: int | None) -> str:
    return f"N-2L-1 with L = {pairs:,}" if pairs else "N-1"
