import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from threshnet.sim import InputError, pack, unpack
from threshnet.sim.model import bits

from ..reference import random_signs
from .kernels.processes import run_python

SIGNED = ["i1", "i2", "i4", "i8", "f2", "f4", "f8", "g", ">i4", ">f8"]
UNSIGNED = ["?", "u1", "u2", "u4", "u8", ">u2"]
WIDTHS = st.sampled_from([1, 2, 31, 63, 64, 65, 127, 128, 129, 784])


def plain_pack(x):
    numbers = [sum(1 << i for i, value in enumerate(row) if value == 1) for row in x.tolist()]
    return [[n >> shift & (2**64 - 1) for shift in range(0, x.shape[1], 64)] for n in numbers]


def refusal(x):
    with pytest.raises(InputError) as caught:
        pack(x)
    return str(caught.value)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(bits, "CHUNK_ENTRIES", 256)


@given(st.sampled_from(SIGNED + UNSIGNED), WIDTHS, st.integers(0, 70))
def test_every_type_packs_alike(dtype, width, batch):
    signs = random_signs(np.random.default_rng(batch), batch, width)
    packed = pack((signs > 0).astype(dtype))
    assert (packed.dtype, packed.shape) == (np.uint64, (batch, -(-width // 64)))
    assert packed.tolist() == plain_pack(signs)
    assert np.array_equal(unpack(packed, width), signs)
    if dtype in SIGNED:
        assert np.array_equal(pack(signs.astype(dtype)), packed)


@pytest.mark.usefixtures("small_chunks")
def test_any_memory_layout(tmp_path):
    x = random_signs(np.random.default_rng(0), 21, 70).astype(np.float32)
    np.save(tmp_path / "x.npy", x)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    repeated = np.broadcast_to(x[0], x.shape)
    for view in (np.asfortranarray(x), x[::-2, ::3], unaligned, mapped, repeated):
        assert pack(view).tolist() == plain_pack(view)


def test_unusual_spellings_of_bits():
    assert pack([[1, -1, 1]]).tolist() == [[5]]
    assert pack([[-0.0, 1.0, 0.0]]).tolist() == [[2]]
    assert pack(np.array([[255, 0, 2]], np.uint8).view(bool)).tolist() == [[5]]
    assert pack(np.zeros((3, 0))).shape == (3, 0)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("place", [(0, 0), (7, 64), (19, 69)])
@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("i1", -128),
        ("u1", 255),
        ("i8", 2**32 + 1),
        ("u8", 2**64 - 1),
        ("f2", 0.5),
        ("f4", float("nan")),
        ("f8", float("-inf")),
        ("f8", 1 + 2**-52),
        ("f8", 5e-324),
    ],
)
def test_another_value_is_refused_with_its_place(dtype, value, place):
    x = np.ones((20, 70), dtype)
    x[place] = value
    assert refusal(x) == (
        f"the input must be +-1, 0/1 or bool, but row {place[0]}, column {place[1]} is {value}; "
        "threshold the data first"
    )


def test_a_long_double_is_not_rounded_to_a_bit():
    assert "row 0, column 1" in refusal(np.array([[1, 1 + np.finfo("g").eps]], "g"))


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(("zero", "minus_one"), [(0, 0), (2, 19), (19, 2)])
def test_zero_and_minus_one_never_mix(zero, minus_one):
    x = np.ones((20, 70), np.int8)
    x[zero, 66], x[minus_one, 3] = 0, -1
    assert refusal(x) == (
        f"the input mixes 0 (row {zero}, column 66) with -1 (row {minus_one}, column 3); "
        "use either +-1 or 0/1"
    )


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1, 0], "the input must have two dimensions, not the shape (2,)"),
        ([[1, 0], [1]], "the rows of the input must all have the same length"),
        ([[1j]], "the input must hold numbers or bools, not complex128"),
    ],
)
def test_what_is_no_matrix_is_refused(x, message):
    assert refusal(x) == message


def test_unpack_invents_no_bits():
    with pytest.raises(InputError, match=r"65 bits must have the shape \(batch, 2\), not \(1, 1\)"):
        unpack(np.zeros((1, 1), np.uint64), 65)


def test_numba_loads_only_when_a_kernel_is_needed():
    script = """
        import sys
        from threshnet.sim import Layer, Network
        network = Network([Layer([[1, -1]], [0])])
        network.layers[0].distinct_rows
        print("numba" in sys.modules)
        network.predict([[1, 1]])
        print("numba" in sys.modules)
    """
    assert run_python(script).split() == ["False", "True"]
