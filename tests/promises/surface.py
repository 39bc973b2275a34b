# amaranth: UnusedElaboratable=no
"""The public surface, as one line for each fact that a user's program can rely on.

`python -m tests.promises.surface` adds new facts to the stored list. It never removes one.
"""

import dataclasses
import enum
import inspect
import re
import typing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import typer.main

from threshnet import hdl
from threshnet.boards import list_boards
from threshnet.hdl.cores.learning.options import LearningOptions
from threshnet.hdl.design import export as exporting
from threshnet.hdl.lib.options import CoreOptions
from threshnet.hdl.toolchain.chips import DEVICES
from threshnet.sim import ThresholdClassifier
from threshnet.sim.rules.registry import RULES
from threshnet.tools.benchmarks import SUITES
from threshnet.tools.cli import app
from threshnet.tools.papers import ji_psaltis, kraaijveld_duin
from threshnet.tools.studies.points import OPTIONS

from ..reference import random_network

STORED = Path(__file__).with_name("stored")
PACKAGES = ("sim", "hdl", "boards", "tools")
# Members that serve threshnet's own packages. docs/python.md names them.
INTERNAL = {
    *("check_inputs", "decide", "distinct_rows", "runs", "takes", "gives"),
    *("check_takes", "predict_each", "plan", "probes", "spram", "room", "elaborate"),
}
EXPORTS = (
    "export net.json --arch combinational",
    "export net.json --arch pipelined",
    "export net.json --arch pipelined --stream-width 8",
    "export net.json --arch folded",
    "export net.json --arch folded --loadable",
    "export net.json --loadable --status-pins",
    "export net.json --bus axi-lite",
    "export net.json --bus wishbone",
    "export net.json --bus spi",
    "export --learning --inputs 13 --pairs 2",
    "export net.json --bus wishbone --loadable --target ice40",
    "export --learning --inputs 13 --pairs 2 --bus spi",
    "export network-1.json --raw 10",
    "export network-2-images.json --arch folded",
    "export-c network-1.json --name Net",
)


def is_ours(value):
    return getattr(value, "__module__", "").startswith("threshnet.")


def parameters(name, function):
    found = inspect.signature(function).parameters.values()
    for place, each in enumerate(each for each in found if each.name != "self"):
        where = place if each.kind == each.POSITIONAL_OR_KEYWORD else each.kind.description
        if each.default is each.empty:
            default = ""
        else:
            default = "=..." if callable(each.default) else f"={each.default!r}"
        yield f"{name}({where}: {each.name}{default})"


def records_within(annotation):
    if dataclasses.is_dataclass(annotation) and is_ours(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from records_within(argument)


def members(name, kind):
    if dataclasses.is_dataclass(kind):
        for field in dataclasses.fields(kind):
            if not field.name.startswith("_"):
                yield f"{name}.{field.name}"
                for record in records_within(field.type):
                    yield from members(f"{name}.{field.name}", record)
    for base in filter(is_ours, kind.__mro__):
        for member, value in vars(base).items():
            if not member.startswith("_") and member not in INTERNAL:
                yield f"{name}.{member}"
                if inspect.isfunction(value):
                    yield from parameters(f"{name}.{member}", value)


def python_facts(package):
    module = import_module(f"threshnet.{package}")
    for short in module.__all__:
        name, value = f"{package}.{short}", getattr(module, short)
        yield name
        if inspect.ismodule(value):
            yield from python_facts(name)
        elif inspect.isfunction(value):
            yield from parameters(name, value)
        elif isinstance(value, enum.EnumMeta):
            yield from (f"{name}.{each.name} = {each.value}" for each in value)
        elif inspect.isclass(value) and issubclass(value, Exception):
            yield from (f"{name} is {base.__name__}" for base in value.__mro__[1:-2])
        elif inspect.isclass(value):
            yield from members(name, value)
            if value.__init__ is not object.__init__ and not getattr(value, "_is_protocol", False):
                yield from parameters(name, value.__init__)


def choices_within(annotation):
    for argument in typing.get_args(annotation):
        if typing.get_origin(annotation) is typing.Literal:
            yield argument
        yield from choices_within(argument)


def command_facts():
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        annotations = inspect.signature(command.callback).parameters
        for each in command.params:
            default = "required" if each.required else f"default {each.default}"
            flags = [f"argument {arguments.index(each)}"] if each in arguments else each.opts
            for flag in [*flags, *each.secondary_opts]:
                yield f"threshnet {name} {flag}, {default}"
                for choice in choices_within(annotations[each.name].annotation):
                    yield f"threshnet {name} {flag} {choice}"


def port_facts(verilog):
    module = re.search(r"module threshnet\((.*?)\);(.*?)endmodule", verilog, re.DOTALL)
    for flow, top, port in re.findall(r"(input|output) (?:\[(\d+):0\] )?(\w+);", module[2]):
        place = re.findall(r"\w+", module[1]).index(port)
        yield f"port {place} is {flow} {port}, width {int(top or 0) + 1}"


def c_facts(header):
    """Each macro, enumerator and declaration. Registers and their bits are among the macros."""
    code = re.sub(r"(?s)/\* The rest is the driver's own.*?(?=})|/\*.*?\*/", "", header)
    for line in map(str.strip, code.splitlines()):
        if re.search("_(TIMEOUT|FRAME_BYTES) ", line):  # These follow the logic inside the core.
            yield line.rpartition(" ")[0]
        elif re.match(r"#define \S+ |\w+ = |.+;$", line):
            yield line.removesuffix(",")


def export_facts(command):
    """The files that a command writes, their top module's ports, and what their headers declare."""
    # The testbench takes half of the time, and promises nothing but its name.
    with TemporaryDirectory() as folder, patch.object(exporting, "_testbench", lambda _: ""):
        network, written = Path(folder, "net.json"), Path(folder, "out")
        random_network((13, 4, 9)).save(network)
        paths = {path.name: str(path) for path in (network, *STORED.iterdir())}
        words = [paths.get(word, word) for word in command.split()]
        app([*words, "-o", str(written)], standalone_mode=False)
        for path in written.iterdir():
            yield f"writes {path.name}"
            if path.name == "threshnet.v":
                yield from port_facts(path.read_text())
            elif path.suffix == ".h":
                yield from c_facts(path.read_text())


def component_facts():
    network = random_network((13, 4, 9))
    components = {
        "Popcount": hdl.Popcount(13),
        "ThresholdUnit": hdl.ThresholdUnit([1, -1, 1]),
        "ThresholdLayer": hdl.ThresholdLayer(network.layers[0]),
        "CombinationalCore": hdl.CombinationalCore(network),
        "PipelinedCore": hdl.PipelinedCore(network, sideband=2),
        "FoldedCore": hdl.FoldedCore(network, loadable=True, stream_width=8, sideband=2),
        "LearningCore": hdl.LearningCore(13, 2),
    }
    for name, component in components.items():
        for path, member, value in component.signature.flatten(component):
            yield f"hdl.{name}.{'.'.join(path)} is {member.flow}({value.shape()!r})"


def name_facts():
    """What is chosen by a name that no signature lists."""
    names = {
        "rule": RULES,
        "board": [board.name for board in list_boards() if board.built],
        "device": DEVICES,
        "suite": SUITES,
        "part of ji-psaltis": ji_psaltis.PAPER.parts,
        "part of kraaijveld-duin": kraaijveld_duin.PAPER.parts,
    }
    yield from (f"{kind}: {name}" for kind in names for name in names[kind])
    for key, (kind, default) in OPTIONS.items():
        yield f"study key {key}: {kind.__name__}, default {default}"


def facts():
    found = {fact for package in PACKAGES for fact in python_facts(package)}
    for keywords in (CoreOptions, LearningOptions):  # What functions take as **options.
        found |= set(parameters(f"hdl {keywords.__name__}", keywords))
    fitted = ThresholdClassifier(rule="hebb").fit([[0, 1], [1, 0]], [0, 1])
    found |= {f"sim.ThresholdClassifier.{name}" for name in vars(fitted) if name.endswith("_")}
    found |= {f"{command}: {fact}" for command in EXPORTS for fact in export_facts(command)}
    return found.union(command_facts(), component_facts(), name_facts())


def stored_facts(name):
    return set((STORED / name).read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    lines = sorted(stored_facts("surface.txt") | facts())
    (STORED / "surface.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
