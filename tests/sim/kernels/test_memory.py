import os

import pytest

from .processes import run_python

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX memory calls")


def test_no_kernel_reaches_past_its_input_or_scratch():
    script = """
        from tests.sim.kernels import sweep
        from threshnet.sim.kernels.trials import steps

        sweep.fence_scratch()
        sweep.check_layers(sweep.fenced)
        sweep.check_products(sweep.fenced)
        sweep.check_trials()
        steps.KEPT_WORDS = 0
        sweep.check_trials()
    """
    run_python(script)


def test_wide_trials_on_many_threads_stay_under_a_gibibyte():
    # Stored, the patterns of the first run would take 1.25 GB; 80 threads of the last, 1.3 GB.
    script = """
        from threshnet.sim.kernels.trials import Draws, neuron_errors, pair_errors, steps
        from threshnet.tools.benchmarks.isolated import peak_bytes

        neuron_errors(Draws(100_000, 100_000, 0), range(1), 1)

        def all_at_once(work, count, chunk, threads):
            '''The worst that a scheduler can do: every thread holds its scratch, written to.'''
            running = [work(slice(start, start + 1)) for start in range(min(threads, count))]
            for generator in running:
                next(generator)

        allocate = steps.aligned_words
        steps.aligned_words = lambda count: allocate(count) * 0
        steps.run_chunks = all_at_once
        pair_errors(Draws(100_000, 1300, 0, 1300), 1300, lambda _: (1, 2), range(80), 80)
        print(peak_bytes())
    """
    assert int(run_python(script)) < 2**30
