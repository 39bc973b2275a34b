import pkgutil
import subprocess
import sys

import pytest

import threshnet.sim


def test_no_public_name_hides_a_module():
    modules = {module.name for module in pkgutil.iter_modules(threshnet.sim.__path__)}
    assert "model" in modules
    assert modules & set(threshnet.sim.__all__) == {"encoding", "theory"}
    assert threshnet.sim.encoding is sys.modules["threshnet.sim.encoding"]
    assert threshnet.sim.theory is sys.modules["threshnet.sim.theory"]


def test_every_public_name_is_there():
    for name in threshnet.sim.__all__:
        assert getattr(threshnet.sim, name).__name__.endswith(name)
        assert name in dir(threshnet.sim)
    with pytest.raises(AttributeError, match="no attribute 'shater'"):
        _ = threshnet.sim.shater


def test_importing_sim_loads_nothing_heavy():
    heavy = {
        "numba",
        "scipy",
        "msgspec",
        "charset_normalizer",
        *(f"threshnet.sim.{name}" for name in ("datasets", "tables", "qonnx", "shattering")),
    }
    code = f"import sys, threshnet.sim; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
