import pkgutil
import subprocess
import sys

import threshnet.sim


def test_no_public_name_hides_a_module():
    modules = {module.name for module in pkgutil.iter_modules(threshnet.sim.__path__)}
    assert "network" in modules
    assert not modules & set(threshnet.sim.__all__)


def test_importing_sim_loads_nothing_heavy():
    code = "import sys, threshnet.sim; print({'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
