"""The user's own points: an array as it is, or the rows of a file without their label."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..bits import as_matrix, pack, unpack
from ..data.columns import Column
from ..errors import InputError
from ..files import PathLike
from .points import Points, Pool, check_cells

MAX_VALUE = 1e12


def array_pool(data: ArrayLike, is_real: bool) -> Pool:
    rows = as_matrix(data, "data")
    if not rows.size:
        raise InputError(f"data must hold at least one point and input, not the shape {rows.shape}")
    check_cells(*rows.shape)
    if not is_real:
        return _distinct(unpack(pack(rows), rows.shape[1]), [])
    if rows.dtype.kind not in "biuf" or not (np.abs(rows) <= MAX_VALUE).all():
        raise InputError(f"data must hold numbers from {-MAX_VALUE:g} to {MAX_VALUE:g}")
    return _distinct(rows.astype(np.float64), [])


def file_pool(
    path: PathLike,
    is_real: bool,
    label: Column | None,
    labelled: bool,
    header: bool | None,
    standardize: bool,
    progress: Callable[[str], None],
) -> Pool:
    raise InputError("give the data as an array")


def _distinct(rows: Points, notes: list[str]) -> Pool:
    return Pool.of(rows, tuple(notes))
