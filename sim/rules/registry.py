"""The rules by name."""

from ..errors import InputError, check_choice
from . import anneal
from .anneal import Anneal
from .bp import BeliefPropagation
from .exact import Exact
from .hebb import Hebb, HebbPositive, hebbian_name
from .rule import Rule, Settings
from .sbpi import Sbpi
from .ste import StraightThrough

_ALL = Hebb(), HebbPositive(), Sbpi(), BeliefPropagation(), Anneal(), Exact(), StraightThrough()
RULES: dict[str, Rule] = {rule.name: rule for rule in _ALL}

# Up to here, trying every neuron takes less time than starting anything else.
_EXACT_INPUTS = 20
# From here on anneal is far ahead on random labels. Below, bp is close, and finds structure sooner.
_ANNEAL_ROWS = 16
_RIVALS = {Anneal.name: BeliefPropagation.name, BeliefPropagation.name: Anneal.name}


def choose_rule(name: str | None, settings: Settings) -> Rule:
    """The named rule, or else the one that stores most. Grouped labels are the paper's."""
    if name is None:
        name = _best_rule(settings)
    check_choice("the rule", name, RULES)
    rule = RULES[name]
    if not rule.is_general and (need := _general_need(settings)):
        raise InputError(f"{name} {need}, or use the rule ste")
    if settings.counter_bits is not None and not rule.is_hebbian:
        raise InputError(
            f"{name} has no Hebbian counters; leave out --counter-bits, or use the rule hebb"
        )
    rule.check(settings)
    if settings.k != Settings.k and not rule.has_windows(settings):
        way_out = "give --pairs" if rule.is_hebbian else "use hebb with --pairs"
        raise InputError(f"--k sets the window of a Hebbian pair; leave it out, or {way_out}")
    return rule


def choose_rules(name: str | None, settings: Settings) -> list[Rule]:
    """The rule of `choose_rule`. If nobody named it, a rival follows that may do better."""
    rule = choose_rule(name, settings)
    has_rival = name is None and settings.pairs is not None and rule.name in _RIVALS
    return [rule, RULES[_RIVALS[rule.name]]] if has_rival else [rule]


def _general_need(settings: Settings) -> str | None:
    """What the rules for N-1 and N-2L-1 cannot do with these settings, and the way out."""
    if settings.classes > 2:
        return f"tells two classes apart, not {settings.classes:,}; keep two"
    given = {
        "--hidden": settings.hidden or None,
        "--epochs": settings.epochs,
        "--learning-rate": settings.learning_rate,
        "--dropout": settings.dropout,
    }
    flags = [flag for flag, value in given.items() if value is not None]
    return f"does not use {flags[0]}; leave it out" if flags else None


def _best_rule(settings: Settings) -> str:
    if settings.counter_bits is not None:
        return hebbian_name(settings)
    if settings.hidden is not None or settings.classes > 2:
        return StraightThrough.name
    if settings.groups and not (settings.free_rows or settings.sweeps):
        return Hebb.name
    if settings.rows >= _ANNEAL_ROWS and settings.inputs <= anneal.MAX_INPUTS:
        return Anneal.name
    is_tiny = settings.pairs is None and settings.inputs <= _EXACT_INPUTS
    return Exact.name if is_tiny and not settings.sweeps else BeliefPropagation.name
