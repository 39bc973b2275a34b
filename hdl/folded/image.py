"""The bytes that load a network into a loadable core. docs/folded.md gives the format."""

import zlib

import numpy as np

from ...sim import Network
from ...sim.network import Output
from ..ports import check_widths
from .contents import ranks

MAGIC = b"TNLI"
VERSION = 1
THRESHOLD_BYTES = 4
RANK_BYTES = 2
CRC_BYTES = 4
OUTPUT_CODES: dict[Output, int] = {"bits": 0, "scores": 1, "argmax": 2}


def load_image(network: Network) -> bytes:
    """What to send to any loadable core of the network's shape and kind of output."""
    check_widths(network)
    body = _body(network)
    return body + zlib.crc32(body).to_bytes(CRC_BYTES, "little")


def network_hash(network: Network) -> int:
    """Names all that decides a network's answers, in reports, exports and a board's responses.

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
