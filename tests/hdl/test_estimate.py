import numpy as np
import pytest

from threshnet.hdl import estimate, measure
from threshnet.hdl.cores.choice import make_core
from threshnet.hdl.cores.unrolled import cost
from threshnet.hdl.cores.unrolled.plan import plan_network
from threshnet.hdl.lib.options import CoreOptions
from threshnet.sim import InputError, Layer, Network
from threshnet.tools.benchmarks.plain import random_image_classifier

from ..reference import random_network, random_signs
from .helpers import folded_plan, paired_network
from .test_proof_kinds import classifier


@pytest.mark.parametrize(
    ("network", "options"),
    [
        (random_network((45, 11, 6), "argmax"), {"target": "ice40", "stream_width": 8}),
        (random_network((90, 9), "scores"), {"target": "ecp5"}),
        (random_network((60, 14)), {"target": "gowin", "arch": "combinational"}),
        (random_network((50, 6, 2)), {"target": "generic", "pipeline_depth": 3}),
        (classifier(7, (0, 255)), {"target": "ice40", "stream_width": 8}),
        (paired_network(120, 6), {"target": "ice40"}),
        (
            random_network((320, 50, 5), "argmax"),
            {"target": "ice40", "arch": "folded", "stream_width": 8, "cycles": 320},
        ),
    ],
    ids=str,
)
def test_estimates_are_within_15_percent(network, options):
    estimated, packed = estimate(network, **options), measure(network, **options)
    assert estimated.cells == pytest.approx(packed.cells, rel=0.15)
    assert estimated.ram_blocks == packed.ram_blocks
    assert (packed.flip_flops > 0) == (options["target"] == "ecp5")
    core = make_core(network, CoreOptions(**options))
    assert (estimated.latency, estimated.cycles_per_vector) == (
        core.latency,
        core.cycles_per_vector,
    )


def test_a_folded_convolution_is_estimated():
    """Its short runs and two classes leave most of a word of weights blank, which takes no RAM."""
    network = random_image_classifier(np.random.default_rng(0), (26, 26, 1), [8], [2], (0, 3))
    options = {"target": "gowin", "cycles": 2200}
    estimated, packed = estimate(network, **options), measure(network, **options)
    assert estimated.cells == pytest.approx(packed.cells, rel=0.15)
    assert estimated.ram_blocks == packed.ram_blocks


def test_a_product_takes_few_cells():
    network = random_network((512, 64), "bits")
    options = {"arch": "folded", "target": "ecp5", "stream_width": 64, "cycles": 70}
    plan = folded_plan(network, **options)
    assert measure(network, **options).cells < 2.6 * plan.lanes * plan.width


@pytest.mark.parametrize("shape", [(500, 40), (40, 400), (5000, 1)])
def test_a_sample_stands_for_a_large_layer(shape):
    network = random_network(shape)
    (netlist,) = plan_network(network, "ice40")
    cells = estimate(network, arch="combinational", target="ice40").cells
    assert cells == pytest.approx(len(netlist.cells), rel=0.1)
    assert not estimate(network).exact_latency


@pytest.mark.parametrize(("inputs", "ends"), [(150, (-128, 127)), (400, None)])
def test_a_sample_stands_for_a_large_layer_with_scales(inputs, ends):
    rng = np.random.default_rng(0)
    layer = Layer(random_signs(rng, 30, inputs), [0] * 30, input_range=ends)
    scales, biases = rng.integers(-(10**6), 10**6, (2, 30))
    network = Network([layer], "argmax", scales=scales, biases=biases)
    _, logic = cost._layers(network, "ice40", 1)
    assert logic.luts == pytest.approx(len(plan_network(network, "ice40")[0].cells), rel=0.1)
    assert not estimate(network, target="ice40").exact_latency


def test_some_layers_stand_for_a_deep_network(monkeypatch):
    network = random_network((*[9, 10, 11] * 60, 70, 5), "scores")
    planned, plan = [], cost.plan_layer
    monkeypatch.setattr(cost, "plan_layer", lambda *given: planned.append(given) or plan(*given))
    cells = estimate(network, arch="combinational", target="ice40").cells
    assert len(planned) < 90
    whole = sum(len(netlist.cells) for netlist in plan_network(network, "ice40"))
    assert cells == pytest.approx(whole, rel=0.03)
    pipelined = estimate(network, target="ice40")
    latency = make_core(network, CoreOptions(target="ice40")).latency
    assert pipelined.latency == pytest.approx(latency, rel=0.05)
    assert not pipelined.exact_latency


@pytest.mark.parametrize("output", ["bits", "scores", "argmax"])
def test_a_wide_network_that_is_all_constant(output):
    wide = random_network((2000, 8)).layers[0]
    network = Network([Layer(wide.weights, [2000] * 8), Layer([[1] * 8], [0])], output)
    assert estimate(network, arch="combinational", target="ice40").cells == 0


def test_what_export_would_refuse_is_refused():
    with pytest.raises(InputError, match=r"251,000; use `arch='folded'`$"):
        estimate(random_network((1000, 251)))
