import os

import pytest

from threshnet.tools.benchmarks import training

pytestmark = pytest.mark.skipif(os.name != "posix", reason="runs a script as a program")


@pytest.fixture
def bench(cli, monkeypatch, tmp_path):
    """Runs the suite with stand-ins that answer only the full command, on one thread."""

    def python(name, accuracy):
        path = tmp_path / name
        path.write_text(
            f'#!/bin/sh\ncase "$OPENBLAS_NUM_THREADS $*" in "1 "*"--hidden 256,256,256"*)\n'
            f"echo '{{\"test_accuracy\": {accuracy}}}';; esac\n"
        )
        path.chmod(0o755)
        return str(path)

    monkeypatch.setenv("THRESHNET_DATA", str(tmp_path))
    monkeypatch.setenv("THRESHNET_EARLIER", python("earlier", 0.25))
    monkeypatch.setattr(training.sys, "executable", python("ours", 0.5))
    return lambda *more: cli("bench", "--suite", "training", *more)


def test_both_are_timed_and_scored(bench):
    [case] = bench("--json").json()["suites"]["training"]
    figures = case["figures"]
    assert (figures["% right, threshnet"], figures["% right, earlier"]) == (50, 25)
    assert case["ratio"] == pytest.approx(figures["earlier"] / figures["threshnet"])


def test_it_says_when_there_is_no_earlier_one(bench, monkeypatch):
    monkeypatch.delenv("THRESHNET_EARLIER")
    assert "alone, as THRESHNET_EARLIER is not set" in bench().stdout


def test_a_wrong_python_is_named(bench, monkeypatch):
    monkeypatch.setenv("THRESHNET_EARLIER", "absent")
    assert bench().refusal() == (
        "training with absent failed (No such file or directory); "
        "set THRESHNET_EARLIER to the python of an environment with threshnet"
    )
