"""A crew: threads that work through stages of tasks without leaving compiled code.

A stage can be over sooner than a Python thread wakes up. So the threads claim tasks from a shared
counter, and the one that finishes a stage's last task opens the next stage. The work never depends
on a particular thread: one that has waited too long returns to Python and yields its CPU.

A crew's kernel loops: it calls `claim`, does that task, and calls `open_stage` if `is_last`.
"""

import time
from collections.abc import Callable, Iterator

from .jit import primitive, subroutine
from .threads import run_chunks
from .vectors import Code, Memory, Value, Words, aligned_words

# The shared counters. Task numbers continue from stage to stage: the open stage has those from
# _FIRST up to _END. At task number _PAUSE all threads return to Python.
_CLAIMED, _FINISHED, _FIRST, _END, _PAUSE, _COUNTERS = range(6)
# How often a waiting thread reads the counters before it gives up: some tens of microseconds.
_MOST_POLLS = 50_000


def new_crew(tasks: int) -> Words:
    """The counters of a job whose first stage has this many tasks."""
    crew = aligned_words(_COUNTERS)
    crew[_END] = tasks
    return crew


def work_on(crew: Words, work: Callable[[int], None], tasks: int, workers: int) -> bool:
    """Run `work(worker)` on threads for up to `tasks` more tasks. Return whether any are left."""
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
    """Claim a task and return its number within the stage, or -1 to go back to Python."""
    for _ in range(_MOST_POLLS):
        task = _read(crew, _CLAIMED)
        if task >= _read(crew, _PAUSE):
            break
        if task < _read(crew, _END) and _increment_from(crew, _CLAIMED, task):
            return task - _read(crew, _FIRST)
    return -1


@subroutine
def is_last(crew: Words) -> bool:
    """Report a task as finished, and tell whether its whole stage now is."""
    return atomic_add(crew, _FINISHED, 1) + 1 == _read(crew, _END)


@subroutine
def open_stage(crew: Words, tasks: int) -> None:
    """Start the next stage. A stage of no tasks ends the job."""
    crew[_FIRST] = crew[_END]
    if tasks == 0:
        atomic_add(crew, _PAUSE, crew[_END] - crew[_PAUSE])
    atomic_add(crew, _END, tasks)


@primitive
def _read(code: Code, crew: Memory, counter: Value) -> Value:
    return Value(code, code.builder.load_atomic(crew.address(counter), "seq_cst", 8))


@primitive
def atomic_add(code: Code, crew: Memory, counter: Value, amount: Value) -> Value:
    """Add to a counter that threads share, and return its value before."""
    return Value(code, code.builder.atomic_rmw("add", crew.address(counter), amount.ir, "seq_cst"))


@primitive
def _increment_from(code: Code, crew: Memory, counter: Value, old: Value) -> Value:
    """Add 1 if the counter still holds `old`, and return whether it did."""
    outcome = code.builder.cmpxchg(crew.address(counter), old.ir, (old + 1).ir, "seq_cst")
    return Value(code, code.builder.extract_value(outcome, 1)).resize(64)
