"""The paper's closing remark: two layers of binary weights compute any DNF expression."""

import math
from itertools import combinations, product

import numpy as np

from ....sim import random_samples
from ....sim.model.dnf import dnf_network
from ....sim.model.network import shape_text
from ....sim.progress import Progress
from ...studies.cells import Cell, Results
from ..report import Block, ReportTable, Request
from .common import Chapter, Record, column

# Lists of variables' numbers, negative for a negation.
Terms = list[list[int]]


def _expressions(seed: int) -> dict[str, Terms]:
    odd = (signs for signs in product((-1, 1), repeat=6) if math.prod(signs) < 0)
    drawn, _ = random_samples(16, 2 * 40, seed=seed)
    # One random sign decides whether a term has a variable, and another whether it is negated.
    literals = drawn[::2] * (drawn[1::2] > 0) * np.arange(1, 17)
    return {
        "a & ~b | c": [[1, -2], [3]],
        "a & ~a | b & b | b": [[1, -1], [2, 2], [2]],
        "majority of 7": [list(four) for four in combinations(range(1, 8), 4)],
        "parity of 6": [[sign * (place + 1) for place, sign in enumerate(row)] for row in odd],
        "40 random terms": [row[row != 0].tolist() for row in literals],
    }


def dnf_truth_table(*, terms: Terms, threads: int, progress: Progress) -> Record:
    """Compare the network with the expression itself, on every input."""
    network = dnf_network(terms)
    variables = network.inputs // 2
    rows = np.arange(1 << variables)[:, None] >> np.arange(variables) & 1
    expected = np.zeros(len(rows), bool)
    for term in terms:
        literals = np.array(term, int)
        expected |= (rows[:, abs(literals) - 1] == (literals > 0)).all(axis=1)
    answers = network.predict(network.encode(rows))[:, 0] > 0
    return {
        "network": shape_text(network.shape),
        "rows": len(rows),
        "true_rows": int(expected.sum()),
        "mismatches": int(np.count_nonzero(answers != expected)),
    }


def cells(request: Request) -> list[Cell]:
    return [
        Cell("dnf-truth-table", dnf_truth_table, {"terms": terms}, name)
        for name, terms in _expressions(request.seed).items()
    ]


def chapter(request: Request, results: Results) -> Chapter:
    keys = ("network", "rows", "true_rows", "mismatches")
    records = [
        {"expression": cell.label, **{key: results[cell][key] for key in keys}}
        for cell in cells(request)
    ]
    figures = {key: sum(column(records, key)) for key in ("rows", "mismatches")}
    blocks: list[Block] = [
        "The paper remarks that such a network computes any DNF expression. A weight cannot be 0, "
        "so each variable is presented twice, and a term that lacks it weighs the two copies +1 "
        "and -1. Each network is checked on its whole truth table.",
        ReportTable(
            "dnf",
            ["expression", "network", "rows", "true rows", "wrong rows", "paper"],
            [[*record.values(), 0] for record in records],
            records,
        ),
    ]
    finding = (
        f"DNF: the networks of {len(records)} expressions get {figures['mismatches']:,} of "
        f"{figures['rows']:,} truth-table rows wrong."
    )
    return Chapter("DNF expressions", blocks, [finding], figures)
