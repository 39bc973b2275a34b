"""Integer inputs, ternary activations and class scales, against qonnx's executor."""

from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto

from threshnet.sim import InputError, Network, ThreshnetError, import_qonnx
from threshnet.sim.encoding import Integer, Quantiser, Thermometer, Threshold
from threshnet.sim.qonnx import importing
from threshnet.sim.qonnx.scales import close_scales, exact_scales

from .models import EVERY_INPUT, Model, assert_same, execute, saved

PIXELS = np.arange(256)[:, np.newaxis] * np.arange(1, 17, 2) % 256  # Each value in each column.


def finish(model):
    return model.dense(8, 6).norm([1, -1, 0.5, 2, -3, 1]).sign().mark().dense(6, 3)


@pytest.mark.parametrize(
    ("quantizer", "kind", "ends"),
    [
        (lambda m: m.quant(1 / 128, bits=8.0), Quantiser, (-128, 127)),
        (lambda m: m.quant(0.0451, bits=4.0, narrow=1), Quantiser, (-7, 7)),
        (lambda m: m.quant(0.3, 3.0, 3.0, signed=0, rounding_mode="FLOOR"), Quantiser, (-3, 4)),
        (lambda m: m.then("Neg").quant(0.25, bits=3.0), Quantiser, (-3, 4)),
        (lambda m: m.then("Sub", np.arange(8) / 9).quant(0.25, bits=3.0), Quantiser, (-4, 3)),
        (lambda m: m.then("Mul", [1, 0] * 4).quant(0.25, bits=3.0), Quantiser, (-4, 3)),
        (lambda m: m.quant(2.0**-15, bits=16.0), Quantiser, (-32768, 32767)),
        (lambda m: m.steps([[-0.5, 0.1, 0.1, 0.7]], 1.0, -2.0), Quantiser, (-2, 2)),
        (lambda m: m.then("Mul", 4.0).then("Round").then("Clip", -2.0, 3.0), Quantiser, (-2, 3)),
        (lambda m: m.quant(bits=2.0, narrow=1), Thermometer, None),
        (lambda m: m.quant(signed=0), Threshold, None),
    ],
)
def test_an_input_quantizer_becomes_an_encoder(quantizer, kind, ends, tmp_path):
    network = assert_same(finish(quantizer(Model())), tmp_path, PIXELS, 1 / 127.5, -1)
    assert {type(each) for each in network.encoding.columns} == {kind}
    assert network.layers[0].input_range == ends


def test_a_quantizers_levels_are_exact(tmp_path):
    model = Model((2 * 255, 1)).then("Mul", 1.7).quant(0.0451, bits=8.0)
    quantized = model.head
    network = model.dense(1, 2).imported(tmp_path)
    levels = np.array(network.encoding.columns[0].levels)
    data = np.concatenate([levels, np.nextafter(levels, -np.inf)])[:, np.newaxis]
    theirs = execute(model.proto(), data)[quantized]
    np.testing.assert_array_equal(network.encode(data), np.rint(theirs / 0.0451))


@pytest.mark.parametrize(
    ("scaling", "scale"),
    [
        (lambda m: m.then("Sub", 128.0), 1),
        (lambda m: m.then("Div", 127.5).then("Sub", 1.0), 1),
        (lambda m: m.then("Sub", np.arange(8) / 9).then("Div", -0.31), 1 / 255),
    ],
)
def test_whole_numbers_that_are_only_rescaled_stay_as_they_are(scaling, scale, tmp_path):
    network = assert_same(finish(scaling(Model())), tmp_path, PIXELS, scale, input_range="0:255")
    assert set(network.encoding.columns) == {Integer(0, 255)}


def test_a_range_is_no_help_where_each_input_has_its_own_scale(tmp_path):
    model = finish(Model().then("Div", np.arange(1.0, 9)))
    with pytest.raises(InputError, match="adds inputs that each have a different scale"):
        model.imported(tmp_path, input_range=(0, 255))


def test_a_range_does_not_hide_a_quantizer(tmp_path):
    network = assert_same(finish(Model().sign()), tmp_path, PIXELS, 1, -99.5, input_range="0:255")
    assert {each.at for each in network.encoding.columns} == {100}


@pytest.mark.parametrize("value", [256, -1, 0.5, np.nan])
@pytest.mark.parametrize(
    ("first", "kind"),
    [
        (lambda m: m.conv(1, 2, 3), Integer),
        (lambda m: m.conv(1, 2, 4, pads=[1, 0]), Quantiser),  # Its 0 lies between two pixels.
        (lambda m: m.then("Flatten").sign().dense(8, 12), Threshold),
    ],
)
def test_a_value_outside_the_given_range_is_refused(first, kind, value, tmp_path):
    model = first(Model((256, 1, 8))).sign().then("Flatten").dense(12, 3)
    assert_same(model, tmp_path, PIXELS, 1, -127.5, input_range="0:255").save(tmp_path / "n.json")
    network = Network.load(tmp_path / "n.json")
    assert type(network.encoding.columns[0]) is kind
    assert '"version": 2' in (tmp_path / "n.json").read_text()
    with pytest.raises(InputError, match=r"column 8: .*; give whole numbers from 0 to 255"):
        network.encode([[0] * 7 + [value]])


def test_a_range_in_which_the_input_never_steps_is_named(tmp_path):
    with pytest.raises(InputError, match="every input; check `input_range`, `input_scale` and"):
        finish(Model().sign()).imported(tmp_path, input_range="0:255")


@pytest.mark.parametrize("mean", [33, 37, 127])
@pytest.mark.parametrize("sign", [Model.sign, lambda m: m.then("Sign")])
def test_the_pixel_that_an_offset_cancels_is_exactly_0(mean, sign, tmp_path):
    model = finish(sign(Model()))
    network = model.imported(tmp_path, input_scale="1/255", input_offset=f"-{mean}/255")
    theirs = execute(model.proto(), (PIXELS - mean) / 255)[model.nodes[0].output[0]]
    np.testing.assert_array_equal(network.encode(PIXELS).reshape(256, 8, -1).mean(axis=2), theirs)
    assert "tied_values" not in network.provenance


@pytest.mark.parametrize("ends", [None, "0:255"])
@pytest.mark.parametrize(
    ("step", "scale", "tied"),
    [
        (2 / 255, "1/127.5", 254),  # Pixel 0 is not rounded, and 255 is past the last step.
        (1 / 128, "1/127.5", None),
        (1 / 64, "1/128", None),  # Every other pixel is on a step, but nothing is rounded.
    ],
)
def test_pixels_on_the_steps_of_a_quantizer_are_noted(step, scale, tied, ends, tmp_path):
    model = finish(Model().quant(step, bits=8.0))
    network = model.imported(tmp_path, input_scale=scale, input_offset=-1, input_range=ends)
    assert network.provenance.get("tied_values") == tied


def test_an_input_may_declare_its_range(tmp_path):
    network = assert_same(finish(Model(datatype="INT8")), tmp_path, PIXELS - 128)
    assert set(network.encoding.columns) == {Integer(-128, 127)}
    proto = finish(Model().then("Cast", to=TensorProto.FLOAT)).proto()
    proto.graph.input[0].type.tensor_type.elem_type = TensorProto.UINT8
    assert set(import_qonnx(saved(proto, tmp_path)).encoding.columns) == {Integer(0, 255)}


def test_bits_of_0_and_1_become_integers_only_under_padding(tmp_path):
    data = np.maximum(EVERY_INPUT, 0)
    for pad, ends in ((0, None), (1, (0, 1))):
        model = Model((256, 1, 8), datatype="BINARY").conv(1, 2, 3, pads=[pad, 0]).sign()
        model.then("Flatten").dense(12 + 2 * pad, 3)
        assert assert_same(model, tmp_path, data).layers[0].input_range == ends


TERNARY = {
    "Quant": lambda m: m.norm([1, -1, 0, 9, 0.1]).quant(bits=2.0, narrow=1),
    "Sign": lambda m: m.then("Add", [0, 1, 2, -8, 9]).then("Sign"),
    "0, 1 and 2": lambda m: m.steps([[-1.0, 2.0]], 1.0, 0.0),
    "no unit with all three": lambda m: m.steps(
        [[0.5, 1], [-9, 0], [0, 9], [-9, 9], [1, 2]], 1.0, -1.0
    ),
    "no quantizer": lambda m: m.then("Add", [0, 2, 8, -2, 20]).then("Clip", -2.0, 2.0),
}


@pytest.mark.parametrize("activation", TERNARY)
def test_a_ternary_activation_is_two_units(activation, tmp_path):
    model = TERNARY[activation](Model().sign().dense(8, 5))
    hidden = model.head
    network = assert_same(model.dense(5, 4), tmp_path)
    theirs = execute(model.proto(), EVERY_INPUT)[hidden]
    ours = network.trace(EVERY_INPUT)[0].reshape(-1, 5, 2).sum(axis=2)
    np.testing.assert_array_equal(ours, (theirs - theirs.min()) / np.ptp(theirs) * 4 - 2)


DETOURS = {
    "(q - x) + x": lambda m, q, x: m.node("Add", m.node("Sub", q, x), x),
    "x + (q - x)": lambda m, q, x: m.node("Add", x, m.node("Identity", m.node("Sub", q, x))),
    "x - (x - q)": lambda m, q, x: m.node("Sub", x, m.node("Sub", x, q)),
    "q + (x - x)": lambda m, q, x: m.node("Add", q, m.node("Sub", x, m.node("Identity", x))),
}


@pytest.mark.parametrize("detour", DETOURS)
def test_a_straight_through_estimator_is_its_quantizer(detour, tmp_path):
    model = Model().sign().dense(8, 5).norm([1, -1, 2, 0.5, 1])
    real = model.head
    model.head = DETOURS[detour](model, model.sign().head, real)
    assert_same(model.mark().dense(5, 3), tmp_path)


def test_weights_may_keep_the_rounding_of_a_folded_estimator(tmp_path):
    model = Model().sign()
    latent = np.float32(model.rng.normal(size=(8, 5)))
    folded = (np.float32(0.1) * np.sign(latent) - latent) + latent
    assert np.ptp(abs(folded)) > 0
    network = assert_same(model.then("MatMul", folded).then("Add", 0.05).sign().mark(), tmp_path)
    assert "notes" not in network.provenance
    with pytest.raises(InputError, match="not binary"):
        Model().sign().then("MatMul", folded + latent / 1e4).imported(tmp_path)


def test_a_constant_that_is_added_and_taken_away_still_rounds(tmp_path):
    model = Model().sign().dense(8, 5).then("Div", 5.0)
    large = model.constant(1.5 * 2**23)
    assert_same(model.then("Add", large).then("Sub", large).sign().mark(), tmp_path)


def lines(seed, classes, reach):
    rng, fields = np.random.default_rng(seed), np.arange(-reach, reach + 1, 2)[:, np.newaxis]
    slopes, biases = np.float32([rng.random(classes) + 0.2, rng.normal(size=classes)])
    return fields, np.float64(np.float32(fields) * slopes + biases)


def beats(scores):
    """For every two (field, class) of different classes, whether the first wins."""
    flat, classes = scores.ravel(), np.indices(scores.shape)[1].ravel()
    first = np.where(classes[:, None] < classes, flat[:, None] >= flat, flat[:, None] > flat)
    return first[classes[:, None] != classes]


@pytest.mark.parametrize("seed", range(4))
def test_scales_order_every_pair_of_sums_as_the_scores_do(seed):
    fields, table = lines(seed, 10, 64)
    scales, biases = exact_scales(fields, table, np.arange(10))
    np.testing.assert_array_equal(beats(scales * fields + biases), beats(table))
    assert scales.max() < 2**17


def test_scales_are_found_for_many_classes():
    fields, table = lines(0, 200, 64)
    scales, biases = exact_scales(fields, table, np.arange(200))
    ours, theirs = (np.argsort(-x.T, None, "stable") for x in (scales * fields + biases, table))
    np.testing.assert_array_equal(ours, theirs)


def test_scales_are_small_where_they_can_be(tmp_path):
    network = assert_same(Model().sign().dense(8, 3, [0.5, -0.75, 0.25]), tmp_path)
    assert network.scales == (2, 3, 1)


def test_close_scales_misorder_only_scores_that_nearly_tie():
    fields, table = lines(0, 4, 300)
    scales, biases, spread = close_scales(fields, table, 0.05)
    ours = scales * fields + biases
    wrong = beats(ours) != beats(table)
    classes = np.indices(table.shape)[1].ravel()
    gaps = abs(table.ravel()[:, None] - table.ravel())[classes[:, None] != classes]
    assert 0 < gaps[wrong].max() <= spread < 0.11


def test_scores_that_no_integers_follow_exactly_give_a_note(tmp_path):
    """So many sums leave some pair that float32 rounds into the other order."""
    model = Model().quant(bits=16.0).dense(8, 5).norm([1, -1, 0.5, 2, 3])
    data = model.rng.integers(-30000, 30000, EVERY_INPUT.shape)
    assert "can tie to within" in assert_same(model, tmp_path, data).provenance["notes"][0]


def test_the_check_finds_a_wrong_bias(tmp_path, monkeypatch):
    def faulty(*arguments):
        ranking = read_ranking(*arguments)
        biases = np.add(ranking.biases, [abs(ranking.scales[0]), 0, 0, 0])
        return replace(ranking, biases=biases.tolist())

    read_ranking = importing.read_ranking
    monkeypatch.setattr(importing, "read_ranking", faulty)
    with pytest.raises(ThreshnetError, match="disagrees"):
        Model().sign().dense(8, 4).norm([1, 2, -1, 1.5]).imported(tmp_path)
