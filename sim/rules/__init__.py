"""Learning rules: each turns labelled samples into a network."""

from .registry import choose_rule, choose_rules
from .rule import LabelModel, Rule, Samples, Settings
from .training import Fit, train, train_packed

__all__ = [
    "Fit",
    "LabelModel",
    "Rule",
    "Samples",
    "Settings",
    "choose_rule",
    "choose_rules",
    "train",
    "train_packed",
]
