"""Lets several threads work through stages of tasks without leaving compiled code.

A stage can take less time than waking a Python thread does. So the threads claim tasks from a
shared counter, and the one that finishes a stage's last task opens the next stage. No thread is
ever needed: one that has waited too long goes back to Python and gives up its CPU.

A kernel that works for a crew does each task that it can `claim`. Whenever `is_last` then holds, it
calls `open_stage`.
"""

import time
from collections.abc import Callable, Iterator

from .jit import primitive, subroutine
from .threads import run_chunks
from .vectors import Code, Memory, Value, Words, aligned_words

# Tasks are numbered on from stage to stage. The open stage has those from _FIRST to _END.
_CLAIMED, _FINISHED, _FIRST, _END, _PAUSE, _COUNTERS = range(6)
# In looks at the counters: some tens of microseconds.
_PATIENCE = 50_000


def new_crew(tasks: int) -> Words:
    """The counters of a job whose first stage has this many tasks."""
    crew = aligned_words(_COUNTERS)
    crew[_END] = tasks
    return crew


def work_on(crew: Words, work: Callable[[int], None], tasks: int, workers: int) -> bool:
    """Let `work(worker)` do up to `tasks` more tasks on several threads. Tell if any are left."""
    crew[_PAUSE] = crew[_CLAIMED] + tasks

    def attend(worker: slice) -> Iterator[None]:
        work(worker.start)
        while crew[_CLAIMED] < crew[_PAUSE]:
            yield
            time.sleep(0)
            work(worker.start)

    if crew[_CLAIMED] < crew[_END]:
        run_chunks(attend, workers, 1, workers)
    return bool(crew[_CLAIMED] < crew[_END])


@subroutine
def claim(crew: Words) -> int:
    """The number of a task within its stage, or -1 if the thread should go back to Python."""
    for _ in range(_PATIENCE):
        task = _read(crew, _CLAIMED)
        if task >= _read(crew, _PAUSE):
            break
        if task < _read(crew, _END) and _count_on_from(crew, _CLAIMED, task):
            return task - _read(crew, _FIRST)
    return -1


@subroutine
def is_last(crew: Words) -> bool:
    """Report a task as finished, and tell whether its whole stage now is."""
    return _add(crew, _FINISHED, 1) + 1 == _read(crew, _END)


@subroutine
def open_stage(crew: Words, tasks: int) -> None:
    """A stage of no tasks ends the job."""
    crew[_FIRST] = crew[_END]
    if tasks == 0:
        _add(crew, _PAUSE, crew[_END] - crew[_PAUSE])
    _add(crew, _END, tasks)


@primitive
def _read(code: Code, crew: Memory, counter: Value) -> Value:
    return Value(code, code.builder.load_atomic(crew.address(counter), "seq_cst", 8))


@primitive
def _add(code: Code, crew: Memory, counter: Value, amount: Value) -> Value:
    """Returns the value before."""
    return Value(code, code.builder.atomic_rmw("add", crew.address(counter), amount.ir, "seq_cst"))


@primitive
def _count_on_from(code: Code, crew: Memory, counter: Value, old: Value) -> Value:
    """Add 1 if the counter still holds `old`, and tell whether it did."""
    outcome = code.builder.cmpxchg(crew.address(counter), old.ir, (old + 1).ir, "seq_cst")
    return Value(code, code.builder.extract_value(outcome, 1)).resize(64)
