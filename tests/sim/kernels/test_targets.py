import platform

import pytest
from llvmlite import binding

from .processes import run_python

SCRIPT = """
    from tests.sim.kernels import sweep
    from threshnet.sim.kernels.layers.dense import fire
    from threshnet.sim.kernels.runtime import jit
    sweep.check_layers()
    sweep.check_trials()
    assembly = fire.inspect_asm(fire.signatures[0])
    print(jit.cpu_target()[0], *(mark for mark in ("ymm", "zmm", "vpopcntq") if mark in assembly))
"""
ICE_LAKE = ["avx512vpopcntdq", "avx512vbmi2", "avx512bitalg", "avx512ifma", "avx512vnni", "gfni"]


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="x86 targets")
@pytest.mark.parametrize(
    ("target", "needs", "marks"),
    [
        ("icelake-server", ICE_LAKE, ["ymm", "zmm", "vpopcntq"]),
        ("haswell", ["avx2", "bmi2", "fma"], ["ymm"]),
        ("generic", [], []),
    ],
)
def test_every_target_computes_the_same_bits(target, needs, marks, tmp_path):
    host = binding.get_host_cpu_features()
    if not all(host.get(feature) for feature in needs):
        pytest.skip(f"this CPU cannot run code for {target}")
    # Without an empty list of features, numba adds the host's to the named CPU's.
    output = run_python(
        SCRIPT, NUMBA_CPU_NAME=target, NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=tmp_path
    )
    assert output.split() == [target, *marks]
