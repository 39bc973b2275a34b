"""What a folded core's memories hold for a network, and the image that loads them.

A lane counts the d inputs that differ from its row. For fan-in N and threshold t, the score is
N - t - 2d. A unit's entry holds a number c as its lowest bit, `odd`, and the rest, `offset`:

- for a bit, c = t - N, and the unit fires when c + 2d is negative;
- for a score, c = t - N - 1, and the score is the complement of c + 2d.

Padding is 0 in weights and inputs alike, so it never differs. An entry of 0 never fires.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from ....sim import Network
from ....sim.model.network import Output
from ...lib.outline import OUTPUT_CODES
from ...lib.ports import check_widths, gives_scores, to_integers
from .plan import FoldedPlan, assign_rows


def weight_words(network: Network, plan: FoldedPlan) -> list[int]:
    """One word for each clock of reading, with lane 0's bits lowest."""
    words: list[int] = []
    columns = np.arange(network.inputs)
    for index, (layer, each) in enumerate(zip(network.layers, plan.passes, strict=True)):
        rows = assign_rows(network, index, plan.task.taps)
        group, lane = np.divmod(np.arange(len(rows.owners)), each.lanes)
        stored = np.zeros((len(rows.owners), each.words * plan.width), np.uint8)
        stored[:, each.packing.positions(columns)] = layer.weights[rows.owners] > 0
        bits = np.zeros((each.groups, each.words, plan.lanes, plan.width), np.uint8)
        bits[group, :, lane] = stored.reshape(-1, each.words, plan.width)
        words += to_integers(bits.reshape(each.clocks, -1))
        columns = rows.slots
    return words


def threshold_words(network: Network, plan: FoldedPlan) -> list[int]:
    """One word for each group, with an entry for each tap of each lane."""
    task, words = plan.task, []
    for index, (layer, each) in enumerate(zip(network.layers, plan.passes, strict=True)):
        rows = assign_rows(network, index, task.taps)
        scoring = gives_scores(network, index)
        number = layer.thresholds.astype(np.int64) - layer.inputs - scoring
        # The opposite row differs in N - d inputs, which turns the comparison around.
        offset = np.where(rows.opposite, -(number >> 1) - layer.inputs - 1, number >> 1)
        values = {
            "odd": number * scoring,
            "offset": offset,
            "opposite": rows.opposite,
            "rank": ranks(network) if scoring else np.zeros_like(number),
        }
        entries = np.hstack(
            [
                values[name][:, None] >> np.arange(bits) & 1
                for name, bits in task.entry_fields.items()
            ]
        )
        bits = np.zeros((each.groups, plan.lanes * task.taps, task.entry_bits), np.uint8)
        bits[np.divmod(rows.slots, each.lanes * task.taps)] = entries
        words += to_integers(bits.reshape(each.groups, -1))
    return words


def ranks(network: Network) -> NDArray[np.intp]:
    """Each unit's place in the order in which the last layer's win a tie."""
    return np.argsort(network.tie_order or range(network.shape[-1]))


MAGIC = b"TNLI"
VERSION = 1
THRESHOLD_BYTES = 4
RANK_BYTES = 2
CRC_BYTES = 4


def load_image(network: Network) -> bytes:
    """Make the bytes that load a network into a loadable core.

    Parameters
    ----------
    network : Network

    Returns
    -------
    bytes
        The image, which suits any loadable core of the network's shape and kind of output.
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
    return sealed(_body(network))


def sealed(body: bytes) -> bytes:
    """`body` and its CRC."""
    return body + zlib.crc32(body).to_bytes(CRC_BYTES, "little")


def network_hash(network: Network) -> int:
    """The hash of all that decides a network's answers, as reports, exports and boards give it.

    It is the CRC that ends the load image, so that a board can note it as it loads.
    """
    return zlib.crc32(_body(network))


def _body(network: Network) -> bytes:
    parts = [image_header(network.shape, network.output)]
    for index, layer in enumerate(network.layers):
        columns = [layer.thresholds.astype(f"<i{THRESHOLD_BYTES}")[:, None].view(np.uint8)]
        if network.output == "argmax" and index == len(network.layers) - 1:
            columns.append(ranks(network).astype(f"<u{RANK_BYTES}")[:, None].view(np.uint8))
        columns.append(np.packbits(layer.weights > 0, axis=1, bitorder="little"))
        parts.append(np.hstack(columns).tobytes())
    return b"".join(parts)


def image_header(shape: tuple[int, ...], output: Output) -> bytes:
    # Sizes wrap, since a network that is too wide for any core still has a hash.
    sizes = np.array([len(shape) - 1, *shape]).astype("<u2")
    return MAGIC + bytes([VERSION, OUTPUT_CODES[output]]) + sizes.tobytes()
