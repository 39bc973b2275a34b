"""What a benchmark reports."""

from dataclasses import dataclass

OURS = "threshnet"


@dataclass(frozen=True)
class Comparison:
    """One case, measured for several contenders.

    Attributes
    ----------
    figures
        Each contender's best figure, in `unit`.
    baseline, ratio
        The contender to beat, and how many times better than it threshnet is; None without one.
    agrees
        Whether all contenders gave the same answers; None where no answers are compared.
    share_of_peak
        threshnet's figure over what the CPU reaches without touching memory.
    relative
        The first figure over the second, where neither is a rival to beat.
    """

    case: str
    unit: str
    figures: dict[str, float]
    baseline: str | None
    ratio: float | None
    agrees: bool | None
    share_of_peak: float | None = None
    relative: float | None = None


@dataclass(frozen=True)
class Machine:
    """What the figures depend on. `target` and `vectors` are what numba compiles for."""

    cpu: str
    cores: int
    target: str
    vectors: str
    blas: str
    versions: dict[str, str]


@dataclass(frozen=True)
class Benchmark:
    machine: Machine
    seed: int
    quick: bool
    suites: dict[str, list[Comparison]]

    @property
    def agrees(self) -> bool:
        """False if any contender's answers differed from threshnet's."""
        return all(case.agrees is not False for cases in self.suites.values() for case in cases)
