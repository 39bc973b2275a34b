"""The rules by name."""

from ..errors import check_choice
from .bp import BeliefPropagation
from .exact import Exact
from .hebb import Hebb, HebbPositive
from .rule import Rule, Settings
from .sbpi import Sbpi

RULES: dict[str, Rule] = {
    rule.name: rule for rule in (Hebb(), HebbPositive(), Sbpi(), BeliefPropagation(), Exact())
}

# Up to here, trying every neuron takes less time than starting anything else.
_EXACT_INPUTS = 20


def choose_rule(name: str | None, settings: Settings) -> Rule:
    """The named rule, or else the one that stores most. Grouped labels are the paper's."""
    if name is None:
        name = _best_rule(settings)
    check_choice("the rule", name, RULES)
    RULES[name].check(settings)
    return RULES[name]


def _best_rule(settings: Settings) -> str:
    if settings.groups and not (settings.free_rows or settings.sweeps):
        return Hebb.name
    is_tiny = settings.pairs is None and settings.inputs <= _EXACT_INPUTS
    return Exact.name if is_tiny and not settings.sweeps else BeliefPropagation.name
