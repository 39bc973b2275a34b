"""The words on a plot. Symbols are typeset by matplotlib's mathtext, and users' text is not."""

import re
from collections.abc import Collection, Iterable, Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

QUANTITIES = {
    "capacity": "capacity, in samples",
    "success": r"chance of success (error $\leq \epsilon$)",
    "mean_error": "mean error",
}
_BARS = {"mean_error": "two standard errors"}
_SYMBOLS = {
    "inputs": "N",
    "pairs": "L",
    "samples": "P",
    "load": r"\alpha",
    "epsilon": r"\epsilon",
    "eta": r"\eta",
    "tolerance": r"\tau",
    "k": "k",
}
_NOUNS = {
    "load": "samples per weight",
    "epsilon": "allowed error",
    "eta": "allowed chance of failure",
    "k": "window half-width",
}
_PHRASES = {
    "label_model": "{} labels",
    "trials": "{} trials",
    "sweeps": "{} sweeps",
    "counter_bits": "{}-bit counters",
}
_UNSET = {
    "pairs": "one neuron",
    "free_rows": "shared rows",
    "sweeps": "default sweeps",
    "trials": "default trials",
    "counter_bits": "unlimited counters",
}
_LONGEST_NAME = 60
# Of an average character in a small font.
_CHARACTER_INCHES = 0.068


def plain(text: str) -> str:
    """Text that is drawn as it reads. What the font lacks is spelled as its Python escape."""
    font = get_font(findfont(FontProperties()))
    drawn = (c if font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in text)
    return "".join(drawn).replace("$", r"\$")


def value_label(value: object) -> str:
    """An option's value, as on a tick."""
    if isinstance(value, str):
        value, half = value.removeprefix("__main__:"), _LONGEST_NAME // 2  # As from a notebook.
        return plain(value if len(value) <= _LONGEST_NAME else f"{value[:half]}…{value[-half:]}")
    return f"{value:.10g}" if isinstance(value, float) else str(value).lower()


def axis_label(key: str) -> str:
    """An option's name, with its symbol if it has one."""
    noun = _NOUNS.get(key, key.replace("_", " "))
    return f"{noun} ${_SYMBOLS[key]}$" if key in _SYMBOLS else noun


def with_bars(quantity: str) -> str:
    """A quantity's name, and what its error bars mean."""
    return f"{QUANTITIES[quantity]}\nwith {_BARS.get(quantity, '95% intervals')}"


def setting(key: str, *values: object) -> str:
    """An option with its value, or with the several that it has."""
    if key in _UNSET and len(values) == 1 and not values[0]:
        return _UNSET[key]
    if len(values) == 1 and values[0] is True:
        return axis_label(key)
    text = " or ".join(map(value_label, values))
    if key in _SYMBOLS:
        return f"${_SYMBOLS[key]}$ = {text}"
    return _PHRASES.get(key, axis_label(key) + " {}").format(text)


def count_range(counts: Collection[int]) -> str:
    """Such as "200 to 1,000", or the one number if all are equal."""
    return " to ".join(f"{n:,}" for n in sorted({min(counts), max(counts)}))


def stated_trials(counts: Collection[int]) -> str:
    return setting("trials", count_range(counts))


def settings(options: Mapping[str, object]) -> list[str]:
    return [setting(key, value) for key, value in options.items()]


def listed(phrases: Iterable[str], inches: float) -> str:
    """Phrases with commas between them, in lines of about this width. None is broken."""
    lines: list[str] = []
    for phrase in phrases:
        if lines and _inches(f"{lines[-1]}, {phrase}") <= inches:
            lines[-1] += f", {phrase}"
        else:
            lines.append(phrase)
    return ",\n".join(lines)


def _inches(text: str) -> float:
    return len(re.sub(r"\\[a-z]+", "x", text).replace("$", "")) * _CHARACTER_INCHES


def axes_inches(axes: Axes) -> float:
    return axes.bbox.width / axes.figure.dpi


def state(axes: Axes, phrases: Iterable[str]) -> None:
    """State a plot's parameters above it."""
    axes.set_title(listed(phrases, axes_inches(axes)), fontsize="small")


def state_above(figure: Figure, phrases: Iterable[str]) -> None:
    """State the parameters of all the panels of a figure."""
    figure.suptitle(listed(phrases, figure.get_figwidth() - 1), fontsize="small")
