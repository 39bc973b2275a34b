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

import typer.main

from threshnet.hdl.cores.learning.options import LearningOptions
from threshnet.hdl.lib.options import CoreOptions
from threshnet.tools.cli import app

from ..reference import random_network

STORED = Path(__file__).with_name("stored")
PACKAGES = ("sim", "hdl", "boards", "tools")
# Members that serve threshnet's own packages. docs/python.md names them.
INTERNAL = {
    *("check_inputs", "decide", "distinct_rows", "runs", "takes", "gives"),
    *("check_takes", "predict_each", "plan", "probes", "spram", "room", "elaborate"),
}
CORES = (
    "net.json --arch combinational",
    "net.json --arch pipelined",
    "net.json --arch pipelined --stream-width 8",
    "net.json --arch folded",
    "net.json --arch folded --loadable",
    "net.json --loadable --status-pins",
    "net.json --bus axi-lite",
    "net.json --bus wishbone",
    "net.json --bus spi",
    "--learning --inputs 13 --pairs 2",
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


def port_facts():
    with TemporaryDirectory() as folder:
        network = Path(folder, "net.json")
        random_network((13, 4, 9)).save(network)
        for core in CORES:
            arguments = [str(network) if word == "net.json" else word for word in core.split()]
            app(["export", *arguments, "-o", folder], standalone_mode=False)
            source = Path(folder, "threshnet.v").read_text()
            module = re.search(r"module threshnet\((.*?)\);(.*?)endmodule", source, re.DOTALL)
            declared = re.findall(r"(input|output) (?:\[(\d+):0\] )?(\w+);", module[2])
            for flow, top, port in declared:
                place = re.findall(r"\w+", module[1]).index(port)
                yield f"export {core}: port {place} is {flow} {port}, width {int(top or 0) + 1}"


def facts():
    in_python = {fact for package in PACKAGES for fact in python_facts(package)}
    for keywords in (CoreOptions, LearningOptions):  # What functions take as **options.
        in_python |= set(parameters(f"hdl {keywords.__name__}", keywords))
    return in_python | set(command_facts()) | set(port_facts())


def stored_facts(name):
    return set((STORED / name).read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    lines = sorted(stored_facts("surface.txt") | facts())
    (STORED / "surface.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
