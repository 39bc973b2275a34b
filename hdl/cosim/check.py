"""Co-simulation from end to end: choose vectors, run the core, compare, report."""

from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...sim import Backend, Network, pack, unpack
from ...sim.errors import check_integer
from ...sim.files import PathLike
from ...sim.limits import MAX_SEED
from ...sim.model.network import check_network
from ...sim.progress import Progress
from ...sim.words import Signs
from ..design.top import Top
from ..lib.options import CoreOptions
from ..lib.ports import layer_field, result_field
from ..verilog.reader import read_verilog
from ..verilog.render import data_widths
from .budget import affordable_vectors
from .compare import (
    LISTED_MISMATCHES,
    Comparison,
    Mismatch,
    measured_timing,
    parse_digits,
    stream_faults,
    timing_faults,
)
from .coverage import Coverage, scores_by_layer
from .expected import expected_layers, expected_results
from .rounds import Round, plan_rounds, traffic_for
from .session import Session, SimulatorName, choose_simulator
from .traffic import Observation
from .vectors import choose_vectors

MAX_VECTORS = 1 << 20
MAX_TOTAL_BITS = 1 << 29


@dataclass(frozen=True)
class Cosimulation:
    """The outcome of `cosimulate`.

    Attributes
    ----------
    passed
        Whether there was no mismatch and no fault.
    simulator, options
        What ran; None for a backend, such as a board.
    vectors, exhaustive
        How many vectors ran, and whether every possible input was among them.
    vectors_after_loads
        For a loadable core, how many more ran after loading another network, and after loading the
        first again. Mismatches number them on from `vectors`.
    mismatches, first_mismatches
        How many vectors had a wrong bit anywhere, and the first few wrong values.
    faults
        Broken stream rules, lost results, and timing that is not as stated.
    layers_compared
        False if only the ports could be seen.
    units, constant_units
        The units that put out a bit, and those among them that can never change it.
    units_in_both_states, units_fully_tested
        Those seen both firing and not; and those in which any flipped weight, or the threshold
        moved by 2 either way, would have changed the unit's bit.
    latency, cycles_per_vector
        As measured, in clocks; None if combinational or if too few vectors ran.
    """

    passed: bool
    simulator: SimulatorName | None
    options: CoreOptions | None
    vectors: int
    exhaustive: bool
    vectors_after_loads: tuple[int, ...]
    mismatches: int
    first_mismatches: tuple[Mismatch, ...]
    faults: tuple[str, ...]
    layers_compared: bool
    units: int
    constant_units: int
    units_in_both_states: int
    units_fully_tested: int
    latency: int | None
    cycles_per_vector: int | None


def cosimulate(
    network: Network,
    *,
    simulator: SimulatorName | None = None,
    vectors: int | None = None,
    data: ArrayLike | None = None,
    verilog: PathLike | None = None,
    netlist: bool = False,
    vcd: PathLike | None = None,
    seed: int = 0,
    progress: Progress = lambda _: None,
    **options: Any,
) -> Cosimulation:
    """Run the network's hardware beside the model, and compare every layer's outputs.

    Parameters
    ----------
    simulator
        By default "amaranth", or "icarus" for what only a Verilog simulator can run.
    vectors
        How many to generate. By default, all that are aimed at a threshold and some random ones,
        or as many of those as a folded core runs in about half a minute.
    data
        Inputs of your own, (batch, inputs), to run after those.
    verilog
        A file to run in place of a fresh export.
    netlist
        Run what Yosys synthesizes from the Verilog for the target. Only its ports can be compared.
    vcd
        Where to write the waveforms.
    options
        Those of `CoreOptions`. An exported `verilog` file supplies its own.
    """
    given, chosen = None, CoreOptions(**options)
    if verilog is not None:
        given, chosen = read_verilog(Path(verilog), network, options)
    simulator = choose_simulator(simulator, chosen, given)
    seed = check_integer("--seed", seed, 0, MAX_SEED)
    own = _checked_data(network, vectors, data)

    progress("synthesizing" if netlist else "building the core")
    session = Session(network, chosen, simulator, verilog=given, netlist=netlist, vcd=vcd)
    with closing(session):
        progress("choosing vectors")
        most = affordable_vectors(session.top, simulator)
        generated = choose_vectors(network, vectors, seed, most)
        x = np.concatenate([generated, own])
        rounds = plan_rounds(network, session.top, x, seed)
        traffic = traffic_for(rounds, session.top, seed)
        progress(f"running {len(x):,} vectors in {simulator}")
        seen = session.run(traffic)

    faults = list(stream_faults(seen, traffic))
    latency, cycles = measured_timing(seen, traffic, session.top)
    if given is None:  # Only then is the timing ours to promise.
        faults += timing_faults(session.top, latency, cycles)
    return replace(
        _judged(network, generated, own, _comparisons(rounds, session.top, seen), faults),
        simulator=simulator,
        options=chosen,
        vectors_after_loads=tuple(len(each.x) for each in rounds[1:]),
        latency=latency,
        cycles_per_vector=cycles,
    )


def check_backend(
    network: Network,
    backend: Backend,
    *,
    vectors: int | None = None,
    data: ArrayLike | None = None,
    seed: int = 0,
) -> Cosimulation:
    """Run the vectors of `cosimulate` on any backend, such as a board, and compare its results."""
    seed = check_integer("--seed", seed, 0, MAX_SEED)
    own = _checked_data(network, vectors, data)
    backend.load(network)
    generated = choose_vectors(network, vectors, seed)
    x, field = np.concatenate([generated, own]), result_field(network)
    expected, actual = (field.encode(each.predict(x)) for each in (network, backend))
    results = Comparison(None, field, expected, actual, network.output == "argmax")
    return _judged(network, generated, own, [results], [])


def _judged(
    network: Network, generated: Signs, own: Signs, comparisons: list[Comparison], faults: list[str]
) -> Cosimulation:
    wrong = np.unique(np.concatenate([each.wrong_vectors() for each in comparisons])).tolist()
    mismatches = (m for vector in wrong for each in comparisons for m in each.mismatches(vector))
    return Cosimulation(
        passed=not wrong and not faults,
        simulator=None,
        options=None,
        vectors=len(generated) + len(own),
        exhaustive=len(generated) == 1 << network.inputs,
        vectors_after_loads=(),
        mismatches=len(wrong),
        first_mismatches=tuple(islice(mismatches, LISTED_MISMATCHES)),
        faults=tuple(faults),
        layers_compared=len(comparisons) > 1,
        latency=None,
        cycles_per_vector=None,
        **_coverage(network, np.concatenate([generated, own])),
    )


def _checked_data(network: Network, vectors: int | None, data: ArrayLike | None) -> Signs:
    check_network(network)
    most = min(MAX_VECTORS, MAX_TOTAL_BITS // sum(network.shape))
    if vectors is not None:
        check_integer("--vectors", vectors, 1, most)
    rows = network.check_inputs(np.zeros((0, network.inputs)) if data is None else data)
    check_integer("the number of rows of data", len(rows), 0, most)
    return unpack(pack(rows), network.inputs)


def _comparisons(rounds: list[Round], top: Top, seen: Observation) -> list[Comparison]:
    """First layer first, so that a vector's first mismatch is the cause of the others."""
    network = rounds[0].network
    traces = [(each.network, each.network.trace(each.x)) for each in rounds]
    by_round = [expected_layers(*trace, folded=bool(top.folding)) for trace in traces]
    expected = [np.concatenate(layer) for layer in zip(*by_round, strict=True)]
    answers = np.concatenate([expected_results(*trace) for trace in traces])
    comparisons = []
    for index, values in seen.layers.items():
        field = layer_field(network, index)
        comparisons.append(
            Comparison(index, field, expected[index], parse_digits(values, field.bits))
        )
    field, width = result_field(network), data_widths(top)[1]
    padded = np.pad(answers, ((0, 0), (0, width - field.bits)))
    results = parse_digits([offer.data for offer in seen.offers if offer.ready], width)
    return [*comparisons, Comparison(None, field, padded, results, network.output == "argmax")]


def _coverage(network: Network, x: Signs) -> dict[str, int]:
    coverage = Coverage(network)
    coverage.add(scores_by_layer(network, x))
    layers = coverage.layers
    varying = sum(int(layer.watched.sum()) for layer in layers)
    units = sum(len(layer.watched) for layer in layers)
    return {
        "units": units,
        "constant_units": units - varying,
        "units_in_both_states": varying
        - sum(int(layer.missing_states.any(axis=0).sum()) for layer in layers),
        "units_fully_tested": varying - sum(int(layer.open_units.sum()) for layer in layers),
    }
