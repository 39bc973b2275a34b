"""Learning rules: each turns samples into a network.

To add one, subclass `Rule` or `SearchRule` in a file of its own, and list it in registry.py.
"""

from .registry import choose_rule, given_options
from .rule import Resources, Rule, Samples, Setup
from .training import Fit, train

__all__ = ["Fit", "Resources", "Rule", "Samples", "Setup", "choose_rule", "given_options", "train"]
