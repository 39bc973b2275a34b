from .surface import facts, stored_facts


def test_signatures_flags_and_ports_are_as_released():
    released, present = stored_facts("surface.txt"), facts()
    # A flag or an argument that was required breaks no program by becoming optional.
    relaxed = {f"{fact.partition(', default ')[0]}, required" for fact in present}
    relaxed |= {f"{fact.partition('=')[0]})" for fact in present}
    assert sorted(released - present - relaxed) == [], "programs that rely on these would break"
    assert sorted(present - released) == [], "to promise these: python -m tests.promises.surface"
