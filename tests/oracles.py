"""Exact values for the two networks, worked out apart from threshnet's own code.

`n1` and `n2l1` give the expected training error, and for tiny sizes the chance of none.
`storable` gives the chance that some N-1 network stores P random samples.
`A` is the constant of Theorem 1, and `n1_limit` the capacity of a large N-1 for each input.
`function_counts` gives how many functions N-2L-1 computes with one pair.
`example` is one small N-2L-1 network with its samples and its whole truth table.
"""

import json
from pathlib import Path

import numpy as np

ORACLES = json.loads(Path(__file__).with_suffix(".json").read_text())
(EXAMPLE,) = ORACLES["example"]


def signs(text):
    return [1 if character == "+" else -1 for character in text]


def example_truth_table():
    """Inputs and outputs. Row j has x_i = -1 where bit i of j is set."""
    rows = np.arange(1 << EXAMPLE["N"])[:, None]
    x = 1 - 2 * (rows >> np.arange(EXAMPLE["N"]) & 1)
    return x, np.array(signs(EXAMPLE["truth_table"]))[:, None]
