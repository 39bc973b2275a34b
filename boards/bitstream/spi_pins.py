"""The pins that a user names for SPI, checked against the board."""

import re
from collections.abc import Iterator, Mapping

from amaranth.build import DiffPairs, Pins, Platform, Resource, Subsignal

from ...sim.errors import InputError, argument, in_words, quote, warn_caller
from .platforms import BoardInfo
from .project import reserved_resources

NEEDED = "sck", "cs", "mosi", "miso"
_SIGNALS = *NEEDED, "irq"
_FORM = "sck=PIN,cs=PIN,mosi=PIN,miso=PIN"
# Only these characters ever reach a constraint file.
_PACKAGE_PIN = r"[A-Z]{0,2}[1-9][0-9]{0,2}"


def resolve_pins(pins: object, platform: Platform, board: BoardInfo) -> dict[str, str]:
    """Each signal's pin of the package. Refuses one that is unknown, doubled or in use."""
    connectors, owners = _connector_pins(platform), _owners(platform)
    reserved, found = reserved_resources(platform), dict[str, str]()
    for signal, name in _parse(pins).items():
        asked, pin = f"{argument('pins')} gives {signal} the pin {quote(name)}", name.upper()
        if ":" in name and name in connectors:
            pin = connectors[name]
        elif not re.fullmatch(_PACKAGE_PIN, pin):
            raise InputError(f"{asked}, which {board.name} lacks; {_choices(name, connectors)}")
        for other in (each for each, its in found.items() if its == pin):
            raise InputError(f"{asked}, which {other} has already; give each signal its own")
        for owner in owners.get(pin, []):
            if owner.name in reserved or owner.clock:
                raise InputError(
                    f"{asked}, which {owner.name} of {board.name} uses; choose another"
                )
        if pin in owners and pin not in connectors.values():
            warn_caller(f"{asked}, which {board.name} also wires to its {owners[pin][0].name}")
        found[signal] = pin
    return found


def unlisted(pins: Mapping[str, str], platform: Platform) -> dict[str, str]:
    """Those that the platform never mentions, so that only nextpnr knows if the chip has them."""
    listed = {*_connector_pins(platform).values(), *_owners(platform)}
    return {signal: pin for signal, pin in pins.items() if pin not in listed}


def _parse(pins: object) -> dict[str, str]:
    flag = argument("pins")
    if pins is None:
        raise InputError(f"{argument('bus', 'spi')} needs its pins; give {argument('pins', _FORM)}")
    if isinstance(pins, Mapping):
        pairs = [(str(signal), str(name)) for signal, name in pins.items()]
    else:
        pairs = [each.partition("=")[::2] for each in str(pins).split(",")]
    named: dict[str, str] = {}
    for signal, name in ((signal.strip().lower(), name.strip()) for signal, name in pairs):
        if signal not in _SIGNALS or not name:
            raise InputError(f"{flag} must read {_FORM}[,irq=PIN], not {quote(pins)}")
        if signal in named:
            raise InputError(f"{flag} names {signal} twice; give it one pin")
        named[signal] = name
    if missing := [signal for signal in NEEDED if signal not in named]:
        raise InputError(f"{flag} lacks {in_words(missing, 'and')}; give {_FORM}")
    return named


def _connector_pins(platform: Platform) -> dict[str, str]:
    """The package's pin for each name such as pmod_0:1. A connector may lead to another."""
    names = dict(pair for connector in platform.connectors.values() for pair in connector)
    for _ in platform.connectors:
        names = {name: names.get(pin, pin) for name, pin in names.items()}
    return {name: pin for name, pin in names.items() if ":" not in pin}


def _owners(platform: Platform) -> dict[str, list[Resource]]:
    connectors, owners = _connector_pins(platform), dict[str, list[Resource]]()
    for resource in platform.resources.values():
        for name in _names(resource):
            owners.setdefault(connectors.get(name, name), []).append(resource)
    return owners


def _names(part: Subsignal | Pins | DiffPairs) -> Iterator[str]:
    if isinstance(part, Pins):
        yield from part.names
    else:
        for each in (part.p, part.n) if isinstance(part, DiffPairs) else part.ios:
            yield from _names(each)


def _choices(name: str, connectors: Mapping[str, str]) -> str:
    prefix = name.partition(":")[0] + ":"
    if own := [each.removeprefix(prefix) for each in connectors if each.startswith(prefix)]:
        return f"{prefix[:-1]} has the pins {' '.join(own)}"
    known = list(dict.fromkeys(each.partition(":")[0] for each in connectors))
    others = f", or CONNECTOR:PIN with {in_words(known, 'or')}" if known else ""
    return f"give a pin of the package, such as 25 or B11{others}"
