"""The pieces that every core, bus and design is built on."""

import numpy as np
import pytest

from threshnet.hdl.buses.traffic import Framing, make_traffic
from threshnet.hdl.cores.choice import make_core, make_learning_core
from threshnet.hdl.cores.learning.options import LearningOptions
from threshnet.hdl.lib.options import core_options
from threshnet.sim import Layer
from threshnet.sim.model.fields import Field

from ..reference import random_network


@pytest.mark.parametrize(
    ("field", "values", "bits"),
    [
        (Field(3, 1, "sign"), [1, -1, -1], [1, 0, 0]),
        (Field(2, 3, "signed"), [-4, 3], [0, 0, 1, 1, 1, 0]),
        (Field(2, 1, "signed"), [-1, 0], [1, 0]),
        (Field(1, 1, "unsigned"), [0], [0]),
        (Field(1, 3, "index"), [6], [0, 1, 1]),
    ],
)
def test_a_field_turns_values_into_bits_and_back(field, values, bits):
    assert field.encode(np.array([values])).tolist() == [bits]
    assert field.decode(np.array([[*bits, 1]], np.uint8)).tolist() == [values]


@pytest.mark.parametrize("inputs", [1, 3, 4, 63, 64])
def test_a_layer_states_fields_that_hold_its_extremes(inputs):
    layer = Layer(np.ones((2, inputs)), [0, 0])
    assert (layer.takes, layer.gives()) == (Field(inputs, 1, "sign"), Field(2, 1, "sign"))
    scores, extremes = layer.gives(scores=True), [[-2 * inputs, 2 * inputs + 1]]
    assert scores.decode(scores.encode(np.array(extremes))).tolist() == extremes


@pytest.mark.parametrize(
    ("options", "for_link", "gathers"),
    [
        ({}, False, False),
        ({"stream_width": 8}, False, True),
        ({"stream_width": 16}, False, False),
        ({"stream_width": 16}, True, True),
        ({"arch": "folded", "stream_width": 8}, True, False),
    ],
    ids=str,
)
def test_only_a_core_that_needs_one_gets_a_gather(options, for_link, gathers):
    core = make_core(random_network((13, 2)), core_options(**options), for_link=for_link)
    assert len(core.stages) == gathers
    assert core.latency == core.component.latency + gathers


def test_traffic_ends_short_vectors_and_expects_only_the_answered():
    core = make_learning_core(LearningOptions(inputs=20))
    lengths, lasts, users = np.array([[20, 8, 0], [0, 1, 1], [3, 0, 5]])
    framing = Framing(lengths, lasts, users, users == 0, steady=0)
    traffic = make_traffic(core, np.ones((3, 20), np.uint8), framing=framing)
    assert [(step.data, step.last, step.user, step.amount) for step in traffic.steps] == [
        *((0xFF, 0, 3, 0), (0xFF, 0, 0, 0), (0x0F, 0, 0, 0)),
        *((0xFF, 1, 0, 1), (0xFF, 1, 5, 0)),
    ]
    assert (traffic.stalls, traffic.lasts) == ([0], [1])
