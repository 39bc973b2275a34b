"""`Layer.fire` beside the Hamming kernels of faiss and numkong, and the CPU's own ceiling.

The peers stop at distances, written into arrays made beforehand. `fire` also thresholds them,
and allocates its result. Packing is timed for nobody.
"""

from collections.abc import Iterator

import numpy as np

from ...sim import pack, unpack
from ...sim.kernels.layers import tiles
from ...sim.kernels.runtime.vectors import aligned_words
from .environment import require
from .plain import random_layer
from .results import OURS, Comparison
from .timing import Contender, best_rates

# Inputs, units, batch.
SHAPES = ((64, 32, 200_000), (256, 64, 100_000), (1024, 256, 20_000), (4096, 1024, 2_000))
_PEAK_ROUNDS = 200_000
_GIGA = 1e9


def run(seed: int, quick: bool) -> Iterator[Comparison]:
    rng = np.random.default_rng(seed)
    for inputs, units, batch in SHAPES:
        yield _compare(rng, inputs, units, batch // 20 if quick else batch, quick)


def _compare(
    rng: np.random.Generator, inputs: int, units: int, batch: int, quick: bool
) -> Comparison:
    faiss, numkong = require("faiss"), require("numkong")
    layer = random_layer(rng, inputs, units)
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
    return Comparison(
        f"{inputs} x {units}, batch {batch:,}",
        "G products/s",
        rates,
        baseline,
        rates[OURS] / rates[baseline],
        agrees,
        rates[OURS] / rates["peak"],
    )
