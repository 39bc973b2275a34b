"""Values of a study that are the user's own, such as a function, and that go with its cells."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from ...sim.functions import UserFunction, is_function
from ...sim.montecarlo.patterns import PatternSource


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


def _rule(given: object, folder: Path) -> UserFunction | None:
    return UserFunction.of("rule", given, folder) if is_function(given) else None


def _patterns(given: object, folder: Path) -> PatternSource | None:
    source = PatternSource.of(given, folder)
    return source if source.digest else None


# For each key that takes such values: a function of the value and the study's folder. It returns
# None for a plain value, and else something with a `name` and a `digest` that can be pickled.
LOADERS: dict[str, Callable[[Any, Path], Any]] = {"rule": _rule, "patterns": _patterns}


def with_own_values(key: str, values: list[object], folder: Path) -> list[object]:
    """Load those of a key's values that are the user's own. Namesakes get a number."""
    loaded: list[object] = []
    digests: dict[str, list[str]] = {}
    for value in values:
        if key in LOADERS and (content := LOADERS[key](value, folder)) is not None:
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
