import gzip
import struct

import numpy as np
import pytest

from threshnet.sim import InputError, predict_file, train_file
from threshnet.sim.tables.readers import arrays, open_table

from .reading import cells_of, read, refusal, saved, write

IMAGES = np.random.default_rng(3).integers(-100, 100, (9, 2, 3))
IDX_TYPES = {"u1": 8, "i1": 9, ">i2": 11, ">i4": 12, ">f4": 13, ">f8": 14}


def idx(array, dtype):
    header = struct.pack(f">2xBB{array.ndim}I", IDX_TYPES[dtype], array.ndim, *array.shape)
    return header + array.astype(dtype).tobytes()


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK_CELLS", 6)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("dtype", IDX_TYPES)
def test_idx(dtype, pack):
    assert read(pack(idx(IMAGES, dtype)))[1] == IMAGES.astype(dtype).reshape(9, 6).tolist()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_numpys_files(order, save, pack):
    for dtype in ["?", "i1", ">u2", "i8", "f2", ">f8", "g", ">U4", "S4"]:
        array = IMAGES.astype(dtype, order)
        expected = IMAGES if array.dtype.kind in "US" else array
        assert read(pack(saved(save, array)))[1] == expected.reshape(9, 6).tolist()


@pytest.mark.parametrize(("x", "y"), [("X", "y"), ("images", "labels"), ("arr_0", "arr_1")])
def test_labels_beside_the_inputs(x, y):
    content = saved(np.savez, **{x: [[1.5], [np.nan], [2]], y: ["thé ", "?", "007"]})
    with open_table(write(content)) as table:
        assert cells_of(table) == [[1.5], [""], [2]]
        labels = [block.spellings(0) for block in table.labels.blocks]
    assert [texts[place] for texts, places in labels for place in places] == ["thé", "", "007"]
    assert table.reading == f"NPZ, array '{x}', 3 x 1 of float64, labels from '{y}'"


@pytest.mark.parametrize(
    "names",
    [
        "x_train y_train x_test y_test",
        "X_train Y_train X_test Y_test",
        "trainX trainY testX testY",
        "train_images train_labels test_images test_labels val_images",
    ],
)
def test_arrays_to_train_on_and_to_test_on(names):
    y = np.arange(9)[:, None] % 3
    parts = [IMAGES[:6], y[:6], IMAGES[6:], y[6:], IMAGES]
    np.savez("four.npz", **dict(zip(names.split(), parts, strict=False)))
    np.savez("train.npz", x=parts[0], y=parts[1])
    np.savez("test.npz", x=parts[2], y=parts[3])
    apart, fit = (
        train_file("train.npz", epochs=2, test="test.npz"),
        train_file("four.npz", epochs=2),
    )
    assert (fit.network, fit.confusion, fit.warnings) == (apart.network, apart.confusion, ())
    arrays = "arrays '{2}' and '{3}'".format(*names.split())
    assert fit.notes == (f"The test rows are the file's {arrays}",)

    said = (f"four.npz: the {arrays} are used",)
    tested = train_file("train.npz", epochs=2, test="four.npz")
    assert (tested.confusion, tested.warnings) == (apart.confusion, said)
    result = predict_file(fit.network, "four.npz")
    assert (len(result.outputs), result.accuracy, result.warnings) == (3, fit.test_accuracy, said)

    fit.network.save("net.json")
    frozen = train_file("four.npz", epochs=2, encoding="net.json", test="train.npz")
    assert [each.samples for each in frozen.confusion.values()] == [6, 6]
    with pytest.raises(InputError, match="there are labels to train and to test on"):
        predict_file(fit.network, "test.npz", labels="four.npz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (idx(IMAGES, "u1")[:-1], "the shape (9, 2, 3) needs more than the 53 bytes there are"),
        (idx(IMAGES, "u1") + b"\0", "there is more than the shape (9, 2, 3) holds"),
        (gzip.compress(idx(IMAGES, "u1")[:-1]), "the file is damaged or cut short"),
        (gzip.compress(idx(IMAGES, "u1"))[:-8] + bytes(8), "the file is damaged or cut short"),
        (saved(np.save, np.array([[1, None]])), "holds values of type 'object'"),
        (saved(np.save, [1j]), "holds values of type 'complex128'"),
        (saved(np.save, 5), "there are no rows of data"),
        (
            saved(np.savez, x_train=[1], y_train=[1], x_test=[1]),
            "the arrays are ['x_train', 'y_train', 'x_test']",
        ),
    ],
    ids=range(8),
)
def test_refusals(content, message):
    assert refusal(content).partition(";")[0] == f"data: {message}"


def test_mnist(public_data):
    path = public_data / "datasets" / "t10k-images-idx3-ubyte.gz"
    with pytest.MonkeyPatch.context() as patch, open_table(path) as table:
        patch.setattr(arrays, "BLOCK_CELLS", 1 << 20)
        pixels = np.concatenate([block.values for block in table.blocks])
    assert (pixels.shape, pixels.tobytes()) == (
        (10_000, 784),
        gzip.decompress(path.read_bytes())[16:],
    )
