"""What `export_qonnx` notes in a model's metadata, so that it is imported as the same network.

The graph alone decides what is computed. The notes only choose among networks that compute it.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..encoding.encoders import Range, check_range
from ..errors import InputError, check_list, check_real, naming, quote

OUTPUT_KEY = "threshnet.output"
CLASSES_KEY = "threshnet.classes"
RANGE_KEY = "threshnet.input_range"  # JSON: the first layer's, or null for bits.
LEVELS_KEY = "threshnet.levels"  # JSON: the encoding's levels, before they became float32.


@dataclass(frozen=True)
class ExportNotes:
    """With `exact`, the graph's numbers are the network's own."""

    output: str | None
    classes: Any
    exact: bool
    input_range: Range | None
    levels: list[float]


def read_notes(metadata: Mapping[str, str]) -> ExportNotes:
    def listed(key: str) -> Any:
        with naming(f"the metadata {key}"):
            try:
                value = json.loads(metadata.get(key, "null"))
            except (ValueError, RecursionError):
                raise InputError(f"it must be a JSON list, not {quote(metadata[key])}") from None
            return None if value is None else check_list("it", value)

    ends, levels = listed(RANGE_KEY), listed(LEVELS_KEY) or ()
    return ExportNotes(
        metadata.get(OUTPUT_KEY),
        listed(CLASSES_KEY),
        RANGE_KEY in metadata,
        None if ends is None else check_range(f"the metadata {RANGE_KEY}", ends),
        [check_real(f"a level in {LEVELS_KEY}", each, -1e309, 1e309) for each in levels],
    )
