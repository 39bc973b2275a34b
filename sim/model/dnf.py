"""A Boolean expression in disjunctive normal form, as an exact N-2L-1 network.

Ji and Psaltis remark that this can be done. A weight cannot be 0, so each variable is presented
twice: the weights (+1, +1) require it, (-1, -1) require its negation, and (+1, -1) ignore it.
"""

import numbers
import re
from collections.abc import Iterable

import numpy as np

from ..encoding import Encoding, Thermometer
from ..errors import InputError, argument, check_integer, check_list, naming, quote, warn_caller
from ..limits import MAX_INPUTS, MAX_UNITS, MAX_WEIGHTS
from .layer import Layer
from .network import Network

MAX_VARIABLES = MAX_INPUTS // 2

# A variable, and the value that it must have. None is a variable that is always true.
Literal = tuple[str | None, bool]
Term = list[Literal]

_NAME = re.compile(r"[^\W\d]\w*(?:\[\d+\])?")
_CONSTANTS = {"0": False, "false": False, "1": True, "true": True}
_WORDS = {"and": "&", "or": "|", "not": "~"}
_FORM = "write terms such as a & ~b with | between them"
# Two bits from one column, both +1 for 1 or True, and both -1 for 0, -1 or False.
_TWICE = Thermometer((0.5, 1.0))


def dnf_network(
    expression: str | Iterable[Iterable[str | int]], variables: Iterable[str] | None = None
) -> Network:
    """Build a two-layer network that answers +1 exactly where a DNF expression is true.

    Parameters
    ----------
    expression : str or list of lists
        Text such as "a & ~b | c", or its terms, as [["a", "~b"], ["c"]]. In a list, 2 and -2 stand
        for the second variable and its negation. No terms are false; an empty term is true.
    variables : list of str, optional
        The names, in column order. By default in order of appearance, or x1, x2, ... for numbers.

    Returns
    -------
    Network
        It has a pair of hidden units for each term. Its encoding takes one column for each
        variable, and feeds variable i to the inputs 2i and 2i + 1.

    Raises
    ------
    InputError
        If the expression is malformed or too large, or uses a name that `variables` lacks.

    Examples
    --------
    >>> network = dnf_network("a & ~b | c")
    >>> network.predict(network.encode([[1, 0, 0], [1, 1, 0]])).tolist()
    [[1], [-1]]
    """
    names = None if variables is None else _checked_names(variables)
    if isinstance(expression, str):
        terms = _parse(expression)
    else:
        given = check_list("the expression", expression, ordered=False)
        listed = [check_list("a term", term, ordered=False) for term in given]
        names = names or _numbered_names(listed)
        if not names and any(isinstance(each, set | frozenset) for each in (expression, *given)):
            warn_caller(
                "the columns are in order of appearance, which in a set can differ in each run; "
                f"give {argument('variables')}"
            )
        terms = [[_listed_literal(item, names) for item in term] for term in listed]
    used = dict.fromkeys(name for term in terms for name, _ in term if name is not None)
    names = names or tuple(used)
    if not names:
        raise InputError(
            f"the expression has no variable, and a network needs one; give {argument('variables')}"
        )
    if unknown := used.keys() - set(names):
        raise InputError(
            f"the expression uses {quote(min(unknown))}; add it to {argument('variables')}"
        )
    return _network(_satisfiable(terms), names)


def _network(terms: list[frozenset[tuple[str, bool]]], names: tuple[str, ...]) -> Network:
    """Give each term a pair: a unit that detects it, and one that never fires."""
    inputs, pairs = 2 * len(names), max(1, len(terms))
    check_integer("the number of variables", len(names), 1, MAX_VARIABLES)
    most = min(MAX_UNITS, MAX_WEIGHTS // (inputs + 1)) // 2
    check_integer(f"with {len(names):,} variables, the number of terms", pairs, 1, most)
    column = {name: index for index, name in enumerate(names)}
    weights = np.tile(np.array([1, -1], np.int8), (pairs, len(names), 1))
    thresholds = np.full((pairs, 2), inputs)
    for pair, term in enumerate(terms):
        for name, value in term:
            weights[pair, column[name]] = 1 if value else -1
        thresholds[pair, 0] = 2 * len(term) - 1
    hidden = Layer(weights.reshape(pairs, inputs).repeat(2, axis=0), thresholds.ravel())
    return Network(
        [hidden, Layer([[1, -1] * pairs], [0])],
        encoding=Encoding([_TWICE] * len(names), names),
        provenance={"source": "dnf", "terms": len(terms)},
    )


def _satisfiable(terms: list[Term]) -> list[frozenset[tuple[str, bool]]]:
    """The distinct terms that can be true, without their constants."""
    kept = []
    for term in terms:
        literals = {(None, True), *term}
        if not any((name, not value) in literals for name, value in literals):
            kept.append(frozenset((name, value) for name, value in term if name is not None))
    return list(dict.fromkeys(kept))


def _parse(text: str) -> list[Term]:
    text = re.sub(r"\b(?:and|or|not)\b", lambda word: _WORDS[word[0]], text)
    terms = []
    for number, term in enumerate(text.split("|") if text.strip() else [], 1):
        with naming(f"term {number:,} of the expression"):
            terms.append([_literal(part) for part in _unbracketed(term).split("&")])
    return terms


def _unbracketed(term: str) -> str:
    """Strip the brackets that enclose a whole term, but not those of (a) & (b)."""
    term = term.strip()
    inner = term[1:-1]
    encloses = term[:1] + term[-1:] == "()" and inner.find("(") <= inner.find(")")
    return inner if encloses and (")" in inner) == ("(" in inner) else term


def _literal(text: str) -> Literal:
    signed = _unbracketed(text).replace("!", "~")
    name = _unbracketed(signed.lstrip("~ \t\r\n")).strip()
    value = signed.count("~") % 2 == 0
    if name.lower() in _CONSTANTS:
        return None, value == _CONSTANTS[name.lower()]
    if not _NAME.fullmatch(name):
        found = f"not {quote(text.strip())}" if name else "but found none"
        raise InputError(f"expected a variable or its negation, {found}; {_FORM}")
    return name, value


def _listed_literal(item: str | int, names: tuple[str, ...] | None) -> Literal:
    if isinstance(item, str):
        return _literal(item)
    if _is_number(item) and names and 0 < abs(int(item)) <= len(names):
        return names[abs(int(item)) - 1], bool(item > 0)
    raise InputError(
        f"a term holds names such as '~a', or the variables' numbers from 1, not {quote(item)}"
    )


def _is_number(item: object) -> bool:
    return isinstance(item, numbers.Integral) and not isinstance(item, bool)


def _numbered_names(terms: list[tuple[int | str, ...]]) -> tuple[str, ...] | None:
    count = max((abs(int(item)) for term in terms for item in term if _is_number(item)), default=0)
    if count and any(isinstance(item, str) for term in terms for item in term):
        raise InputError(
            f"the terms mix names and numbers; give {argument('variables')}, "
            "which the numbers count"
        )
    check_integer("a variable's number", count, 0, MAX_VARIABLES)
    return tuple(f"x{number}" for number in range(1, count + 1)) or None


def _checked_names(variables: Iterable[str]) -> tuple[str, ...]:
    given = argument("variables")
    names = check_list(given, variables)
    if not all(isinstance(name, str) for name in names) or not 0 < len(set(names)) == len(names):
        raise InputError(f"{given} must be different names, not {quote(list(names))}")
    return names
