"""What a benchmark reports."""

from dataclasses import dataclass

OURS = "threshnet"


@dataclass(frozen=True)
class Comparison:
    """One case of a benchmark, measured for several contenders.

    Attributes
    ----------
    case, unit : str
        What was measured, and in which unit.
    figures : dict
        Each contender's best figure.
    baseline, ratio : str, float
        The contender to beat, and how many times better than it threshnet is. None without one.
    agrees : bool or None
        Whether all contenders gave the same answers. None if no answers are compared.
    share_of_peak : float or None
        threshnet's figure divided by what the CPU reaches without touching memory.
    relative : float or None
        The first figure divided by the second, where neither is a baseline.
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
    """The computer on which a benchmark ran.

    Attributes
    ----------
    cpu, cores : str, int
        The CPU's model, and how many cores the process may use.
    target, vectors : str
        The CPU that numba compiles for, and its widest vector instructions.
    blas, versions : str, dict
        numpy's BLAS with its kernel, and the versions of Python and of the packages measured.
    """

    cpu: str
    cores: int
    target: str
    vectors: str
    blas: str
    versions: dict[str, str]


@dataclass(frozen=True)
class Benchmark:
    """The result of `bench`.

    Attributes
    ----------
    machine : Machine
    seed, quick : int, bool
        As given to `bench`.
    suites : dict
        For each suite's name, a list of its cases, each a `Comparison`.
    """

    machine: Machine
    seed: int
    quick: bool
    suites: dict[str, list[Comparison]]

    @property
    def agrees(self) -> bool:
        """False if any contender's answers differed from threshnet's."""
        return all(case.agrees is not False for cases in self.suites.values() for case in cases)
