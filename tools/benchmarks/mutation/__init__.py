"""How many faults co-simulation catches, among mutants of four small cores."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ....hdl import (
    Cosimulation,
    LearningCosimulation,
    ToolError,
    cosimulate,
    cosimulate_learning,
    export,
    export_learning,
)
from ....hdl.cosim.verilog_simulators import require_simulator
from ....hdl.toolchain.programs import work_folder
from ....sim import MissingToolError, Network
from ..measuring import Comparison
from ..plain import random_classifier
from .equivalence import BEATS, is_equivalent
from .netlists import GATES, make_mutants, read_aiger

Check = Callable[..., Cosimulation | LearningCosimulation]

_SHAPE = (8 * BEATS - 4, 7, 4)  # The last beat is half full.
_CORES: dict[str, dict[str, Any]] = {
    "pipelined": {"stream_width": 8},
    "folded": {"stream_width": 8, "arch": "folded"},
    "loadable": {"stream_width": 8, "loadable": True},
    "learning": {"inputs": _SHAPE[0], "pairs": 2, "counter_bits": 3, "max_group": 5},
}
_MUTANTS, _QUICK_MUTANTS = 100, 4
_RECHECKED = 20  # Of so many mutants, one goes to the prover even if it was caught.
_UNIT = "mutants"


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    """A row for each core, one for all, and one for each survivor."""
    try:
        require_simulator("icarus")
    except MissingToolError:
        return
    count, total, survivors = _QUICK_MUTANTS if quick else _MUTANTS, Counter[str](), []
    for core in ["pipelined"] if quick else _CORES:
        with work_folder() as folder:
            counts, listed = _judge_mutants(*export_core(core, folder, seed), count, seed)
        yield _row(core, counts)
        total += counts
        survivors += [f"{core}, {each}" for each in listed]
    yield _row("all", total)
    yield from (Comparison(survivor, _UNIT, {"survived": 1}) for survivor in survivors)


def export_core(core: str, folder: Path, seed: int) -> tuple[Path, Check]:
    """A core's Verilog, and the call with which a user checks it."""
    if core == "learning":
        return export_learning(folder, **_CORES[core]).verilog, cosimulate_learning
    layers = random_classifier(np.random.default_rng(seed), _SHAPE).layers
    network = Network(layers, "scores" if core == "folded" else "argmax")
    return export(network, folder, **_CORES[core]).verilog, partial(cosimulate, network)


def _judge_mutants(
    verilog: Path, check: Check, count: int, seed: int
) -> tuple[Counter[str], list[str]]:
    """Count the outcomes, and describe each mutant that was neither caught nor shown equivalent."""
    folder = verilog.parent
    unchanged, *mutants = make_mutants(verilog, count, seed)
    netlist = read_aiger((folder / GATES).read_text())
    counts, survivors = Counter(mutants=len(mutants)), []
    if not check(verilog=unchanged.path).passed:
        counts["contradictions"] += 1
    for number, mutant in enumerate(mutants, 1):
        caught = False
        with suppress(ToolError):  # A simulator that fails has not judged the mutant.
            caught = not check(verilog=mutant.path).passed
        if caught:
            counts["caught"] += 1
            if number % _RECHECKED == 1 and is_equivalent(netlist, number, folder):
                counts["contradictions"] += 1
        elif equivalent := is_equivalent(netlist, number, folder):
            counts["equivalent"] += 1
        else:
            counts["survived"] += 1
            verdict = "undecided" if equivalent is None else "differs"
            survivors.append(f"{mutant.change} ({verdict})")
    return counts, survivors


def _row(case: str, counts: Counter[str]) -> Comparison:
    figures = {key: float(counts[key]) for key in ("mutants", "caught", "equivalent", "survived")}
    if faulty := counts["caught"] + counts["survived"]:
        figures["% caught"] = 100 * counts["caught"] / faulty
    return Comparison(case, _UNIT, figures, agrees=not counts["contradictions"])
