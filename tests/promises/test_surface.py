import pytest

from .surface import facts, stored_facts


def broken(released, present):
    """A flag or an argument that was required breaks no program by becoming optional."""
    as_required = {f"{fact.partition(', default ')[0]}, required" for fact in present}
    as_required |= {f"{fact.partition('=')[0]})" for fact in present}
    return sorted(released - present - as_required)


def test_signatures_flags_and_ports_are_as_released():
    released, present = stored_facts("surface.txt"), facts()
    assert broken(released, present) == [], "programs that rely on these would break"
    assert sorted(present - released) == [], "to promise these: python -m tests.promises.surface"


@pytest.mark.parametrize(
    ("released", "present", "is_break"),
    [
        ("f(0: x)", "f(0: x=None)", False),
        ("f(0: x=None)", "f(0: x)", True),
        ("f(0: x=1)", "f(0: x=2)", True),
        ("f(0: x)", "f(1: x=None)", True),
        ("f(0: x)", "f(0: y=None)", True),
        ("f(0: x)", "f(keyword-only: x=None)", True),
        ("build -o, required", "build -o, default None", False),
        ("build -o, default None", "build -o, required", True),
        ("build -o, default 1", "build -o, default 2", True),
        ("build -o, required", "build --output, default None", True),
        ("Operation.CLEAR = 5", "Operation.CLEAR = 6", True),
    ],
)
def test_only_becoming_optional_is_no_break(released, present, is_break):
    assert broken({released}, {present}) == [released] * is_break
