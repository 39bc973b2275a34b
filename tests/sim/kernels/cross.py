"""Compiles every kernel for another kind of CPU. The result is not run."""

import pkgutil
from importlib import import_module

import numpy as np
from llvmlite import binding

from threshnet import sim
from threshnet.sim import kernels
from threshnet.sim.kernels.layers import lookup, tiles
from threshnet.sim.kernels.quantising import Ladders
from threshnet.sim.kernels.runtime.target import target_of
from threshnet.sim.kernels.trials import Draws, draws, sampler
from threshnet.sim.kernels.trials.faults import mask_words

from ...reference import random_signs
from . import sweep

ELF_MACHINE, AARCH64 = slice(18, 20), (183).to_bytes(2, "little")


def use_every_kernel():
    rng = np.random.default_rng(0)
    x, y = random_signs(rng, 12, 9), random_signs(rng, 12)
    sweep.check_layers()
    sweep.check_blocks()
    sweep.check_trials()
    sweep.check_products()
    tiles.spin(np.zeros(tiles.STATE_WORDS, np.int64), 1)
    Draws(9, 5, 0).patterns(0)
    sim.success_curve(9, samples=[4], trials=2, weight_flips=0.1, patterns="biased:0.3")
    sim.random_samples(9, 4, patterns="biased:0.3")
    draws.biased_words(0, 0, sampler.digit_draws(0.3, 0), 4)
    mask_words(0, 0, 0, 0.01, 4)
    for rule, pairs in [("sbpi", None), ("bp", 2), ("anneal", 2), ("exact", None), ("exact", 1)]:
        sim.train(x, y, rule, pairs)
    sim.train(x, y, "hebb", counter_bits=2)
    sim.shatter(2, hidden=1, points=2, subsets=1)
    pixels = rng.integers(0, 256, (12, 64), np.uint8)
    for images, ends in ((pixels, (0, 255)), (pixels > 127, None)):
        shape = {"image": (8, 8), "conv": [(8, 3), (32, 1)], "hidden": [64], "input_range": ends}
        sim.train(images, np.arange(12) % 3, "ste", epochs=1, **shape).network.predict(images)
    ladders = Ladders([[1.0, 2.0]], np.zeros(64, np.intp))
    ladders.reached(pixels), ladders.reached(pixels / 2)


def compile_all(triple):
    """Print the names of the kernels that were compiled, and of those that nothing used."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    lookup.cpu_target = lambda: target_of(triple, "generic", "+neon")
    use_every_kernel()
    machine = binding.Target.from_triple(triple).create_target_machine("generic", "+neon", opt=1)
    compiled, unused = set(), set()
    for found in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        for name, kernel in vars(import_module(found.name)).items():
            if (
                getattr(kernel, "targetoptions", {}).get("nogil")
                and kernel.__module__ == found.name
            ):
                (compiled if kernel.overloads else unused).add(
                    f"{found.name.split('.')[-1]}.{name}"
                )
                for result in kernel.overloads.values():
                    # Unlike inspect_llvm, this also works for a kernel from the cache.
                    module = result.library._get_module_for_linking().clone()
                    module.triple, module.data_layout = triple, str(machine.target_data)
                    assert machine.emit_object(module)[ELF_MACHINE] == AARCH64
    print(*sorted(compiled))
    print(*sorted(unused))
