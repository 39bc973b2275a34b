import json
import pickle
import signal
import subprocess
import sys
import threading
import time
import zlib
from contextlib import contextmanager

import pytest

from threshnet.sim import InputError
from threshnet.tools.studies.cells import Cell

from . import tiny_study
from .tiny_study import CELLS, COUNT, EXPECTED, run


def journal(folder):
    return folder / "journal.txt"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_finishes(folder, reused):
    tally = run(folder)
    assert (tally.reused, tally.computed) == (reused, COUNT - reused)
    assert list(tally.results.values()) == EXPECTED
    assert run(folder).computed == 0


@contextmanager
def hanging_run(folder, done):
    command = [sys.executable, tiny_study.__file__, folder, str(done)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout.readline() == b"hanging\n"
            deadline = time.monotonic() + 30
            while journal(folder).read_bytes().count(b"\n") < done:
                assert time.monotonic() < deadline
                time.sleep(0.01)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("threads", [1, 3, 20])
def test_equal_cells_are_computed_once_on_any_threads(tmp_path, threads):
    shown = []
    cells = CELLS + pickle.loads(pickle.dumps(CELLS))
    tally = run(tmp_path / "new" / "folder", cells, threads, progress=shown.append)
    assert list(tally.results.values()) == EXPECTED
    assert len(journal(tmp_path / "new" / "folder").read_text().splitlines()) == COUNT
    assert shown[-1] == "8 of 8 jobs done"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_run_keeps_others_out_and_resumes_after_a_signal(tmp_path, number):
    with hanging_run(tmp_path, 5) as process:
        with pytest.raises(InputError, match=r"another run is using .*; wait for it to end"):
            run(tmp_path)
        process.send_signal(number)
        assert process.wait(30) == -number
    assert_finishes(tmp_path, reused=5)
    assert len(journal(tmp_path).read_text().splitlines()) == COUNT


def test_a_full_disk_loses_nothing(tmp_path):
    # A limit on file size fails a write part-way, as a full disk does.
    command = [sys.executable, "-B", tiny_study.__file__, tmp_path, "-1", "300"]
    failed = subprocess.run(command, capture_output=True, text=True)
    (message,) = failed.stderr.splitlines()
    assert message.endswith("finished work is kept, so make room and run the same command again")
    before = journal(tmp_path).read_bytes()
    assert before.count(b"\n") == 3
    assert not before.endswith(b"\n")
    assert_finishes(tmp_path, reused=3)
    assert journal(tmp_path).read_bytes().startswith(before)


def test_the_last_line_may_be_torn_anywhere(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    run(tmp_path, CELLS[:3])
    whole = journal(tmp_path).read_bytes()
    for length in range(whole.rindex(b"\n", 0, -1), len(whole)):
        journal(tmp_path).write_bytes(whole[:length])
        assert_finishes(tmp_path, reused=3 if length == len(whole) - 1 else 2)


def test_a_damaged_result_is_computed_again(tmp_path):
    run(tmp_path)
    journal(tmp_path).write_text(journal(tmp_path).read_text().replace(":16}", ":17}"))
    assert_finishes(tmp_path, reused=COUNT - 1)


def test_the_first_format_still_opens(tmp_path, monkeypatch):
    monkeypatch.setattr("threshnet.tools.studies.folder.RESULTS_VERSION", 1)
    (tmp_path / "study.json").write_text(
        '{"format": "threshnet-study", "version": 1, "results_version": 1,'
        ' "study": {"seed": 0, "command": "squares"}}'
    )
    entries = [b'{"task": "square", "arguments": {"number": 2}, "result": %d}' % n for n in (7, 8)]
    journal(tmp_path).write_bytes(b"".join(b"%08x %s\n" % (zlib.crc32(e), e) for e in entries))
    assert run(tmp_path).results[CELLS[2]] == 7


def test_an_executor_may_deliver_out_of_order_and_twice(tmp_path):
    def execute(cells, finished, progress):
        for cell in [*reversed(cells), *cells]:
            finished(cell, cell.compute())

    assert list(run(tmp_path, execute=execute).results.values()) == EXPECTED
    assert len(journal(tmp_path).read_text().splitlines()) == COUNT


def test_a_failing_cell_stops_the_others(tmp_path, monkeypatch):
    def fail(*, threads, progress):
        raise InputError("no good")

    monkeypatch.setattr(tiny_study, "hang_at", 0)
    with pytest.raises(InputError, match="no good"):
        run(tmp_path, [*CELLS[:3], Cell("fail", fail, {})], threads=2)
    assert "threshnet-task" not in {thread.name for thread in threading.enumerate()}
    monkeypatch.undo()
    assert_finishes(tmp_path, reused=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"study": {"command": "squares", "seed": 1}}, "study, whose 'seed' is 1 and not 0; ask"),
        ({"study": {**tiny_study.STUDY, "k": 2}}, "whose 'k' is 2 and not the default"),
        ({"results_version": 0}, "would compute differently"),
        ({"version": 2, "study": []}, "in format 2, and this threshnet reads up to 1; upgrade"),
        ({"format": "other"}, "is not the manifest of a threshnet study"),
        ({"version": "1"}, "is not the manifest of a threshnet study"),
    ],
)
def test_another_study_is_refused(tmp_path, change, message):
    run(tmp_path, CELLS[:2])
    manifest = tmp_path / "study.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        run(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["results.csv", "journal.txt", "study.json"])
def test_files_of_someone_else_are_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name}.*choose another folder"):
        run(tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_unrelated_files_and_an_empty_journal_are_no_obstacle(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    journal(tmp_path).touch()
    assert_finishes(tmp_path, reused=0)
    with pytest.raises(InputError, match=r"notes\.txt is not a folder"):
        run(tmp_path / "notes.txt")
