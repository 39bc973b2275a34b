import numba
import numpy as np
import pytest

from threshnet.sim.kernels.runtime.crew import claim, is_last, new_crew, open_stage, work_on


@numba.njit(nogil=True)
def add_up_stages(crew, sizes, stage, done, totals):
    """Each task marks its own cell, and each stage's end counts and clears the marks."""
    task = claim(crew)
    while task >= 0:
        done[task] += 1
        if is_last(crew):
            totals[stage[0]] = (done * np.arange(1, len(done) + 1)).sum()
            done[:] = 0
            stage[0] += 1
            open_stage(crew, sizes[stage[0]])
        task = claim(crew)


@pytest.mark.parametrize(("workers", "tasks_a_call"), [(1, 7), (2, 1000), (3, 10**9), (6, 333)])
def test_every_task_is_done_once_and_within_its_stage(workers, tasks_a_call):
    sizes = np.append(np.random.default_rng(0).integers(1, 9, 3000), 0)
    crew, stage = new_crew(sizes[0]), np.zeros(1, int)
    done, totals = np.zeros(8, int), np.zeros(3000, int)
    calls = 1
    while work_on(
        crew, lambda _: add_up_stages(crew, sizes, stage, done, totals), tasks_a_call, workers
    ):
        calls += 1
    assert totals.tolist() == (sizes * (sizes + 1) // 2)[:-1].tolist()
    assert calls == -(-sizes.sum() // tasks_a_call)
