"""What a board's top carries: a network's core or a learning core, and how the link presents it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...hdl import CoreOptions, load_image
from ...hdl.cores.choice import make_core, make_learning_core
from ...hdl.cores.folded.image import network_hash
from ...hdl.cores.learning.options import LearningOptions
from ...hdl.design.learning import learning_options
from ...hdl.lib.core import Core
from ...hdl.lib.options import Target
from ...hdl.lib.outline import Outline
from ...sim import InputError, Network
from ...sim.errors import argument
from ...sim.model.network import copies_of
from ..protocol import LEARNING_KEYS, Description
from .self_test import Exam, learning_exam, network_exam


@dataclass(frozen=True)
class Cargo:
    """A core that takes a byte a beat, and all else that the top needs to know.

    Attributes
    ----------
    description
        All but its gap, which depends on the line.
    exam
        Works out the self-test, which is slow for a large network.
    hash, image, boots
        A network's hash, and its load image if the core has a port for one. With `boots`, the core
        starts empty and reads that from the flash.
    """

    core: Core
    target: Target
    description: Description
    exam: Callable[[], Exam]
    hash: int = 0
    image: bytes = b""
    boots: bool = False


def link_options(options: CoreOptions) -> CoreOptions:
    """The options of the core inside the top, which takes a byte a beat."""
    if options.arch == "combinational":
        shallowest = f"{argument('arch', 'pipelined')} with {argument('pipeline_depth', 1)}"
        raise InputError(f"a board needs a clocked core; use {shallowest}")
    return replace(options, stream_width=8)


def network_cargo(network: Network, options: CoreOptions) -> Cargo:
    core, raw = make_core(network, link_options(options), for_link=True), options.raw
    copies, ends = copies_of(network), network.layers[0].input_range
    if raw is not None:
        copies, ends = 1, core.takes.ends
    elif options.loadable:
        # It reads every bit, and its next network may have one copy or another range.
        copies, ends = 1, ends and core.takes.ends
    stamp, columns = Outline.of(network, raw).stamp, 0 if raw is None else core.takes.count
    return Cargo(
        core,
        options.target,
        Description(stamp, options.loadable, 0, copies, ends, core.gives, raw, columns),
        partial(network_exam, network, raw),
        network_hash(network, raw),
        load_image(network, raw=raw) if core.load else b"",
        options.spram,
    )


def link_learning_options(given: Mapping[str, Any], target: Target) -> LearningOptions:
    """Check a user's options for a learning core on a board, which decides the others."""
    for name in sorted(given.keys() - set(LEARNING_KEYS)):
        raise InputError(f"a board's learning core takes no {argument(name)}; leave it out")
    return learning_options({**given, "target": target})


def learning_cargo(options: LearningOptions) -> Cargo:
    description, exam = Description.of_learning(options), partial(learning_exam, options)
    return Cargo(make_learning_core(options), options.target, description, exam)
