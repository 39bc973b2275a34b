"""The ways in which a sound request can fail on a given board."""

from ...sim import ThreshnetError


class DoesNotFitError(ThreshnetError):
    """The design needs more than the board's chip has, or cannot be placed and routed on it."""

    status = 1


class TimingError(ThreshnetError):
    """The routed design is slower than the board's clock."""

    status = 1
