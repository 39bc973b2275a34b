"""The suites `layer` and `predict`: how fast a given network is computed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from ...sim import pack, unpack
from ...sim.kernels.layers import tiles
from ...sim.kernels.runtime.target import cpu_target
from ...sim.kernels.runtime.vectors import aligned_words
from ...sim.model.bits import random_signs
from ...sim.model.network import shape_text
from . import plain
from .measuring import OURS, Comparison, Contender, best_rates, faster, require

# Inputs, units, batch.
LAYER_SHAPES = ((64, 32, 200_000), (256, 64, 100_000), (1024, 256, 20_000), (4096, 1024, 2_000))
_PREDICT_SHAPE, _PREDICT_BATCH = (784, 64, 64, 64, 10), 10_000
_PEAK_ROUNDS = 200_000
_GIGA = 1e9
_NUMKONG_AVX512 = ("skylake", "icelake", "genoa", "turin", "sapphire")


def run_layer(seed: int, quick: bool) -> Iterator[Comparison]:
    """`Layer.fire` beside the Hamming kernels of faiss and numkong, and the CPU's own limit.

    The peers only compute distances, into arrays made beforehand. `fire` also applies thresholds,
    and allocates its result. Packing is never timed.
    """
    rng = np.random.default_rng(seed)
    with _numkong_held_like_numba():
        for inputs, units, batch in LAYER_SHAPES:
            yield _compare_layer(rng, inputs, units, batch // 20 if quick else batch, quick)


@contextmanager
def _numkong_held_like_numba() -> Iterator[None]:
    """The other libraries have a variable that holds them to AVX2. numkong has none."""
    numkong, is_held = require("numkong"), cpu_target().vectors == "AVX2"
    wider = [name for name in _NUMKONG_AVX512 if is_held and numkong.get_capabilities()[name]]
    with ExitStack() as stack:
        for name in wider:
            numkong.disable_capability(name)
            stack.callback(numkong.enable_capability, name)
        yield


def _compare_layer(
    rng: np.random.Generator, inputs: int, units: int, batch: int, quick: bool
) -> Comparison:
    faiss, numkong = require("faiss"), require("numkong")
    layer = plain.random_layer(rng, inputs, units)
    x = rng.integers(0, 1 << 64, (batch, inputs // 64), np.uint64)
    x_bytes, w_bytes = x.view(np.uint8), pack(layer.weights).view(np.uint8)
    x_floats, w_floats = unpack(x, inputs).astype(np.float32), layer.weights.T.astype(np.float32)
    fields = np.zeros((batch, units), np.float32)
    by_faiss, by_cdist = np.zeros((batch, units), np.int32), np.zeros((batch, units), np.uint32)
    x_pointer, w_pointer, out_pointer = map(faiss.swig_ptr, (x_bytes, w_bytes, by_faiss))
    w_panels = numkong.hammings_pack(w_bytes)
    by_panels = numkong.zeros((batch, units), dtype="uint32")
    calls = {
        OURS: lambda: layer.fire(x),
        "faiss": lambda: faiss.hammings(
            x_pointer, w_pointer, batch, units, inputs // 8, out_pointer
        ),
        "cdist": lambda: numkong.cdist(x_bytes, w_bytes, "hamming", dtype="uint1", out=by_cdist),
        "numkong": lambda: numkong.hammings_packed(x_bytes, w_panels, out=by_panels),
        "numpy": lambda: np.matmul(x_floats, w_floats, out=fields),
    }
    contenders = {
        name: Contender(call, inputs * units * batch / _GIGA) for name, call in calls.items()
    }
    state = aligned_words(tiles.STATE_WORDS)
    contenders["peak"] = Contender(
        lambda: tiles.spin(state, _PEAK_ROUNDS), _PEAK_ROUNDS * tiles.PRODUCTS_A_ROUND / _GIGA
    )
    rates = best_rates(contenders, quick)
    rates["numkong"] = max(rates["numkong"], rates.pop("cdist"))

    distances = (inputs - fields) / 2
    agrees = (
        all(np.array_equal(distances, peer) for peer in (by_faiss, by_cdist, by_panels))
        and np.array_equal(layer.fields(x), fields)
        and np.array_equal(unpack(layer.fire(x), units) > 0, fields > layer.thresholds)
    )
    baseline = max(("faiss", "numkong"), key=rates.__getitem__)
    case = f"{inputs} x {units}, batch {batch:,}"
    compared = faster(case, "G products/s", rates, baseline, agrees)
    return replace(compared, share_of_peak=rates[OURS] / rates["peak"])


def run_predict(seed: int, quick: bool) -> Iterator[Comparison]:
    """`Network.predict`, checking and packing included, beside float32 numpy."""
    rng = np.random.default_rng(seed)
    network = plain.random_classifier(rng, _PREDICT_SHAPE)
    signs = random_signs(rng, _PREDICT_BATCH, network.inputs)
    by_numpy = plain.classifier(network, _PREDICT_BATCH)
    # Both get the same array. numpy must convert int8, and threshnet must read four times the
    # bytes of float32, so the two cases bracket what a user sees.
    for x in (signs, signs.astype(np.float32)):
        ours, numpy = (Contender(partial(f, x), len(x)) for f in (network.predict, by_numpy))
        case = f"{shape_text(network.shape)} from {x.dtype}"
        agrees = np.array_equal(network.predict(x), by_numpy(x))
        rates = best_rates({OURS: ours, "numpy": numpy}, quick)
        yield faster(case, "rows/s", rates, "numpy", agrees)
