"""Lets a component's submodules become Verilog modules with their own ports intact.

Converted in one piece, Amaranth derives a submodule's ports from the wires that happen to cross
its edge, under made-up names. Export therefore converts each of them apart.
"""

from abc import ABC, abstractmethod

from amaranth.hdl import Instance, Module
from amaranth.lib import wiring


class ModuleWriter(ABC):
    """The platform that components are elaborated for during export."""

    @abstractmethod
    def instance(self, name: str, component: wiring.Component) -> Instance:
        """Write `component` as a module, and return an instance that is wired to its ports."""


def add_module(m: Module, platform: object, name: str, component: wiring.Component) -> None:
    """Add `component` to `m` as a submodule."""
    if isinstance(platform, ModuleWriter):
        m.submodules[name] = platform.instance(name, component)
    else:
        m.submodules[name] = component
