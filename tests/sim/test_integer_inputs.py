"""Tables and images as the integers of a first layer: applying, choosing and storing encoders."""

import json
import struct
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from threshnet.sim import Convolution, InputError, Layer, Network, Window, predict_file, read_inputs
from threshnet.sim.datasets.source import Source, fit_encoding
from threshnet.sim.encoding import Bit, Encoding, Integer, Quantiser, Skip, Thermometer, Threshold
from threshnet.sim.encoding.description import meanings, summary
from threshnet.sim.encoding.encoders import NEVER
from threshnet.sim.tables import applying, choosing
from threshnet.sim.tables.rows import table_of

from .plain_layers import plain_predict, random_layer

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

BYTES = Quantiser(np.arange(255) + 0.5, -128)
FRACTIONS = Quantiser((np.arange(255) + 0.5) / 255)
COLOURS = [Quantiser(np.linspace(10 * i, 250 - i, 255) ** 1.01, -128) for i in range(3)]
IMAGES = np.random.default_rng(0).integers(0, 256, (9, 4, 5, 3), np.uint8)


def network_of(columns, **options):
    encoding, rng = Encoding(columns, **options), np.random.default_rng(0)
    layer = random_layer(rng, 3, encoding.width, input_range=encoding.input_range)
    return Network([layer], "scores", encoding=encoding)


def plain_encode(columns, rows):
    reached = [
        each.low + (np.float64(cells)[:, None] >= np.array(each.levels)).sum(axis=1)
        for each, cells in zip(columns, np.transpose(rows), strict=True)
    ]
    return np.transpose(reached)


def image_network(channels_first):
    shape = Convolution((4, 5, 3), Window(2), Window(2), channels_first)
    layer = random_layer(
        np.random.default_rng(0), 2, 12, input_range=(-128, 127), convolution=shape
    )
    columns = [each for each in COLOURS for _ in range(20)] if channels_first else COLOURS * 20
    return Network([layer], "scores", encoding=Encoding(columns))


def chosen(rows, *requests, as_image=False):
    source = Source(table_of(rows), label_use="absent", progress=lambda _: None)
    asked = choosing.parse_requests(requests)
    return fit_encoding(source, asked, keep_case=False, as_image=as_image)


LEVELS = st.lists(
    st.floats(allow_nan=False, allow_infinity=False) | st.integers(-3, 9), min_size=1, max_size=40
).map(sorted)


@given(st.lists(LEVELS, min_size=1, max_size=3))
@example([[1, 1, 1], [-1.7e308, 1.7e308], [0, 5e-324]])
def test_a_quantiser_counts_the_levels_reached_on_and_beside_each(lists):
    columns = [Quantiser(levels, -7 * index) for index, levels in enumerate(lists)] * 2
    at = [float(level) for levels in lists for level in levels]
    with np.errstate(over="ignore"):
        cells = np.r_[at, np.nextafter(at, -np.inf), np.nextafter(at, np.inf), np.inf, -np.inf]
    rows = np.transpose([np.roll(cells, index) for index in range(len(columns))])
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of the scale.
        inputs = network_of(columns).encode(rows)
    np.testing.assert_array_equal(inputs, plain_encode(columns, rows))


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "i8", "f2", "f4", "f8", "U3", object])
def test_every_type_of_cell_gives_the_same_integers(dtype, monkeypatch):
    monkeypatch.setattr(applying, "_INPUTS_AT_ONCE", 130)
    rows, columns = IMAGES.reshape(9, 60), [*COLOURS, Quantiser(range(0, 256, 2), -1)] * 15
    inputs = network_of(columns).encode(rows.astype(dtype))
    np.testing.assert_array_equal(inputs, plain_encode(columns, rows))
    np.testing.assert_array_equal(
        network_of([Integer(0, 255)] * 60).encode(rows.astype(dtype)), rows
    )


@pytest.mark.parametrize("ends", [(0, 256), (-1, 128), (-129, 0), (0, 65535), (-32768, 32767)])
def test_the_ends_of_a_range_survive(ends):
    steps = Quantiser(np.arange(*ends) + 0.5, ends[0])
    network, rows = network_of([Integer(*ends), Skip(), steps], copies=2), np.array([ends] * 3).T
    assert network.encode(rows).tolist() == [[end] * 4 for end in ends]
    assert network.encode(rows[:0]).shape == (0, 4)


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("10", "10.0 is not an input of this network"),
        ("-3", "-3.0 is not an input of this network"),
        ("1.5", "1.5 is not an input of this network"),
        ("inf", "inf is not an input of this network"),
        ("red", "'red' is not an input of this network"),
        ("", "the value is missing"),
    ],
)
def test_a_cell_that_is_no_integer_input_is_named(tmp_path, cell, problem):
    (path := tmp_path / "rows.csv").write_text(f"a,b\n200,9\n255,-2\n0,{cell}\n")
    with pytest.raises(InputError) as error:
        predict_file(network_of([Integer(0, 255), Integer(-2, 9)], names=["a", "b"]), path)
    assert str(error.value) == (
        f"{path}, row 4, column 2 ('b'): {problem}; give whole numbers from -2 to 9"
    )


def test_a_quantiser_fills_a_gap_and_refuses_a_word():
    network = network_of([Quantiser([0.1, 2], 5, fill=0.1), Quantiser([1, 2], -1)])
    with pytest.warns(UserWarning, match="a missing value") as caught:
        assert network.encode(np.float16([[3, 1], [np.nan] * 2])).tolist() == [[7, 0], [6, -1]]
    outcomes = [str(each.message).rpartition("; ")[2] for each in caught]
    assert outcomes == ["it counts as 0.1", "it gives -1"]
    with pytest.raises(InputError, match="row 1, column 2: 'x' is not a number"):
        network.encode([[1, "x"]])


@pytest.mark.parametrize(
    ("encoder", "top", "noticed"),
    [
        (BYTES, 255, False),
        (BYTES, 20, False),
        (BYTES, 1, True),
        (BYTES, 65535, True),
        (FRACTIONS, 1, False),
        (FRACTIONS, 255, True),
        (Quantiser(np.arange(-1024, 1023) / 32), 3, False),
        (Quantiser([100, 200], span=(0, 255)), 1, True),
        (Quantiser([127.499996, 127.500008], -1), 255, False),
        (Quantiser([127.499996, 127.500008], -1), 1, True),
        (Quantiser([NEVER]), 255, False),
    ],
)
def test_another_scale_is_noticed(encoder, top, noticed):
    with warnings.catch_warnings(record=True, action="always") as caught:
        network_of([encoder] * 64).encode(top * np.random.default_rng(0).random((1, 64)))
    assert ["another scale" in str(each.message) for each in caught] == [True] * noticed


@pytest.mark.parametrize("encoder", [Thermometer([0, 7e-46]), Threshold(NEVER), Threshold(-NEVER)])
def test_a_sign_and_a_constant_suit_any_scale(encoder):
    encoding = Encoding([encoder] * 64)
    network = Network([Layer([[1] * encoding.width], [0])], encoding=encoding)
    network.encode([np.linspace(-22, 22, 64)])


@pytest.mark.parametrize(("copies", "repeats"), [(1, 1), (2, 1), (2, 2)])
def test_with_bits_the_rows_are_the_first_layers_integers(tmp_path, copies, repeats):
    network, x = network_of([BYTES] * 60, copies=copies), IMAGES.reshape(9, 60).view(np.int8)
    np.save(path := tmp_path / "x.npy", x.repeat(repeats, axis=1))
    np.testing.assert_array_equal(read_inputs(network, path, bits=True), x.repeat(copies, axis=1))
    outputs = predict_file(network, path, bits=True).outputs
    np.testing.assert_array_equal(outputs, plain_predict(network, x.repeat(copies, axis=1)))


def test_memory_does_not_grow_with_the_rows(tmp_path):
    network, peaks = network_of(COLOURS * 1024), []
    for rows in (1, 3000, 9000):
        np.save(tmp_path / "x.npy", np.zeros((rows, 3072), np.uint8))
        tracemalloc.start()
        predict_file(network, tmp_path / "x.npy")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 2**20


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("form", ["first", "last", "flat", "joined"])
def test_images_give_one_answer_wherever_their_channels_are(tmp_path, channels_first, form):
    network, planes = image_network(channels_first), IMAGES.transpose(0, 3, 1, 2)
    own = planes if channels_first else IMAGES
    flat = own.reshape(9, 60)
    x = {"first": planes, "last": IMAGES, "flat": flat, "joined": own.reshape(9, own.shape[1], -1)}
    x, inputs = x[form], plain_encode(network.encoding.columns, flat)
    np.testing.assert_array_equal(network.encode(x), inputs)
    np.testing.assert_array_equal(network.encode(x.tolist()), inputs)
    np.save(tmp_path / "x.npy", np.asfortranarray(x))
    np.savez(tmp_path / "x.npz", x=x, y=np.zeros(9, int))
    head = struct.pack(f">2x2B{x.ndim}I", 8, x.ndim, *x.shape)
    (tmp_path / "x.idx").write_bytes(head + x.tobytes())
    for name in ("x.npy", "x.npz", "x.idx"):
        outputs = predict_file(network, tmp_path / name).outputs
        np.testing.assert_array_equal(outputs, plain_predict(network, inputs))


def test_bits_of_pixels_are_reordered_too():
    shape = Convolution((4, 5, 6), Window(2))
    layer = random_layer(np.random.default_rng(0), 2, 24, convolution=shape)
    network = Network([layer], encoding=Encoding([Thermometer([80, 160])] * 60))
    bits = network.encode(IMAGES.transpose(0, 3, 1, 2)) > 0
    np.testing.assert_array_equal(bits, (IMAGES[..., None] >= [80, 160]).reshape(9, -1))


@pytest.mark.parametrize("axes", [(5, 4, 3), (3, 5, 4), (4, 3, 5), (4, 5), (4, 5, 4), (6, 10)])
@pytest.mark.parametrize(("channels_first", "wanted"), [(False, "4x5x3"), (True, "3x4x5")])
def test_other_axes_are_refused(axes, channels_first, wanted):
    message = f"is {'x'.join(map(str, axes))}, but .* 4 rows of 5 pixels in 3 .* of Nx{wanted},"
    with pytest.raises(InputError, match=message):
        image_network(channels_first).encode(np.zeros((2, *axes)))


def test_a_reordered_image_names_the_files_own_column():
    images = IMAGES // 2.0
    images[1, 0, 1, 2] = 0.5
    with pytest.raises(InputError, match=r"row 2, column 6: 0\.5 is not"):
        image_network(True).replace(encoding=None).encode(images)


@pytest.mark.parametrize("bits", [1, 4, 8, 16])
def test_real_columns_are_rounded_to_equal_steps_over_one_range(bits, tmp_path):
    rows = np.random.default_rng(0).normal([0, 1e3, -5], [1, 50, 1e-3], (200, 3))
    encoding, _ = chosen(np.c_[rows, np.full(200, 0.5)], f"integer:{bits}")
    assert encoding.columns[3] == Skip()
    network, top = network_of(encoding.columns[:3]), 2 ** (bits - 1)
    exact = (rows - rows.min(axis=0)) / np.ptp(rows, axis=0) * (2 * top - 1) - top
    assert np.abs(network.encode(rows) - exact).max() < 0.502
    assert encoding.input_range == (-top, top - 1)
    network.save(path := tmp_path / "net.json")
    assert Network.load(path) == network
    assert path.stat().st_size < 2000


def test_decimals_give_the_same_integers_in_float32():
    rows = np.arange(101)[:, None] / 100
    network = network_of(chosen(rows, "integer")[0].columns)
    np.testing.assert_array_equal(network.encode(np.float32(rows)), network.encode(rows))


@pytest.mark.parametrize(
    ("rows", "asked", "encoder"),
    [
        ([[0, 7, 255], [99, 7, 3]], "integer", Integer(0, 255)),
        ([[-128, 7, 127], [99, 7, 3]], "integer", Integer(-128, 127)),
        ([[0, 7, 4095], [999, 7, 3]], "integer:12", Integer(0, 4095)),
    ],
)
def test_whole_numbers_that_fit_keep_their_values(rows, asked, encoder):
    assert chosen(rows, asked) == (Encoding([encoder] * 3), [])


def test_whole_numbers_are_stretched_unless_all_fit_together():
    for rows in ([[0, 0], [1, 256]], [[-1, 0], [0, 128]]):
        network = network_of(chosen(rows, "integer")[0].columns)
        assert network.encode(rows).tolist() == [[-128, -128], [127, 127]]
    assert (
        "column 1 counts for little beside column 2" in chosen([[0, 0], [1, 255]], "integer")[1][0]
    )


def test_whole_numbers_keep_their_values_beside_a_gap():
    rows = [[3, 0], [None, 255], [200, 1], [90, 7]]
    with pytest.warns(UserWarning, match="counts as 90"):
        inputs = network_of(chosen(rows, "integer")[0].columns).encode(rows)
    assert inputs.tolist() == [[3, 0], [90, 255], [200, 1], [90, 7]]


def test_scaled_pixels_share_their_steps():
    pixels = np.random.default_rng(0).integers(0, 256, (99, 64))
    pixels[:, 0], pixels[:, 1] = 0, pixels[:, 1] // 100
    columns = chosen(pixels / 255, "integer")[0].columns
    np.testing.assert_array_equal(network_of(columns).encode(pixels / 255), pixels - 128)


@pytest.mark.parametrize(
    ("top", "asked", "kind"),
    [
        (1, "auto", Bit),
        (255, "auto", Threshold),
        (255, "threshold:9", Threshold),
        (255, "thermometer:2", Thermometer),
        (255, "integer", Integer),
        (255, "integer:4", Quantiser),
    ],
)
def test_an_image_has_one_encoder_even_for_constant_pixels(top, asked, kind):
    rows = np.array([[0, 0, top, 1], [0, top, top, top // 2]])
    (encoder,) = set(chosen(rows, asked, as_image=True)[0].columns)
    assert type(encoder) is kind


@pytest.mark.parametrize(
    ("rows", "asked", "as_image", "message"),
    [
        ([[1, "a"], [2, "b"]], ["integer"], False, "column 2: categories, such as 'a' in row 1,"),
        ([[1, 5], [2, 7]], ["1=integer"], False, "column 2: this column would be bits"),
        ([[1, 5], [2, 7]], ["integer", "1=onehot"], False, "column 1: this column would be bits"),
        ([[1, 5], [2, 7]], ["integer:17"], False, "BITS must be an integer from 1 to 16"),
        ([[-1e308], [1e308]], ["integer"], False, "column 1: the range is too wide"),
        ([[0.5] * 3, [1] * 3], ["integer:9"], False, "column 2: .* over 1,000 levels"),
        ([[1, "a"], [2, "b"]], [], True, "row 1, column 2: 'a' is not a number"),
        ([[1, 5], [2, 7]], ["2=threshold"], True, "column 2: an image's pixels share one encoder"),
        ([[5, 5], [5, 5]], [], True, "no column is left to learn from"),
    ],
)
def test_columns_that_cannot_be_so_encoded(rows, asked, as_image, message, monkeypatch):
    monkeypatch.setattr(choosing, "MAX_STEPS", 1000)
    with pytest.raises(InputError, match=message):
        chosen(rows, *asked, as_image=as_image)


def test_channels_that_take_turns_are_stored_and_described_once(tmp_path):
    network = network_of([*COLOURS[:2], BYTES] * 1024)
    network.save(path := tmp_path / "net.json")
    stored = json.loads(path.read_text())["encoding"]
    assert (stored["repeat"], len(stored["columns"])) == (1024, 3)
    assert stored["columns"][2]["levels"] == {"first": 0.5, "last": 254.5, "count": 255}
    assert Network.load(path) == network
    assert summary(network.encoding) == (
        "3,072 columns as 3,072 inputs from -128 to 127: 3,072 quantiser"
    )
    assert list(vars(list(meanings(network.encoding))[-1]).values()) == [
        "2 to 3071 in steps of 3",
        "3 to 3072 in steps of 3",
        "gives -128 to 127 by 255 levels from 0.5 to 254.5",
    ]
    network_of([Threshold(1), Threshold(2)] * 4).save(path)
    assert json.loads(path.read_text())["version"] == 1


@pytest.mark.parametrize(
    ("levels", "repeat", "message"),
    [
        ({"first": 0, "last": 1}, 1, "equal steps have first, last and count"),
        ({"first": "a", "last": 1, "count": 5}, 1, "first must be a finite number"),
        ({"first": 1, "last": 0, "count": 5}, 1, "levels must be numbers that never fall"),
        ({"first": 0, "last": 1, "count": 10**12}, 1, "count must be an integer from 1 to 65,535"),
        ([1], 10**12, "repeat must be an integer from 1 to 1,048,576"),
    ],
)
def test_damaged_steps_are_refused(tmp_path, levels, repeat, message):
    Network([Layer([[1]], [0], input_range=(0, 9))]).save(path := tmp_path / "net.json")
    encoding = {"columns": [{"kind": "quantiser", "levels": levels}], "repeat": repeat}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"encoding": encoding}))
    with pytest.raises(InputError, match=message):
        Network.load(path)
