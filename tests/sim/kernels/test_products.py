import os

import numpy as np
import pytest

from threshnet.sim.kernels.search.products import Products, ShortProducts

from .processes import run_python

# Samples, inputs and units: whole tiles, cut ones, and sums too long for one run or one block.
SIZES = [(1, 1, 2), (4, 16, 32), (5, 17, 33), (100, 255, 47), (33, 1531, 113), (99, 3, 3000)]


def check(products, rows, inputs, units, size=1, place=np.copy):
    """Compare all three products with double precision, in which they are exact."""
    rng = np.random.default_rng(rows)
    x = rng.integers(-16, 17, (rows, inputs)) / 8
    weights = rng.integers(-1, 2, (units, inputs))
    # The greatest sums of both signs, also in units that share their integers.
    x[0], weights[::3], weights[1::3] = 2, 1, -1
    slopes = rng.normal(0, size, (rows, units))
    slopes[-1] *= 100  # As from one wrong sample. These pass 16 bits.
    x, weights, slopes = (place(each.astype(np.float32)) for each in (x, weights, slopes))

    np.testing.assert_array_equal(products.fields(x, weights), x.astype(float) @ weights.T)
    products.weight_slopes(x, slopes, gradient := place(np.full_like(weights, np.nan)))
    back = products.input_slopes(weights)
    blas = Products()
    blas.weight_slopes(x, slopes, np.empty_like(weights))
    rounded = blas._slopes.astype(float)
    np.testing.assert_allclose(rounded, slopes, rtol=0, atol=np.abs(slopes).max() * 1e-3)
    np.testing.assert_array_equal(gradient, rounded.T @ x)
    np.testing.assert_array_equal(back, rounded @ weights)


@pytest.mark.parametrize("kind", [Products, ShortProducts])
@pytest.mark.parametrize("size", [1e-6, 1, 1e4])
def test_products_are_exact_so_that_threads_cannot_change_them(kind, size):
    products = kind()
    for sizes in SIZES:
        check(products, *sizes, size)


@pytest.mark.skipif(os.name != "posix", reason="uses POSIX memory calls")
def test_the_kernels_stay_within_their_arrays():
    script = """
        import numpy as np
        from tests.sim.kernels.sweep import fenced
        from tests.sim.kernels.test_products import SIZES, check
        from threshnet.sim.kernels.search import products

        products.aligned = lambda kind, count: fenced(np.zeros(count, kind))
        for sizes in SIZES:
            check(products.ShortProducts(), *sizes, place=fenced)
    """
    run_python(script)
