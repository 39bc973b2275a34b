"""A learning core's gateware, spoken to byte by byte as docs/formats.md says."""

import struct

import numpy as np
import pytest

from threshnet.boards.link import cargo
from threshnet.boards.link.self_test import learning_exam
from threshnet.boards.virtual.lines import RESET
from threshnet.hdl.cores.learning.options import LearningOptions
from threshnet.sim import InputError

from .test_link import IDENTIFY, INFER, LOAD, UNLOCK, Host, request

TEACH = 5
NEGATIVE, POSITIVE, CLOSE, CLEAR = 2, 3, 4, 5
X = b"\x7e\x35"


def step(operation, before, after, x=X, tag=1):
    return request(TEACH, struct.pack("<BII", operation, before, after) + x, tag)


def recall(host, x=X):
    ((status, _, held, body),) = host.send(request(INFER, x))
    return (held, body[0]) if status & 1 else None


def test_a_step_takes_effect_once_and_only_in_its_turn():
    host = Host(inputs=16)
    assert host.line.led
    assert recall(host) is None
    gap = [0x7E] * host.top.description.gap
    # Learned once each, the two samples cancel. X has more bits of +1 than of -1.
    steps = [(POSITIVE, 0, 7), (POSITIVE, 0, 7), (POSITIVE, 8, 9), (NEGATIVE, 7, 1 << 31)]
    steps += [(POSITIVE, 1 << shift | 1 << 31, 5) for shift in (0, 8, 16, 24)]
    steps += [(operation, 1 << 31, 5) for operation in (0, 1, 6, 7, 0x83)]
    sent = [s for tag, each in enumerate(steps) for s in step(*each, tag=tag) + gap]
    hashes = [7] * 3 + [1 << 31] * 10
    assert host.send(sent) == [(6, tag, held, b"") for tag, held in enumerate(hashes)]
    assert recall(host) == (1 << 31, 0)
    host.send(step(POSITIVE, 1 << 31, 3))
    assert recall(host) == (3, 1)

    host.send(request(UNLOCK) + request(LOAD, struct.pack("<BII", CLEAR, 3, 4) + X))
    assert recall(host) == (3, 1)
    host.send([RESET])
    assert recall(host) is None
    assert host.send(request(IDENTIFY))[0][:3] == (4, 0x7D7E, 0)


def test_a_step_with_damage_at_any_byte_is_not_learned():
    host = Host(inputs=16)
    host.send(step(CLEAR, 0, 1))
    frame = step(POSITIVE, 1, 2)
    for place in range(1, len(frame)):
        before, octet, after = frame[:place], frame[place], frame[place + 1 :]
        damage = [[], [octet ^ 0x04], [0x7E], [0x55, octet]][place % 4]
        assert host.send([*before, *damage, *after, 0x7E]) == []
    assert recall(host) == (1, 0)
    host.send(frame)
    assert recall(host) == (2, 1)


def test_the_self_test_leaves_the_core_empty():
    host = Host(inputs=16, pairs=1, max_group=1)  # Its own samples overfill this core.
    assert host.line.led
    assert host.send(step(POSITIVE, 0, 1)) == [(6, 1, 1, b"")]
    assert recall(host) == (1, 1)


def test_a_wrong_core_fails_the_self_test(monkeypatch):
    assert Host(inputs=21, pairs=2).line.led
    make = cargo.make_learning_core
    wrong = LearningOptions(inputs=21, pairs=2, k=0.001)
    monkeypatch.setattr(cargo, "make_learning_core", lambda _: make(wrong))
    assert not Host(inputs=21, pairs=2).line.led


@pytest.mark.parametrize(("inputs", "pairs"), [(3, None), (256, None), (20, 2), (1000, 40)])
def test_the_self_test_sees_both_answers_and_the_clear(inputs, pairs):
    answers = learning_exam(LearningOptions(inputs=inputs, pairs=pairs)).results.ravel()
    assert answers[2] != answers[3]
    assert len(np.unique(answers[:3])) == 2


def test_the_line_must_leave_time_for_every_pair():
    core = {"inputs": 16, "pairs": 30, "max_group": 3}
    with pytest.raises(InputError, match="needs 33 clocks between two bytes; make `baud` at least"):
        Host(**core)
    host = Host(clocks=5, **core)
    host.send(step(POSITIVE, 0, 1))
    gap = [0x7E] * host.top.description.gap
    sent = [s for x in (X, b"\x81\xca", X) for s in request(INFER, x) + gap]
    assert [body for *_, body in host.send(sent)] == [b"\x01", b"\x00", b"\x01"]
