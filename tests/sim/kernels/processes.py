"""Fresh interpreters, for what a process decides once: its CPU target, its cache, its memory."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

from llvmlite import binding

ROOT = Path(__file__).parents[3]
_NEEDS = {
    "icelake-server": "avx512vpopcntdq avx512vbmi2 avx512bitalg avx512ifma avx512vnni gfni",
    "skylake-avx512": "avx512bw avx512dq avx512vl",
    "haswell": "avx2 bmi2 fma",
    "nehalem": "sse4.2 popcnt",
    "generic": "sse2",
}


def can_run(target):
    return all(map(binding.get_host_cpu_features().get, _NEEDS[target].split()))


def held_to(target):
    """Without an empty list of features, numba adds the host's to the named CPU's."""
    return {"NUMBA_CPU_NAME": target, "NUMBA_CPU_FEATURES": ""}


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
