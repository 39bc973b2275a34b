import os
import re
import subprocess
import sys

from .manual import ROOT, examples, without_notes


def test_the_tutorial_goes_from_a_csv_to_a_bitstream(tmp_path):
    """With nothing on PATH, as for someone who has only run pip."""

    def python(*arguments):
        environment = {**os.environ, "PATH": ""}
        command = [sys.executable, *arguments]
        run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (run.returncode, without_notes(run.stderr)) == (0, ""), run.stdout
        return run.stdout

    printed = {}
    for example in examples(ROOT / "docs" / "tutorial.md"):
        if example.language == "python":
            python("-c", example.text)
        elif example.language == "text":
            assert example.text == list(printed.values())[-1]
        elif example.is_run:
            for (program, command, *arguments), _ in example.commands():
                assert program == "threshnet"
                printed[command] = python("-m", "threshnet.tools", command, *arguments)

    assert 92 < float(re.search(r"Held-out accuracy: ([\d.]+)%", printed["train"])[1]) < 98
    assert "vibration" in (tmp_path / "rtl" / "threshnet.md").read_text()
    assert "PASS" in printed["cosim"]
    assert "Timing met" in printed["build"]
    assert (tmp_path / "out" / "threshnet_top.bin").stat().st_size > 30_000
