"""Fresh interpreters, for what a process decides once: its CPU target, its cache, its memory."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[3]


def command(script):
    return [sys.executable, "-c", textwrap.dedent(script)]


def run_python(script, folder=ROOT, **variables):
    """Run a script that must succeed silently on stderr, and return what it printed."""
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    child = subprocess.run(
        command(script), cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert (child.returncode, child.stderr) == (0, "")
    return child.stdout.strip()
