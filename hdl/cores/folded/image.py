"""What a folded core's memories hold for a network, and the image that loads them.

A lane adds up a distance d, which scan.py defines and which is at most D. For bits without padding,
the field is D - 2d. Otherwise D - 2d is twice the field less a constant of the row, and the
threshold t is taken to that scale. A unit's entry holds a number c as its lowest bit, `odd`, and
the rest, `offset`:

- for a bit, c = t - D, and the unit fires when c + 2d is negative;
- for a score, c = t - D - 1, and the score is the complement of c + 2d, halved if it was doubled.

Paired lanes add a constant of the row to d, which `offset` takes off again. What lies beyond a run
is 0 in weights and inputs alike, so it adds nothing. An entry of 0 never fires.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from ....sim import Layer, Network
from ....sim.encoding.codes import Raw
from ....sim.model.fields import Bits, Field
from ....sim.model.network import columns_of
from ....sim.model.ports import gives_scores
from ...lib.levels import level_bytes
from ...lib.outline import OUTPUT_CODES, Outline
from ...lib.ports import check_widths, to_integers
from .counts import unequal_pairs
from .plan import FoldedPlan
from .scan import Scan
from .task import assign_rows


def weight_words(network: Network, plan: FoldedPlan) -> list[int]:
    """Each layer's groups, each group's runs and each run's words, with lane 0's bits lowest."""
    words: list[int] = []
    for index, walk in enumerate(plan.walks):
        stored = _stored_rows(network, plan, index).reshape(walk.rows, -1, plan.width)
        group, lane = np.divmod(np.arange(walk.rows), walk.lanes)
        bits = np.zeros((walk.groups, stored.shape[1], plan.lanes, plan.width), np.uint8)
        bits[group, :, lane] = stored
        words += to_integers(bits.reshape(-1, plan.lanes * plan.width)) * walk.scan.repeats
    return words


def _stored_rows(network: Network, plan: FoldedPlan, index: int) -> Bits:
    """A layer's rows of weights, with each run filled up to whole words."""
    task, walk = plan.task, plan.walks[index]
    owners = assign_rows(network, index, task.taps).owners
    weights = _in_runs(network.layers[index], task.scans[index])[owners]
    stored = np.zeros((walk.rows, walk.scan.runs, walk.run_words * plan.width), np.uint8)
    columns = np.arange(weights.shape[2])
    if index and task.taps > 1:  # The layer before stores its units in slots of their own.
        channels = assign_rows(network, index - 1, task.taps).slots
        pixel, unit = np.divmod(columns, len(channels))
        columns = pixel * plan.walks[index - 1].rows * task.taps + channels[unit]
    stored[:, :, columns] = weights
    return stored.reshape(walk.rows, -1)


def threshold_words(network: Network, plan: FoldedPlan) -> list[int]:
    """One word for each group, with an entry for each tap of each lane."""
    task, words = plan.task, []
    for index, (layer, walk) in enumerate(zip(network.layers, plan.walks, strict=True)):
        rows, scan = assign_rows(network, index, task.taps), task.scans[index]
        scoring = gives_scores(network, index)
        number = _thresholds(layer, scan, scoring) - scan.furthest - scoring
        # The opposite row has the distance D - d, which turns the comparison around.
        offset = np.where(rows.opposite, -(number >> 1) - scan.furthest - 1, number >> 1)
        own = {"odd": number * scoring, "offset": offset, "opposite": rows.opposite}
        is_ranked = scoring and task.is_ranked
        own["rank"] = ranks(network).reshape(scan.repeats, -1) if is_ranked else 0 * offset
        values = {name: np.zeros((scan.repeats, walk.rows * task.taps), np.int64) for name in own}
        for name, each in own.items():
            values[name][:, rows.slots] = each
        if plan.is_paired and not scan.is_integer:  # A tap without a unit must still never fire.
            surplus = scan.fills * unequal_pairs(_stored_rows(network, plan, index))
            values["offset"] -= surplus.repeat(task.taps)
        entries = _entries({name: each.ravel() for name, each in values.items()}, task.entry_fields)
        bits = np.zeros((walk.stored_groups, plan.lanes * task.taps, task.entry_bits), np.uint8)
        bits[np.divmod(np.arange(len(entries)), walk.lanes * task.taps)] = entries
        words += to_integers(bits.reshape(walk.stored_groups, -1))
    return words


def scale_words(network: Network, plan: FoldedPlan) -> list[int]:
    """One word for each group of classes, with a scale and a bias for each of the last lanes."""
    values = {"scale": np.array(network.scales), "bias": np.array(network.biases)}
    entries = _entries(values, plan.task.scale_fields)
    bits = np.pad(entries, ((0, -len(entries) % plan.last_lanes), (0, 0)))
    return to_integers(bits.reshape(-1, plan.memories["scales"].width))


def _entries(values: dict[str, NDArray[np.int64]], widths: dict[str, int]) -> Bits:
    fields = ((name, Field(1, width, "signed")) for name, width in widths.items() if width)
    return np.hstack([field.encode(values[name]) for name, field in fields])


def _in_runs(layer: Layer, scan: Scan) -> NDArray[np.bool_]:
    """The weights as (unit, run, place), in the order in which the input has their values."""
    by_plane = (layer.weights > 0).reshape(layer.units, -1, scan.planes).transpose(0, 2, 1)
    return by_plane.reshape(layer.units, scan.runs, scan.run)


def _thresholds(layer: Layer, scan: Scan, gives_scores: bool) -> NDArray[np.int64]:
    """The thresholds on the scale of D - 2d."""
    thresholds = layer.thresholds.astype(np.int64) << scan.is_doubled
    if scan.is_integer:
        middle = -1 if scan.value.signed else (1 << scan.value.width) - 1
        thresholds -= middle * layer.weights.sum(axis=1, dtype=np.int64)
    return thresholds if gives_scores else thresholds.clip(-scan.furthest - 1, scan.furthest)


def ranks(network: Network) -> NDArray[np.intp]:
    """Each unit's place in the order in which the last layer's win a tie."""
    return np.argsort(network.tie_order or range(network.shape[-1]))


MAGIC = b"TNLI"
THRESHOLD_BYTES = 4
RANK_BYTES = 2
CRC_BYTES = 4
LEVELS_OFFSET = len(MAGIC) + 1 + CRC_BYTES
"""The levels of raw columns follow a header of version 2."""


def load_image(network: Network, *, raw: Raw | None = None) -> bytes:
    """Make the bytes that load a network into a loadable core.

    Parameters
    ----------
    network : Network
    raw : int or str, optional
        As the core was given it. The image then holds the encoding's levels too.

    Returns
    -------
    bytes
        The image, which suits any loadable core for a network of the same sizes and kinds.
        docs/formats.md gives its format.

    Raises
    ------
    InputError
        If the network is too wide for any core.

    Examples
    --------
    >>> from threshnet.sim import Layer, Network
    >>> load_image(Network([Layer([[1, -1, 1]], [0])]))[:4]
    b'TNLI'
    """
    check_widths(network)
    return sealed(image_body(network, raw))


def sealed(body: bytes) -> bytes:
    """`body` and its CRC."""
    return body + zlib.crc32(body).to_bytes(CRC_BYTES, "little")


def network_hash(network: Network, raw: Raw | None = None) -> int:
    """The hash of all that decides a network's answers, as reports, exports and boards give it.

    It is the CRC that ends the load image, so that a board can note it as it loads.
    """
    return zlib.crc32(image_body(network, raw))


def image_body(network: Network, raw: Raw | None, spare: bool = False) -> bytes:
    """All of a load image but its CRC. The bits that fill up each run's last byte are `spare`."""
    outline, raw_columns = Outline.of(network, raw), columns_of(network, raw)
    parts = [image_header(outline), level_bytes(raw_columns) if raw_columns else b""]
    for index, (layer, scan) in enumerate(zip(network.layers, Scan.all_of(outline), strict=True)):
        thresholds = _thresholds(layer, scan, gives_scores(network, index))
        filling = (0, 0), (0, 0), (0, -scan.run % 8)
        runs = np.pad(_in_runs(layer, scan), filling, constant_values=spare)
        numbers = [(np.tile(thresholds, scan.repeats), THRESHOLD_BYTES)]
        if network.output == "argmax" and gives_scores(network, index):
            numbers.append((ranks(network), RANK_BYTES))
            if size := outline.scale_bytes:
                numbers += (np.array(network.scales), size), (np.array(network.biases), 2 * size)
        columns = [each.astype(f"<i{size}")[:, None].view(np.uint8) for each, size in numbers]
        weights = np.packbits(runs.reshape(layer.units, -1), axis=1, bitorder="little")
        parts.append(np.hstack([*columns, np.tile(weights, (scan.repeats, 1))]).tobytes())
    return b"".join(parts)


def image_header(outline: Outline) -> bytes:
    """Version 1 spells an outline out. Version 2 has its CRC, which takes fewer cells to check."""
    if (crc := outline.stamp.crc) is not None:
        return MAGIC + bytes([2]) + crc.to_bytes(CRC_BYTES, "little")
    # Sizes wrap, since a network that is too wide for any core still has a hash.
    sizes = np.array([len(outline.shape) - 1, *outline.shape]).astype("<u2")
    return MAGIC + bytes([1, OUTPUT_CODES[outline.output]]) + sizes.tobytes()
