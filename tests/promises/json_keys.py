"""The JSON keys that each command has promised, and the check that it prints just those."""

from collections import defaultdict

from .surface import stored_facts

# The stored lines cannot change. One run of the second command shows the keys of the first too.
SHOWN_BY = {
    "export net.json -o rtl --loadable": "export net.json -o rtl",
    "export net.json -o rtl --name driven": "export net.json -o rtl",
    "export --learning --inputs 9 -o rtl": "export --learning --inputs 8 -o rtl",
    "export --learning --inputs 10 -o rtl": "export --learning --inputs 8 -o rtl",
    "cosim net.json --vectors 3": "cosim net.json --vectors 4",
    "cosim --learning --inputs 2 --counter-bits 1": "cosim --learning --inputs 3 --counter-bits 1",
    "build net.json --board icestick -o out": "build table.json --raw 8 --board icestick -o out",
    "sweep study.toml -o out": "sweep study.toml -o out --per-trial",
}

# A line is "COMMAND ARGUMENTS: KEY KEY ...", where a key such as curve.samples lies within another.
# A command may have several lines.
RELEASED = defaultdict(set)
for line in sorted(stored_facts("json-keys.txt")):
    command, keys = line.split(": ")
    RELEASED[SHOWN_BY.get(command, command)] |= set(keys.split())

# Objects whose keys are data.
OPEN = ("provenance.", "refusals.", "tools.", "machine.versions.", "suites.predict.figures.")


def keys_within(value):
    if isinstance(value, list):
        return {key for item in value for key in keys_within(item)}
    if not isinstance(value, dict):
        return set()
    return {*value, *(f"{key}.{inner}" for key in value for inner in keys_within(value[key]))}


def result_kind(command):
    return command.split()[0], "--learning" in command


def check_keys(command, printed):
    """`printed` has the keys that are listed for `command`, and none that is listed nowhere."""
    present = {key for key in keys_within(printed) if not key.startswith(OPEN)}
    alike = [keys for each, keys in RELEASED.items() if result_kind(each) == result_kind(command)]
    assert command in RELEASED
    assert sorted(RELEASED[command] - present) == [], "programs that read these would break"
    new = " ".join(sorted(present.difference(*alike)))
    assert not new, f"to promise these, add to json-keys.txt: {command}: {new}"
