"""Each page's examples run in order, in a folder that starts with net.json and other.json."""

import ast
import re
import tomllib
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import typer.main

from threshnet.tools.cli import app

from .hdl.helpers import paired_network
from .manual import PAGES, ROOT, examples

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
