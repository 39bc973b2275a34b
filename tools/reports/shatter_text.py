"""What `shatter` prints."""

from collections.abc import Iterator

from ...sim import Shattering
from .terminal import table


def shatter_lines(result: Shattering, rechecked: bool | None) -> Iterator[str]:
    options = [
        f"{name.replace('_', ' ')} {','.join(map(str, value)) if name == 'hidden' else value}"
        for name, value in result.settings.items()
    ]
    options += [f"scale {result.scale:g}"] * (result.scale != 1)
    yield f"{result.rule}, {result.inputs:,} inputs, {result.points:,} points, seed {result.seed}"
    if options:
        yield ", ".join(options).replace("free rows True", "free rows")
    yield from result.notes
    yield ""
    yield from table(
        ["size", "subsets", "trainings", "shattered"],
        (
            [row.size, f"{row.subsets:,}", f"{row.trainings:,}", "yes" if row.shattered else "no"]
            for row in result.sizes
        ),
    )
    yield ""
    yield f"Effective capacity: {_verdict(result)}"
    if result.witness.indices:
        yield f"Witness, counted from 0: points {', '.join(map(str, result.witness.indices))}"
    if rechecked is not None:
        yield f"Recheck: {'every labelling was learned' if rechecked else 'a labelling FAILED'}"
    if result.vc_dimension is not None:
        yield f"No network shatters more of the cube: the VC dimension is {result.vc_dimension}"
    if result.rule == "backprop" and result.settings["hidden"] == [0]:
        yield f"A linear classifier has the VC dimension d + 1 = {result.inputs + 1:,}"
    yield from _bounds(result.bounds)


def _verdict(result: Shattering) -> str:
    capacity = result.effective_capacity
    if result.ended == "points":
        return f"{capacity} (all the points)"
    if result.ended != "failed":
        return f"at least {capacity} (larger subsets were not tried)"
    if result.exhaustive:
        return f"{capacity} (exhaustive: no subset of {capacity + 1} is shattered)"
    return f"{capacity} (no subset of {capacity + 1} shattered in {result.subsets:,} tried)"


def _bounds(bounds: dict[str, int]) -> Iterator[str]:
    if "counting" in bounds:
        yield f"Counting bound: the VC dimension is at most {bounds['counting']:,}"
        return
    yield f"VC dimension of this network of {bounds['weights']:,} real weights, as threshold units:"
    lower, rough = bounds["baum_lower"], bounds["baum_lower_rough"]
    yield f"  at least {lower:,} (Baum; the rough form W - 2h gives {rough:,})"
    yield f"  at most {bounds['baum_haussler_upper']:,} (Baum and Haussler)"
