import os

import pytest

# Verilator's make puts $OBJCACHE before each compiler command, which ends in "-o OBJECT SOURCE".
RUNTIME_CACHE = """#!/bin/sh
for word; do object=$source; source=$word; done
case $object in verilated*.o) ;; *) exec "$@" ;; esac
kept="$(dirname "$0")/$(echo "$@" | cksum | tr ' ' -).o"
[ -f "$kept" ] && exec cp "$kept" "$object"
"$@" && cp "$object" "$kept.$$" && mv "$kept.$$" "$kept"
"""


@pytest.fixture(scope="session", autouse=True)
def verilator_runtime(tmp_path_factory):
    """Compile Verilator's own library once, since that is most of a small design's build."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "verilator"
    folder.mkdir(exist_ok=True)
    script = folder / f"cache{os.getpid()}"
    script.write_text(RUNTIME_CACHE)
    script.chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OBJCACHE", str(script))
        yield
