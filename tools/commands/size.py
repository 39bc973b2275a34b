"""`threshnet size`"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from ..terminal import CHECK_FAILED, progress, show, table
from .options import Epsilon, Json, Seed

if TYPE_CHECKING:
    from ..sizing.results import Offer, Sizing


def command(
    inputs: Annotated[int, typer.Option(metavar="N", help="The bits in a pattern.")],
    samples: Annotated[
        int | None,
        typer.Option(metavar="P", help="The patterns to store. Else the most that --board holds."),
    ] = None,
    epsilon: Epsilon = 0.0,
    eta: Annotated[float, typer.Option(help="The allowed chance of failure.")] = 0.1,
    board: Annotated[
        str | None,
        typer.Option(
            "--board",
            metavar="BOARD",
            help="A name from `threshnet boards`, or your own FILE.py:CLASS or MODULE:CLASS.",
        ),
    ] = None,
    rule: Annotated[
        str | None, typer.Option(help="Consider only exact, bp, sbpi, hebb-positive or hebb.")
    ] = None,
    effort: Annotated[
        float, typer.Option(metavar="X", help="Multiply the budget for simulation, by up to 100.")
    ] = 1.0,
    threads: Annotated[
        int | None, typer.Option(metavar="J", help="By default one for each CPU.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the smallest network that stores P patterns, or the most that a board stores."""
    from ..sizing import size

    with progress("size") as report:
        result = size(
            inputs,
            samples,
            epsilon=epsilon,
            eta=eta,
            board=board,
            rule=rule,
            effort=effort,
            seed=seed,
            threads=threads,
            progress=report,
        )
    show(result, _lines(result, by_rule=samples is None), as_json=as_json)
    if result.reason:
        raise typer.Exit(CHECK_FAILED)


def _lines(result: "Sizing", *, by_rule: bool) -> Iterator[str]:
    asked = f"The most patterns on {result.board}" if by_rule else _count(result.samples, "pattern")
    yield (
        f"{asked}, N = {result.inputs}, independent labels, epsilon {result.epsilon:g}, "
        f"eta {result.eta:g}, seed {result.seed}"
    )
    yield ""
    if not result.offers:
        yield f"No answer: {result.reason}"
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
        yield f"By counting, no rule can do with fewer than {_count(result.least_pairs, 'pair')}."
    if any(offer.budget_limited for offer in result.offers):
        yield "The budget cut the simulation short; a larger --effort goes further."
    if result.reason:
        yield f"Does not fit: {result.reason}"
    else:
        yield f"After training: {result.build_command}"


def _table(result: "Sizing") -> list[str]:
    def basis(offer: "Offer") -> str:
        if not offer.fits:
            return "does not fit"
        if offer.evidence is None:
            return "extrapolated"
        tally = f"{offer.evidence.successes:,} of {offer.evidence.trials:,}"
        return tally + ", cut short" * offer.budget_limited

    return table(
        ["rule", "patterns", "pairs", "cells", "RAM blocks", "cycles", "trials"],
        (
            [
                offer.rule,
                f"{offer.samples:,}",
                f"{offer.pairs:,}" if offer.pairs else "N-1",
                f"{offer.cost.cells:,}",
                offer.cost.ram_blocks,
                f"{offer.cost.cycles_per_vector:,}",
                basis(offer),
            ]
            for offer in result.offers
        ),
    )


def _offer_lines(title: str, offer: "Offer", result: "Sizing") -> Iterator[str]:
    cost = offer.cost
    stored = _count(offer.samples, "pattern")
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
    yield (
        f"  Cost: {_count(cost.weights, 'weight')}; a {cost.arch} {cost.target} core and the link "
        f"take about {cost.cells:,} cells and {_count(cost.ram_blocks, 'RAM block')}, "
        f"{_count(cost.cycles_per_vector, 'cycle')} a vector"
    )
    if result.board:
        verdicts = {True: "yes", False: "no", None: "not checked; the chip's size is unknown"}
        yield f"  Fits {result.board}: {verdicts[offer.fits]}"
    yield f"  Train: {offer.train_command}"


def _network(pairs: int | None) -> str:
    return f"N-2L-1 with L = {pairs:,}" if pairs else "N-1"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
