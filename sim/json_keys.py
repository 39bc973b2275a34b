"""The check that each object in a JSON file gets."""

from collections.abc import Mapping
from typing import Any

from .errors import InputError, quote


def check_keys(
    entry: Mapping[str, Any], required: tuple[str, ...], optional: tuple[str, ...] = ()
) -> None:
    known = required + optional
    for key in entry:
        if key not in known:
            raise InputError(f"unknown key {quote(key)}; the keys are {', '.join(known)}")
    for key in required:
        if key not in entry:
            raise InputError(f"the key {key!r} is missing")
