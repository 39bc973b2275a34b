import pytest

from threshnet.sim.kernels.search.products import Products, ShortProducts

from .sweep import check_products


@pytest.mark.parametrize("kind", [Products, ShortProducts])
@pytest.mark.parametrize("size", [1e-6, 1, 1e4])
def test_products_are_exact_so_that_threads_cannot_change_them(kind, size):
    check_products(kind=kind, size=size)
