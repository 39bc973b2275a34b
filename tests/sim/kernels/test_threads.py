import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from threshnet.sim.errors import argument, arguments_as_flags
from threshnet.sim.kernels.runtime.threads import run_chunks, run_tasks
from threshnet.sim.kernels.trials import Draws, neuron_errors

from ...reference import plain_predict, random_network, random_signs
from .processes import ROOT, command, run_python

# Only tells a hang from an answer: left alone, each interrupted job would run for far longer.
HANG_SECONDS = 30


@pytest.mark.parametrize(("count", "chunk", "threads"), [(0, 1, 2), (10, 3, 1), (101, 7, 4)])
def test_chunks_cover_every_item_once(count, chunk, threads):
    seen = []

    def work(part):
        assert part.stop - part.start <= chunk
        yield seen.extend(range(part.start, part.stop))

    run_chunks(work, count, chunk, threads)
    assert sorted(seen) == list(range(count))


def test_a_failure_stops_the_other_threads_and_reaches_the_caller():
    both_running, before = threading.Barrier(2, timeout=HANG_SECONDS), threading.active_count()

    def work(part):
        both_running.wait()
        while part.start == 0:
            yield
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run_chunks(work, 2, 1, 2)
    assert threading.active_count() == before


def test_a_task_spells_arguments_as_its_caller_does_and_reports_on_its_thread():
    seen = []

    def task(number, checkpoint):
        spelled = argument("pairs", number)
        checkpoint(lambda: seen.append((spelled, threading.current_thread())))

    with arguments_as_flags():
        run_tasks(task, 3, 2)
    assert sorted(seen) == [(f"--pairs {n}", threading.current_thread()) for n in range(3)]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no CPU affinity here")
def test_the_default_follows_cpu_affinity():
    script = """
        import os
        from threshnet.sim.kernels.runtime.threads import default_threads
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(default_threads())
    """
    assert run_python(script) == "1"


def test_callers_may_use_threads_of_their_own():
    draws, network = Draws(300, 60, 1), random_network((5, 300, 9), "scores")
    x = random_signs(np.random.default_rng(0), 3000, 5)
    errors, scores = neuron_errors(draws, range(4000), 1), plain_predict(network, x)
    with ThreadPoolExecutor(4) as pool:
        trials = [pool.submit(neuron_errors, draws, range(4000), 2) for _ in range(4)]
        predictions = [pool.submit(network.predict, x) for _ in range(8)]
    assert all(np.array_equal(future.result(), errors) for future in trials)
    assert all(np.array_equal(future.result(), scores) for future in predictions)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_a_forked_child_runs_threads_after_its_parent_has():
    script = """
        import multiprocessing, warnings
        from threshnet.sim.kernels.trials import Draws, neuron_errors
        warnings.simplefilter("ignore", DeprecationWarning)
        job = (Draws(300, 60, 1), range(4000), 2)
        first = neuron_errors(*job)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print((pool.apply_async(neuron_errors, job).get(60) == first).all())
    """
    assert run_python(script) == "True"


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize(
    "job",
    [
        "neuron_errors(Draws(100_000, size, 0), range(1), 1)",
        "pair_errors(Draws(100_000, 2 * (size // 2 or 1), 0, 2), 2, lambda _: (1, 2), range(2), 2)",
        "network.predict(np.broadcast_to(np.int8(1), (size // 50 or 1, 64)))",
    ],
)
def test_ctrl_c_ends_a_long_job(job):
    script = f"""
        import signal
        import numpy as np
        from tests.reference import random_network
        from threshnet.sim.kernels.trials import Draws, neuron_errors, pair_errors
        signal.signal(signal.SIGINT, signal.default_int_handler)
        network = random_network((64, 4096, 2048, 1))
        for size in (1, 2**31 - 1):
            try:
                print(size, flush=True)
                {job}
            except KeyboardInterrupt:
                print("interrupted")
    """
    with subprocess.Popen(command(script), cwd=ROOT, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert [int(child.stdout.readline()) for _ in range(2)] == [1, 2**31 - 1]
            time.sleep(0.2)
            child.send_signal(signal.SIGINT)
            assert child.wait(HANG_SECONDS) == 0
            assert child.stdout.read() == "interrupted\n"
        finally:
            child.kill()
