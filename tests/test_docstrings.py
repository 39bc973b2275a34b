"""The public interface explains itself through `help()`."""

import doctest
import inspect
import re
from importlib import import_module

import pytest

from .test_layout import PACKAGES, SOURCES


def public(package):
    module = import_module(f"threshnet.{package}")
    for name in module.__all__:
        value = getattr(module, name)
        yield from public(f"{package}.{name}") if inspect.ismodule(value) else [value]


@pytest.mark.parametrize("package", PACKAGES)
def test_public_functions_explain_each_argument_and_their_result(package):
    functions = [value for value in public(package) if inspect.isfunction(value)]
    assert functions
    for function in functions:
        text, signature = inspect.getdoc(function), inspect.signature(function)
        sections = set(re.findall(r"(?m)^(\w+)\n-+$", text))
        assert "Parameters" in sections or not signature.parameters, function
        assert "Returns" in sections or signature.return_annotation is None, function
        assert "Raises" in sections or not signature.parameters, function
        assert set(signature.parameters) <= set(re.findall(r"\w+", text)), function


@pytest.mark.parametrize("module", [name for name in SOURCES if ">>> " in SOURCES[name]])
def test_examples(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(import_module(f"threshnet.{module.removesuffix('.__init__')}"))
    assert tried
    assert not failed
