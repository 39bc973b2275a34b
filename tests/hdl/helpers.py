import subprocess

import numpy as np
import pytest
from amaranth.sim import Simulator
from hypothesis import strategies as st

from threshnet.hdl.cores.folded.search import plan_folded
from threshnet.hdl.cores.folded.task import Task
from threshnet.hdl.lib.options import options_for
from threshnet.sim import Layer, Network, train

from ..reference import random_signs

ICARUS = pytest.param("icarus", marks=pytest.mark.icarus)
VERILATOR = pytest.param("verilator", marks=pytest.mark.verilator)
SIMULATORS = ["amaranth", ICARUS, VERILATOR]


def run_icarus(*sources, flags=(), is_broken=False):
    """Compile Verilog and run it in the last file's folder. Only broken code may get a warning."""
    program = sources[-1].with_suffix(".vvp")
    built = subprocess.run(["iverilog", *flags, "-o", program, *sources], capture_output=True)
    assert built.returncode == 0, built.stderr
    assert is_broken or not built.stderr
    command = ["vvp", "-n", program]
    return subprocess.run(command, cwd=program.parent, capture_output=True, text=True, timeout=600)


def lint(verilog):
    """All that Verilator has against a file."""
    run = subprocess.run(["verilator", "--lint-only", "-Wall", verilog], capture_output=True)
    assert run.stderr or not run.returncode
    return run.stderr.decode()


def as_number(signs):
    return sum(1 << position for position, sign in enumerate(signs) if sign > 0)


def evaluate(component, values):
    """A combinational component's `y` for each `x`."""
    results = []

    async def testbench(context):
        for value in values:
            context.set(component.x, value)
            results.append(context.get(component.y))

    simulator = Simulator(component)
    simulator.add_testbench(testbench)
    simulator.run()
    return results


def folded_plan(network, **options):
    return plan_folded(network, options_for(network, **{**options, "arch": "folded"}))


def folded_task(network, taps=1, **options):
    return Task.of(network, options_for(network, arch="folded", **options), taps)


def paired_network(inputs, pairs, seed=0):
    """N-2L-1 with three patterns a pair and alternating labels."""
    x = random_signs(np.random.default_rng(seed), 3 * pairs, inputs)
    y = np.repeat(np.resize([1, -1], pairs), 3)
    return train(x, y, "hebb", pairs, label_model="grouped").network


def changed(network, index, unit, *, flip=None, move=0):
    """`network` with one weight flipped or one threshold moved."""
    weights = network.layers[index].weights.copy()
    thresholds = network.layers[index].thresholds.copy()
    if flip is not None:
        weights[unit, flip] *= -1
    reach = network.layers[index].reach
    thresholds[unit] = np.clip(thresholds[unit] + move, -reach - 1, reach)
    layers = list(network.layers)
    layers[index] = Layer(weights, thresholds, input_range=layers[index].input_range)
    return network.replace(layers=layers)


@st.composite
def awkward_networks(draw, most_inputs=40):
    """Equal and opposite rows, twins, constant units and extreme thresholds are all likely."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    inputs, layers = draw(st.integers(1, most_inputs)), []
    for _ in range(draw(st.integers(1, 3))):
        units = draw(st.integers(1, 12))
        rows = random_signs(rng, draw(st.integers(1, units)), inputs)
        weights = rows[rng.integers(0, len(rows), units)] * random_signs(rng, units, 1)
        spread = draw(st.sampled_from([1, int(inputs**0.5), inputs]))
        layers.append(Layer(weights, rng.integers(-spread - 1, spread + 1, units)))
        inputs = units
    output = draw(st.sampled_from(["bits", "scores", "argmax"]))
    shuffled = output == "argmax" and draw(st.booleans())
    return Network(layers, output, tie_order=rng.permutation(inputs) if shuffled else None)
