import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ("sim", "hdl", "boards", "tools")


def python(*arguments, **options):
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pyc*"))
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, folder)
    python("-m", "build", "--wheel", "--no-isolation", "--skip-dependency-check", cwd=folder)
    (path,) = (folder / "dist").iterdir()
    return zipfile.ZipFile(path)


def test_the_wheel_holds_every_file_and_claims_one_name(wheel):
    sources = {
        f"threshnet/{path.relative_to(ROOT)}"
        for package in PACKAGES
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".jinja", ".v", ".typed")
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == sources


def test_the_demo_runs_from_the_wheel(wheel, tmp_path):
    site = tmp_path / "site packages"
    wheel.extractall(site)
    script = (
        "import sys, threshnet.tools.cli as cli; status = cli.run(['demo']);"
        "files = [m.__file__ for n, m in sys.modules.items() if n.startswith('threshnet.')];"
        "assert all(file.startswith(sys.argv[1]) for file in files), files; sys.exit(status)"
    )
    output = python("-c", script, site, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(site)})
    assert output.count("PASS") == 5


def test_importing_hardware_loads_no_numba():
    script = "import sys, threshnet.boards, threshnet.hdl; print('numba' in sys.modules)"
    assert python("-c", script).split() == ["False"]


def test_help_loads_nothing_heavy():
    script = (
        "import sys, threshnet.tools.cli as cli; cli.run(['--help']); cli.run(['cosim', '--help']);"
        "print('loaded:', *{'numba', 'amaranth', 'numpy', 'matplotlib'} & set(sys.modules))"
    )
    assert python("-c", script).splitlines()[-1] == "loaded:"
