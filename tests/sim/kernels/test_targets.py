import pytest
from llvmlite import binding

from threshnet.sim.kernels.runtime.target import target_of

from .processes import can_run, held_to, run_python

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"


@pytest.mark.parametrize(
    ("triple", "name", "features", "vectors", "lanes"),
    [
        (X86, "znver4", "", "AVX-512", 0),
        (X86, "znver4", "-avx512f", "AVX2", 32),  # As some virtual machines hide it.
        (X86, "cascadelake", "", "AVX-512 without popcount", 64),
        (X86, "alderlake", "", "AVX2", 32),
        (X86, "generic", "+avx2", "AVX2", 32),
        (X86, "goldmont", "", "SSSE3", 16),
        (X86, "generic", "", "default features", 0),
        (ARM, "cortex-a72", "", "NEON", 0),
        ("arm64-apple-darwin", "apple-m1", "", "NEON", 0),
    ],
)
def test_a_target_is_known_by_its_name_and_features(triple, name, features, vectors, lanes):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    assert target_of(triple, name, features) == (name, vectors, lanes)


@pytest.mark.parametrize(
    ("target", "checks", "kernel", "instruction"),
    [
        ("icelake-server", "layers blocks trials", "dense", "vpopcntq.*zmm"),
        ("skylake-avx512", "blocks", "lookup", "vpshufb.*zmm"),
        ("haswell", "layers blocks trials wide_trials products", "lookup", "vpshufb.*ymm"),
        ("nehalem", "blocks", "lookup", "pshufb.*xmm"),
        ("generic", "layers blocks trials", "dense", "psadbw"),
    ],
)
def test_every_target_computes_the_same_bits(target, checks, kernel, instruction, tmp_path):
    if not can_run(target):
        pytest.skip(f"this CPU cannot run code for {target}")
    script = f"""
        import re
        from tests.sim.kernels import sweep
        from threshnet.sim.kernels.layers import {kernel}, lookup
        sweep.fence_scratch()
        for check in {checks.split()}:
            getattr(sweep, "check_" + check)()
        assert re.search({instruction!r}, "".join({kernel}.fire.inspect_asm().values()))
        print(len(lookup.fire.signatures))
    """
    types = run_python(script, **held_to(target), NUMBA_CACHE_DIR=tmp_path)
    assert int(types) == (4 if kernel == "lookup" else 0)


def test_every_kernel_compiles_for_arm():
    # In a process of its own, because LLVM ends it at an instruction that the target lacks.
    report = run_python(f"from tests.sim.kernels import cross; cross.compile_all({ARM!r})")
    compiled, unused = (line.split() for line in report.splitlines())
    assert unused == ["lookup.fill_fields", "lookup.fire"]
    assert {"dense.fire", "hebb._pair_trials", "annealing.anneal"} <= set(compiled)
