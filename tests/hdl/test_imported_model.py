import numpy as np
import pytest

from threshnet.hdl import SimulatorBackend, estimate
from threshnet.sim import import_qonnx

ICEBREAKER_CORE = {"arch": "folded", "stream_width": 8, "cycles": 300}


@pytest.mark.verilator
def test_the_circuit_of_a_published_model_gives_its_executors_answers(public_data):
    network = import_qonnx(public_data / "models" / "finn_tfc.onnx")
    reference = np.load(public_data / "reference" / "tfc_1w1a_mnist1000.npz")
    with SimulatorBackend("verilator", **ICEBREAKER_CORE) as circuit:
        circuit.load(network)
        answers = circuit.predict(network.encode(reference["images"][:200]))
    np.testing.assert_array_equal(answers, reference["predicted"][:200])
    assert estimate(network, target="ice40", **ICEBREAKER_CORE).ram_blocks <= 30
