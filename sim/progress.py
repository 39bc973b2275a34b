"""How a long call tells what it is doing."""

from collections.abc import Callable

# Called now and then with one line of text, which replaces the one before.
Progress = Callable[[str], None]
