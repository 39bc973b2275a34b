"""The rules by name."""

from ..errors import check_choice
from .hebb import Hebb, HebbPositive
from .rule import Rule, Settings

RULES: dict[str, Rule] = {rule.name: rule for rule in (Hebb(), HebbPositive())}


def choose_rule(name: str | None, settings: Settings) -> Rule:
    """The named rule, or else one that can build this network."""
    if name is None:
        lone_pair = settings.pairs == 1 and not settings.groups
        name = HebbPositive.name if lone_pair else Hebb.name
    check_choice("the rule", name, RULES)
    RULES[name].check(settings)
    return RULES[name]
