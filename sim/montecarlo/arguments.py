"""From the arguments that `capacity` and `success_curve` share to an `Experiment`."""

from collections.abc import Mapping
from typing import Any

from ..errors import InputError, argument, check_switch
from ..model.backend import check_is_backend
from ..model.faults import Faults
from ..rules import Resources, Setup, choose_rule, given_options
from ..rules.hebb import Hebb, hebbian_name
from ..rules.rule import picked
from .experiment import Experiment
from .patterns import PatternSource


def trial_setup(arguments: Mapping[str, Any]) -> Setup:
    """Labels are grouped by default only where the paper groups them."""
    name, label_model = arguments["rule"], arguments["label_model"]
    if label_model is None:
        is_papers = arguments["pairs"] is not None and name in (None, Hebb.name)
        is_papers &= not PatternSource.of(arguments["patterns"]).labels_each_sample
        label_model = "grouped" if is_papers else "independent"
    return Setup.of(arguments, label_model=label_model, faults=Faults(**picked(Faults, arguments)))


def experiment_of(arguments: Mapping[str, Any]) -> Experiment:
    name, backend = arguments["rule"], arguments["backend"]
    patterns = PatternSource.of(arguments["patterns"])  # Only once, since it may read a file.
    setup = trial_setup({**arguments, "patterns": patterns})
    patterns.check(setup)
    name = hebbian_name(setup) if name is None else name
    rule = choose_rule(name, setup, **given_options(arguments))
    check_is_backend(backend)
    if backend is not None and setup.margin:
        raise InputError(
            f"a circuit gives answers but no fields, so it cannot check {argument('margin')}; "
            "leave that out, or recall on the model"
        )
    per_trial = check_switch(argument("per_trial"), arguments["per_trial"])
    resources = Resources.checked(arguments["threads"], arguments["progress"])
    return Experiment(rule, setup, resources, backend, per_trial, patterns)
