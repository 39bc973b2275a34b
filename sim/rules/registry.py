"""The rules by name, the default among them, and the refusal of what a rule does not take."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..errors import InputError, argument, check_choice, in_words
from ..functions import UserFunction
from . import anneal
from .anneal import Anneal
from .bp import BeliefPropagation
from .exact import Exact
from .hebb import Hebb, HebbPositive, hebbian_name
from .rule import Kind, Rule, Setup, picked
from .sbpi import Sbpi
from .ste import StraightThrough
from .user import RuleFunction, UserRule, loaded_rule

_ALL = Hebb(), HebbPositive(), Sbpi(), BeliefPropagation(), Anneal(), Exact(), StraightThrough()
# Each rule with its options at their defaults.
RULES: dict[str, Rule] = {rule.name: rule for rule in _ALL}
# How a list of the choices names a user's function.
OWN_RULE = "FILE.py:NAME"

# Up to this many inputs, trying every neuron takes less time than starting any other rule.
_EXACT_INPUTS = 20
# From this many rows on, anneal stores far more random labels than bp. With fewer, bp stores
# nearly as many, and finds structure in the data sooner.
_ANNEAL_ROWS = 16
_RIVALS = {Anneal.name: BeliefPropagation.name, BeliefPropagation.name: Anneal.name}


def given_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Check the rules' options among a public function's arguments, and keep those that are set.

    An option at its default counts as not given, so every rule accepts it.
    """
    given: dict[str, Any] = {}
    for rule in RULES.values():
        checked = vars(replace(rule, **picked(rule, arguments)))
        given |= {name: value for name, value in checked.items() if value != getattr(rule, name)}
    return given


def named_rule(name: object) -> Rule:
    """One of ours with its options at their defaults, or a user's function."""
    if isinstance(function := loaded_rule(name), UserFunction):
        return UserRule(function)
    check_choice(argument("rule"), name, [*RULES, OWN_RULE])
    return RULES[str(name)]


def choose_rule(name: str | RuleFunction | None, setup: Setup, **options: Any) -> Rule:
    """The named rule, or else the default for this setup, with these options set."""
    rule = named_rule(_default_rule(setup, options) if name is None else name)
    if not rule.is_general and (extra := _extra(setup)):
        remedy = f"leave out {argument('pairs')} and " * bool(setup.pairs)
        raise InputError(
            f"{rule.name} cannot train {extra[0]}; "
            f"{remedy}use the rule {StraightThrough.name}, or {extra[1]}"
        )
    if not _accepts(rule, setup.kind, options):
        raise InputError(_refusal(rule, setup, options))
    rule = replace(rule, **options)
    rule.check(setup)
    return rule


def choose_rules(name: str | RuleFunction | None, setup: Setup, **options: Any) -> list[Rule]:
    """The rule of `choose_rule`, and after a default one, a rival that may do better."""
    rules = [choose_rule(name, setup, **options)]
    rival = _RIVALS.get(rules[0].name) if name is None else None
    if rival and _suits(RULES[rival], setup, options):
        rules.append(choose_rule(rival, setup, **options))
    return rules


def _default_rule(setup: Setup, options: Collection[str]) -> str:
    """The rule that stores most. Grouped labels and counters, though, imply a Hebbian rule."""
    if "counter_bits" in options:
        return hebbian_name(setup)
    if setup.hidden is not None or setup.classes > 2 or (_extra(setup) and not setup.pairs):
        return StraightThrough.name
    is_preferred = {
        Hebb.name: setup.groups is not None,
        Anneal.name: setup.rows >= _ANNEAL_ROWS and setup.inputs <= anneal.MAX_INPUTS,
        Exact.name: setup.is_neuron and setup.inputs <= _EXACT_INPUTS,
        BeliefPropagation.name: True,
    }
    names = [name for name in is_preferred if is_preferred[name]]
    return next((name for name in names if _accepts(RULES[name], setup.kind, options)), names[0])


def _accepts(rule: Rule, kind: Kind, options: Collection[str]) -> bool:
    return kind in rule.builds and rule.options(kind).keys() >= set(options)


def _extra(setup: Setup) -> tuple[str, str] | None:
    """Something in the setup that only a general rule takes, and how to do without it."""
    extras = [
        (setup.conv, "convolutions", f"leave out {argument('conv')} and {argument('image')}"),
        (setup.image, "on images", f"leave out {argument('image')}"),
        (setup.input_range, "on integer inputs", "encode them as bits"),
        (setup.scales, "scales", f"leave out {argument('scales')}"),
        (setup.copies == 2, "inputs that are presented twice", f"give {argument('copies', 1)}"),
    ]
    return next(((what, remedy) for is_set, what, remedy in extras if is_set), None)


def _suits(rule: Rule, setup: Setup, options: Collection[str]) -> bool:
    """Whether the rule takes these options and this network, at its size."""
    with suppress(InputError):
        if _accepts(rule, setup.kind, options) and (rule.is_general or not _extra(setup)):
            rule.check(setup)
            return True
    return False


def _refusal(rule: Rule, setup: Setup, options: Collection[str]) -> str:
    """Say what the rule cannot take, and name the rules that take the whole request."""
    kind, pairs = setup.kind, argument("pairs")
    if kind in rule.builds:
        unused = argument(next(name for name in options if name not in rule.options(kind)))
        problem = f"does not use {unused}; leave it out"
        if kind == "neuron" and _accepts(rule, "pairs", options):
            problem = f"uses {unused} only for N-2L-1; leave it out, or give {pairs}"
    elif kind == "neuron":
        problem = f"does not build N-1; give {pairs}"
    elif kind == "classes":
        problem = f"tells two classes apart, not {setup.classes:,}; keep two"
    else:
        problem = f"does not use {argument(kind)}; leave it out"
    others = [name for name, other in RULES.items() if _suits(other, setup, options)]
    listed = in_words(others, "or")
    return f"{rule.name} {problem}" + f", or use the rule {listed}" * bool(others)
