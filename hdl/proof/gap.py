"""How a step of the proof says that it does not go through."""


class ProofGapError(Exception):
    """Something could not be shown. That alone does not mean that the design is wrong."""

    def __init__(
        self,
        reason: str,
        *,
        layer: int | None = None,
        unit: int | None = None,
        part: str | None = None,
    ) -> None:
        super().__init__(reason)
        self.layer = layer
        self.unit = unit
        self.part = part
