"""Values of a study that are the user's own, such as a function, and that go with its cells."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from ...sim.functions import UserFunction
from ...sim.montecarlo.patterns import PatternSource
from ...sim.rules.user import loaded_rule


class OwnValue(str):
    """A name that carries what it stands for.

    Grids, journals and plots take it as text. Only a measurement gets the `content`.
    """

    content: Any
    digest: str

    @classmethod
    def of(cls, name: str, content: Any) -> Self:
        value = cls(name)
        value.content, value.digest = content, content.digest
        return value


def _patterns(given: object, folder: Path) -> PatternSource | str:
    source = PatternSource.of(given, folder)
    return source if source.digest else source.name


_LOADERS: dict[str, Callable[[Any, Path], object]] = {"rule": loaded_rule, "patterns": _patterns}


def with_own_values(key: str, values: list[object], folder: Path) -> list[object]:
    """Load those of a key's values that are the user's own. Namesakes get a number."""
    loaded: list[object] = []
    digests: dict[str, list[str | None]] = {}
    for given in values:
        value = content = _LOADERS[key](given, folder) if key in _LOADERS else given
        if isinstance(content, UserFunction | PatternSource):
            namesakes = digests.setdefault(content.name, [])
            if content.digest in namesakes:
                continue
            namesakes.append(content.digest)
            number = f" #{len(namesakes)}" * (len(namesakes) > 1)
            value = OwnValue.of(content.name + number, content)
        loaded.append(value)
    return loaded


def own_values(point: Mapping[str, object]) -> dict[str, OwnValue]:
    return {key: value for key, value in point.items() if isinstance(value, OwnValue)}


def contents(point: Mapping[str, object]) -> dict[str, Any]:
    """The point as a measurement takes it."""
    return {**point, **{key: value.content for key, value in own_values(point).items()}}
