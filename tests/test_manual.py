"""Each page's examples run in order, in a folder that starts with net.json and other.json."""

import ast
import re
import tomllib
from importlib import import_module
from itertools import product
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import typer.main

from threshnet.sim import Network, export_c
from threshnet.tools.cli import app

from .hdl.helpers import paired_network
from .manual import PAGES, ROOT, examples
from .sim.c_programs import compile_c, run_program

COMMANDS = typer.main.get_command(app).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def flags_of(command):
    return {flag for each in COMMANDS[command].params for flag in each.opts + each.secondary_opts}


def check_flags(command, *arguments):
    assert {word for word in arguments if re.fullmatch(r"--?[a-z][-\w]*", word)} <= flags_of(
        command
    )


def check_install(requirement):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras, url = re.fullmatch(r".+\[(.+)\](?: @ (.+))?", requirement).groups()
    assert set(extras.split(",")) <= project["optional-dependencies"].keys()
    # pip 23.2, which comes with Python 3.11, refuses a URL without a host after "@".
    assert url is None or urlsplit(url).netloc


def check_imports(source):
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("threshnet"):
            exec(ast.unparse(node), {})


@each_page
def test_examples(page, cli):
    paired_network(31, 2).save("net.json")
    paired_network(31, 2, seed=1).save("other.json")
    names = {}
    for example in examples(page):
        # The tutorial has a test of its own.
        is_run = example.is_run and page.stem != "tutorial"
        if example.language == "python" and is_run:
            exec(compile(example.text, page.name, "exec"), names)
        elif example.language == "python":
            check_imports(example.text)
        for (program, *arguments), shown in example.commands():
            if program == "cat" and shown:
                Path(*arguments).write_text(shown, encoding="utf-8")
            elif program == "threshnet" and is_run:
                outcome = cli(*arguments)
                assert outcome.status == 0, outcome
                # "..." stands for any text.
                pattern = ".*".join(map(re.escape, (shown or "...").split("...")))
                assert re.fullmatch(pattern, outcome.stdout + outcome.stderr, re.DOTALL), outcome
            elif program == "threshnet":
                check_flags(*arguments)
            elif program == "pip":
                check_install(arguments[-1])


# Stands in for the core with the network in C, which takes and gives the same bytes.
FIRMWARE_BENCH = """
#include <stdio.h>
#include "motor.h"
#define main firmware
#include "main.c"
#undef main
motor_core_status motor_core_init(motor_core *core, uintptr_t base) { return MOTOR_CORE_OK; }
motor_core_status motor_core_predict(motor_core *core, const uint8_t *input, uint8_t *result) {
    motor_predict(input, result);
    return MOTOR_CORE_OK;
}
int main(void) {
    for (int a, b; scanf("%d %d", &a, &b) == 2;) printf("%d ", classify(0, a, b));
}
"""


def test_the_firmware_for_raw_readings_gives_the_models_classes(cli, tmp_path):
    blocks = examples(ROOT / "docs" / "firmware.md")
    steps, firmware = [each for each in blocks if "motor" in each.text][:2]
    (_, table), *commands = steps.commands()
    Path("motor.csv").write_text(table, encoding="utf-8")
    for (_, *arguments), _ in commands:
        cli(*arguments)
    network = Network.load("motor.json")
    source = export_c(network, "soc", name="motor", raw=16).source
    Path("main.c").write_text(firmware.text)
    Path("bench.c").write_text(FIRMWARE_BENCH)
    compile_c(tmp_path, "-Isoc", "bench.c", source)
    # Some lie beyond the codes. None is on a level, where a code's rounding would decide.
    readings = list(product(range(-899, 900, 74), range(-1501, 1500, 142)))
    given = " ".join(f"{a} {b}" for a, b in readings).encode()
    expected = network.predict(network.encode([["", a / 10, b / 1000] for a, b in readings]))
    assert list(map(int, run_program(tmp_path, given).split())) == expected.tolist()
    assert set(expected) == {0, 1, 2}


@each_page
def test_the_flags_in_the_text_exist(page):
    not_ours = {"--help", "--host", "--interface", "--dashboard-address"}
    known = not_ours.union(*map(flags_of, COMMANDS))
    assert set(re.findall(r"`(--[a-z][-\w]*)", page.read_text(encoding="utf-8"))) <= known


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    _, contents = readme.read_text(encoding="utf-8").split("## Manual")
    listed = re.findall(r"\| \[[^]]+\]\(docs/([^)]+)\)", contents)
    assert sorted(listed) == [page.name for page in pages]


@pytest.mark.parametrize("package", ["sim", "hdl", "boards", "tools"])
def test_the_reference_names_everything_public(package):
    named = re.findall(r"`(\w+)[`(]", (ROOT / "docs" / "python.md").read_text(encoding="utf-8"))
    assert set(import_module(f"threshnet.{package}").__all__) <= set(named)
