from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies

from threshnet.hdl import SimulatorBackend
from threshnet.sim import InputError
from threshnet.sim.model.dnf import dnf_network

NAMES = ["a", "b", "c", "d"]
ROWS = list(product((False, True), repeat=4))


def truth_table(network):
    return (network.predict(network.encode(ROWS))[:, 0] > 0).tolist()


@pytest.mark.parametrize(
    ("expression", "function"),
    [
        ("a & ~b | c", lambda a, b, c, d: (a and not b) or c),
        ("(a & !d) | (~~b) & (c)", lambda a, b, c, d: (a and not d) or (b and c)),
        ("((a) & (~b))\n| d", lambda a, b, c, d: (a and not b) or d),
        ("not a and b or not not d", lambda a, b, c, d: (not a and b) or d),
        ("a & a | a | b & ~b", lambda a, b, c, d: a),
        ("a & 1 | b & 0 | c & ~false", lambda a, b, c, d: a or c),
        ([["a", "~b"], [3, "d"]], lambda a, b, c, d: (a and not b) or (c and d)),
        *((never, lambda *_: False) for never in ("", "0", "a & ~a", [])),
        *((always, lambda *_: True) for always in ("True", "a | ~a", [[]], [["b"], []])),
    ],
)
def test_truth_tables(expression, function):
    assert truth_table(dnf_network(expression, NAMES)) == [function(*row) for row in ROWS]


LITERALS = strategies.sampled_from([1, 2, 3, 4, -1, -2, -3, -4])


@given(strategies.lists(strategies.lists(LITERALS, max_size=5), max_size=8))
def test_any_terms_give_the_papers_architecture(terms):
    network = dnf_network(terms, NAMES)
    assert truth_table(network) == [
        any(all(row[abs(number) - 1] == (number > 0) for number in term) for term in terms)
        for row in ROWS
    ]
    hidden, output = network.layers
    assert np.array_equal(hidden.weights[::2], hidden.weights[1::2])
    assert abs(hidden.thresholds).max() <= hidden.inputs == 8
    assert output.weights.tolist() == [[1, -1] * (hidden.units // 2)]
    assert output.thresholds.tolist() == [0]


def test_columns_and_their_doubling():
    network = dnf_network("ready & ~x[0] | android | android")
    assert (network.encoding.names, network.shape) == (("ready", "x[0]", "android"), (6, 4, 1))
    for rows in ([[1, 0, 1]], [[1, -1, 1]], [{"android": True, "x[0]": False, "ready": True}]):
        assert network.encode(rows).tolist() == [[1, 1, -1, -1, 1, 1]]
    assert dnf_network([[-3]]).encoding.names == ("x1", "x2", "x3")


def test_a_saved_network_takes_a_table(cli):
    dnf_network("a & ~b | c").save("net.json")
    Path("rows.csv").write_text("c,b,a\n0,0,1\n0,1,1\n1,1,0\n")
    printed = cli("predict", "net.json", "rows.csv", "--json").json()
    assert np.ravel(printed["predictions"]).tolist() == [1, -1, 1]


def test_the_hardware_computes_the_expression():
    network = dnf_network("a & ~b | c & d & ~a | b & ~b")
    with SimulatorBackend("amaranth") as hardware:
        hardware.load(network)
        answers = hardware.predict(np.repeat(ROWS, 2, axis=1))[:, 0] > 0
    assert answers.tolist() == [(a and not b) or (c and d and not a) for a, b, c, d in ROWS]


@pytest.mark.parametrize(
    ("expression", "variables", "message"),
    [
        ("a | b &", None, "term 2 of the expression: expected a variable .* but found none"),
        ("a & (b | c)", None, r"term 1 .* not '\(b'; write terms such as"),
        ("~(a & b)", None, r"not '~\(a'"),
        ("(a | b) & (c | d)", None, r"not '\(a'"),
        ("a b", None, "not 'a b'"),
        ("a~", None, "not 'a~'"),
        ("print('a')", None, "expected a variable"),
        ("1", None, "has no variable"),
        ("a & e", NAMES, "uses 'e'; add it to `variables`"),
        ("a", ["a", "a"], "`variables` must be different names"),
        ("a", "ab", "`variables` must be a list"),
        (["a", "b"], None, "a term must be a list, not 'a'"),
        ([["a", 1]], None, "give `variables`"),
        ([[0]], None, "numbers from 1, not 0"),
        ([[5]], NAMES, "numbers from 1, not 5"),
        ([[True]], NAMES, "not True"),
        ([[10**9]], None, "a variable's number must be"),
        ([[n] for n in range(1, 20_000)], None, "the number of terms must be"),
        (None, None, "the expression must be a list"),
    ],
)
def test_refusals(expression, variables, message):
    with pytest.raises(InputError, match=message):
        dnf_network(expression, variables)


def test_a_negation_may_stand_outside_its_variables_brackets():
    network = dnf_network("not (a) & ~( b )")
    rows = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert network.predict(network.encode(rows))[:, 0].tolist() == [1, -1, -1, -1]
